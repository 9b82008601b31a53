package protocol

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/chromedp/cdproto"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/target"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A page's strings may hold half a surrogate pair, and its headers may repeat.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// Session is the channel to one target: the browser, a tab, a cross-site frame or a worker.
type Session struct {
	conn     *Conn
	id       target.SessionID
	life     context.Context
	end      context.CancelCauseFunc
	handlers map[string][]*handler // guarded by conn.mu
}

type handler func(params []byte) error

// Child returns the session that s announced under id.
func (s *Session) Child(id target.SessionID) *Session { return s.conn.open(s.life, id) }

// Done is closed when the target or the browser has gone.
func (s *Session) Done() <-chan struct{} { return s.life.Done() }

// Err is ErrDetached or ErrClosed once Done is closed, and nil until then.
func (s *Session) Err() error { return context.Cause(s.life) }

// Reply is the answer to a command that has been sent.
type Reply[R any] struct {
	session *Session
	request *cdproto.Message
	arrived chan *cdproto.Message
	err     error
}

// Call sends a command and waits for its result.
func Call[P, R any](ctx context.Context, s *Session, command cdp.Command[P, R], params P) (R, error) {
	if ctx.Err() != nil {
		return *new(R), context.Cause(ctx)
	}
	return Send(s, command, params).Wait(ctx)
}

// Do is Call for a command whose result is of no interest.
func Do[P, R any](ctx context.Context, s *Session, command cdp.Command[P, R], params P) error {
	_, err := Call(ctx, s, command, params)
	return err
}

// Send sends a command without waiting. Chrome receives commands in the order in which they were sent.
func Send[P, R any](s *Session, command cdp.Command[P, R], params P) Reply[R] {
	r := Reply[R]{session: s, arrived: make(chan *cdproto.Message, 1)}
	r.request, r.err = s.send(command.Method, params, r.arrived)
	return r
}

// Post sends a command whose reply nobody reads. It is how an event handler sends one.
func Post[P, R any](s *Session, command cdp.Command[P, R], params P) {
	if _, err := s.send(command.Method, params, nil); err != nil {
		s.conn.log.Debug("a command was not sent", "method", command.Method, "cause", err)
	}
}

func (s *Session) send(method string, params any, reply chan *cdproto.Message) (*cdproto.Message, error) {
	if err := s.Err(); err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(params, lenient)
	if err != nil {
		return nil, fmt.Errorf("encoding %s: %w", method, err)
	}
	message := &cdproto.Message{SessionID: s.id, Method: cdproto.MethodType(method), Params: encoded}
	return message, s.conn.write(message, reply)
}

// Wait returns the result. When ctx ends first, it returns ctx's cause.
func (r Reply[R]) Wait(ctx context.Context) (result R, err error) {
	if r.err != nil {
		return result, r.err
	}
	var message *cdproto.Message
	select {
	case message = <-r.arrived:
	case <-ctx.Done():
		err = context.Cause(ctx)
	case <-r.session.Done():
		err = r.session.Err()
	}
	if message == nil {
		r.session.conn.forget(r.request.ID)
		select {
		case message = <-r.arrived: // The last words of a target that then closed.
		default:
			return result, err
		}
	}
	if message.Error != nil {
		return result, fmt.Errorf("%s: %w", r.request.Method, message.Error)
	}
	if err := json.Unmarshal(message.Result, &result, lenient); err != nil {
		return result, fmt.Errorf("decoding the result of %s: %w", r.request.Method, err)
	}
	return result, nil
}

// Refusal returns Chrome's own words if err is its answer to a command.
func Refusal(err error) (message string, ok bool) {
	if answer, ok := errors.AsType[*cdproto.Error](err); ok {
		return answer.Message, true
	}
	return "", false
}

// On handles an event until stop is called or the session ends. The handler runs on the goroutine that reads the
// pipe, so it must not wait for a reply: it may use Post.
func On[E any](s *Session, event cdp.Event[E], handle func(E)) (stop func()) {
	h := new(handler(func(params []byte) error {
		var e E
		if err := json.Unmarshal(params, &e, lenient); err != nil {
			return err
		}
		handle(e)
		return nil
	}))
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	s.handlers[event.Method] = append(s.handlers[event.Method], h)
	return func() {
		s.conn.mu.Lock()
		defer s.conn.mu.Unlock()
		s.handlers[event.Method] = slices.DeleteFunc(slices.Clone(s.handlers[event.Method]), func(other *handler) bool { return other == h })
	}
}

func (s *Session) dispatch(event *cdproto.Message) {
	s.conn.mu.Lock()
	handlers := s.handlers[string(event.Method)]
	s.conn.mu.Unlock()
	for _, handle := range handlers {
		if err := (*handle)(event.Params); err != nil {
			s.conn.log.Warn("an event from the browser was not understood", "method", event.Method, "cause", err)
		}
	}
}
