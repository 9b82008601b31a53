// Package record makes a call with side effects run at most once for each agent and call id.
//
// A record goes from dispatched to done or unknown. Dispatched is durable before the executor hears of the call, and the
// result before the caller does. Those are the only two synced writes: the record also holds the call's audit event.
package record

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/go-json-experiment/json"

	"github.com/ahcp-mesh/ahcp/internal/audit"
	"github.com/ahcp-mesh/ahcp/internal/seal"
	"github.com/ahcp-mesh/ahcp/internal/store"
	"github.com/ahcp-mesh/ahcp/surface"
)

const (
	// Retention is how long a call id is remembered.
	Retention = 24 * time.Hour
	// writeTimeout bounds a write that the caller cannot cancel.
	writeTimeout = 10 * time.Second
	// maxInline is the size of the largest result that is kept in its record. A larger one is a blob.
	maxInline = 256 << 10
	// shards is how many buckets hold the records. A bucket syncs one write at a time, and four side by side take about half
	// as many again, or three times as many on a busy disk. The number is part of the stored format.
	shards = 4
)

type state string

const (
	dispatched state = "dispatched"
	done       state = "done"
	unknown    state = "unknown"
)

type record struct {
	State state `json:"state"`
	// Digest identifies the session, command and arguments.
	Digest string `json:"digest"`
	// Gateway wrote the record, and owes the trail its Event.
	Gateway string      `json:"gateway"`
	Event   audit.Event `json:"event"`
	// Overdue is when a dispatched call can no longer be running.
	Overdue time.Time `json:"overdue,omitzero"`
	// Result is the sealed envelope. If it is empty, the sealed envelope is the blob named by Event.ID.
	Result []byte `json:"result,omitempty"`
}

// Config is what a ledger needs.
type Config struct {
	Store *store.Store
	Keys  *seal.Keys
	Trail *audit.Trail
}

// Ledger holds the call records.
type Ledger struct {
	Config
	buckets [shards]*store.Bucket[record]
	results *store.Blobs
}

// Open opens the call records.
func Open(ctx context.Context, config Config) (*Ledger, error) {
	l := &Ledger{Config: config}
	var err error
	for i := range l.buckets {
		// The buckets have no TTL, which would take unrecovered audit events from a host that was down for a day. See Expire.
		if l.buckets[i], err = store.OpenBucket[record](ctx, config.Store, store.BucketConfig{Name: fmt.Sprint("calls_", i)}); err != nil {
			return nil, err
		}
	}
	l.results, err = store.OpenBlobs(ctx, config.Store, "results", 2*Retention)
	return l, err
}

// bucket returns the bucket of a key, by its first hex digit.
func (l *Ledger) bucket(key string) *store.Bucket[record] {
	return l.buckets[strings.IndexByte("0123456789abcdef", key[0])%shards]
}

// Call is a call as the ledger knows it.
type Call struct {
	// Event is the call's audit event so far. It names the agent, call id, session and command.
	Event audit.Event
	// Args is the arguments in canonical form.
	Args []byte
}

func (l *Ledger) key(e audit.Event) string { return l.Keys.Digest("call", e.Agent, e.CallID) }

func (l *Ledger) digest(c Call) string {
	return l.Keys.Digest("request", c.Event.Session, c.Event.CommandID, string(c.Args))
}

// Replay returns the result of an earlier call with the same id, waiting for it if it still runs, or nil if there was none.
func (l *Ledger) Replay(ctx context.Context, c Call) (*surface.Envelope, error) {
	key := l.key(c.Event)
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		entry, err := l.bucket(key).Get(ctx, key)
		switch r := entry.Value; {
		case errors.Is(err, store.ErrNotFound):
			return nil, nil
		case err != nil:
			return nil, err
		case r.Digest != l.digest(c):
			return nil, surface.Errorf(surface.Conflict,
				"the call id %q was used for a call with another session, command or arguments: use a new id", c.Event.CallID)
		case r.State != dispatched:
			return l.stored(ctx, entry)
		case !l.Trail.Alive(ctx, r.Gateway) || time.Now().After(r.Overdue):
			if err := l.abandon(ctx, entry); err != nil {
				return nil, err
			}
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(pause):
		}
	}
}

// Claim makes this the one execution of a call id. If another call has the id, it returns that call's result instead.
func (l *Ledger) Claim(ctx context.Context, c Call) (*Claim, *surface.Envelope, error) {
	deadline, _ := ctx.Deadline()
	r := record{State: dispatched, Digest: l.digest(c), Gateway: l.Trail.Chain(), Event: c.Event, Overdue: deadline.Add(3 * writeTimeout).UTC()}
	key := l.key(c.Event)
	for {
		// A write that was given up on might still land, and leave a record of a call that nobody runs.
		writing, cancel := uncancellable(ctx)
		revision, err := l.bucket(key).Swap(writing, key, r, 0)
		cancel()
		if err == nil {
			return &Claim{l, store.Entry[record]{Key: key, Value: r, Revision: revision}}, nil, nil
		} else if !errors.Is(err, store.ErrConflict) {
			return nil, nil, fmt.Errorf("recording the call: %w", err)
		}
		// No result means that the other call never started and gave the id back.
		if envelope, err := l.Replay(ctx, c); envelope != nil || err != nil {
			return nil, envelope, err
		}
	}
}

// Claim is the right to dispatch a call. It ends with Finish or Release.
type Claim struct {
	ledger *Ledger
	entry  store.Entry[record]
}

// Release gives the call id back. It is only for a call that provably never started.
func (c *Claim) Release(ctx context.Context) error {
	ctx, cancel := uncancellable(ctx)
	defer cancel()
	return c.ledger.bucket(c.entry.Key).Delete(ctx, c.entry.Key, c.entry.Revision)
}

// Finish stores the result and queues its audit event. If it fails, the caller must not be told the result,
// because a repeat would not be told the same; the record is left to be abandoned, which audits it.
func (c *Claim) Finish(ctx context.Context, result surface.Envelope, event audit.Event) error {
	ctx, cancel := uncancellable(ctx)
	defer cancel()
	l, r := c.ledger, c.entry.Value
	r.State, r.Event, r.Overdue, r.Result = done, event, time.Time{}, l.Keys.Seal(result.JSON(), c.entry.Key)
	if len(r.Result) > maxInline {
		if err := l.results.Put(ctx, event.ID, bytes.NewReader(r.Result)); err != nil {
			return err
		}
		r.Result = nil
	}
	_, err := backoff.Retry(ctx, func() (store.Revision, error) {
		revision, err := l.bucket(c.entry.Key).Swap(ctx, c.entry.Key, r, c.entry.Revision)
		if !errors.Is(err, store.ErrConflict) {
			return revision, err
		}
		// Either an earlier try landed after all, or another gateway took this one for dead.
		if current, err := l.bucket(c.entry.Key).Get(ctx, c.entry.Key); err != nil || current.Value.State == done {
			return current.Revision, err
		}
		return 0, backoff.Permanent(err)
	})
	if err == nil {
		l.Trail.Record(event)
	}
	return err
}

// Unknown is the failure of a call whose result was lost.
func Unknown(commandID string) *surface.Error {
	return surface.Errorf(surface.OutcomeUnknown,
		"%s was dispatched, but its result was lost: it may or may not have taken effect, so check before calling it with a new id", commandID)
}

// abandon ends a dispatched record whose gateway will not. Of several that try, one succeeds and audits it.
func (l *Ledger) abandon(ctx context.Context, entry store.Entry[record]) error {
	ctx, cancel := uncancellable(ctx)
	defer cancel()
	r := entry.Value
	r.State, r.Gateway = unknown, l.Trail.Chain()
	r.Event.Failed(surface.OutcomeUnknown, Unknown(r.Event.CommandID).Message)
	if _, err := l.bucket(entry.Key).Swap(ctx, entry.Key, r, entry.Revision); errors.Is(err, store.ErrConflict) {
		return nil
	} else if err != nil {
		return err
	}
	l.Trail.Record(r.Event)
	return nil
}

func (l *Ledger) stored(ctx context.Context, entry store.Entry[record]) (*surface.Envelope, error) {
	event, sealed := entry.Value.Event, entry.Value.Result
	envelope := surface.Failure(event.CommandID, event.CallID, Unknown(event.CommandID))
	if entry.Value.State == done {
		var err error
		if len(sealed) == 0 {
			if sealed, err = l.results.Get(ctx, event.ID); err != nil {
				return nil, fmt.Errorf("reading a stored result: %w", err)
			}
		}
		text, err := l.Keys.Open(sealed, entry.Key)
		if err != nil {
			return nil, err
		}
		envelope = surface.Envelope{}
		if err := json.Unmarshal(text, &envelope); err != nil {
			return nil, fmt.Errorf("reading a stored result: %w", err)
		}
	}
	envelope.Replayed = true
	return &envelope, nil
}

// Orphans makes the ledger an audit.Outbox. The calls that the dead gateway had dispatched become unknown.
func (l *Ledger) Orphans(ctx context.Context, gateway string, since time.Time, found func(audit.Event)) error {
	visit := func(entry store.Entry[record]) error {
		switch {
		case entry.Value.Gateway != gateway:
		case entry.Value.State == dispatched:
			return l.abandon(ctx, entry)
		default:
			found(entry.Value.Event)
		}
		return nil
	}
	return l.eachBucket(func(b *store.Bucket[record]) error { return b.Since(ctx, since, visit) })
}

// Expire forgets the calls that are past the retention. It is for after the trail has recovered its events.
func (l *Ledger) Expire(ctx context.Context) error {
	return l.eachBucket(func(b *store.Bucket[record]) error { return b.Expire(ctx, time.Now().Add(-Retention)) })
}

func (l *Ledger) eachBucket(do func(*store.Bucket[record]) error) error {
	for _, b := range l.buckets {
		if err := do(b); err != nil {
			return err
		}
	}
	return nil
}

func uncancellable(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
}
