package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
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
	subject := l.prefix + "*"
	if topic != "" {
		subject = l.prefix + encodeKey(topic)
	}
	m, err := l.stream.GetLastMsgForSubject(ctx, subject)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return Message{}, ErrNotFound
	} else if err != nil {
		return Message{}, err
	}
	return Message{Subject: m.Subject, Data: m.Data, Sequence: m.Sequence, Stored: m.Time}, nil
}

// Read passes the messages of a range to visit, oldest first, in constant memory.
func (l *Log) Read(ctx context.Context, r Range, visit func(Message) error) error {
	return read(ctx, l.stream, r, visit)
}

// FirstSince returns the sequence of the first message stored at or after a time, or ErrNotFound.
func (l *Log) FirstSince(ctx context.Context, since time.Time) (uint64, error) {
	return firstSince(ctx, l.stream, since)
}

// Expire removes the messages stored before a time.
func (l *Log) Expire(ctx context.Context, before time.Time) error {
	return expire(ctx, l.stream, before)
}

func read(ctx context.Context, stream jetstream.Stream, r Range, visit func(Message) error) error {
	config := jetstream.OrderedConsumerConfig{InactiveThreshold: 30 * time.Second}
	if r.From > 0 {
		config.DeliverPolicy, config.OptStartSeq = jetstream.DeliverByStartSequencePolicy, r.From
	} else if !r.Since.IsZero() {
		config.DeliverPolicy, config.OptStartTime = jetstream.DeliverByStartTimePolicy, &r.Since
	}
	consumer, err := stream.OrderedConsumer(ctx, config)
	if err != nil {
		return err
	}
	left := consumer.CachedInfo().NumPending
	defer func() {
		// A consumer that cannot be deleted expires.
		_ = stream.DeleteConsumer(context.WithoutCancel(ctx), consumer.CachedInfo().Name)
	}()
	if left == 0 && !r.Follow {
		return nil
	}
	messages, err := consumer.Messages(jetstream.PullMaxBytes(4 << 20))
	if err != nil {
		return err
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()

	for r.Follow || left > 0 {
		m, pending, err := next(ctx, consumer, messages)
		if errors.Is(err, errNothingPending) && r.Follow {
			continue
		} else if errors.Is(err, errNothingPending) || err == nil && r.To > 0 && m.Sequence > r.To {
			return nil
		} else if err != nil {
			return err
		}
		if err := visit(m); err != nil || m.Sequence == r.To {
			return err
		}
		left = min(left-1, pending)
	}
	return nil
}

var errNothingPending = errors.New("nothing is pending")

// next waits for a message. What was pending can expire meanwhile, so a long silence is checked with the server.
func next(ctx context.Context, consumer jetstream.Consumer, messages jetstream.MessagesContext) (m Message, pending uint64, err error) {
	for {
		msg, err := messages.Next(jetstream.NextMaxWait(5 * time.Second))
		if ctx.Err() != nil {
			return Message{}, 0, ctx.Err()
		} else if errors.Is(err, nats.ErrTimeout) {
			if info, err := consumer.Info(ctx); err == nil && info.NumPending == 0 {
				return Message{}, 0, errNothingPending
			}
			continue
		} else if err != nil {
			return Message{}, 0, err
		}
		meta, err := msg.Metadata()
		if err != nil {
			return Message{}, 0, err
		}
		return Message{Subject: msg.Subject(), Data: msg.Data(), Sequence: meta.Sequence.Stream, Stored: meta.Timestamp}, meta.NumPending, nil
	}
}

var errFound = errors.New("found")

func firstSince(ctx context.Context, stream jetstream.Stream, since time.Time) (sequence uint64, err error) {
	err = read(ctx, stream, Range{Since: since}, func(m Message) error {
		sequence = m.Sequence
		return errFound
	})
	if errors.Is(err, errFound) {
		return sequence, nil
	} else if err == nil {
		return 0, ErrNotFound
	}
	return 0, err
}

func expire(ctx context.Context, stream jetstream.Stream, before time.Time) error {
	// The end is read first, so that a message which arrives during the search is never taken for an old one.
	last, err := stream.GetLastMsgForSubject(ctx, ">")
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	keep, err := firstSince(ctx, stream, before)
	if errors.Is(err, ErrNotFound) && last.Time.Before(before) {
		keep = last.Sequence + 1
	} else if err != nil {
		return err
	}
	// To JetStream, a purge up to sequence 1 is nothing and one up to sequence 0 is everything.
	if keep <= 1 {
		return nil
	}
	return stream.Purge(ctx, jetstream.WithPurgeSequence(keep))
}
