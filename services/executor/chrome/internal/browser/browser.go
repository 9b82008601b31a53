// Package browser runs a Chrome for each session and keeps track of what happens in it: tabs, frames, dialogs,
// navigations, requests and downloads. It knows nothing of what is on a page; that is package driver's work.
package browser

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/target"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/internal/netguard"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/launch"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/protocol"
	"github.com/ahcp-mesh/ahcp/surface"
)

const startTimeout = 90 * time.Second

// Browser is one running Chrome, on the profile of one session.
type Browser struct {
	Attachments
	Profile  launch.Profile
	Headless bool
	Log      *slog.Logger

	config  Config
	session executorkit.Session
	process *launch.Process
	conn    *protocol.Conn
	proxy   *netguard.Proxy
	demand  demand
	secrets secrets
	refs    atomic.Int64

	// The monitor guards the fields below and those of every Tab.
	monitor
	tabs        []*Tab
	current     *Tab
	loss        *surface.Error // what the next command that needs the current tab must be told
	private     privatePages
	downloading map[string]bool
	lastActive  time.Time
}

func start(ctx context.Context, config Config, session executorkit.Session, profile launch.Profile, last past) (*Browser, error) {
	path, err := launch.Find(config.ExecPath)
	if err != nil {
		return nil, surface.Errorf(surface.Unavailable, "%v", err)
	}
	b := &Browser{
		Profile:     profile,
		Headless:    config.Headless || !launch.HasDisplay(),
		Log:         config.Logger.With("agent", session.Agent, "session", session.Name),
		config:      config,
		session:     session,
		loss:        last.loss,
		downloading: map[string]bool{},
		lastActive:  time.Now(),
	}
	b.refs.Store(last.refs)
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if err := b.launch(ctx, path); err != nil {
		b.Log.Error("Chrome did not start", "cause", err)
		return nil, surface.Errorf(surface.Unavailable, "Chrome did not start: the host's log says why, and `ahcp doctor` checks the set-up")
	}
	return b, nil
}

func (b *Browser) launch(ctx context.Context, path string) (err error) {
	if b.proxy, err = b.config.Guard.Listen(b.demand.admits); err != nil {
		return err
	}
	b.process, err = launch.Start(ctx, launch.Options{
		ExecPath: path, Profile: b.Profile, Proxy: b.proxy.Addr(), Headless: b.Headless, Prepare: b.prepare,
	})
	if err != nil {
		b.proxy.Close()
		return err
	}
	b.conn = protocol.Connect(b.process.In, b.process.Out, b.Log)
	if err := b.connect(ctx); err != nil {
		b.stop()
		return fmt.Errorf("%w; it printed: %s", err, b.process.LastWords())
	}
	return nil
}

func (b *Browser) prepare() error {
	for _, hooks := range b.config.Hooks {
		if hooks.BeforeLaunch == nil {
			continue
		}
		if err := hooks.BeforeLaunch(b.Profile); err != nil {
			return err
		}
	}
	return nil
}

func (b *Browser) connect(ctx context.Context) error {
	root := b.Root()
	protocol.On(root, target.AttachedToTarget, b.attached)
	protocol.On(root, target.DetachedFromTarget, b.detached)
	b.watchDownloads()
	if err := protocol.Do(ctx, root, target.SetAutoAttach, autoAttach()); err != nil {
		return err
	}
	err := b.await(ctx, func() bool {
		if len(b.tabs) > 0 {
			b.current = b.tabs[0]
		}
		return b.current != nil || root.Err() != nil
	})
	if err := errors.Join(err, root.Err()); err != nil {
		return err
	}
	if b.Headless {
		if err := b.sizeViewport(ctx, b.Current()); err != nil {
			return err
		}
	}
	if _, err := b.Current().Document(ctx); err != nil {
		return err
	}
	for _, hooks := range b.config.Hooks {
		if hooks.AfterLaunch == nil {
			continue
		}
		if err := hooks.AfterLaunch(ctx, b); err != nil {
			return err
		}
	}
	return nil
}

// sizeViewport makes room for the toolbars, which a headless window has too.
func (b *Browser) sizeViewport(ctx context.Context, t *Tab) error {
	window, err := protocol.Call(ctx, b.Root(), cdpbrowser.GetWindowForTarget, cdpbrowser.GetWindowForTargetParams{TargetID: t.TargetID})
	if err != nil {
		return err
	}
	size := cdpbrowser.SetContentsSizeParams{WindowID: window.WindowID, Width: launch.ViewportWidth, Height: launch.ViewportHeight}
	return protocol.Do(ctx, b.Root(), cdpbrowser.SetContentsSize, size)
}

// stop ends the browser, if it has not ended by itself, and returns what its successor must know.
func (b *Browser) stop() past {
	const closeWait = 5 * time.Second
	urls := b.openURLs()
	unasked := b.Root().Err() != nil
	ctx, cancel := context.WithTimeout(context.Background(), closeWait)
	defer cancel()
	_ = protocol.Do(ctx, b.Root(), cdpbrowser.Close, cdp.Empty{}) // Closing the pipes asks for the same.
	b.conn.Close()
	clean := b.process.Wait()
	b.proxy.Close()
	for _, hooks := range b.config.Hooks {
		if hooks.AfterExit != nil {
			hooks.AfterExit(b.Profile, clean)
		}
	}

	last := past{refs: b.refs.Load(), crashed: unasked && !clean}
	const advice = "Its tabs and refs are gone; its profile is kept. Open the page again"
	switch {
	case last.crashed:
		b.Log.Warn("Chrome crashed", "printed", b.process.LastWords())
		last.loss = surface.Errorf(surface.SessionLost, "the browser crashed. %s", advice).With("lost_urls", urls)
	case len(urls) > 0:
		last.loss = surface.Errorf(surface.SessionLost, "the browser was closed while it was unused. %s", advice).With("lost_urls", urls)
	}
	return last
}

func (b *Browser) openURLs() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	urls := []string{}
	for _, t := range b.tabs {
		if t.main.url != "" && t.main.url != blankPage {
			urls = append(urls, b.Mask(t.main.url))
		}
	}
	return urls
}

// idleFor is how long nothing has happened without a command: a download, or a person browsing in the window.
func (b *Browser) idleFor() time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.downloading) > 0 {
		return 0
	}
	return time.Since(b.lastActive)
}

// Root is the DevTools session of the browser itself. It is done when the browser has gone.
func (b *Browser) Root() *protocol.Session { return b.conn.Root() }

// PID is the browser's process id.
func (b *Browser) PID() int { return b.process.PID() }

// ReserveRefs returns the first of n numbers that no other element of the session has had or will have.
func (b *Browser) ReserveRefs(n int) int { return int(b.refs.Add(int64(n))) - n + 1 }
