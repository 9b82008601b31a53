package browser

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/page"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/protocol"
	"github.com/ahcp-mesh/ahcp/surface"
)

// load is the state of a tab's top frame.
type load struct {
	// commits counts the documents shown; moves also counts changes of address within one.
	commits, moves int
	// coming names the navigation that is under way, until its document is shown or it is given up.
	coming  cdp.LoaderID
	parsing bool
	// request is the latest request for a top document; shown is the one behind the present document, if any.
	request, shown *Request
	failed         bool // the present document is Chrome's error page
	challenge      string
}

func (l *load) arriving() bool { return l.coming != "" }

// fetching reports whether the navigation under way has asked the network for its document. From then on only its own
// events can end it: those of the page that it replaces may still be on their way.
func (l *load) fetching() bool {
	return l.arriving() && l.request != nil && l.request.loader == l.coming
}

func (t *Tab) watchLoads(s *protocol.Session) {
	on(t, s, page.FrameRequestedNavigation, func(e page.EventFrameRequestedNavigation) {
		switch e.Disposition {
		case page.ClientNavigationDispositionCurrentTab:
			t.frame(e.FrameID).requested = time.Now()
		case page.ClientNavigationDispositionDownload:
			t.news.downloadDue = time.Now()
		default:
			t.news.tabDue = time.Now()
		}
	})
	on(t, s, page.FrameStartedNavigating, func(e page.EventFrameStartedNavigating) {
		f := t.frame(e.FrameID)
		f.requested, f.started = time.Time{}, time.Now()
		if f == t.main {
			t.load.coming = e.LoaderID
		}
	})
	on(t, s, page.FrameNavigated, func(e page.EventFrameNavigated) { t.committed(e.Frame) })
	on(t, s, page.NavigatedWithinDocument, func(e page.EventNavigatedWithinDocument) {
		f := t.frame(e.FrameID)
		if f == t.main && f.url != e.URL {
			t.load.moves++
		}
		if f.url = e.URL; f != t.main || !t.load.fetching() {
			t.navigationEnded(f)
		}
	})
	on(t, s, page.FrameStoppedLoading, func(e page.EventFrameStoppedLoading) {
		switch f := t.frames[e.FrameID]; {
		case f == nil:
		case f != t.main:
			f.started = time.Time{}
		case !t.load.arriving():
			f.started, t.load.parsing = time.Time{}, false
		case !t.load.fetching():
			t.navigationEnded(f)
			f.requested = time.Now() // It may have been given up, or this may be news of the page before.
		}
	})
	if s == t.Session {
		on(t, s, page.DomContentEventFired, func(page.EventDomContentEventFired) { t.load.parsing = false })
	}
}

func (t *Tab) navigationEnded(f *frame) {
	f.requested, f.started = time.Time{}, time.Time{}
	if f == t.main {
		t.load.coming = ""
	}
}

func (t *Tab) committed(shown *cdp.Frame) {
	f := t.frame(shown.ID)
	f.parent, f.url = cmp.Or(shown.ParentID, f.parent), cmp.Or(shown.UnreachableURL, shown.URL+shown.URLFragment)
	f.requested, f.started = time.Time{}, time.Now()
	t.dropChildren(f.id)
	t.requests.abandon(func(r *Request) bool {
		return (r.frame == f.id || f == t.main) && r.loader != shown.LoaderID && (r.loader != t.load.coming || r.loader == "")
	})
	if f != t.main {
		return
	}
	before := t.load
	t.load = load{
		commits: before.commits + 1, moves: before.moves + 1, parsing: true, request: before.request, failed: shown.UnreachableURL != "",
	}
	if before.coming != shown.LoaderID {
		t.load.coming = before.coming
	}
	if r := t.load.request; r != nil && r.loader == shown.LoaderID {
		t.load.shown, t.load.challenge = r, challengeOf(r)
	}
	t.crashed, t.chooser = false, nil
	if !t.Browser.Headless {
		t.Browser.lastActive = time.Now()
	}
}

// Commits counts the documents that the tab has shown.
func (t *Tab) Commits() int { return read(t, func() int { return t.load.commits }) }

// Status is the HTTP status of the tab's page, or 0.
func (t *Tab) Status() int {
	return read(t, func() int { return cmp.Or(t.load.shown, &Request{}).Status })
}

// RefuseIfErrorPage returns the error for input or a script on one of Chrome's error pages. Those can be read, but a
// warning about a certificate must not be clicked away by an agent.
func (t *Tab) RefuseIfErrorPage() error {
	if read(t, func() bool { return t.load.failed }) {
		return refuse(surface.PermissionDenied, "the tab shows Chrome's own error or warning page, which only a person can act on: open a page")
	}
	return nil
}

// AnswersForm reports whether the tab's page came from a POST.
func (t *Tab) AnswersForm() bool {
	return read(t, func() bool { return t.load.shown != nil && t.load.shown.Method == http.MethodPost })
}

// Navigate loads an address, which the caller has checked, and waits for the page.
func (t *Tab) Navigate(ctx context.Context, address string) (Outcome, error) {
	return t.Travel(ctx, func() error {
		limited, cancel := context.WithTimeout(ctx, arrivalWait)
		defer cancel()
		typed := page.NavigateParams{URL: address, TransitionType: page.TransitionTypeTyped}
		result, err := protocol.Call(limited, t.Session, page.Navigate, typed)
		if message, refused := protocol.Refusal(err); refused {
			return surface.Errorf(surface.NavigationFailed, "the page did not load: %s", message)
		}
		if err != nil && ctx.Err() == nil && limited.Err() != nil {
			return errNoAnswer
		}
		if result.IsDownload {
			t.ExpectDownload()
		}
		return err
	})
}

var errNoAnswer = surface.Errorf(surface.NavigationFailed, "the site did not answer within %v", arrivalWait)

// Travel runs a command that starts a navigation, and waits for the page.
func (t *Tab) Travel(ctx context.Context, depart func() error) (Outcome, error) {
	if read(t, func() bool { return t.overran }) {
		StopScript(t.Session) // A hung page would hold up the next one in its process.
	}
	w := t.Watch()
	defer w.Close()
	t.Browser.update(func() { t.main.requested = time.Now() })
	err := depart()
	if err == nil {
		err = w.Settle(ctx)
	}
	arriving := read(t, func() bool { return t.load.arriving() })
	if arriving && !errors.Is(err, ErrDialog) {
		// Until a navigation ends, Chrome holds back every command to the page.
		protocol.Post(t.Session, page.StopLoading, cdp.Empty{})
		err = cmp.Or(err, error(errNoAnswer))
	}
	return w.Outcome(ctx, err)
}

// loadFailure tells why the top document is not the one that was asked for, or returns nil.
func (t *Tab) loadFailure(l load, address string, since time.Time) error {
	if l.challenge != "" || !l.failed && (l.shown == nil || !l.shown.refused()) {
		return nil
	}
	reason := "Chrome shows an error page"
	if l.shown != nil {
		if l.shown.Status >= 400 && !l.shown.refused() {
			return nil // Chrome's page stands in for the empty body of an HTTP error.
		}
		reason = cmp.Or(l.shown.Error, reason)
	}
	if cause := t.Browser.NetworkFailure(address, since); surface.CodeOf(cause) == surface.SSRFBlocked {
		return cause
	} else if cause != nil {
		reason = cause.Error()
	}
	return surface.Errorf(surface.NavigationFailed, "%s did not load: %s", clip(address), reason).With("tab_id", t.ID)
}
