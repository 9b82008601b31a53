package store

import (
	"context"
	"sync"
	"time"
)

// Mirror is a bucket with a copy in memory, which follows every writer until the store closes.
type Mirror[T any] struct {
	*Bucket[T]

	mu      sync.RWMutex
	entries map[string]Entry[T]
	seen    Revision
	// changed is closed and replaced on each change.
	changed chan struct{}
}

// OpenMirror opens a bucket and returns once it is copied. If onChange is set it sees each entry, one at a time, before the copy does.
func OpenMirror[T any](ctx context.Context, s *Store, config BucketConfig, onChange func(Entry[T])) (*Mirror[T], error) {
	bucket, err := OpenBucket[T](ctx, s, config)
	if err != nil {
		return nil, err
	}
	m := &Mirror[T]{Bucket: bucket, entries: map[string]Entry[T]{}, changed: make(chan struct{})}
	copied := make(chan error, 1)
	s.background.Go(func() { m.follow(onChange, copied) })
	select {
	case err := <-copied:
		return m, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (m *Mirror[T]) follow(onChange func(Entry[T]), copied chan<- error) {
	visit := func(entry Entry[T]) error {
		if onChange != nil {
			onChange(entry)
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		keep(m.entries, entry)
		m.seen = max(m.seen, entry.Revision)
		close(m.changed)
		m.changed = make(chan struct{})
		return nil
	}
	for life := m.store.life; life.Err() == nil; {
		err := m.Watch(life, visit, func() error {
			if copied != nil {
				copied <- nil
				copied = nil
			}
			return nil
		})
		if copied != nil {
			copied <- err
			return
		}
		select {
		case <-life.Done():
		case <-time.After(time.Second):
			m.store.logger.Error("a watch of the store ended; starting it again", "cause", err)
		}
	}
}

// Modify is Bucket.Modify, and returns only once the copy shows the change.
func (m *Mirror[T]) Modify(ctx context.Context, key string, change func(value *T, exists bool) error) (Entry[T], error) {
	entry, err := m.Bucket.Modify(ctx, key, change)
	if err != nil {
		return entry, err
	}
	for {
		changed := m.Changed()
		m.mu.RLock()
		seen := m.seen
		m.mu.RUnlock()
		if seen >= entry.Revision {
			return entry, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return entry, ctx.Err()
		}
	}
}

// Changed returns a channel that closes at the copy's next change.
func (m *Mirror[T]) Changed() <-chan struct{} {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.changed
}

// Lookup returns the copy of a record, which the caller must not change.
func (m *Mirror[T]) Lookup(key string) (T, bool) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	entry, ok := m.entries[key]
	return entry.Value, ok
}

// All returns the copy of every record, in order of key.
func (m *Mirror[T]) All() []Entry[T] {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return sorted(m.entries)
}
