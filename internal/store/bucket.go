package store

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go/jetstream"
)

// recordFormat is the "v" of every record. Fields may be added to a record's type under the same format;
// a change in the meaning of one needs a new format and a migration.
const recordFormat = 1

type versioned[T any] struct {
	V      int `json:"v"`
	Record T   `json:",embed"`
}

// BucketConfig describes a bucket.
type BucketConfig struct {
	Name string
	// Lease, if set, keeps the bucket in memory, and deletes each record that long after its last write.
	Lease time.Duration
	// History is how many versions of each record Deliver can still see. Zero means one.
	History uint8
	// Announce, if set, is a subject prefix under which NATS also publishes every record that is written.
	Announce string
}

// Bucket holds records of the struct type T, as JSON, under keys of any text.
type Bucket[T any] struct {
	store  *Store
	kv     jetstream.KeyValue
	stream jetstream.Stream
	prefix string
}

// Revision identifies one write to a bucket. Later writes have higher revisions.
type Revision uint64

// Entry is a record, or the deletion of one.
type Entry[T any] struct {
	Key      string
	Value    T
	Revision Revision
	Deleted  bool
}

// OpenBucket opens a bucket, creating it if need be.
func OpenBucket[T any](ctx context.Context, s *Store, config BucketConfig) (*Bucket[T], error) {
	name := "ahcp_" + config.Name
	stream, err := s.js.Stream(ctx, "KV_"+name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = s.createBucket(ctx, name, config)
	}
	if err == nil {
		stream, err = s.readFromLeader(ctx, stream)
	}
	var kv jetstream.KeyValue
	if err == nil {
		kv, err = s.js.KeyValue(ctx, name)
	}
	if err != nil {
		return nil, fmt.Errorf("opening the bucket %s: %w", config.Name, err)
	}
	return &Bucket[T]{store: s, kv: kv, stream: stream, prefix: subjectPrefix(name)}, nil
}

func (s *Store) createBucket(ctx context.Context, name string, config BucketConfig) (jetstream.Stream, error) {
	settings := jetstream.KeyValueConfig{Bucket: name, History: config.History, Replicas: s.replicas}
	if config.Lease > 0 {
		// A key's own TTL is dropped by an update, so the TTL is the bucket's. The marker tells watchers of an expiry.
		settings.Storage, settings.TTL, settings.LimitMarkerTTL = jetstream.MemoryStorage, config.Lease, config.Lease
	}
	if config.Announce != "" {
		settings.RePublish = &jetstream.RePublish{Source: subjectPrefix(name) + ">", Destination: config.Announce + ".>"}
	}
	if _, err := s.js.CreateKeyValue(ctx, settings); err != nil && !errors.Is(err, jetstream.ErrBucketExists) {
		return nil, err
	}
	return s.js.Stream(ctx, "KV_"+name)
}

func subjectPrefix(bucket string) string { return "$KV." + bucket + "." }

// Get returns a record, or ErrNotFound.
func (b *Bucket[T]) Get(ctx context.Context, key string) (Entry[T], error) {
	entry, err := b.kv.Get(ctx, encodeKey(key))
	if err != nil {
		return Entry[T]{}, b.describe(err)
	}
	return b.decode(entry.Key(), entry.Value(), entry.Revision())
}

// Put writes a record whatever was there.
func (b *Bucket[T]) Put(ctx context.Context, key string, value T) (Revision, error) {
	return b.write(value, func(data []byte) (uint64, error) { return b.kv.Put(ctx, encodeKey(key), data) })
}

// Swap writes a record if the key is still at the revision seen, and otherwise fails with ErrConflict.
// Revision zero means that there must be no record.
func (b *Bucket[T]) Swap(ctx context.Context, key string, value T, seen Revision) (Revision, error) {
	return b.write(value, func(data []byte) (uint64, error) {
		if seen == 0 {
			return b.kv.Create(ctx, encodeKey(key), data)
		}
		return b.kv.Update(ctx, encodeKey(key), data, uint64(seen))
	})
}

// ErrUnchanged is returned by the change function of Modify to say that there is nothing to write.
var ErrUnchanged = errors.New("unchanged")

// Modify reads a record, lets change edit it, and swaps it in, starting again if another writer came first.
// It returns the record as it then stands.
func (b *Bucket[T]) Modify(ctx context.Context, key string, change func(value *T, exists bool) error) (Entry[T], error) {
	for {
		entry, err := b.Get(ctx, key)
		if err != nil && !errors.Is(err, ErrNotFound) {
			return Entry[T]{}, err
		}
		if err := change(&entry.Value, err == nil); errors.Is(err, ErrUnchanged) {
			return entry, nil
		} else if err != nil {
			return Entry[T]{}, err
		}
		entry.Key = key
		if entry.Revision, err = b.Swap(ctx, key, entry.Value, entry.Revision); !errors.Is(err, ErrConflict) {
			return entry, err
		}
	}
}

// Delete removes a record if it is still at the revision seen. Revision zero removes it whatever it is.
func (b *Bucket[T]) Delete(ctx context.Context, key string, seen Revision) error {
	return b.describe(b.kv.Delete(ctx, encodeKey(key), jetstream.LastRevision(uint64(seen))))
}

// Since passes to visit every record that was written at or after a time, oldest first.
func (b *Bucket[T]) Since(ctx context.Context, from time.Time, visit func(Entry[T]) error) error {
	return read(ctx, b.stream, everything, Range{Since: from}, func(m Message) error {
		entry, err := b.fromMessage(m)
		if err != nil || entry.Deleted {
			return err
		}
		return visit(entry)
	})
}

// Expire forgets whatever was written before a time. Watchers are not told.
func (b *Bucket[T]) Expire(ctx context.Context, before time.Time) error {
	return expire(ctx, b.stream, before)
}

func (b *Bucket[T]) write(value T, send func([]byte) (uint64, error)) (Revision, error) {
	data, err := json.Marshal(versioned[T]{recordFormat, value}, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return 0, fmt.Errorf("encoding a record of %s: %w", b.kv.Bucket(), err)
	}
	revision, err := send(data)
	return Revision(revision), b.describe(err)
}

// fromMessage reads a message of the bucket's stream. A deletion has no body.
func (b *Bucket[T]) fromMessage(m Message) (Entry[T], error) {
	return b.decode(strings.TrimPrefix(m.Subject, b.prefix), m.Data, m.Sequence)
}

func (b *Bucket[T]) decode(key string, data []byte, revision uint64) (Entry[T], error) {
	entry := Entry[T]{Key: decodeKey(key), Revision: Revision(revision), Deleted: len(data) == 0}
	if entry.Deleted {
		return entry, nil
	}
	var record versioned[T]
	err := json.Unmarshal(data, &record)
	if record.V > recordFormat {
		return entry, fmt.Errorf("%s holds a record of format %d, and this release reads format %d: upgrade ahcp",
			b.kv.Bucket(), record.V, recordFormat)
	} else if err != nil {
		return entry, fmt.Errorf("reading a record of %s: %w", b.kv.Bucket(), err)
	}
	entry.Value = record.Record
	return entry, nil
}

func (b *Bucket[T]) describe(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, jetstream.ErrKeyNotFound):
		return ErrNotFound
	case errors.Is(err, jetstream.ErrKeyExists), errors.Is(err, jetstream.ErrKeyRevisionMismatch), isWrongSequence(err):
		return ErrConflict
	}
	return fmt.Errorf("%s: %w", b.kv.Bucket(), err)
}

// isWrongSequence recognizes the conflict of a replicated stream, which Create leaves unwrapped when the key was once deleted.
func isWrongSequence(err error) bool {
	api, ok := errors.AsType[*jetstream.APIError](err)
	return ok && api.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequenceConstant
}

// encodeKey makes any text one token of a NATS subject: each byte that is not a letter, a digit, "_" or "-" becomes "=XX".
func encodeKey(key string) string {
	if key == "" {
		return "="
	}
	var encoded strings.Builder
	for _, c := range []byte(key) {
		if c == '_' || c == '-' || c >= '0' && c <= '9' || c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' {
			encoded.WriteByte(c)
		} else {
			fmt.Fprintf(&encoded, "=%02X", c)
		}
	}
	return encoded.String()
}

func decodeKey(encoded string) string {
	// The lone "=" of the empty key is the only text from encodeKey that fails, and it gives "".
	key, _ := url.PathUnescape(strings.ReplaceAll(encoded, "=", "%"))
	return key
}
