package executorkit

import (
	"context"
	"crypto/subtle"
	"errors"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/grpc/metadata"

	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/drain"
	"github.com/ahcp-mesh/ahcp/internal/wire"
	"github.com/ahcp-mesh/ahcp/surface"
)

// service is the ExecutorService of one executor.
type service struct {
	executor  Executor
	secret    string
	artifacts artifacts
	logger    *slog.Logger

	running drain.Group
	// overdue ends when draining has taken too long, and drained once the last call is answered.
	overdue context.Context
	giveUp  context.CancelFunc
	drained chan struct{}
}

func newService(executor Executor, secret string, artifacts artifacts, logger *slog.Logger) *service {
	s := &service{executor: executor, secret: secret, artifacts: artifacts, logger: logger, drained: make(chan struct{})}
	s.overdue, s.giveUp = context.WithCancel(context.Background())
	return s
}

// drain refuses new calls, waits for the running ones, cancelling them after timeout, and then ends every stream.
func (s *service) drain(timeout time.Duration) {
	defer s.giveUp()
	s.running.Drain(timeout, s.giveUp)
	close(s.drained)
}

// Execute serves one gateway.
func (s *service) Execute(stream ahcpv1.ExecutorService_ExecuteServer) error {
	presented := wire.BearerToken(wire.Header(stream.Context(), wire.HeaderAuthorization))
	if subtle.ConstantTimeCompare([]byte(presented), []byte(s.secret)) != 1 {
		return wire.ToStatus(surface.Errorf(surface.Unauthenticated, "an executor takes calls only from its host's gateways"))
	}
	if err := stream.SendHeader(metadata.MD{}); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()
	defer context.AfterFunc(s.overdue, cancel)()

	gateway := &gatewayStream{service: s, stream: stream, cancels: map[uint64]context.CancelFunc{}}
	// Returning ends the stream, and with it this goroutine's Recv.
	received := make(chan error, 1)
	go func() { received <- gateway.receive(ctx) }()
	select {
	case err := <-received:
		return err
	case <-s.drained:
		return nil
	}
}

// gatewayStream is the state of one gateway's stream.
type gatewayStream struct {
	*service
	stream ahcpv1.ExecutorService_ExecuteServer

	sending sync.Mutex
	mu      sync.Mutex
	cancels map[uint64]context.CancelFunc
}

func (g *gatewayStream) receive(ctx context.Context) error {
	for {
		request, err := g.stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		switch instruction := request.GetInstruction().(type) {
		case *ahcpv1.ExecuteRequest_Call:
			g.start(ctx, request.GetId(), wire.Milliseconds(instruction.Call.GetTimeoutMs()), g.call(request.GetId(), instruction.Call))
		case *ahcpv1.ExecuteRequest_EndSession:
			g.start(ctx, request.GetId(), time.Minute, g.endSession(instruction.EndSession))
		case *ahcpv1.ExecuteRequest_Cancel:
			g.cancel(request.GetId())
		case *ahcpv1.ExecuteRequest_Network:
			if rules := instruction.Network; g.executor.OnNetwork != nil {
				g.executor.OnNetwork(NetworkRules{Allow: rules.GetAllow(), OnlyAllowed: rules.GetOnlyAllowed(), Own: rules.GetOwn()})
			}
		}
	}
}

// work is what an instruction asks for, and its name in the log.
type work struct {
	name string
	run  func(context.Context) (jsontext.Value, error)
}

func (g *gatewayStream) call(id uint64, c *ahcpv1.ExecutorCall) work {
	call := Call{CommandID: c.GetCommandId(), ID: c.GetCallId(), Session: Session{c.GetAgent(), c.GetSession()}, artifacts: g.artifacts}
	if c.GetWantsProgress() {
		call.progress = func(p Progress) { g.send(&ahcpv1.ExecuteResponse{Id: id, Progress: wire.ProgressToProto(p)}) }
	}
	return work{call.CommandID, func(ctx context.Context) (jsontext.Value, error) { return g.executor.Run(ctx, call, c.GetArgs()) }}
}

func (g *gatewayStream) endSession(end *ahcpv1.EndSession) work {
	return work{"end session", func(ctx context.Context) (jsontext.Value, error) {
		if g.executor.EndSession == nil {
			return nil, nil
		}
		return nil, g.executor.EndSession(ctx, Session{end.GetAgent(), end.GetSession()}, end.GetErase())
	}}
}

func (g *gatewayStream) start(ctx context.Context, id uint64, timeout time.Duration, w work) {
	if !g.running.Enter() {
		g.answer(id, w, nil, surface.Errorf(surface.Unavailable, "the executor is stopping; nothing ran, so try again"))
		return
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	g.mu.Lock()
	g.cancels[id] = cancel
	g.mu.Unlock()
	go func() {
		defer g.running.Leave()
		defer g.cancel(id)
		output, err := w.run(ctx)
		g.answer(id, w, output, err)
	}()
}

func (g *gatewayStream) cancel(id uint64) {
	g.mu.Lock()
	cancel, running := g.cancels[id]
	delete(g.cancels, id)
	g.mu.Unlock()
	if running {
		cancel()
	}
}

func (g *gatewayStream) answer(id uint64, w work, output jsontext.Value, err error) {
	// One message past gRPC's limit would end the stream, and every other call on it.
	if err == nil && len(output) > surface.MaxOutput {
		err = surface.OutputTooLarge(len(output))
	}
	response := &ahcpv1.ExecuteResponse{Id: id, Output: output}
	if err != nil {
		public, whole := wire.Public(err)
		if !whole {
			g.logger.Error("a command failed", "command", w.name, "cause", err)
		}
		response.Output, response.Failure = nil, wire.FailureToProto(public)
		response.Failure.NothingRan = NothingRan(err)
	}
	g.send(response)
}

func (g *gatewayStream) send(response *ahcpv1.ExecuteResponse) {
	g.sending.Lock()
	defer g.sending.Unlock()
	// A failed send means that the stream has ended, which receive reports.
	_ = g.stream.Send(response)
}
