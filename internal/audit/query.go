package audit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/internal/store"
	"github.com/ahcp-mesh/ahcp/surface"
)

// Filter selects events. Every field that is set must match.
type Filter struct {
	// Agent matches the agent that an event is about, and whoever acted.
	Agent string
	// Command and Type are globs.
	Command, Type string
	CallID        string
	Code          surface.Code
	Since         time.Time
}

func (f Filter) matches(e *Event) bool {
	return (f.Agent == "" || f.Agent == e.Agent || f.Agent == e.Actor) &&
		(f.Command == "" || e.CommandID != "" && surface.Match(f.Command, e.CommandID)) &&
		(f.Type == "" || surface.Match(f.Type, e.Type)) &&
		(f.CallID == "" || f.CallID == e.CallID) &&
		(f.Code == "" || f.Code == e.Code) &&
		!e.Time.Before(f.Since)
}

// needles returns texts that every matching line contains. Looking for them is a hundred times cheaper than parsing.
func (f Filter) needles() [][]byte {
	var needles [][]byte
	add := func(before, value, after string) {
		if quoted, err := jsontext.AppendQuote(nil, value); err == nil && value != "" {
			needles = append(needles, []byte(before+string(quoted[1:len(quoted)-1])+after))
		}
	}
	add(`"`, f.Agent, `"`)
	add(`"call_id":"`, f.CallID, `"`)
	add(`"code":"`, string(f.Code), `"`)
	for _, literal := range strings.Split(f.Command+"*"+f.Type, "*") {
		add("", literal, "")
	}
	return needles
}

// scan passes each message that has matching lines to visit, with those lines.
func (t *Trail) scan(ctx context.Context, r store.Range, f Filter, visit func(store.Message, [][]byte) error) error {
	needles := f.needles()
	lacks := func(text []byte) bool {
		return slices.ContainsFunc(needles, func(needle []byte) bool { return !bytes.Contains(text, needle) })
	}
	return t.log.Read(ctx, r, func(m store.Message) error {
		if lacks(m.Data) {
			return nil
		}
		lines := bytes.Split(bytes.TrimSuffix(m.Data, []byte("\n")), []byte("\n"))
		if f != (Filter{}) {
			lines = slices.DeleteFunc(lines, func(text []byte) bool {
				if lacks(text) {
					return true
				}
				line, err := ParseLine(text)
				return err != nil || !f.matches(&line.Event)
			})
		}
		if len(lines) == 0 {
			return nil
		}
		return visit(m, lines)
	})
}

func (f Filter) storedSince() time.Time {
	if f.Since.IsZero() {
		return f.Since
	}
	return f.Since.Add(-clockSkew)
}

// Stream passes the matching events to send as JSON Lines, oldest first. With follow it goes on until ctx ends,
// and unless the filter has a time it sends only new events. It calls started once it is settled which those are.
func (t *Trail) Stream(ctx context.Context, f Filter, follow bool, started func() error, send func(lines []byte) error) error {
	t.catchUp(ctx)
	r := store.Range{Since: f.storedSince(), Follow: follow}
	if follow && f.Since.IsZero() {
		last, err := t.log.Last(ctx, "")
		if err != nil {
			return err
		}
		r.From = last.Sequence + 1
	}
	if err := started(); err != nil {
		return err
	}
	return t.scan(ctx, r, f, func(_ store.Message, lines [][]byte) error {
		return send(append(bytes.Join(lines, []byte("\n")), '\n'))
	})
}

// catchUp lets a reader see the calls that have been answered. What is stored stays readable when the rest cannot be written.
func (t *Trail) catchUp(ctx context.Context) {
	_ = t.Flush(ctx)
}

// place is a matching line: its message, and how many matching lines of that message precede it.
type place struct {
	message uint64
	index   int
}

// List returns up to limit matching events, newest first, from the place that an earlier call's cursor names.
func (t *Trail) List(ctx context.Context, f Filter, limit int, cursor string) (events [][]byte, next string, err error) {
	t.catchUp(ctx)
	first, err := t.log.FirstSince(ctx, f.storedSince())
	if errors.Is(err, store.ErrNotFound) {
		return nil, "", nil
	} else if err != nil {
		return nil, "", err
	}
	last, err := t.log.Last(ctx, "")
	if err != nil {
		return nil, "", err
	}
	end := place{last.Sequence + 1, 0}
	if cursor != "" {
		if _, err := fmt.Sscanf(cursor, "%d-%d", &end.message, &end.index); err != nil {
			return nil, "", surface.Errorf(surface.InvalidArgument, "the cursor is not one that an earlier page gave")
		}
	}

	// A stream reads only forwards, so it is read in windows that go back, each twice as long as the one before.
	var places []place
	for to, window := min(end.message, last.Sequence), uint64(4); to >= first && len(events) <= limit; window *= 2 {
		from := to - min(window-1, to-first)
		texts, at, err := t.newest(ctx, store.Range{From: from, To: to}, f, end, limit+1-len(events))
		if err != nil {
			return nil, "", err
		}
		events, places, to = append(events, texts...), append(places, at...), from-1
	}
	if len(events) > limit {
		return events[:limit], fmt.Sprintf("%d-%d", places[limit-1].message, places[limit-1].index), nil
	}
	return events, "", nil
}

// newest returns the last n matching lines of a range that lie before end, newest first.
func (t *Trail) newest(ctx context.Context, r store.Range, f Filter, end place, n int) (texts [][]byte, places []place, err error) {
	err = t.scan(ctx, r, f, func(m store.Message, lines [][]byte) error {
		if m.Sequence == end.message {
			lines = lines[:min(max(end.index, 0), len(lines))]
		}
		for i := max(0, len(lines)-n); i < len(lines); i++ {
			texts, places = append(texts, bytes.Clone(lines[i])), append(places, place{m.Sequence, i})
		}
		if extra := len(texts) - n; extra > 0 {
			texts, places = texts[extra:], places[extra:]
		}
		return nil
	})
	slices.Reverse(texts)
	slices.Reverse(places)
	return texts, places, err
}
