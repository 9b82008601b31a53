package browser

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/inspector"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/cdproto/target"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/protocol"
	"github.com/ahcp-mesh/ahcp/surface"
)

// The causes with which a turn's context ends early. A page in any of these states answers nothing.
var (
	ErrDialog     = errors.New("a dialog opened")
	ErrTabClosed  = errors.New("the tab closed")
	ErrTabCrashed = errors.New("the tab crashed")
)

// Tab is one tab. Its unexported fields are guarded by its browser's monitor.
type Tab struct {
	Attachments
	// ID is the tab_id of commands. It comes from the target's random id, so a later tab never takes it over.
	ID       string
	TargetID target.ID
	Session  *protocol.Session
	Browser  *Browser

	turn       chan struct{}
	cancelTurn context.CancelCauseFunc
	overran    bool // the last turn ran out of time, so the page may be hung
	crashed    bool

	frames   map[cdp.FrameID]*frame
	main     *frame
	load     load
	dialog   *Dialog
	chooser  *FileChooser
	news     news
	requests requestLog
	console  []ConsoleMessage
}

// addTab instruments a new tab and lets it run. The caller holds the monitor.
func (b *Browser) addTab(s *protocol.Session, info *target.Info) {
	const idDigits = 7
	t := &Tab{
		ID:       "t" + strings.ToLower(string(info.TargetID[:idDigits])),
		TargetID: info.TargetID,
		Session:  s,
		Browser:  b,
		turn:     make(chan struct{}, 1),
		frames:   map[cdp.FrameID]*frame{},
	}
	t.main = t.frame(cdp.FrameID(info.TargetID))
	t.main.url = info.URL
	b.tabs = append(b.tabs, t)
	b.announce(t, info.OpenerID)

	on(t, s, inspector.TargetCrashed, func(inspector.EventTargetCrashed) { t.crash() })
	on(t, s, inspector.Detached, func(inspector.EventDetached) { t.crash() }) // It was discarded, or is about to close.
	on(t, s, inspector.TargetReloadedAfterCrash, func(inspector.EventTargetReloadedAfterCrash) { t.crashed = false })
	t.watchDialogs()
	// A tab in the background then still runs animations, takes keys and can be photographed.
	protocol.Post(s, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	t.instrument(s, true)
}

// instrument follows a tab, or one of its cross-site frames or workers, and lets it run.
func (t *Tab) instrument(s *protocol.Session, hasDocuments bool) {
	protocol.On(s, target.AttachedToTarget, func(e target.EventAttachedToTarget) {
		t.instrument(s.Child(e.SessionID), e.TargetInfo.Type == "iframe")
	})
	if hasDocuments {
		t.watchFrames(s)
		t.watchLoads(s)
		t.watchNews(s)
		protocol.Post(s, page.Enable, page.EnableParams{})
		go t.catchUp(protocol.Send(s, page.GetFrameTree, cdp.Empty{}))
		script := page.AddScriptToEvaluateOnNewDocumentParams{Source: t.Browser.config.Script(), WorldName: worldName, RunImmediately: new(true)}
		protocol.Post(s, page.AddScriptToEvaluateOnNewDocument, script)
	}
	t.watchRequests(s)
	t.watchConsole(s)
	protocol.Post(s, runtime.Enable, cdp.Empty{})
	protocol.Post(s, target.SetAutoAttach, autoAttach())
	resume(s)
}

// on handles an event of a tab under the monitor.
func on[E any](t *Tab, s *protocol.Session, event cdp.Event[E], handle func(E)) {
	protocol.On(s, event, func(e E) { t.Browser.update(func() { handle(e) }) })
}

// read looks at a tab's state under the monitor.
func read[T any](t *Tab, look func() T) T {
	t.Browser.mu.Lock()
	defer t.Browser.mu.Unlock()
	return look()
}

// Turn waits until earlier calls on the tab are done. The returned context also ends, with ErrDialog, ErrTabClosed or
// ErrTabCrashed as its cause, when the page can no longer answer. The caller must call done.
func (t *Tab) Turn(parent context.Context) (ctx context.Context, done func(), err error) {
	select {
	case t.turn <- struct{}{}:
	case <-parent.Done():
		return nil, nil, context.Cause(parent)
	}
	ctx, cancel := context.WithCancelCause(parent)
	t.Browser.update(func() { t.cancelTurn = cancel })
	return ctx, func() {
		t.Browser.update(func() { t.cancelTurn, t.overran = nil, parent.Err() != nil })
		cancel(nil)
		<-t.turn
	}, nil
}

func (t *Tab) interrupt(cause error) {
	if t.cancelTurn != nil {
		t.cancelTurn(cause)
	}
}

func (t *Tab) crash() {
	t.crashed, t.dialog, t.load = true, nil, load{commits: t.load.commits}
	t.dropDocuments(func(*Document) bool { return true })
	t.requests.abandon(func(*Request) bool { return true })
	t.interrupt(ErrTabCrashed)
}

// Crashed reports whether the tab's page has died and has not been loaded again.
func (t *Tab) Crashed() bool { return read(t, func() bool { return t.crashed }) }

// Revive loads a crashed tab's page again, and returns the news for its session. For any other tab it returns nil.
func (t *Tab) Revive(ctx context.Context) error {
	if !t.Crashed() {
		return nil
	}
	// Going to the address, unlike reloading, does not submit a form a second time.
	address := t.URL()
	what := "its page has been loaded again"
	if _, err := t.Navigate(ctx, address); err != nil {
		what = "its page could not be loaded again"
	}
	return surface.Errorf(surface.SessionLost, "the tab %s crashed or was discarded, and %s: refs and unsaved input are gone", t.ID, what).
		With("lost_urls", []string{t.Browser.Mask(address)})
}

// StopScript ends whatever script is keeping a page busy.
func StopScript(s *protocol.Session) {
	protocol.Post(s, runtime.TerminateExecution, cdp.Empty{})
}

// AskToClose closes the tab as a person would, and returns the page's question if it has one first.
// A page that does not answer soon is left open, with no question.
func (t *Tab) AskToClose(ctx context.Context) (*Dialog, error) {
	const patience = time.Second
	if t.Crashed() || t.RefuseIfDialog() != nil {
		return nil, nil //nolint:nilerr // Such a page cannot be asked.
	}
	protocol.Post(t.Session, page.Close, cdp.Empty{})
	var question *Dialog
	err := t.Browser.awaitFor(ctx, patience, func() bool {
		question = t.dialog
		return question != nil || t.Session.Err() != nil
	})
	return question, err
}

// Close closes the tab without asking the page, even if it is hung or shows a dialog.
func (t *Tab) Close(ctx context.Context) error {
	b := t.Browser
	// Chrome drops a close that meets a navigation, so it is repeated.
	const again = time.Second
	closed := func() bool { return b.tabOfTarget(t.TargetID) == nil || b.Root().Err() != nil }
	for !read(t, closed) {
		protocol.Post(b.Root(), target.CloseTarget, target.CloseTargetParams{TargetID: t.TargetID})
		if err := b.awaitFor(ctx, again, closed); err != nil {
			return err
		}
	}
	return nil
}

// URL is the address of the tab's page. For an error page it is the address that failed.
func (t *Tab) URL() string { return read(t, func() string { return t.main.url }) }

// Title is the title of the tab's page, or "" if it has none or the tab has gone. The browser is asked and not the page,
// so it also answers for a tab that is hung or shows a dialog.
func (t *Tab) Title(ctx context.Context) string {
	history, err := t.History(context.WithoutCancel(ctx))
	if err != nil || history.CurrentIndex < 0 || int(history.CurrentIndex) >= len(history.Entries) {
		return ""
	}
	return label(history.Entries[history.CurrentIndex].Title)
}

// History lists the pages that the tab can go back and forward to.
func (t *Tab) History(ctx context.Context) (page.GetNavigationHistoryResult, error) {
	return protocol.Call(ctx, t.Session, page.GetNavigationHistory, cdp.Empty{})
}
