// Package chrome is the executor of the Chrome surface: the whole desktop browser, on a real profile for each
// session of each agent, behind the network guard.
//
// Under internal/, each package stands on those before it:
//
//	protocol   the DevTools protocol over a pipe
//	launch     finding, starting and outliving a Chrome process
//	browser    the pool of browsers; tabs, frames, navigations, requests, dialogs
//	driver     reading a page and acting on it
//	extension  Chrome's own data, through an embedded extension
//	command    what a command is written in
//	area/…     the commands and their parity tasks, listed in areas.go
package chrome

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"sync"
	"time"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/internal/netguard"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/driver"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/launch"
)

// The defaults of [Config].
const (
	DefaultIdleTimeout = 15 * time.Minute
	DefaultMaxBrowsers = 16
)

// Config is the executor's settings. Only Dir is required.
type Config struct {
	// Dir holds the profiles.
	Dir string
	// ExecPath names the browser. If it is empty, [Find] looks for one.
	ExecPath string
	// Headless keeps the window hidden even where there is a display.
	Headless bool
	// IdleTimeout is how long an unused browser keeps running.
	IdleTimeout time.Duration
	// MaxBrowsers is how many run at once. For one more, the one that has been unused for longest is stopped.
	MaxBrowsers int
	// Network replaces the resolver and dialer behind the guard.
	Network netguard.Config
	Logger  *slog.Logger
}

// Executor runs the Chrome surface.
type Executor struct {
	kit  executorkit.Executor
	pool *browser.Pool
}

// New starts no browser, and does not need one to be installed. Until the host's network rules
// arrive through the kit, only the demo site can be reached.
func New(config Config) (*Executor, error) {
	if config.Dir == "" {
		return nil, errors.New("the Chrome executor needs a folder for its profiles")
	}
	dir, err := filepath.Abs(config.Dir)
	if err != nil {
		return nil, err
	}
	log := cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	guard := netguard.New(config.Network)
	if err := guard.SetRules(netguard.Rules{OnlyAllowed: true}); err != nil {
		return nil, err
	}

	all := areas()
	var hooks []browser.Hooks
	for _, area := range all {
		hooks = append(hooks, area.Hooks)
	}
	pool := browser.NewPool(browser.Config{
		Dir:         dir,
		ExecPath:    config.ExecPath,
		Headless:    config.Headless,
		IdleTimeout: cmp.Or(config.IdleTimeout, DefaultIdleTimeout),
		MaxBrowsers: cmp.Or(config.MaxBrowsers, DefaultMaxBrowsers),
		Guard:       guard,
		Logger:      log,
		Script:      sync.OnceValue(driver.Script),
		Hooks:       hooks,
	})

	s := executorkit.Surface{Software: "Chrome", Vendor: "ahcp"}
	for _, area := range all {
		for _, bind := range area.Commands {
			s.Commands = append(s.Commands, bind(pool))
		}
		s.Tasks, s.OutOfScope = append(s.Tasks, area.Tasks...), append(s.OutOfScope, area.OutOfScope...)
	}
	kit, err := executorkit.New(s)
	if err != nil {
		return nil, err
	}
	kit.EndSession = pool.End
	kit.OnNetwork = func(rules executorkit.NetworkRules) {
		if err := guard.SetRules(netguard.Rules(rules)); err != nil {
			log.Error("the network rules were not understood, so the earlier ones stay", "cause", err)
		}
	}
	return &Executor{kit: kit, pool: pool}, nil
}

// Kit is what [executorkit.Serve] takes.
func (e *Executor) Kit() executorkit.Executor { return e.kit }

// Close stops every browser cleanly, and returns when they have gone.
func (e *Executor) Close() { e.pool.Close() }

// Acquire returns a session's browser, starting it if need be. It keeps running until release is called.
// Only this executor's own packages can use the result: it is for their tests.
func (e *Executor) Acquire(ctx context.Context, session executorkit.Session) (b *browser.Browser, release func(), err error) {
	return e.pool.Acquire(ctx, session)
}

// Find returns the browser that setting names or, if it is empty, the first on PATH or in a usual place.
// Its error says what to install.
func Find(setting string) (path string, err error) { return launch.Find(setting) }
