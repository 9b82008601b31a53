package extension

import (
	"context"
	"embed"
	"errors"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/extensions"
	"github.com/chromedp/cdproto/inspector"
	"github.com/chromedp/cdproto/target"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/protocol"
	"github.com/ahcp-mesh/ahcp/surface"
)

//go:embed files
var embedded embed.FS

//go:embed call.js
var callScript string

const openTimeout = 30 * time.Second

// SettingsURL is the address of the tab that [Settings] opens. Like the other pages here, it is a small file of the
// right origin: that has the origin's APIs without the cost of its interface.
const SettingsURL = "chrome://settings/strings.m.js"

// Page is a place where calls run. It opens on first use, so a session that only browses never pays for it.
type Page struct {
	browser *browser.Browser
	slot    *slot
	address func(context.Context) (string, error)
	// shown makes it a real tab in the background.
	shown bool
}

type slot struct {
	// calls is held for reading during each call, and opening by whoever looks at the fields below meanwhile.
	calls   sync.RWMutex
	opening sync.Mutex
	session *protocol.Session
	target  target.ID
}

// pages are those of one browser.
type pages struct {
	own, passwords, extensions slot
	// settingsTurn keeps to one settings tab at a time.
	settingsTurn sync.Mutex
}

func pagesOf(b *browser.Browser) *pages { return browser.Attached[pages](&b.Attachments) }

func fixed(address string) func(context.Context) (string, error) {
	return func(context.Context) (string, error) { return address, nil }
}

// Own is a hidden page of the embedded extension. Its worker would not do: that dies when idle.
func Own(b *browser.Browser) Page {
	return Page{browser: b, slot: &pagesOf(b).own, address: func(ctx context.Context) (string, error) {
		id, err := load(ctx, b)
		if err != nil && b.Root().Err() == nil {
			b.Log.Error("the extension did not load", "cause", err)
			err = surface.Errorf(surface.Unavailable, "this Chrome does not load the extension that the command needs: the host's log says why")
		}
		return "chrome-extension://" + id + "/bridge.html", err
	}}
}

// PasswordManager is a hidden page that has passwordsPrivate and settingsPrivate.
func PasswordManager(b *browser.Browser) Page {
	return Page{browser: b, slot: &pagesOf(b).passwords, address: fixed("chrome://password-manager/strings.m.js")}
}

// Extensions is a hidden page that has developerPrivate and management.
func Extensions(b *browser.Browser) Page {
	return Page{browser: b, slot: &pagesOf(b).extensions, address: fixed("chrome://extensions/strings.m.js")}
}

// Settings is a page that has autofillPrivate and the settings' message handlers. Hidden, it would crash the browser,
// so it is a tab in the background. The caller must call done, which closes it.
func Settings(b *browser.Browser) (page Page, done func()) {
	turn := &pagesOf(b).settingsTurn
	turn.Lock()
	page = Page{browser: b, slot: &slot{}, address: fixed(SettingsURL), shown: true}
	return page, func() {
		defer turn.Unlock()
		page.Close()
	}
}

func (p Page) open(ctx context.Context) (*protocol.Session, error) {
	p.slot.opening.Lock()
	defer p.slot.opening.Unlock()
	if s := p.slot.session; s != nil && s.Err() == nil {
		return s, nil
	}
	// One caller's giving up must not leave half a page for the next.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), openTimeout)
	defer cancel()
	address, err := p.address(ctx)
	if err != nil {
		return nil, err
	}
	params := target.CreateTargetParams{URL: address, Hidden: new(!p.shown), Background: new(true)}
	s, id, err := p.browser.OpenPrivate(ctx, params)
	if err != nil {
		return nil, err
	}
	p.slot.session, p.slot.target = s, id
	// A crashed page would answer nothing. Once it is closed, the next call opens another.
	protocol.On(s, inspector.TargetCrashed, func(inspector.EventTargetCrashed) {
		protocol.Post(p.browser.Root(), target.CloseTarget, target.CloseTargetParams{TargetID: id})
	})
	err = Until(ctx, "open the page that the command works through", func() (bool, error) {
		at, _ := evaluate(ctx, s, "location.href") // It fails while the page commits.
		return string(at) == `"`+address+`"`, s.Err()
	})
	if err == nil {
		_, err = evaluate(ctx, s, callScript+";undefined")
	}
	if err != nil {
		p.close()
		return nil, err
	}
	return s, nil
}

// Close closes the page once the calls in it have ended. The next call opens it again.
func (p Page) Close() {
	p.slot.calls.Lock()
	defer p.slot.calls.Unlock()
	p.close()
}

// close returns when the page has gone, so that the next command does not count it among a window's tabs.
func (p Page) close() {
	const patience = 5 * time.Second
	s := p.slot.session
	if s == nil {
		return
	}
	p.slot.session = nil
	protocol.Post(p.browser.Root(), target.CloseTarget, target.CloseTargetParams{TargetID: p.slot.target})
	select {
	case <-s.Done():
	case <-time.After(patience):
	}
}

// OwnDir is the folder that the embedded extension is loaded from.
func OwnDir(b *browser.Browser) string { return b.Profile.Path("bridge") }

func load(ctx context.Context, b *browser.Browser) (id string, err error) {
	files, err := fs.Sub(embedded, "files")
	if err != nil {
		return "", err
	}
	if err := errors.Join(os.RemoveAll(OwnDir(b)), os.CopyFS(OwnDir(b), files)); err != nil {
		return "", err
	}
	params := extensions.LoadUnpackedParams{Path: OwnDir(b), EnableInIncognito: new(true)}
	loaded, err := protocol.Call(ctx, b.Root(), extensions.LoadUnpacked, params)
	if err != nil {
		return "", err
	}
	listed, err := protocol.Call(ctx, b.Root(), extensions.GetExtensions, cdp.Empty{})
	if err != nil || slices.ContainsFunc(listed.Extensions, func(e *extensions.ExtensionInfo) bool { return e.ID == loaded.ID && e.Enabled }) {
		return loaded.ID, nil //nolint:nilerr // A Chrome that cannot list its extensions has still loaded this one.
	}
	// Someone switched it off in Chrome's list, which Chrome remembers.
	return loaded.ID, Extensions(b).Do(ctx, "management.setEnabled", loaded.ID, true)
}
