// Package protocol speaks the Chrome DevTools Protocol over a browser's pipes.
//
// It sits below chromedp's actions for two reasons. Commands can be sent in order without waiting for each reply, which
// makes a click take two milliseconds and not sixteen. And an event is handled before any reply that followed it, so
// when a call returns, all that the page did before it is known.
package protocol

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/chromedp/cdproto"
	"github.com/chromedp/cdproto/target"
	"github.com/chromedp/chromedp"
)

// writeTimeout ends the connection to a browser that has stopped reading its pipe.
const writeTimeout = 30 * time.Second

var (
	// ErrClosed says that the browser has gone.
	ErrClosed = errors.New("the browser has closed")
	// ErrDetached says that the session's tab, frame or worker has gone.
	ErrDetached = errors.New("the page has closed")
)

// Conn is the connection to one browser.
type Conn struct {
	pipe *chromedp.PipeConn
	out  *os.File
	log  *slog.Logger
	root *Session

	mu       sync.Mutex
	lastID   int64
	pending  map[int64]chan *cdproto.Message
	sessions map[target.SessionID]*Session
}

// Connect takes over the pipes from and to a browser. The connection ends when either closes.
func Connect(in, out *os.File, log *slog.Logger) *Conn {
	c := &Conn{
		pipe:     chromedp.NewPipeConn(in, out),
		out:      out,
		log:      log,
		pending:  map[int64]chan *cdproto.Message{},
		sessions: map[target.SessionID]*Session{},
	}
	c.root = c.open(context.Background(), "")
	go c.read()
	return c
}

// Root is the session of the browser itself.
func (c *Conn) Root() *Session { return c.root }

// open registers a session that lives no longer than its parent.
func (c *Conn) open(parent context.Context, id target.SessionID) *Session {
	s := &Session{conn: c, id: id, handlers: map[string][]*handler{}}
	s.life, s.end = context.WithCancelCause(parent)
	On(s, target.DetachedFromTarget, c.detached)
	c.mu.Lock()
	defer c.mu.Unlock()
	if known := c.sessions[id]; known != nil {
		s.end(nil)
		return known
	}
	c.sessions[id] = s
	context.AfterFunc(s.life, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.sessions, id)
	})
	return s
}

// Close closes the pipes, at which Chrome shuts down cleanly.
func (c *Conn) Close() {
	c.root.end(ErrClosed)
	_ = c.pipe.Close() // Nothing is buffered on this side.
}

func (c *Conn) detached(e target.EventDetachedFromTarget) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s := c.sessions[e.SessionID]; s != nil {
		s.end(ErrDetached)
	}
}

func (c *Conn) read() {
	defer c.Close()
	for {
		message := new(cdproto.Message)
		if err := c.pipe.Read(context.Background(), message); err != nil {
			c.log.Debug("the browser's pipe ended", "cause", err)
			return
		}
		c.mu.Lock()
		reply, s := c.pending[message.ID], c.sessions[message.SessionID]
		delete(c.pending, message.ID)
		c.mu.Unlock()
		switch {
		case reply != nil:
			reply <- message
		case s != nil && message.Method != "":
			s.dispatch(message)
		}
	}
}

// write numbers a message and sends it. Its reply goes to the channel, if there is one.
func (c *Conn) write(message *cdproto.Message, reply chan *cdproto.Message) error {
	c.mu.Lock()
	c.lastID++
	message.ID = c.lastID
	if reply != nil {
		c.pending[message.ID] = reply
	}
	c.mu.Unlock()
	_ = c.out.SetWriteDeadline(time.Now().Add(writeTimeout)) // On a closed pipe the write fails too.
	if err := c.pipe.Write(context.Background(), message); err != nil {
		c.Close()
		return fmt.Errorf("%w: %w", ErrClosed, err)
	}
	return nil
}

func (c *Conn) forget(id int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.pending, id)
}
