package browser

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/chromedp/cdproto/runtime"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/protocol"
	"github.com/ahcp-mesh/ahcp/surface"
)

const (
	// RequestWait is how long an action or a navigation waits for the requests that it started.
	RequestWait = 3 * time.Second
	// arrivalWait is how long a site has to begin its answer.
	arrivalWait = 30 * time.Second
	// parseWait is how long a large document may take to arrive and be parsed.
	parseWait = 10 * time.Second
	// announcedWait is how long a navigation, tab or download that the page asked for may take to appear. It may never.
	announcedWait = 2 * time.Second
)

// Outcome is what an action caused.
type Outcome struct {
	URL    string `json:"url,omitzero"`
	Title  string `json:"title,omitzero"`
	Status int    `json:"status,omitzero"`
	Effects
}

// Effects are an outcome without the page that it led to.
type Effects struct {
	Navigated   bool        `json:"navigated"`
	Dialog      *Dialog     `json:"dialog,omitzero"`
	OpenedTabs  []OpenedTab `json:"opened_tabs,omitzero"`
	Downloads   []Download  `json:"downloads,omitzero"`
	FileChooser bool        `json:"file_chooser,omitzero" jsonschema_description:"The page asks for files: use chrome.page.upload."`
	TabClosed   bool        `json:"tab_closed,omitzero"`
	Loading     bool        `json:"loading,omitzero" jsonschema_description:"The wait ended with requests still unanswered."`
	Blocked     []string    `json:"blocked,omitzero" jsonschema_description:"Requests that the network guard refused."`
}

// OpenedTab is a tab that a page opened. It does not become the current tab.
type OpenedTab struct {
	TabID string `json:"tab_id"`
	URL   string `json:"url"`
}

// Watch follows one action from before it is taken until the page has come to rest.
type Watch struct {
	tab     *Tab
	began   time.Time
	before  load
	request int
}

// Watch begins to follow an action. The caller has the tab's turn, and closes the watch.
func (t *Tab) Watch() *Watch {
	t.interceptFileChooser(true)
	return read(t, func() *Watch { return &Watch{tab: t, began: time.Now(), before: t.load, request: t.requests.count} })
}

// Close ends the watch.
func (w *Watch) Close() { w.tab.interceptFileChooser(false) }

// Eventful reports whether the action has led to a request or a change of address.
func (w *Watch) Eventful() bool {
	return read(w.tab, func() bool { return w.tab.requests.count != w.request || w.tab.load.moves != w.before.moves })
}

// Arriving reports whether a new document is still on its way. Until it comes, the page answers nothing.
func (w *Watch) Arriving() bool { return read(w.tab, func() bool { return w.tab.load.arriving() }) }

// Settle waits, within limits, for the activity that has been seen. After each burst the page's queued tasks get to run,
// since an answer often leads to another request.
func (w *Watch) Settle(ctx context.Context) error {
	t, b := w.tab, w.tab.Browser
	var deadline time.Time
	commits, seen := -1, [2]int{w.request, w.before.moves}
	start := read(t, func() time.Time {
		if t.load.arriving() && t.main.started.After(w.began) {
			return t.main.started // Part of its time has passed during the action.
		}
		return time.Now()
	})
	for {
		if err := b.awaitFor(ctx, arrivalWait-time.Since(start), w.arrived); err != nil {
			return err
		}
		if now := t.Commits(); now != commits {
			commits, deadline = now, time.Now().Add(RequestWait) // Each new document gets its own time.
		}
		var activity [2]int
		var arriving bool
		err := b.await(ctx, func() bool {
			activity, arriving = [2]int{t.requests.count, t.load.moves}, !w.arrived()
			return arriving || !w.busy() || time.Now().After(w.extended(deadline))
		})
		if err != nil || time.Since(start) > arrivalWait {
			return err
		}
		if arriving {
			continue
		}
		if activity == seen || time.Now().After(deadline) {
			return w.awaitOpenedTabs(ctx, deadline)
		}
		seen = activity
		if err := t.yield(ctx, deadline); err != nil {
			return err
		}
	}
}

// arrived reports whether no new top document is on its way. The caller holds the monitor, as for busy and extended.
func (w *Watch) arrived() bool {
	t := w.tab
	return !t.load.arriving() && time.Since(t.main.requested) > announcedWait || t.Session.Err() != nil
}

func (w *Watch) busy() bool {
	t := w.tab
	if t.Session.Err() != nil {
		return false
	}
	for _, f := range t.frames {
		if time.Since(f.requested) < announcedWait || f.started.After(w.began) {
			return true
		}
	}
	return t.load.parsing && t.load.commits != w.before.commits || t.requests.awaited(w.began) > 0 ||
		time.Since(t.news.tabDue) < announcedWait || time.Since(t.news.downloadDue) < announcedWait && len(t.news.downloads) == 0
}

// extended gives more time to a document that is held up by nothing but its own size.
func (w *Watch) extended(deadline time.Time) time.Time {
	t := w.tab
	if t.load.parsing && t.load.shown != nil {
		if own := t.load.shown; t.requests.awaited(own.Started.Add(1)) == 0 && (!own.Done.IsZero() || !own.delivered()) {
			return deadline.Add(parseWait - RequestWait)
		}
	}
	return deadline
}

// yield lets the tasks that the page has queued run. A page that navigates or stays busy meanwhile is not an error.
func (t *Tab) yield(ctx context.Context, deadline time.Time) error {
	limited, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	if d, err := t.Document(limited); err == nil {
		call := runtime.CallFunctionOnParams{
			FunctionDeclaration: worldName + ".yield", UniqueContextID: d.World.UniqueID, AwaitPromise: new(true),
		}
		_ = protocol.Do(limited, d.Session, runtime.CallFunctionOn, call)
	}
	return context.Cause(ctx)
}

// awaitOpenedTabs waits until each new tab has an address to report, or has turned out to be a download.
func (w *Watch) awaitOpenedTabs(ctx context.Context, deadline time.Time) error {
	return w.tab.Browser.awaitFor(ctx, time.Until(deadline), func() bool {
		return !slices.ContainsFunc(w.tab.news.tabs, func(opened *Tab) bool {
			return opened.Session.Err() == nil && opened.dialog == nil && len(opened.news.downloads) == 0 &&
				(opened.main.url == "" || opened.load.arriving() || opened.load.parsing)
		})
	})
}

// Outcome reports what the action caused. err is how the action and the wait ended: a dialog or the tab's closing is
// an outcome like any other. A navigation to a page that did not load is a failure.
func (w *Watch) Outcome(ctx context.Context, err error) (Outcome, error) {
	t := w.tab
	if errors.Is(err, ErrTabCrashed) {
		// A tab that closes loses its page first, and then looks like one that crashed.
		const closing = time.Second
		_ = t.Browser.awaitFor(context.WithoutCancel(ctx), closing, func() bool { return t.Session.Err() != nil }) // That context never ends.
	}
	closed := errors.Is(t.Session.Err(), protocol.ErrDetached)
	if err != nil && !errors.Is(err, ErrDialog) && !closed {
		return Outcome{}, err
	}
	o := Outcome{Effects: Effects{TabClosed: closed, Dialog: t.Dialog()}}
	var now load
	var shown Request
	var unanswered []Request
	t.Browser.update(func() {
		t.takeNews(&o)
		now, o.Loading = t.load, o.Dialog == nil && !closed && (t.load.arriving() || w.busy())
		for _, r := range t.requests.pending {
			r.outlasted = r.outlasted || o.Loading
		}
		if o.Navigated = now.moves != w.before.moves; o.Navigated {
			o.URL = t.main.url
		}
		if now.shown != nil {
			shown = *now.shown
			now.shown = &shown
		}
		for _, r := range t.requests.latest[max(0, len(t.requests.latest)-(t.requests.count-w.request)):] {
			if r.Failed() {
				unanswered = append(unanswered, *r)
			}
		}
	})
	if now.commits != w.before.commits {
		if err := t.loadFailure(now, o.URL, w.began); err != nil {
			return Outcome{}, err
		}
		o.Status = shown.Status
	}
	o.Blocked = w.refusals(unanswered)
	if o.Navigated && !closed {
		o.Title = t.Title(ctx)
	}
	return o, nil
}

func (t *Tab) takeNews(o *Outcome) {
	o.Downloads, o.FileChooser = t.news.downloads, t.news.chooser
	for _, opened := range t.news.tabs {
		// Chrome closes a tab that was opened for a download.
		o.Downloads = append(o.Downloads, opened.news.downloads...)
		if opened.Session.Err() == nil && (len(opened.news.downloads) == 0 || opened.load.commits > 0) {
			o.OpenedTabs = append(o.OpenedTabs, OpenedTab{TabID: opened.ID, URL: clip(opened.main.url)})
		}
		opened.news.downloads = nil
	}
	t.news = news{}
}

func (w *Watch) refusals(failed []Request) (messages []string) {
	const most = 5
	for _, r := range failed {
		failure, ok := errors.AsType[*surface.Error](w.tab.Browser.NetworkFailure(r.URL, w.began))
		if ok && len(messages) < most && !slices.Contains(messages, failure.Message) {
			messages = append(messages, failure.Message)
		}
	}
	return messages
}
