package browser

import (
	"context"
	"slices"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/cdproto/target"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/protocol"
	"github.com/ahcp-mesh/ahcp/surface"
)

// autoAttach holds each new target until it is instrumented, so that nothing it does is missed.
func autoAttach() target.SetAutoAttachParams {
	return target.SetAutoAttachParams{AutoAttach: true, WaitForDebuggerOnStart: true, Flatten: new(true)}
}

func resume(s *protocol.Session) { protocol.Post(s, runtime.RunIfWaitingForDebugger, cdp.Empty{}) }

// privatePages are the executor's own pages, which are not tabs. Chrome announces a target before it answers the
// command that created it, so while one is being opened, new targets wait until it is known whose they are.
type privatePages struct {
	opening   int
	undecided []target.EventAttachedToTarget
	ids       map[target.ID]bool
}

// attached handles a new target at the top: a tab, a private page, or a shared or service worker.
func (b *Browser) attached(e target.EventAttachedToTarget) {
	s := b.Root().Child(e.SessionID)
	b.update(func() {
		switch kind := e.TargetInfo.Type; {
		case b.private.ids[e.TargetInfo.TargetID]:
			resume(s)
		case kind == "page" && b.private.opening > 0:
			b.private.undecided = append(b.private.undecided, e)
		case kind == "page":
			b.addTab(s, e.TargetInfo)
		case kind == "service_worker" || kind == "shared_worker":
			protocol.On(s, network.RequestWillBeSent, func(e network.EventRequestWillBeSent) { b.demand.note(e.Request.URL) })
			protocol.Post(s, network.Enable, network.EnableParams{MaxTotalBufferSize: new(int64(0))})
			resume(s)
		default:
			resume(s)
		}
	})
}

func (b *Browser) detached(target.EventDetachedFromTarget) {
	b.update(func() {
		b.tabs = slices.DeleteFunc(b.tabs, func(t *Tab) bool {
			if t.Session.Err() == nil {
				return false
			}
			t.interrupt(ErrTabClosed)
			return true
		})
	})
}

// OpenPrivate opens a page for the executor's own use. It is never a Tab, and nothing is injected into it.
// The page may still be loading. Close it with target.CloseTarget.
func (b *Browser) OpenPrivate(ctx context.Context, params target.CreateTargetParams) (*protocol.Session, target.ID, error) {
	b.update(func() { b.private.opening++ })
	// The caller's giving up must not leave the page to be taken for a tab.
	created, err := protocol.Call(context.WithoutCancel(ctx), b.Root(), target.CreateTarget, params)
	b.update(func() {
		if b.private.ids == nil {
			b.private.ids = map[target.ID]bool{}
		}
		b.private.ids[created.TargetID] = true
		if b.private.opening--; b.private.opening > 0 {
			return
		}
		for _, e := range b.private.undecided {
			if s := b.Root().Child(e.SessionID); b.private.ids[e.TargetInfo.TargetID] {
				resume(s)
			} else {
				b.addTab(s, e.TargetInfo)
			}
		}
		b.private.undecided = nil
	})
	if err != nil {
		return nil, "", err
	}
	attach := target.AttachToTargetParams{TargetID: created.TargetID, Flatten: new(true)}
	attached, err := protocol.Call(ctx, b.Root(), target.AttachToTarget, attach)
	if err != nil {
		return nil, "", err
	}
	return b.Root().Child(attached.SessionID), created.TargetID, nil
}

// Tabs lists the open tabs, oldest first.
func (b *Browser) Tabs() []*Tab {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.tabs)
}

// Current is the tab that commands act on when they name none, or nil if it has closed.
// Only a command changes it: neither a popup nor a person at the window does.
func (b *Browser) Current() *Tab {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !slices.Contains(b.tabs, b.current) {
		return nil
	}
	return b.current
}

// SetCurrent makes t the current tab. With nil, the newest tab becomes current when one is next needed.
func (b *Browser) SetCurrent(t *Tab) {
	b.update(func() { b.current, b.loss = t, nil })
}

// Tab returns the tab with an id, or for "" the current tab. If that is not the tab that the session left, because
// it closed or the browser did, Tab says so once.
func (b *Browser) Tab(ctx context.Context, id string) (*Tab, error) {
	t, err := b.findTab(id)
	if t != nil || err != nil {
		return t, err
	}
	if t, err = b.NewTab(ctx, false); err == nil {
		b.SetCurrent(t)
	}
	return t, err
}

func (b *Browser) findTab(id string) (*Tab, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if i := slices.IndexFunc(b.tabs, func(t *Tab) bool { return t.ID == id }); i >= 0 {
		return b.tabs[i], nil
	}
	if loss := b.loss; loss != nil {
		b.loss = nil
		return nil, loss
	}
	if id != "" {
		return nil, refuse(surface.NotFound, "there is no tab %q: chrome.tab.list shows those that are open", id)
	}
	if slices.Contains(b.tabs, b.current) {
		return b.current, nil
	}
	closed := b.current
	if b.current = nil; len(b.tabs) > 0 {
		b.current = b.tabs[len(b.tabs)-1]
	}
	switch {
	case closed == nil:
		return b.current, nil
	case b.current == nil:
		return nil, refuse(surface.NotFound, "the current tab %s has closed, and no other is open: open a page", closed.ID)
	default:
		return nil, refuse(surface.NotFound, "the current tab %s has closed: from now on it is %s", closed.ID, b.current.ID)
	}
}

// TabToLoad is Tab for a command that is about to replace the page, and so has no use for news of the old one.
// It never takes over another tab for one that has closed.
func (b *Browser) TabToLoad(ctx context.Context, id string) (t *Tab, err error) {
	if id != "" {
		return b.Tab(ctx, id)
	}
	if t = b.Current(); t == nil {
		if t, err = b.NewTab(ctx, false); err != nil {
			return nil, err
		}
	}
	b.SetCurrent(t)
	return t, nil
}

// NewTab opens a blank tab. It does not become the current tab.
func (b *Browser) NewTab(ctx context.Context, background bool) (*Tab, error) {
	first := len(b.Tabs()) == 0
	params := target.CreateTargetParams{URL: blankPage, NewWindow: new(first), Background: new(background)}
	created, err := protocol.Call(ctx, b.Root(), target.CreateTarget, params)
	if _, refused := protocol.Refusal(err); refused && !first { // The only windows are incognito ones or popups.
		first, params.NewWindow = true, new(true)
		created, err = protocol.Call(ctx, b.Root(), target.CreateTarget, params)
	}
	if err != nil {
		return nil, err
	}
	t, err := b.TabOfTarget(ctx, created.TargetID)
	if err == nil && first && b.Headless {
		err = b.sizeViewport(ctx, t)
	}
	if err == nil {
		_, err = t.Document(ctx) // Its blank page is then out of the way of what is loaded next.
	}
	return t, err
}

// TabOfTarget waits for the tab of a target that has just been created.
func (b *Browser) TabOfTarget(ctx context.Context, id target.ID) (t *Tab, err error) {
	err = b.await(ctx, func() bool {
		t = b.tabOfTarget(id)
		return t != nil || b.Root().Err() != nil
	})
	if err == nil {
		err = b.Root().Err()
	}
	return t, err
}

func (b *Browser) tabOfTarget(id target.ID) *Tab {
	if i := slices.IndexFunc(b.tabs, func(t *Tab) bool { return t.TargetID == id }); i >= 0 {
		return b.tabs[i]
	}
	return nil
}
