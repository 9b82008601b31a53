// Package route carries calls from a gateway to executors: it keeps a stream to each, picks the least loaded one that
// serves a command, and when all are full lets agents take turns.
package route

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/wire"
	"github.com/ahcp-mesh/ahcp/surface"
)

// Router is a gateway's connection to every executor.
type Router struct {
	logger *slog.Logger
	// rules is what the executors are sent: network, with their own addresses added.
	rules atomic.Pointer[ahcpv1.NetworkRules]

	mu        sync.RWMutex
	pools     map[string]*pool
	executors map[string]*executor
	network   *ahcpv1.NetworkRules

	life    context.Context
	end     context.CancelFunc
	running sync.WaitGroup
}

// New returns a router with no executors.
func New(logger *slog.Logger) *Router {
	r := &Router{logger: logger, pools: map[string]*pool{}, executors: map[string]*executor{}}
	r.life, r.end = context.WithCancel(context.Background())
	r.SetNetwork(&ahcpv1.NetworkRules{OnlyAllowed: true})
	return r
}

// Close ends every stream, and the calls that are on them.
func (r *Router) Close() {
	r.mu.Lock()
	r.end()
	r.mu.Unlock()
	r.running.Wait()
}

// Add starts routing to the executor of a lease.
func (r *Router) Add(lease *ahcpv1.Lease) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.executors[lease.GetId()] != nil || r.life.Err() != nil {
		return
	}
	if r.pools[lease.GetSurface()] == nil {
		r.pools[lease.GetSurface()] = &pool{}
	}
	e := newExecutor(r, r.pools[lease.GetSurface()], lease)
	r.executors[lease.GetId()] = e
	r.publishRules()
	e.pool.add(e)
	r.running.Go(e.run)
}

// Remove stops routing to the executor of a lease. Calls that it is running go on.
func (r *Router) Remove(leaseID string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if e := r.executors[leaseID]; e != nil {
		delete(r.executors, leaseID)
		e.pool.retire(e)
		r.publishRules()
	}
}

// Leases lists the ids of the leases that the router knows.
func (r *Router) Leases() []string {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.Collect(maps.Keys(r.executors))
}

// SetNetwork changes the network rules. Every executor has them before any later call.
func (r *Router) SetNetwork(rules *ahcpv1.NetworkRules) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.network = rules
	r.publishRules()
	for _, e := range r.executors {
		e.pushRules()
	}
}

// publishRules does not push the rules: a change of the executors alone goes out with each one's next call.
func (r *Router) publishRules() {
	own := slices.Clone(r.network.GetOwn())
	for _, e := range r.executors {
		own = append(own, e.lease.GetAddress())
	}
	r.rules.Store(&ahcpv1.NetworkRules{Allow: r.network.GetAllow(), OnlyAllowed: r.network.GetOnlyAllowed(), Own: own})
}

func (r *Router) pool(surfaceName string) *pool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if p := r.pools[surfaceName]; p != nil {
		return p
	}
	return &pool{}
}

// Serves reports whether a call of the command would find an executor.
func (r *Router) Serves(commandID string) bool {
	return r.pool(surface.NameOf(commandID)).serves(commandID)
}

// Outcome is how a call ended.
type Outcome struct {
	Output jsontext.Value
	// Err is nil, a *surface.Error, or the error of the call's context.
	Err error
	// NothingRan is true only if the call provably had no effect.
	NothingRan bool
}

// grace is how long a cancelled call with side effects is given to say how it really ended.
const grace = 250 * time.Millisecond

// Call is a call that has passed every check.
type Call struct {
	surface.Request
	Agent       string
	SideEffects bool
}

// Execute runs a call. It tries another executor only if the call has no side effects or provably never started.
func (r *Router) Execute(ctx context.Context, call Call) Outcome {
	p := r.pool(surface.NameOf(call.CommandID))
	wait := time.Duration(0)
	if call.SideEffects {
		wait = grace
	}
	var tried []*executor
	var outcome Outcome
	for {
		e, err := p.acquire(ctx, demand{agent: call.Agent, command: call.CommandID, except: tried})
		if errors.Is(err, errNoExecutor) && len(tried) > 0 {
			return outcome
		} else if errors.Is(err, errNoExecutor) {
			return Outcome{Err: noExecutor(call.CommandID), NothingRan: true}
		} else if err != nil {
			return Outcome{Err: err, NothingRan: true}
		}
		outcome = e.exchange(ctx, instruction(ctx, call), wait, call.OnProgress)
		p.release(e)

		if errors.Is(outcome.Err, errLost) {
			if call.SideEffects && !outcome.NothingRan {
				return Outcome{Err: surface.Errorf(surface.OutcomeUnknown,
					"the executor was lost while it ran %s, which may or may not have taken effect: check before calling it again", call.CommandID)}
			}
			outcome.Err = noExecutor(call.CommandID)
		}
		if surface.CodeOf(outcome.Err) != surface.Unavailable || call.SideEffects && !outcome.NothingRan {
			return outcome
		}
		tried = append(tried, e)
	}
}

// instruction gives each attempt its own message, since an earlier one may still be on its way out.
func instruction(ctx context.Context, call Call) *ahcpv1.ExecuteRequest {
	timeout := surface.DefaultTimeout
	if deadline, ok := ctx.Deadline(); ok {
		timeout = time.Until(deadline)
	}
	return &ahcpv1.ExecuteRequest{Instruction: &ahcpv1.ExecuteRequest_Call{Call: &ahcpv1.ExecutorCall{
		CommandId:     call.CommandID,
		Args:          call.Args,
		Agent:         call.Agent,
		Session:       call.Session,
		CallId:        call.CallID,
		TimeoutMs:     wire.CeilMilliseconds(timeout),
		WantsProgress: call.OnProgress != nil,
	}}}
}

func noExecutor(commandID string) error {
	return surface.Errorf(surface.Unavailable,
		"no live executor serves %s, so nothing ran; try again, or ask an operator to start one", commandID)
}

// EndSession tells every executor of a surface to let go of a session.
func (r *Router) EndSession(ctx context.Context, surfaceName string, end *ahcpv1.EndSession) error {
	var failures []error
	for _, e := range r.pool(surfaceName).all() {
		request := &ahcpv1.ExecuteRequest{Instruction: &ahcpv1.ExecuteRequest_EndSession{EndSession: end}}
		failures = append(failures, e.exchange(ctx, request, 0, nil).Err)
	}
	return errors.Join(failures...)
}
