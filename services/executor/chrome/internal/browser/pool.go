package browser

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"path/filepath"
	"regexp"
	"sync"
	"time"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/internal/netguard"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/launch"
	"github.com/ahcp-mesh/ahcp/surface"
)

// Config is what every browser of a pool has in common.
type Config struct {
	Dir         string
	ExecPath    string
	Headless    bool
	IdleTimeout time.Duration
	MaxBrowsers int
	Guard       *netguard.Guard
	Logger      *slog.Logger
	// Script gives what runs at the start of every document, in a world that the page cannot see.
	Script func() string
	Hooks  []Hooks
}

// Hooks let an area take part in a browser's life. Any of them may be nil.
type Hooks struct {
	// BeforeLaunch may change the profile's files: no browser is using them.
	BeforeLaunch func(launch.Profile) error
	// AfterLaunch runs before the first command, so whatever it waits for delays every cold start.
	AfterLaunch func(context.Context, *Browser) error
	// AfterExit runs once the process has gone. After a clean exit, Chrome has flushed everything.
	AfterExit func(profile launch.Profile, clean bool)
}

// Pool runs one browser for each session that is in use.
type Pool struct {
	config Config

	mu     sync.Mutex
	closed bool
	seats  map[executorkit.Session]*seat
	past   map[executorkit.Session]past
}

// seat is a session's browser from the decision to start it until its process has gone.
type seat struct {
	ready, gone chan struct{}
	browser     *Browser // set before ready closes, unless err is
	err         error
	life        context.Context
	stop        context.CancelFunc

	users    int // guarded by Pool.mu, like lastUsed
	lastUsed time.Time
}

func (s *seat) stopping() bool { return s.life.Err() != nil }

// past is what a session's next browser must know of the last.
type past struct {
	refs    int64
	loss    *surface.Error
	crashed bool
}

// NewPool starts nothing.
func NewPool(config Config) *Pool {
	return &Pool{config: config, seats: map[executorkit.Session]*seat{}, past: map[executorkit.Session]past{}}
}

// Acquire returns the session's browser, starting it if need be. It keeps running until release is called.
func (p *Pool) Acquire(ctx context.Context, session executorkit.Session) (b *Browser, release func(), err error) {
	for {
		s, seated, err := p.takeSeat(session)
		if err != nil {
			return nil, nil, err
		}
		if seated {
			release := func() { p.leave(s) }
			if err = wait(ctx, s.ready); err == nil {
				err = s.err
			}
			if err != nil {
				release()
				return nil, nil, err
			}
			if s.browser.Root().Err() == nil {
				return s.browser, release, nil
			}
			release()
		}
		if err := wait(ctx, s.gone); err != nil {
			return nil, nil, err
		}
	}
}

// takeSeat returns the session's seat, or else one that has to be gone before there can be a seat.
func (p *Pool) takeSeat(session executorkit.Session) (s *seat, seated bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, false, surface.Errorf(surface.Unavailable, "the Chrome executor is stopping")
	}
	if loss := p.takeCrash(session); loss != nil {
		return nil, false, loss
	}
	if s = p.seats[session]; s == nil {
		if len(p.seats) >= p.config.MaxBrowsers {
			s, err = p.evict()
			return s, false, err
		}
		s = &seat{ready: make(chan struct{}), gone: make(chan struct{})}
		s.life, s.stop = context.WithCancel(context.Background())
		p.seats[session] = s
		go p.run(s, session, p.past[session])
	}
	if s.stopping() {
		return s, false, nil
	}
	s.users++
	return s, true, nil
}

// takeCrash returns, once, the news that the session's browser crashed. The caller holds p.mu.
func (p *Pool) takeCrash(session executorkit.Session) *surface.Error {
	last := p.past[session]
	if !last.crashed {
		return nil
	}
	p.past[session] = past{refs: last.refs}
	return last.loss
}

// Crash waits for a browser that died during a call to be gone, and returns what was lost, or nil if that has been told.
func (p *Pool) Crash(ctx context.Context, b *Browser) *surface.Error {
	p.mu.Lock()
	s := p.seats[b.session]
	p.mu.Unlock()
	if s != nil && wait(ctx, s.ready) == nil && s.browser == b {
		_ = wait(ctx, s.gone) // If the caller gives up first, the next call is told.
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.takeCrash(b.session)
}

// evict stops the browser that has been unused for longest. The caller holds p.mu.
func (p *Pool) evict() (*seat, error) {
	var oldest *seat
	for _, s := range p.seats {
		if s.stopping() {
			return s, nil
		}
		if s.users == 0 && (oldest == nil || s.lastUsed.Before(oldest.lastUsed)) {
			oldest = s
		}
	}
	if oldest == nil {
		return nil, surface.Errorf(surface.Unavailable, "all %d browsers that may run at once are busy: try again", p.config.MaxBrowsers)
	}
	oldest.stop()
	return oldest, nil
}

func (p *Pool) leave(s *seat) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s.users--
	s.lastUsed = time.Now()
}

// run owns a browser from its start to its end. A caller that gives up does not abort the start.
func (p *Pool) run(s *seat, session executorkit.Session, last past) {
	s.browser, s.err = start(s.life, p.config, session, p.profile(session), last)
	if s.err == nil {
		close(s.ready)
		p.watch(s)
		last = s.browser.stop()
	}
	s.stop()
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.seats, session)
	p.past[session] = last
	if s.err != nil {
		close(s.ready)
	}
	close(s.gone)
}

// watch returns when the browser should stop or has died.
func (p *Pool) watch(s *seat) {
	const checksPerTimeout = 4
	tick := time.NewTicker(max(p.config.IdleTimeout/checksPerTimeout, time.Millisecond))
	defer tick.Stop()
	for {
		select {
		case <-s.life.Done():
			return
		case <-s.browser.Root().Done():
			return
		case <-tick.C:
			p.mu.Lock()
			if s.users == 0 && min(time.Since(s.lastUsed), s.browser.idleFor()) >= p.config.IdleTimeout {
				s.stop()
			}
			p.mu.Unlock()
		}
	}
}

// End stops a session's browser and, with erase, deletes its profile.
func (p *Pool) End(ctx context.Context, session executorkit.Session, erase bool) error {
	p.mu.Lock()
	s := p.seats[session]
	p.mu.Unlock()
	if s != nil {
		s.stop()
		if err := wait(ctx, s.gone); err != nil {
			return err
		}
	}
	p.mu.Lock()
	delete(p.past, session)
	p.mu.Unlock()
	if erase {
		return p.profile(session).Erase(ctx)
	}
	return nil
}

// Close stops every browser cleanly and waits for them.
func (p *Pool) Close() {
	p.mu.Lock()
	p.closed = true
	var stopping []*seat
	for _, s := range p.seats {
		s.stop()
		stopping = append(stopping, s)
	}
	p.mu.Unlock()
	for _, s := range stopping {
		<-s.gone
	}
}

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// profile names a session's folder. The readable part is for people; the digest keeps sessions apart.
func (p *Pool) profile(session executorkit.Session) launch.Profile {
	readable := unsafeInName.ReplaceAllString(session.Agent+"-"+session.Name, "_")
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q", session.Agent, session.Name))
	return launch.Profile(filepath.Join(p.config.Dir, fmt.Sprintf("%.48s-%x", readable, digest[:16])))
}

func wait(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
