package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// catchUpTimeout is how long a watch waits for a replica to have the leader's last write, which may have expired since.
const catchUpTimeout = 5 * time.Second

// Watch passes every record to visit, calls synced, and then passes every change, until ctx ends or either fails.
func (b *Bucket[T]) Watch(ctx context.Context, visit func(Entry[T]) error, synced func() error) error {
	// The watcher's own word that it has everything is only that of the replica on which it lives.
	var lacking uint64
	if b.store.replicas > 1 {
		last, err := lastOf(ctx, b.stream, everything)
		if lacking = last.Sequence; err != nil && !errors.Is(err, ErrNotFound) {
			return b.describe(err)
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	watcher, err := b.kv.WatchAll(ctx)
	if err != nil {
		cancel()
		return b.describe(err)
	}
	defer func() {
		cancel()
		// The watcher's goroutine blocks on a full channel, and closes it once the cancellation has reached it.
		for range watcher.Updates() {
		}
	}()
	// catchingUp is set from the watcher's word until synced is called.
	var catchingUp <-chan time.Time
	for err == nil {
		select {
		case <-catchingUp:
			lacking = 0
		case update, open := <-watcher.Updates():
			if !open {
				return cmp.Or(ctx.Err(), fmt.Errorf("the watch of %s ended", b.kv.Bucket()))
			} else if update == nil {
				catchingUp = time.After(catchUpTimeout)
				break
			}
			var entry Entry[T]
			if entry, err = b.decode(update.Key(), update.Value(), update.Revision()); err == nil {
				err = visit(entry)
			}
			if update.Revision() >= lacking {
				lacking = 0
			}
		}
		if err == nil && catchingUp != nil && lacking == 0 {
			catchingUp, err = nil, synced()
		}
	}
	return err
}

var errSynced = errors.New("synced")

// List returns every record, in order of key.
func (b *Bucket[T]) List(ctx context.Context) ([]Entry[T], error) {
	found := map[string]Entry[T]{}
	err := b.Watch(ctx, func(entry Entry[T]) error { keep(found, entry); return nil }, func() error { return errSynced })
	if !errors.Is(err, errSynced) {
		return nil, err
	}
	return sorted(found), nil
}

func keep[T any](entries map[string]Entry[T], entry Entry[T]) {
	if entry.Deleted {
		delete(entries, entry.Key)
	} else {
		entries[entry.Key] = entry
	}
}

func sorted[T any](entries map[string]Entry[T]) []Entry[T] {
	return slices.SortedFunc(maps.Values(entries), func(a, b Entry[T]) int { return strings.Compare(a.Key, b.Key) })
}

// Deliver passes each record written from the first Deliver of this name onwards to handle, at least once, across restarts,
// and to only one of the processes that use the name. After a failure the record comes again once the next of retries has
// passed; after the last it is dropped, and logged. Delivery goes on until ctx ends, and wait returns once it has stopped.
func (b *Bucket[T]) Deliver(ctx context.Context, name string, retries []time.Duration, handle func(Entry[T]) error) (wait func(), err error) {
	consumer, err := b.stream.CreateOrUpdateConsumer(ctx, jetstream.ConsumerConfig{
		Durable:       name,
		DeliverPolicy: jetstream.DeliverNewPolicy,
		AckWait:       30 * time.Second,
	})
	if err != nil {
		return nil, b.describe(err)
	}
	consuming, err := consumer.Consume(func(msg jetstream.Msg) {
		if err := b.deliver(msg, retries, handle); err != nil && ctx.Err() == nil {
			b.store.logger.Error("a delivery failed", "consumer", name, "cause", err)
		}
	}, jetstream.PullMaxMessages(1))
	if err != nil {
		return nil, b.describe(err)
	}
	closed := consuming.Closed()
	return func() {
		<-ctx.Done()
		consuming.Stop()
		<-closed
	}, nil
}

func (b *Bucket[T]) deliver(msg jetstream.Msg, retries []time.Duration, handle func(Entry[T]) error) error {
	meta, err := msg.Metadata()
	if err != nil {
		return err
	}
	entry, err := b.fromMessage(Message{Subject: msg.Subject(), Data: msg.Data(), Sequence: meta.Sequence.Stream})
	if err == nil && !entry.Deleted {
		err = handle(entry)
	}
	switch attempt := int(meta.NumDelivered); {
	case err == nil:
		return msg.Ack()
	case attempt > len(retries):
		return errors.Join(fmt.Errorf("giving up after %d attempts: %w", attempt, err), msg.Term())
	default:
		return errors.Join(err, msg.NakWithDelay(retries[attempt-1]))
	}
}
