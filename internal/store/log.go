package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Log is an append-only stream of messages, each on the subject PREFIX.TOPIC. Single messages cannot be deleted from it.
type Log struct {
	js     jetstream.JetStream
	stream jetstream.Stream
	prefix string
}

// Message is one message of a log.
type Message struct {
	Subject  string
	Data     []byte
	Sequence uint64
	// Stored is the server's time.
	Stored time.Time
}

// Range selects messages. The zero Range is all that there are now.
type Range struct {
	// From is the first sequence. If it is zero, Since is the first time.
	From  uint64
	Since time.Time
	// To is the last sequence. Zero means the last that there is now.
	To uint64
	// Follow goes on with messages as they arrive.
	Follow bool
}

// OpenLog opens a log, creating it if need be.
func OpenLog(ctx context.Context, s *Store, name, subjectPrefix string) (*Log, error) {
	stream, err := s.js.Stream(ctx, name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = s.js.CreateStream(ctx, jetstream.StreamConfig{
			Name:       name,
			Subjects:   []string{subjectPrefix + ".*"},
			Replicas:   s.replicas,
			DenyDelete: true,
		})
	}
	if err != nil {
		return nil, fmt.Errorf("opening the stream %s: %w", name, err)
	}
	return &Log{js: s.js, stream: stream, prefix: subjectPrefix + "."}, nil
}

// Append stores a message durably. Appending the same id again within two minutes changes nothing, so a retry is safe.
func (l *Log) Append(ctx context.Context, topic, id string, data []byte) error {
	_, err := l.js.Publish(ctx, l.prefix+encodeKey(topic), data, jetstream.WithMsgID(id))
	return err
}

// Last returns the newest message of a topic, or of all topics if topic is empty, or ErrNotFound.
func (l *Log) Last(ctx context.Context, topic string) (Message, error) {
	subject := everything
	if topic != "" {
		subject = l.prefix + encodeKey(topic)
	}
	return lastOf(ctx, l.stream, subject)
}

// Read passes the messages of a range to visit, oldest first, in constant memory.
func (l *Log) Read(ctx context.Context, r Range, visit func(Message) error) error {
	return read(ctx, l.stream, everything, r, visit)
}

// FirstSince returns the sequence of the first message stored at or after a time, or ErrNotFound.
func (l *Log) FirstSince(ctx context.Context, since time.Time) (uint64, error) {
	return firstSince(ctx, l.stream, since)
}

// Expire removes the messages stored before a time.
func (l *Log) Expire(ctx context.Context, before time.Time) error {
	return expire(ctx, l.stream, before)
}
