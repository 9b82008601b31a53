package executortest

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/strictjson"
	"github.com/ahcp-mesh/ahcp/internal/wire"
	"github.com/ahcp-mesh/ahcp/surface"
)

const agent = "agin_executortest"

// gateway is one stream to the executor. After its first failure it does nothing, and err holds that failure.
type gateway struct {
	*suite
	ctx    context.Context
	stream ahcpv1.ExecutorService_ExecuteClient
	err    error
}

// connect opens a stream, which ends with ctx, and sends rules that let the executor reach nothing.
func (s *suite) connect(ctx context.Context, secret string) *gateway {
	g := &gateway{suite: s, ctx: ctx}
	conn, err := wire.Dial("http://"+s.lease.GetAddress(), secret)
	if g.err = err; err != nil {
		return g
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	if g.stream, g.err = ahcpv1.NewExecutorServiceClient(conn).Execute(ctx); g.err != nil {
		return g
	}
	if header, _ := g.stream.Header(); header == nil {
		_, err := g.stream.Recv()
		g.err = fmt.Errorf("it sent no headers to accept the stream: %w", cmp.Or(context.Cause(ctx), err))
	}
	return g.send(&ahcpv1.ExecuteRequest{Instruction: &ahcpv1.ExecuteRequest_Network{Network: &ahcpv1.NetworkRules{OnlyAllowed: true}}})
}

func (s *suite) accepted(ctx context.Context) *gateway { return s.connect(ctx, s.lease.GetSecret()) }

func (g *gateway) send(request *ahcpv1.ExecuteRequest) *gateway {
	if g.err == nil {
		g.err = g.stream.Send(request)
	}
	return g
}

func (g *gateway) call(id uint64, call Call, session string, timeout time.Duration) *gateway {
	return g.send(&ahcpv1.ExecuteRequest{Id: id, Instruction: &ahcpv1.ExecuteRequest_Call{Call: &ahcpv1.ExecutorCall{
		CommandId: call.Command, Args: []byte(cmp.Or(call.Args, "{}")), Agent: agent, Session: session,
		CallId: rand.Text(), TimeoutMs: timeout.Milliseconds(),
	}}})
}

func (g *gateway) quick(id uint64) *gateway { return g.call(id, g.Quick, "quick", surface.MaxTimeout) }

func (g *gateway) cancel(id uint64) *gateway {
	return g.send(&ahcpv1.ExecuteRequest{Id: id, Instruction: &ahcpv1.ExecuteRequest_Cancel{Cancel: &ahcpv1.Cancel{}}})
}

func (g *gateway) endSession(id uint64, session string) *gateway {
	end := &ahcpv1.EndSession{Agent: agent, Session: session, Erase: true}
	return g.send(&ahcpv1.ExecuteRequest{Id: id, Instruction: &ahcpv1.ExecuteRequest_EndSession{EndSession: end}})
}

// expect reads one answer for each id, in any order, and holds each to want.
func (g *gateway) expect(want func(*ahcpv1.ExecuteResponse) error, ids ...uint64) *gateway {
	for ids = slices.Clone(ids); g.err == nil && len(ids) > 0; {
		answer, err := g.stream.Recv()
		switch i := slices.Index(ids, answer.GetId()); {
		case err != nil:
			g.err = fmt.Errorf("waiting for the answer to instruction %d: %w", ids[0], cmp.Or(context.Cause(g.ctx), err))
		case answer.GetProgress() != nil:
			g.err = errors.New("it reported progress for a call that did not want any")
		case i < 0:
			g.err = fmt.Errorf("it answered instruction %d, when only %v were due: %v", answer.GetId(), ids, answer)
		default:
			ids, g.err = slices.Delete(ids, i, i+1), want(answer)
		}
	}
	return g
}

func succeeds(answer *ahcpv1.ExecuteResponse) error {
	if failure := answer.GetFailure(); failure != nil {
		return fmt.Errorf("it failed with %s: %s", failure.GetCode(), failure.GetMessage())
	}
	return nil
}

// fitsSchema holds an answer to the quick call to that command's output schema.
func (s *suite) fitsSchema(answer *ahcpv1.ExecuteResponse) error {
	if err := succeeds(answer); err != nil {
		return err
	}
	output, err := strictjson.Decode(answer.GetOutput())
	if err != nil {
		return fmt.Errorf("its output is not JSON: %w", err)
	}
	if violations := s.output.Validate(output); violations != nil {
		return fmt.Errorf("its output breaks its schema: %v", violations)
	}
	return nil
}

func failsWith(code surface.Code, nothingRan bool) func(*ahcpv1.ExecuteResponse) error {
	return func(answer *ahcpv1.ExecuteResponse) error {
		failure := answer.GetFailure()
		if failure.GetCode() != string(code) || failure.GetMessage() == "" || nothingRan && !failure.GetNothingRan() {
			return fmt.Errorf("want a failure with the code %s and a message%s; got %v", code,
				map[bool]string{true: ", and nothing_ran"}[nothingRan], answer)
		}
		return nil
	}
}
