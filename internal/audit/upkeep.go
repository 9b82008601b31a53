package audit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ahcp-mesh/ahcp/internal/store"
	"github.com/ahcp-mesh/ahcp/surface"
)

// clockSkew is how far the clocks of gateways and NATS servers may differ.
const clockSkew = 5 * time.Minute

// chainRecord is a second witness that a chain exists, and says whether anything of its process is left to recover.
type chainRecord struct {
	Head    Head `json:"head"`
	Settled bool `json:"settled"`
	// Recoverer is the chain of the process that is recovering this one.
	Recoverer string `json:"recoverer,omitzero"`
}

// heartbeatTTL is how long after its last heartbeat a process counts as dead.
const heartbeatTTL = 10 * time.Second

type heartbeat struct{}

func (t *Trail) beat(ctx context.Context) {
	for tick := time.Tick(heartbeatTTL / 5); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			// Four more beats may fail before it matters, and a store that is down is reported by the writer.
			_, _ = t.living.Put(ctx, t.id, heartbeat{})
		}
	}
}

// Alive reports whether the process of a chain is running. In doubt, it is.
func (t *Trail) Alive(ctx context.Context, chain string) bool {
	if chain == t.id {
		return true
	}
	_, err := t.living.Get(ctx, chain)
	return !errors.Is(err, store.ErrNotFound)
}

func (t *Trail) register(ctx context.Context, settled bool) error {
	t.mu.Lock()
	head := t.head
	t.mu.Unlock()
	_, err := t.chains.Put(ctx, t.id, chainRecord{Head: head, Settled: settled})
	return err
}

// storedHead returns the stored end of a chain, or of the whole trail if chain is empty, and when that event happened.
func (t *Trail) storedHead(ctx context.Context, chain string) (head Head, happened time.Time, err error) {
	m, err := t.log.Last(ctx, chain)
	if err != nil {
		return Head{}, time.Time{}, err
	}
	text := bytes.TrimSpace(m.Data)
	line, err := ParseLine(text[bytes.LastIndexByte(text, '\n')+1:])
	return line.head(m.Stored), line.Time, err
}

// Outbox is a set of records that hold their own audit events. An event is queued just after its record is written,
// so a crash in between leaves it only there.
type Outbox interface {
	// Orphans passes to found the events that the process of a chain put in records at or after a time.
	Orphans(ctx context.Context, chain string, since time.Time, found func(Event)) error
}

// Recover copies into this chain the events that processes which died left only in the outboxes.
func (t *Trail) Recover(ctx context.Context, outboxes ...Outbox) error {
	chains, err := t.chains.List(ctx)
	if err != nil {
		return err
	}
	for _, dead := range chains {
		recoverer := dead.Value.Recoverer
		if dead.Value.Settled || t.Alive(ctx, dead.Key) || recoverer != "" && recoverer != t.id && t.Alive(ctx, recoverer) {
			continue
		}
		if err := t.recover(ctx, dead, outboxes); err != nil && !errors.Is(err, store.ErrConflict) {
			return fmt.Errorf("recovering the audit chain %s: %w", dead.Key, err)
		}
	}
	return nil
}

func (t *Trail) recover(ctx context.Context, dead store.Entry[chainRecord], outboxes []Outbox) error {
	record := dead.Value
	head, lastEvent, err := t.storedHead(ctx, dead.Key)
	if errors.Is(err, store.ErrNotFound) {
		lastEvent = record.Head.Stored
	} else if err != nil {
		return err
	}
	if head.Seq > record.Head.Seq {
		record.Head = head
	}
	record.Recoverer = t.id
	revision, err := t.chains.Swap(ctx, dead.Key, record, dead.Revision)
	if err != nil {
		return err
	}

	// A chain is written in order, so a record whose event it lacks was written after the chain's last event,
	// or belongs to a call that was still running then.
	since := lastEvent.Add(-surface.MaxTimeout - clockSkew)
	if err := t.Flush(ctx); err != nil {
		return err
	}
	present := map[string]struct{}{}
	err = t.scan(ctx, store.Range{Since: since.Add(-clockSkew)}, Filter{}, func(_ store.Message, lines [][]byte) error {
		for _, text := range lines {
			present[eventID(text)] = struct{}{}
		}
		return nil
	})
	for _, outbox := range outboxes {
		if err != nil {
			return err
		}
		err = outbox.Orphans(ctx, dead.Key, since, func(e Event) {
			if _, ok := present[e.ID]; !ok {
				t.Record(e)
			}
		})
	}
	if err = errors.Join(err, t.Flush(ctx)); err != nil {
		return err
	}
	record.Settled = true
	_, err = t.chains.Swap(ctx, dead.Key, record, revision)
	return err
}

// eventID reads a line's id without parsing the line. The first "id" is the event's: only v, chain and seq precede it.
func eventID(text []byte) string {
	_, rest, _ := bytes.Cut(text, []byte(`,"id":"`))
	id, _, _ := bytes.Cut(rest, []byte(`"`))
	return string(id)
}

// Expire removes what was stored before a time. It first says so in a signed event, which is how Verify tells
// retention from tampering.
func (t *Trail) Expire(ctx context.Context, before time.Time) error {
	first, err := t.log.FirstSince(ctx, time.Time{})
	if err != nil {
		return err
	}
	if kept, err := t.log.FirstSince(ctx, before); err == nil && kept == first {
		return nil
	} else if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	retention := NewEvent(TypeRetention, nil)
	retention.Before = before.UTC()
	if err := t.RecordDurably(ctx, retention); err != nil {
		return err
	}
	if err := t.log.Expire(ctx, before); err != nil {
		return err
	}
	chains, err := t.chains.List(ctx)
	for _, chain := range chains {
		if chain.Value.Settled && chain.Value.Head.Stored.Before(before) {
			err = errors.Join(err, t.chains.Delete(ctx, chain.Key, chain.Revision))
		}
	}
	return err
}

// Checkpoint returns how far each chain is known to reach.
func (t *Trail) Checkpoint(ctx context.Context) (Checkpoint, error) {
	if err := t.Flush(ctx); err != nil {
		return Checkpoint{}, err
	}
	chains, err := t.chains.List(ctx)
	if err != nil {
		return Checkpoint{}, err
	}
	checkpoint := Checkpoint{V: lineFormat, PublicKey: t.config.Keys.Public()}
	for _, chain := range chains {
		head := chain.Value.Head
		if chain.Key == t.id {
			t.mu.Lock()
			head = t.head
			t.mu.Unlock()
		} else if stored, _, err := t.storedHead(ctx, chain.Key); err == nil && stored.Seq > head.Seq {
			head = stored
		}
		checkpoint.Heads = append(checkpoint.Heads, head)
	}
	return checkpoint, nil
}
