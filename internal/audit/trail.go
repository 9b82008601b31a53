package audit

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/ahcp-mesh/ahcp/internal/seal"
	"github.com/ahcp-mesh/ahcp/internal/store"
	"github.com/ahcp-mesh/ahcp/surface"
)

const (
	// linger is how long events gather before they are written, unless someone waits for them. It saves synced writes.
	linger = 25 * time.Millisecond
	// maxQueue is how many events may wait to be written before Admit holds new work back.
	maxQueue = 16384
)

// Config is what a trail needs.
type Config struct {
	Store  *store.Store
	Keys   *seal.Keys
	Logger *slog.Logger
}

// Trail writes one process's chain, and reads all of them.
type Trail struct {
	config Config
	// id names the chain, and with it this process.
	id     string
	log    *store.Log
	chains *store.Bucket[chainRecord]
	living *store.Bucket[heartbeat]

	mu    sync.Mutex
	queue []Event
	// recorded and written count events. progress is closed and replaced whenever written grows.
	recorded, written uint64
	progress          chan struct{}
	head              Head

	failing      atomic.Bool
	wake, urgent chan struct{}
	stop         context.CancelFunc
	stopped      <-chan struct{}
	running      sync.WaitGroup
}

// Open starts a chain. Its first event is stored by the time Open returns.
func Open(ctx context.Context, config Config) (*Trail, error) {
	t := &Trail{
		config:   config,
		id:       time.Now().UTC().Format("20060102T150405") + "-" + rand.Text()[:8],
		progress: make(chan struct{}),
		wake:     make(chan struct{}, 1),
		urgent:   make(chan struct{}, 1),
	}
	var err error
	if t.log, err = store.OpenLog(ctx, config.Store, Stream, Subject); err != nil {
		return nil, err
	}
	if t.chains, err = store.OpenBucket[chainRecord](ctx, config.Store, store.BucketConfig{Name: "chains"}); err != nil {
		return nil, err
	}
	if t.living, err = store.OpenBucket[heartbeat](ctx, config.Store, store.BucketConfig{Name: "living", Lease: heartbeatTTL}); err != nil {
		return nil, err
	}
	if _, err := t.living.Put(ctx, t.id, heartbeat{}); err != nil {
		return nil, err
	}
	opened := NewEvent(TypeChainOpened, nil)
	if head, _, err := t.storedHead(ctx, ""); err == nil {
		opened.Follows = &head
	} else if !errors.Is(err, store.ErrNotFound) {
		return nil, fmt.Errorf("reading the end of the audit trail: %w", err)
	}

	life, stop := context.WithCancel(context.Background())
	t.stop, t.stopped = stop, life.Done()
	t.running.Go(func() { t.write(life) })
	t.running.Go(func() { t.beat(life) })
	if err = t.RecordDurably(ctx, opened); err == nil {
		err = t.register(ctx, false)
	}
	if err != nil {
		stop()
		t.running.Wait()
		return nil, fmt.Errorf("opening the audit chain: %w", err)
	}
	return t, nil
}

// Close writes what is queued and ends the chain. If settled is true, no record holds an event that the chain lacks.
func (t *Trail) Close(ctx context.Context, settled bool) error {
	err := t.RecordDurably(ctx, NewEvent(TypeChainClosed, nil))
	if err == nil {
		err = t.register(ctx, settled)
	}
	t.stop()
	t.running.Wait()
	return err
}

// Chain is the id of this process's chain.
func (t *Trail) Chain() string { return t.id }

// Admit waits until the queue has room. Whoever will record an event calls it before starting the work, so that the queue
// stays bounded and no event is ever dropped.
func (t *Trail) Admit(ctx context.Context) error {
	return t.await(ctx, func() bool { return t.recorded-t.written < maxQueue })
}

// Writable fails while the trail cannot be written.
func (t *Trail) Writable() error {
	if t.failing.Load() {
		return unwritable()
	}
	return nil
}

func unwritable() error {
	return surface.Errorf(surface.Unavailable, "the audit trail cannot be written, so nothing ran; an operator can read why in the host's log")
}

// Record queues an event.
func (t *Trail) Record(e Event) {
	t.mu.Lock()
	t.queue = append(t.queue, e)
	t.recorded++
	t.mu.Unlock()
	signal(t.wake)
}

// RecordDurably returns once an event is stored.
func (t *Trail) RecordDurably(ctx context.Context, e Event) error {
	if err := t.Writable(); err != nil {
		return err
	}
	t.Record(e)
	return t.Flush(ctx)
}

// Flush returns once every event recorded so far is stored.
func (t *Trail) Flush(ctx context.Context) error {
	t.mu.Lock()
	target := t.recorded
	t.mu.Unlock()
	return t.await(ctx, func() bool { return t.written >= target })
}

// await hurries the writer until done, which it calls under the lock, is true. It fails if the trail cannot be written.
func (t *Trail) await(ctx context.Context, done func() bool) error {
	for {
		t.mu.Lock()
		ready, progress := done(), t.progress
		t.mu.Unlock()
		if ready {
			return nil
		}
		if err := t.Writable(); err != nil {
			return err
		}
		signal(t.urgent)
		select {
		case <-progress:
		case <-t.stopped:
			return unwritable()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (t *Trail) write(ctx context.Context) {
	chain := chain{keys: t.config.Keys, head: Head{Chain: t.id}}
	var spare []Event
	for t.gather(ctx) {
		t.mu.Lock()
		batch := t.queue
		t.queue = spare
		t.mu.Unlock()

		for rest := batch; len(rest) > 0; {
			var message []byte
			message, rest = chain.pack(rest)
			if t.store(ctx, chain.head, message) != nil {
				return
			}
			t.advance(func() { t.written, t.head = chain.head.Seq, chain.head })
		}
		clear(batch)
		spare = batch[:0]
	}
}

// gather waits for an event and then for more. It returns false when ctx ends.
func (t *Trail) gather(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-t.wake:
	}
	select {
	case <-t.urgent:
	case <-time.After(linger):
	}
	return true
}

// store tries until the message is stored or ctx ends.
func (t *Trail) store(ctx context.Context, head Head, message []byte) error {
	id := head.Chain + "/" + strconv.FormatUint(head.Seq, 10)
	pause := backoff.NewExponentialBackOff()
	pause.InitialInterval, pause.MaxInterval = 20*time.Millisecond, time.Second
	_, err := backoff.Retry(ctx, func() (struct{}, error) { return struct{}{}, t.log.Append(ctx, head.Chain, id, message) },
		backoff.WithBackOff(pause), backoff.WithMaxElapsedTime(0),
		backoff.WithNotify(func(err error, _ time.Duration) {
			if !t.failing.Swap(true) {
				t.config.Logger.Error("the audit trail cannot be written; commands with side effects are refused until it can", "cause", err)
				t.advance(func() {})
			}
		}))
	if err == nil && t.failing.Swap(false) {
		t.config.Logger.Info("the audit trail is being written again")
	}
	return err
}

// advance makes a change under the lock, and wakes whoever waits.
func (t *Trail) advance(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
	close(t.progress)
	t.progress = make(chan struct{})
}
