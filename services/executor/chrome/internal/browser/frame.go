package browser

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/cdproto/target"
	"github.com/go-json-experiment/json"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/protocol"
	"github.com/ahcp-mesh/ahcp/surface"
)

const worldName = "ahcp"

// frame is a place in a tab that shows one document after another.
type frame struct {
	id, parent cdp.FrameID
	url        string
	document   *Document
	// page is the latest main world, which Chrome announces before or after ours.
	page *runtime.ExecutionContextDescription
	// requested is when the page asked for a navigation that has not begun; started, when the one still loading began.
	requested, started time.Time
}

// Document is what a frame shows from one navigation to the next.
type Document struct {
	Attachments
	Tab     *Tab
	Frame   cdp.FrameID
	Session *protocol.Session
	// World is where Config.Script runs.
	World *runtime.ExecutionContextDescription
}

func (t *Tab) frame(id cdp.FrameID) *frame {
	if t.frames[id] == nil {
		t.frames[id] = &frame{id: id}
	}
	return t.frames[id]
}

func (t *Tab) watchFrames(s *protocol.Session) {
	on(t, s, page.FrameAttached, func(e page.EventFrameAttached) { t.frame(e.FrameID).parent = e.ParentFrameID })
	on(t, s, page.FrameDetached, func(e page.EventFrameDetached) {
		if e.Reason != page.FrameDetachedReasonSwap { // A swap only moves the frame to another process.
			t.dropFrame(e.FrameID)
		}
	})
	on(t, s, runtime.ExecutionContextCreated, func(e runtime.EventExecutionContextCreated) {
		var about struct {
			FrameID   cdp.FrameID `json:"frameId"`
			IsDefault bool        `json:"isDefault"`
		}
		switch err := json.Unmarshal(e.Context.AuxData, &about); {
		case err != nil:
		case about.IsDefault:
			t.frame(about.FrameID).page = e.Context
		case e.Context.Name == worldName:
			t.frame(about.FrameID).document = &Document{Tab: t, Frame: about.FrameID, Session: s, World: e.Context}
		}
	})
	on(t, s, runtime.ExecutionContextDestroyed, func(e runtime.EventExecutionContextDestroyed) {
		t.dropDocuments(func(d *Document) bool { return d.World.UniqueID == e.ExecutionContextUniqueID })
	})
	on(t, s, runtime.ExecutionContextsCleared, func(runtime.EventExecutionContextsCleared) {
		t.dropDocuments(func(d *Document) bool { return d.Session == s })
	})
	on(t, s, target.DetachedFromTarget, func(target.EventDetachedFromTarget) {
		t.dropDocuments(func(d *Document) bool { return d.Session.Err() != nil })
	})
}

// catchUp learns what happened before Chrome began to send events. A process that is slow to start can show its first
// page, and even its second, before it has heard that events are wanted. It ends with the session at the latest.
func (t *Tab) catchUp(reply protocol.Reply[page.GetFrameTreeResult]) {
	result, err := reply.Wait(context.Background())
	if err != nil {
		return
	}
	var visit func(tree *page.FrameTree)
	visit = func(tree *page.FrameTree) {
		f := t.frame(tree.Frame.ID)
		if f == t.main && t.load.coming == tree.Frame.LoaderID {
			t.committed(tree.Frame)
			f.started, t.load.parsing = time.Time{}, false
		}
		f.parent, f.url = cmp.Or(f.parent, tree.Frame.ParentID), cmp.Or(f.url, strings.TrimPrefix(tree.Frame.URL, ":"))
		for _, child := range tree.ChildFrames {
			visit(child)
		}
	}
	t.Browser.update(func() { visit(result.FrameTree) })
}

func (t *Tab) dropDocuments(gone func(*Document) bool) {
	for _, f := range t.frames {
		if f.document != nil && gone(f.document) {
			f.document = nil
		}
	}
}

func (t *Tab) dropFrame(id cdp.FrameID) {
	t.dropChildren(id)
	delete(t.frames, id)
	t.requests.abandon(func(r *Request) bool { return r.frame == id })
}

func (t *Tab) dropChildren(parent cdp.FrameID) {
	for id, f := range t.frames {
		if f.parent == parent {
			t.dropFrame(id)
		}
	}
}

// Document returns the tab's top document, waiting for one that is on its way.
func (t *Tab) Document(ctx context.Context) (d *Document, err error) {
	err = t.Browser.await(ctx, func() bool {
		d = t.main.document
		return d != nil && t.main.page != nil || t.crashed || t.Session.Err() != nil
	})
	if err == nil && d == nil {
		if err = t.Session.Err(); err == nil {
			err = ErrTabCrashed
		}
	}
	return d, err
}

// Documents lists the documents of the tab, each after its parent. Privileged frames are left out.
func (t *Tab) Documents() []*Document {
	return read(t, func() (all []*Document) {
		if t.main.document != nil {
			all = append(all, t.main.document)
		}
		for i := 0; i < len(all); i++ {
			all = append(all, all[i].children()...)
		}
		return all
	})
}

// Children lists the documents of the frames directly in d. Privileged frames are left out.
func (d *Document) Children() []*Document { return read(d.Tab, d.children) }

func (d *Document) children() (found []*Document) {
	for _, f := range d.Tab.frames {
		if f.parent == d.Frame && f.document != nil && !f.privileged() {
			found = append(found, f.document)
		}
	}
	return found
}

// Parent is the document that holds d's frame. It is nil at the top, and for a frame that has gone.
func (d *Document) Parent() *Document {
	return read(d.Tab, func() *Document {
		if f := d.Tab.frames[d.Frame]; f != nil && d.Tab.frames[f.parent] != nil {
			return d.Tab.frames[f.parent].document
		}
		return nil
	})
}

// IsTop reports whether d is the document of the tab itself.
func (d *Document) IsTop() bool { return d.Frame == cdp.FrameID(d.Tab.TargetID) }

// ErrNavigated says that a document is no longer shown.
var ErrNavigated = errors.New("the page navigated")

// PageWorld is where the page's own scripts run. Its Origin is the document's.
func (d *Document) PageWorld() (*runtime.ExecutionContextDescription, error) {
	d.Tab.Browser.mu.Lock()
	defer d.Tab.Browser.mu.Unlock()
	f := d.Tab.frames[d.Frame]
	if f == nil || f.document != d || f.page == nil {
		return nil, ErrNavigated
	}
	return f.page, nil
}

// Gone reports whether the document has been replaced or its frame removed.
func (d *Document) Gone() bool {
	_, err := d.PageWorld()
	return err != nil
}

// privileged reports whether the frame shows something other than web content: one of Chrome's pages, an
// extension's or a file. The origin counts too, since a blank page has the powers of whoever opened it.
func (f *frame) privileged() bool {
	origin := ""
	if f.page != nil {
		origin = f.page.Origin
	}
	return !isWeb(f.url) || !isWeb(origin)
}

func isWeb(address string) bool {
	switch scheme, _, _ := strings.Cut(strings.TrimPrefix(address, "blob:"), ":"); scheme {
	case "http", "https", "about", "data", "chrome-error", "":
		return true
	default:
		return strings.HasPrefix(address, "blob:null/")
	}
}

// RefuseIfPrivileged returns the error for a page command if d is not web content.
func (d *Document) RefuseIfPrivileged() error {
	if read(d.Tab, func() bool { f := d.Tab.frames[d.Frame]; return f != nil && f.privileged() }) {
		return refuse(surface.PermissionDenied,
			"the tab shows one of Chrome's own pages, an extension's or a file, which page commands do not touch: open a web page")
	}
	return nil
}
