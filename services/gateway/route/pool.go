package route

import (
	"context"
	"errors"
	"slices"
	"sync"
)

var errNoExecutor = errors.New("no executor")

// pool is the executors of one surface, and the calls that wait for room in them.
// Its lock also guards the state, load and retirement of each executor.
type pool struct {
	mu        sync.Mutex
	executors []*executor
	// turns has a queue for each agent that waits. The first is served next, and then goes to the back,
	// so an agent with many calls waiting does not delay one with few.
	turns []*queue
}

type state int

const (
	// connecting is an executor whose first connection is not yet made. Calls wait for it.
	connecting state = iota
	up
	down
)

// demand is what a call needs of an executor.
type demand struct {
	agent, command string
	except         []*executor
}

type queue struct {
	agent   string
	waiters []*waiter
}

type waiter struct {
	demand
	// granted receives an executor with a place taken, or nil if none could ever serve the call.
	granted chan *executor
}

func (p *pool) add(e *executor) {
	p.change(func() { p.executors = append(p.executors, e) })
}

// retire takes an executor out of the pool. It stops once its last call has ended.
func (p *pool) retire(e *executor) {
	p.change(func() {
		p.executors = slices.DeleteFunc(p.executors, func(other *executor) bool { return other == e })
		e.retired = true
		e.stopIfIdle()
	})
}

func (p *pool) setState(e *executor, s state) {
	p.change(func() { e.state = s })
}

func (p *pool) release(e *executor) {
	p.change(func() {
		e.load--
		e.stopIfIdle()
	})
}

// change makes a change under the lock, and then serves whoever it makes room for.
func (p *pool) change(apply func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	apply()
	for p.serveNext() {
	}
}

func (p *pool) all() []*executor {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.executors)
}

func (p *pool) serves(command string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, possible := p.pick(demand{command: command})
	return possible
}

// pick returns the least loaded executor that has room. If there is none, possible says whether waiting could help.
func (p *pool) pick(d demand) (best *executor, possible bool) {
	for _, e := range p.executors {
		if e.state == down || !e.commands[d.command] || slices.Contains(d.except, e) {
			continue
		}
		possible = true
		if e.state == up && e.load < e.capacity && (best == nil || e.load*best.capacity < best.load*e.capacity) {
			best = e
		}
	}
	return best, possible
}

// acquire takes a place in an executor, which the caller gives back with release.
// Room is handed to waiters the moment that it appears, so taking free room jumps no queue.
func (p *pool) acquire(ctx context.Context, d demand) (*executor, error) {
	p.mu.Lock()
	e, possible := p.pick(d)
	var w *waiter
	if e != nil {
		e.load++
	} else if possible {
		w = p.enqueue(d)
	}
	p.mu.Unlock()

	if w != nil {
		select {
		case e = <-w.granted:
		case <-ctx.Done():
			p.leave(w)
			return nil, ctx.Err()
		}
	}
	if e == nil {
		return nil, errNoExecutor
	}
	return e, nil
}

func (p *pool) enqueue(d demand) *waiter {
	w := &waiter{demand: d, granted: make(chan *executor, 1)}
	if i := slices.IndexFunc(p.turns, func(q *queue) bool { return q.agent == d.agent }); i >= 0 {
		p.turns[i].waiters = append(p.turns[i].waiters, w)
	} else {
		p.turns = append(p.turns, &queue{agent: d.agent, waiters: []*waiter{w}})
	}
	return w
}

// leave withdraws a waiter, giving back the place that it may just have been granted.
func (p *pool) leave(w *waiter) {
	p.change(func() {
		p.turns = slices.DeleteFunc(p.turns, func(q *queue) bool {
			q.waiters = slices.DeleteFunc(q.waiters, func(other *waiter) bool { return other == w })
			return len(q.waiters) == 0
		})
	})
	select {
	case e := <-w.granted:
		if e != nil {
			p.release(e)
		}
	default:
	}
}

// serveNext answers one waiter, if any can be answered.
func (p *pool) serveNext() bool {
	for turn, q := range p.turns {
		for i, w := range q.waiters {
			// A waiter is skipped only for one that needs another executor, so the same command is not looked up twice.
			if i > 0 && w.command == q.waiters[i-1].command && len(w.except)+len(q.waiters[i-1].except) == 0 {
				continue
			}
			e, possible := p.pick(w.demand)
			if e == nil && possible {
				continue
			}
			if e != nil {
				e.load++
			}
			w.granted <- e
			p.turns = slices.Delete(p.turns, turn, turn+1)
			if q.waiters = slices.Delete(q.waiters, i, i+1); len(q.waiters) > 0 {
				p.turns = append(p.turns, q)
			}
			return true
		}
	}
	return false
}
