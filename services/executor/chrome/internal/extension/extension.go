// Package extension reaches Chrome's own data: through an extension that is embedded here, and, for what no extension
// may touch, through the private APIs of Chrome's own pages.
//
// Private APIs change between versions, and some crash the browser on an argument of the wrong type. So pass only
// typed and checked values, and read each write back with [Until].
package extension

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/cdproto/target"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/protocol"
	"github.com/ahcp-mesh/ahcp/surface"
)

// Object is an argument with named members.
type Object = map[string]any

// Call calls a function of Chrome's extension API, named like "bookmarks.create".
func Call[T any](ctx context.Context, b *browser.Browser, function string, args ...any) (T, error) {
	return In[T](ctx, Own(b), function, args...)
}

// Do is Call for a function whose result is of no interest.
func Do(ctx context.Context, b *browser.Browser, function string, args ...any) error {
	return Own(b).Do(ctx, function, args...)
}

// In calls a function of a page's chrome object. In the settings, "send" and "ask" pass a message to Chrome's handlers.
func In[T any](ctx context.Context, page Page, function string, args ...any) (T, error) {
	answers, err := Each[T](ctx, page, function, [][]any{args})
	if err != nil {
		return *new(T), err
	}
	return answers[0].Value, answers[0].Err()
}

// Do is In for a function whose result is of no interest.
func (p Page) Do(ctx context.Context, function string, args ...any) error {
	_, err := In[jsontext.Value](ctx, p, function, args...)
	return err
}

// Answer is how one call ended.
type Answer[T any] struct {
	Value   T      `json:"value"`
	Refusal string `json:"error"`
	Missing bool   `json:"missing"`
}

var noSuchThing = regexp.MustCompile(`^(No \w+ with id|Can't find|Failed to find|URL not found|Invalid session id)`)

// Err is the caller's error, or nil.
func (a Answer[T]) Err() error {
	switch {
	case a.Missing:
		return Unsupported()
	case noSuchThing.MatchString(a.Refusal):
		return surface.Errorf(surface.NotFound, "Chrome says: %s", a.Refusal)
	case a.Refusal != "":
		return surface.Errorf(surface.CommandFailed, "Chrome refused: %s", a.Refusal)
	}
	return nil
}

// Unsupported is the failure of a command whose API this version of Chrome lacks.
func Unsupported() error {
	return surface.Errorf(surface.Unavailable, "this version of Chrome lacks the interface that the command needs")
}

// Each calls a function once for each list of arguments, in order and in one round trip.
func Each[T any](ctx context.Context, page Page, function string, calls [][]any) ([]Answer[T], error) {
	answers, err := each[T](ctx, page, function, calls)
	if len(answers) > 0 && (answers[0].Missing || strings.HasPrefix(answers[0].Refusal, "Extension context invalidated")) {
		// Nothing ran. The page loses its APIs when a person switches its extension off, and a new one has them again.
		page.Close()
		return each[T](ctx, page, function, calls)
	}
	return answers, err
}

func each[T any](ctx context.Context, page Page, function string, calls [][]any) ([]Answer[T], error) {
	page.slot.calls.RLock()
	defer page.slot.calls.RUnlock()
	session, err := page.open(ctx)
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal([]any{function, calls})
	if err != nil {
		return nil, err
	}
	result, err := evaluate(ctx, session, "callChrome(..."+string(encoded)+")")
	if errors.Is(err, protocol.ErrDetached) {
		return nil, surface.Errorf(surface.CommandFailed, "the page that the command works through was closed: check what took effect")
	} else if err != nil {
		return nil, err
	}
	var text string
	var answers []Answer[T]
	lenient := jsontext.AllowInvalidUTF8(true)
	if err := json.Unmarshal(result, &text, lenient); err != nil {
		return nil, err
	}
	return answers, json.Unmarshal([]byte(text), &answers, lenient)
}

// Until waits for a write to show in what Chrome reads back. what completes "Chrome did not".
func Until(ctx context.Context, what string, shows func() (bool, error)) error {
	const patience, longestPause = 20 * time.Second, 100 * time.Millisecond
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; ; pause = min(2*pause, longestPause) {
		if done, err := shows(); done || err != nil {
			return err
		}
		if time.Now().After(deadline) {
			return surface.Errorf(surface.CommandFailed, "Chrome did not %s", what)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// TabIDs gives the extension API's id of each tab, by its target.
func TabIDs(ctx context.Context, b *browser.Browser) (map[target.ID]int, error) {
	targets, err := Call[[]struct {
		ID    target.ID `json:"id"`
		TabID int       `json:"tabId"`
	}](ctx, b, "debugger.getTargets")
	ids := map[target.ID]int{}
	for _, t := range targets {
		if t.TabID != 0 {
			ids[t.ID] = t.TabID
		}
	}
	return ids, err
}

// Millis is a time as the extension API writes it.
type Millis float64

// At converts a time.
func At(t time.Time) Millis { return Millis(t.UnixMicro()) / 1000 }

// Time is in UTC, to the millisecond.
func (m Millis) Time() time.Time { return time.UnixMilli(int64(m)).UTC() }

func evaluate(ctx context.Context, page *protocol.Session, expression string) (jsontext.Value, error) {
	params := runtime.EvaluateParams{Expression: expression, AwaitPromise: new(true), ReturnByValue: new(true)}
	result, err := protocol.Call(ctx, page, runtime.Evaluate, params)
	if err != nil {
		return nil, err
	}
	if thrown := result.ExceptionDetails; thrown != nil {
		return nil, fmt.Errorf("the extension failed: %s", browser.Describe(thrown.Exception))
	}
	return result.Result.Value, nil
}
