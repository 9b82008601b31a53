package adapter

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/internal/upstream"
	"github.com/ahcp-mesh/ahcp/surface"
)

const (
	// maxProcesses and maxHTTPSessions bound the sessions with one server. For one more, the one unused for longest is closed.
	maxProcesses    = 32
	maxHTTPSessions = 1024
	// sessionIdle is how long an unused session is kept, and lossKept how long its owner is then told of the loss.
	sessionIdle = 30 * time.Minute
	lossKept    = 24 * time.Hour
)

// mcpSessions gives each agent session a session of its own with a stateful server, and all of them one with a stateless server.
type mcpSessions struct {
	upstream   *upstream.Upstream
	workspaces workspaces

	mu sync.Mutex
	// stateless is what the last connection showed of the server.
	stateless bool
	// byOwner has the shared session under the zero value.
	byOwner map[executorkit.Session]*mcpSession
}

// mcpSession is guarded by the mutex of its table.
type mcpSession struct {
	// connecting is open while a call connects, and nil otherwise.
	connecting chan struct{}
	conn       *mcpConn
	calls      int
	used       time.Time
	idle       *time.Timer
}

// acquire returns the connection for a call. It fails once, with surface.SessionLost, if the owner's state has gone.
func (t *mcpSessions) acquire(ctx context.Context, caller executorkit.Session) (conn *mcpConn, release func(), err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for ctx.Err() == nil {
		owner := caller
		if t.upstream.Shared || t.stateless && t.byOwner[caller] == nil {
			owner = executorkit.Session{}
		}
		switch s := t.byOwner[owner]; {
		case s == nil && owner == caller && t.unmark(caller):
			return nil, nil, sessionLost()
		case s == nil:
			if err := t.connect(ctx, owner); err != nil {
				return nil, nil, err
			}
		case s.connecting != nil:
			connecting := s.connecting
			t.mu.Unlock()
			select {
			case <-connecting:
			case <-ctx.Done():
			}
			t.mu.Lock()
		case s.conn.gone.Load():
			s.idle.Stop()
			if delete(t.byOwner, owner); owner == caller {
				t.unmark(caller)
				return nil, nil, sessionLost()
			}
		default:
			s.calls++
			return s.conn, func() {
				t.mu.Lock()
				defer t.mu.Unlock()
				s.calls, s.used = s.calls-1, time.Now()
			}, nil
		}
	}
	return nil, nil, ctx.Err()
}

// connect begins an owner's session. It lets go of the mutex meanwhile. If the server turns out to need the other sort of
// session, shared or not, it records that instead.
func (t *mcpSessions) connect(ctx context.Context, owner executorkit.Session) error {
	if err := t.makeRoom(); err != nil {
		return err
	}
	s := &mcpSession{connecting: make(chan struct{})}
	t.byOwner[owner] = s
	t.mu.Unlock()
	conn, err := connectMCP(ctx, t.upstream)
	t.mu.Lock()
	close(s.connecting)
	ended := t.byOwner[owner] != s
	if !ended {
		delete(t.byOwner, owner)
	}
	if err != nil {
		return err
	}
	t.stateless = !conn.Stateful
	if shared := owner == (executorkit.Session{}); ended || shared != (t.stateless || t.upstream.Shared) {
		go conn.Close()
		return nil
	} else if conn.gone.Load() {
		return errSessionGone
	}
	if err := t.mark(owner); err != nil {
		conn.abandon()
		return err
	}
	s.connecting, s.conn, s.used, t.byOwner[owner] = nil, conn, time.Now(), s
	s.idle = time.AfterFunc(sessionIdle, func() { t.expire(owner, s) })
	return nil
}

func sessionLost() error {
	return surface.Errorf(surface.SessionLost,
		"the session with the upstream has ended, and what it held is gone. Nothing ran; the next call begins a new one")
}

// mark leaves a file for as long as an agent has a session, by which the next executor knows that one was lost.
func (t *mcpSessions) mark(owner executorkit.Session) error {
	if owner == (executorkit.Session{}) {
		return nil
	}
	return errors.Join(os.MkdirAll(t.workspaces.folder(owner), 0o700), os.WriteFile(t.marker(owner), nil, 0o600))
}

// unmark reports whether there was such a file.
func (t *mcpSessions) unmark(owner executorkit.Session) bool {
	return os.Remove(t.marker(owner)) == nil
}

func (t *mcpSessions) marker(owner executorkit.Session) string {
	return filepath.Join(t.workspaces.folder(owner), "mcp-session")
}

func (t *mcpSessions) makeRoom() error {
	room := map[bool]int{true: maxProcesses, false: maxHTTPSessions}[t.upstream.HTTP == nil]
	var oldest *mcpSession
	for _, s := range t.byOwner {
		if s.conn != nil && s.conn.gone.Load() {
			continue
		}
		if room--; s.conn != nil && s.calls == 0 && (oldest == nil || s.used.Before(oldest.used)) {
			oldest = s
		}
	}
	switch {
	case room > 0:
	case oldest == nil:
		return surface.Errorf(surface.Unavailable, "every session that the upstream may have is busy, so nothing ran; try again")
	default:
		oldest.conn.abandon()
	}
	return nil
}

func (t *mcpSessions) expire(owner executorkit.Session, s *mcpSession) {
	t.mu.Lock()
	defer t.mu.Unlock()
	unused := time.Since(s.used)
	switch {
	case t.byOwner[owner] != s:
		return
	case s.calls > 0:
	case unused >= lossKept:
		delete(t.byOwner, owner)
		t.unmark(owner)
		return
	case unused >= sessionIdle:
		s.conn.abandon()
	}
	s.idle.Reset(sessionIdle)
}

// end closes an owner's session, which is no loss to report.
func (t *mcpSessions) end(owner executorkit.Session) {
	t.mu.Lock()
	s := t.byOwner[owner]
	delete(t.byOwner, owner)
	t.unmark(owner)
	var conn *mcpConn
	if s != nil && s.conn != nil {
		s.idle.Stop()
		conn = s.conn
	}
	t.mu.Unlock()
	if conn != nil {
		conn.Close()
	}
}
