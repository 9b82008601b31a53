// Package drain lets a server finish the work that it has taken, and take no more.
package drain

import (
	"sync"
	"time"
)

// Group counts running work. The zero Group takes work.
type Group struct {
	// admission is held to read closed and add to running as one step.
	admission sync.RWMutex
	closed    bool
	running   sync.WaitGroup
}

// Enter reports whether new work may start. If so, the caller calls Leave when it ends.
func (g *Group) Enter() bool {
	g.admission.RLock()
	defer g.admission.RUnlock()
	if !g.closed {
		g.running.Add(1)
	}
	return !g.closed
}

// Leave ends work that Enter let start.
func (g *Group) Leave() { g.running.Done() }

// Drain refuses new work and waits for the rest. If that takes longer than patience, it calls abort and goes on waiting.
func (g *Group) Drain(patience time.Duration, abort func()) {
	g.admission.Lock()
	g.closed = true
	g.admission.Unlock()
	defer time.AfterFunc(patience, abort).Stop()
	g.running.Wait()
}
