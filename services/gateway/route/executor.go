package route

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/wire"
	"github.com/ahcp-mesh/ahcp/surface"
)

const (
	// connectTimeout is how long calls wait for an executor that has a lease and does not answer.
	connectTimeout = 5 * time.Second
	reconnectPause = 100 * time.Millisecond
)

var errLost = errors.New("the stream to the executor ended")

// executor is the gateway's side of one lease.
type executor struct {
	router   *Router
	pool     *pool
	lease    *ahcpv1.Lease
	commands map[string]bool
	capacity int

	// Guarded by the pool's lock.
	state   state
	load    int
	retired bool

	link atomic.Pointer[link]
	// rulesChanged asks the link to send the rules without waiting for a call.
	rulesChanged chan struct{}
	life         context.Context
	stop         context.CancelFunc
}

func newExecutor(r *Router, p *pool, lease *ahcpv1.Lease) *executor {
	e := &executor{router: r, pool: p, lease: lease, commands: map[string]bool{}, capacity: int(lease.GetCapacity())}
	for _, id := range lease.GetCommands() {
		e.commands[id] = true
	}
	e.rulesChanged = make(chan struct{}, 1)
	e.life, e.stop = context.WithCancel(r.life)
	return e
}

func (e *executor) stopIfIdle() {
	if e.retired && e.load == 0 {
		e.stop()
	}
}

func (e *executor) pushRules() {
	select {
	case e.rulesChanged <- struct{}{}:
	default:
	}
}

// run keeps a stream to the executor until it is stopped.
func (e *executor) run() {
	defer e.pool.setState(e, down)
	conn, err := wire.Dial(e.lease.GetAddress(), e.lease.GetSecret())
	if err != nil {
		e.router.logger.Error("an executor's address is unusable", "surface", e.lease.GetSurface(), "cause", err)
		return
	}
	defer conn.Close()
	for quiet := false; e.life.Err() == nil; {
		connected, err := e.serve(ahcpv1.NewExecutorServiceClient(conn))
		// io.EOF is an executor that has finished its calls and is stopping.
		if e.life.Err() == nil && !errors.Is(err, io.EOF) && (connected || !quiet) {
			e.router.logger.Warn("no stream to an executor", "surface", e.lease.GetSurface(), "cause", err)
		}
		quiet = true
		select {
		case <-e.life.Done():
		case <-time.After(reconnectPause):
		}
	}
}

// serve opens one stream and returns when it ends.
func (e *executor) serve(client ahcpv1.ExecutorServiceClient) (connected bool, err error) {
	ctx, cancel := context.WithCancel(e.life)
	var writer sync.WaitGroup
	defer writer.Wait()
	defer cancel()
	// This runs before cancel wakes the calls on the stream, so that none of them picks this executor again.
	defer e.pool.setState(e, down)

	connecting := time.AfterFunc(connectTimeout, cancel)
	defer connecting.Stop()
	stream, err := client.Execute(ctx)
	if err != nil {
		return false, err
	}
	// An executor accepts a gateway by sending headers. Without them, the reason is in the stream's status.
	if header, _ := stream.Header(); header == nil {
		_, err := stream.Recv()
		return false, err
	}
	connecting.Stop()

	l := &link{stream: stream, outgoing: make(chan *ahcpv1.ExecuteRequest), ended: ctx.Done(), pending: map[uint64]chan *ahcpv1.ExecuteResponse{}}
	writer.Go(func() { l.write(&e.router.rules, e.rulesChanged) })
	e.link.Store(l)
	e.pool.setState(e, up)
	return true, l.read()
}

// progressBacklog is how many reports of progress wait for a slow caller before later ones are dropped.
const progressBacklog = 64

// exchange sends one instruction and waits for its answer. If ctx ends first, it cancels the instruction and waits for grace more.
// onProgress may be nil.
func (e *executor) exchange(ctx context.Context, request *ahcpv1.ExecuteRequest, grace time.Duration, onProgress func(surface.Progress)) Outcome {
	l := e.link.Load()
	if l == nil {
		return Outcome{Err: errLost, NothingRan: true}
	}
	if err := ctx.Err(); err != nil {
		return Outcome{Err: err, NothingRan: true}
	}
	backlog := 0
	if onProgress != nil {
		backlog = progressBacklog
	}
	id, replies := l.expect(backlog)
	defer l.forget(id)
	request.Id = id
	select {
	case l.outgoing <- request:
	case <-l.ended:
		return Outcome{Err: errLost, NothingRan: true}
	case <-ctx.Done():
		return Outcome{Err: ctx.Err(), NothingRan: true}
	}

	for {
		select {
		case reply := <-replies:
			if reply.GetProgress() == nil {
				return outcomeOf(reply)
			}
			onProgress(wire.ProgressFromProto(reply.GetProgress()))
		case <-l.ended:
			return lateAnswer(replies, 0, errLost)
		case <-ctx.Done():
			go l.cancel(id)
			return lateAnswer(replies, grace, ctx.Err())
		}
	}
}

// lateAnswer prefers an answer that has arrived, or arrives in time, to the reason for giving up.
func lateAnswer(replies <-chan *ahcpv1.ExecuteResponse, wait time.Duration, reason error) Outcome {
	for timeout, late := time.After(wait), false; !late || len(replies) > 0; {
		select {
		case reply := <-replies:
			if reply.GetProgress() == nil {
				return outcomeOf(reply)
			}
		case <-timeout:
			late = true
		}
	}
	return Outcome{Err: reason}
}

func outcomeOf(response *ahcpv1.ExecuteResponse) Outcome {
	failure := response.GetFailure()
	if failure == nil {
		return Outcome{Output: response.GetOutput()}
	}
	err := wire.FailureFromProto(failure)
	// An executor may not speak for the host: "approval_required" from one could send a person to a link of its choosing.
	if _, known := err.Code.Info(); !known || err.Code == surface.OK || err.Code == surface.ApprovalRequired {
		err = surface.Errorf(surface.Internal, "the executor failed with the code %.64q, which is not one that it may use", err.Code)
	}
	return Outcome{Err: err, NothingRan: failure.GetNothingRan()}
}
