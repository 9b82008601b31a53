package browser

import (
	"context"
	"reflect"
	"sync"
	"time"
)

// monitor guards state that events change and commands wait on.
type monitor struct {
	mu      sync.Mutex
	changed chan struct{} // nil while nobody waits
}

// update changes the state and wakes whoever waits on it.
func (m *monitor) update(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
	if m.changed != nil {
		close(m.changed)
		m.changed = nil
	}
}

// await waits until holds is true. It runs under the lock, after each change and, since some conditions
// are about time, at least every few milliseconds.
func (m *monitor) await(ctx context.Context, holds func() bool) error {
	const recheck = 25 * time.Millisecond
	for {
		m.mu.Lock()
		if holds() {
			m.mu.Unlock()
			return nil
		}
		if m.changed == nil {
			m.changed = make(chan struct{})
		}
		changed := m.changed
		m.mu.Unlock()
		select {
		case <-changed:
		case <-time.After(recheck):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// awaitFor is await with a limit, at which it gives up without an error.
func (m *monitor) awaitFor(ctx context.Context, limit time.Duration, holds func() bool) error {
	deadline := time.Now().Add(limit)
	return m.await(ctx, func() bool { return holds() || time.Now().After(deadline) })
}

// Attachments let other packages keep state for as long as a browser, a tab or a document lives.
type Attachments struct{ values sync.Map }

// Attached returns the one T of an owner, which starts as T's zero value.
func Attached[T any](owner *Attachments) *T {
	value, ok := owner.values.Load(reflect.TypeFor[T]())
	if !ok {
		value, _ = owner.values.LoadOrStore(reflect.TypeFor[T](), new(T))
	}
	return value.(*T)
}
