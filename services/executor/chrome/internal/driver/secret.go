package driver

import (
	"context"
	"regexp"
	"slices"
	"sync/atomic"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/surface"
)

// exposure keeps an agent's scripts and a saved password out of the same origin. Documents of one origin can read
// each other, so what has happened in one counts for all, for as long as it is shown.
type exposure struct{ scripted, holdsSecret atomic.Bool }

func exposureOf(d *browser.Document) *exposure { return browser.Attached[exposure](&d.Attachments) }

// anyOfOrigin reports whether a test holds for some document, in any tab, that has an origin.
func anyOfOrigin(b *browser.Browser, origin string, holds func(*exposure) bool) bool {
	for _, t := range b.Tabs() {
		for _, d := range t.Documents() {
			if world, err := d.PageWorld(); err == nil && world.Origin == origin && holds(exposureOf(d)) {
				return true
			}
		}
	}
	return false
}

// FillSecret is Fill for a saved password. The field must be a password field in a document of the given origin, like
// https://example.com, in which the agent has run no script. Afterwards none can run there, and the secret is masked.
func FillSecret(ctx context.Context, t *browser.Tab, target Target, origin, secret string, p Patience) (Result, error) {
	return act(ctx, t, p, func(a *action) error {
		at, err := a.aim(ctx, target, "aimToFill", aimRequest{Enabled: true, Value: "-"})
		if err != nil {
			return err
		}
		world, err := at.document.PageWorld()
		switch {
		case err != nil:
			return err
		case !at.Password:
			return &problem{a.element + " is not a password field", lasting}
		case world.Origin != origin:
			return denied("the password is saved for %s, and the field belongs to %s", origin, world.Origin)
		}
		// Each side sets its own mark before it looks at the other's, so a script in another tab cannot slip between.
		sealed := exposureOf(at.document).holdsSecret.Swap(true)
		if anyOfOrigin(t.Browser, origin, func(e *exposure) bool { return e.scripted.Load() }) {
			exposureOf(at.document).holdsSecret.Store(sealed)
			return denied("chrome.page.evaluate has run on an open page of %s, and could be listening: reload or close it first", origin)
		}
		t.Browser.Conceal(secret)
		_, err = a.enter(ctx, at, secret)
		return err
	})
}

// allowScript refuses an agent's script where it could read a saved password.
func allowScript(d *browser.Document, origin string) error {
	scripted := exposureOf(d).scripted.Swap(true)
	if anyOfOrigin(d.Tab.Browser, origin, func(e *exposure) bool { return e.holdsSecret.Load() }) {
		exposureOf(d).scripted.Store(scripted)
		return denied("a saved password has been filled in on an open page of %s, so no script may run there until it has navigated", origin)
	}
	return nil
}

// refuseNearSecret refuses what could take a saved password apart, after which its pieces would not be masked:
// editing it, selecting it with the mouse, or testing it against a selector.
func refuseNearSecret(what string, documents ...*browser.Document) error {
	if slices.ContainsFunc(documents, func(d *browser.Document) bool { return exposureOf(d).holdsSecret.Load() }) {
		return denied("a saved password has been filled in on this page, so %s is refused until the page has navigated", what)
	}
	return nil
}

// refuseProbingSelector refuses a selector that matches a part of an attribute, in which a page may repeat a password.
func refuseProbingSelector(t *browser.Tab, selector string) error {
	if !partialMatch.MatchString(selector) {
		return nil
	}
	return refuseNearSecret("a selector on a part of an attribute", t.Documents()...)
}

var partialMatch = regexp.MustCompile(`(?s)[~|^$*](/\*.*\*/)?=`)

func denied(format string, args ...any) error {
	return executorkit.Refuse(surface.Errorf(surface.PermissionDenied, format, args...))
}

// RevealsPassword reports whether a password field shows what it holds, as after "show password".
func RevealsPassword(ctx context.Context, t *browser.Tab) (bool, error) {
	for _, d := range t.Documents() {
		if !exposureOf(d).holdsSecret.Load() {
			continue
		}
		if revealed, err := call[bool](ctx, d, "revealsPassword", none{}); revealed || err != nil {
			return revealed, err
		}
	}
	return false, nil
}
