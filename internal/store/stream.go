package store

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// readFromLeader turns a stream's direct reads off where there are replicas: any of them may answer one, without the reader's own write.
func (s *Store) readFromLeader(ctx context.Context, stream jetstream.Stream) (jetstream.Stream, error) {
	settings := stream.CachedInfo().Config
	if s.replicas == 1 || !settings.AllowDirect {
		return stream, nil
	}
	settings.AllowDirect = false
	return s.js.UpdateStream(ctx, settings)
}

// lastOf returns the newest message on some subjects. The stream's leader answers, so it is never older than an acknowledged write.
func lastOf(ctx context.Context, stream jetstream.Stream, subjects string) (Message, error) {
	if subjects == everything {
		// For ">" the server looks only at the last sequence, and finds nothing if that message was removed.
		subjects = stream.CachedInfo().Config.Subjects[0]
	}
	m, err := stream.GetLastMsgForSubject(ctx, subjects)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return Message{}, ErrNotFound
	} else if err != nil {
		return Message{}, err
	}
	return Message{Subject: m.Subject, Data: m.Data, Sequence: m.Sequence, Stored: m.Time}, nil
}

// read takes the end of its range from the leader, because a consumer may live on a replica that does not have it yet.
func read(ctx context.Context, stream jetstream.Stream, subjects string, r Range, visit func(Message) error) error {
	if !r.Follow {
		last, err := lastOf(ctx, stream, subjects)
		if errors.Is(err, ErrNotFound) || err == nil && (last.Sequence < r.From || r.From == 0 && last.Stored.Before(r.Since)) {
			return nil
		} else if err != nil {
			return err
		}
		r.To = min(cmp.Or(r.To, last.Sequence), last.Sequence)
	}
	config := jetstream.OrderedConsumerConfig{InactiveThreshold: 30 * time.Second}
	if subjects != everything {
		config.FilterSubjects = []string{subjects}
	}
	if r.From > 0 {
		config.DeliverPolicy, config.OptStartSeq = jetstream.DeliverByStartSequencePolicy, r.From
	} else if !r.Since.IsZero() {
		config.DeliverPolicy, config.OptStartTime = jetstream.DeliverByStartTimePolicy, &r.Since
	}
	consumer, err := stream.OrderedConsumer(ctx, config)
	if err != nil {
		return err
	}
	defer func() {
		// A consumer that cannot be deleted expires.
		_ = stream.DeleteConsumer(context.WithoutCancel(ctx), consumer.CachedInfo().Name)
	}()
	// On a cluster a pull can be lost. Two missed heartbeats make the client pull again, if they fall within one wait of next.
	messages, err := consumer.Messages(jetstream.PullMaxBytes(4<<20), jetstream.PullHeartbeat(500*time.Millisecond))
	if err != nil {
		return err
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()

	for {
		m, err := next(ctx, consumer, messages)
		switch {
		case errors.Is(err, errNothingPending) && r.Follow:
			continue
		case errors.Is(err, errNothingPending), err == nil && !r.Follow && m.Sequence > r.To:
			return nil
		case err != nil:
			return err
		}
		// A replica that was behind when the consumer was made may begin before the range.
		if m.Sequence >= r.From && (r.From > 0 || !m.Stored.Before(r.Since)) {
			if err := visit(m); err != nil || m.Sequence == r.To {
				return err
			}
		}
	}
}

// everything matches every subject of a log or a bucket.
const everything = ">"

var errNothingPending = errors.New("nothing is pending")

// next waits for a message. What was pending can expire meanwhile, so a long silence is checked with the server.
func next(ctx context.Context, consumer jetstream.Consumer, messages jetstream.MessagesContext) (Message, error) {
	for {
		msg, err := messages.Next(jetstream.NextMaxWait(5 * time.Second))
		if ctx.Err() != nil {
			return Message{}, ctx.Err()
		} else if errors.Is(err, nats.ErrTimeout) {
			if info, err := consumer.Info(ctx); err == nil && info.NumPending == 0 {
				return Message{}, errNothingPending
			}
			continue
		} else if err != nil {
			return Message{}, err
		}
		meta, err := msg.Metadata()
		if err != nil {
			return Message{}, err
		}
		return Message{Subject: msg.Subject(), Data: msg.Data(), Sequence: meta.Sequence.Stream, Stored: meta.Timestamp}, nil
	}
}

var errFound = errors.New("found")

func firstSince(ctx context.Context, stream jetstream.Stream, since time.Time) (sequence uint64, err error) {
	err = read(ctx, stream, everything, Range{Since: since}, func(m Message) error {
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
	last, err := lastOf(ctx, stream, everything)
	if errors.Is(err, ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	keep, err := firstSince(ctx, stream, before)
	if errors.Is(err, ErrNotFound) && last.Stored.Before(before) {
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
