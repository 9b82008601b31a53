// Package journal keeps the changes that have been acknowledged and that Chrome has not yet written to its profile,
// so that they can be applied again after it is killed.
//
// A journal is JSON Lines: {"version":1,"at":"…","change":{…}}. Each change states an outcome and not a step, so applying
// one that Chrome did write does no harm. It never holds a secret. A later version may add members; one that changes a
// meaning raises the version.
package journal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/natefinch/atomic"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/launch"
)

const version = 1

// writeLag is how much older than its file's date the content that Chrome wrote may be.
const writeLag = 10 * time.Second

// Book is the journal of one kind of change.
type Book[C any] struct {
	Name string
	// Shadows is the file of Chrome's that the changes end up in. Its date tells which of them have.
	Shadows string
}

type entry[C any] struct {
	Version int `json:"version"`
	// At is when Chrome took the change. It is zero while the change waits to be applied again.
	At     time.Time `json:"at,omitzero"`
	Change C         `json:"change"`
}

type turn[C any] struct{ sync.Mutex }

// Path is where a profile keeps the journal.
func (k Book[C]) Path(profile launch.Profile) string { return profile.Path(k.Name + ".journal") }

// Record makes changes, one caller at a time, and returns once they are on disk. Those that come with an error are kept too.
func (k Book[C]) Record(b *browser.Browser, change func() ([]C, error)) error {
	t := browser.Attached[turn[C]](&b.Attachments)
	t.Lock()
	defer t.Unlock()
	changes, failure := change()
	if len(changes) == 0 {
		return failure
	}
	lines, err := encode(stamped(changes, time.Now()))
	if err != nil {
		return err
	}
	file, err := os.OpenFile(k.Path(b.Profile), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	// The leading line break parts these entries from one that a full disk cut short.
	_, err = file.Write(append([]byte{'\n'}, lines...))
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return fmt.Errorf("writing the journal of %s: %w", k.Name, err)
	}
	return failure
}

// Patching returns the hooks of a journal whose changes are written into Chrome's file before it starts.
func (k Book[C]) Patching(patch func(launch.Profile, []C) error) browser.Hooks {
	return browser.Hooks{
		BeforeLaunch: func(profile launch.Profile) error {
			entries, err := k.unwritten(profile, writeLag)
			if err == nil && len(entries) > 0 {
				err = patch(profile, changesOf(entries))
			}
			if err != nil {
				return err
			}
			return k.replace(profile, nil)
		},
		AfterExit: k.afterExit,
	}
}

// Replaying returns the hooks of a journal whose changes are made again in the running browser. replay is called at
// every launch, so it must return at once when it has nothing to do.
func (k Book[C]) Replaying(replay func(context.Context, *browser.Browser, []C) error) browser.Hooks {
	return browser.Hooks{
		// The file's date is read before Chrome can change it.
		BeforeLaunch: func(profile launch.Profile) error {
			entries, err := k.unwritten(profile, writeLag)
			if err != nil {
				return err
			}
			return k.replace(profile, stamped(changesOf(entries), time.Time{}))
		},
		AfterLaunch: func(ctx context.Context, b *browser.Browser) error {
			entries, err := k.read(b.Profile)
			if err != nil {
				return err
			}
			changes := changesOf(entries)
			if err := replay(ctx, b, changes); ctx.Err() != nil {
				return context.Cause(ctx)
			} else if err != nil {
				// A change that Chrome no longer takes must not keep the profile from ever starting.
				b.Log.Error("not everything was restored", "journal", k.Name, "cause", err)
			}
			return k.replace(b.Profile, stamped(changes, time.Now()))
		},
		AfterExit: k.afterExit,
	}
}

// afterExit still looks at the date, since Chrome also exits with success on a signal that leaves it no time to write.
func (k Book[C]) afterExit(profile launch.Profile, clean bool) {
	if !clean {
		return
	}
	if entries, err := k.unwritten(profile, 0); err == nil {
		_ = k.replace(profile, entries) // What stays is applied again, which does no harm.
	}
}

func (k Book[C]) unwritten(profile launch.Profile, lag time.Duration) ([]entry[C], error) {
	entries, err := k.read(profile)
	if info, missing := os.Stat(profile.ChromeFile(k.Shadows)); missing == nil {
		entries = slices.DeleteFunc(entries, func(e entry[C]) bool { return !e.At.IsZero() && e.At.Add(lag).Before(info.ModTime()) })
	}
	return entries, err
}

func (k Book[C]) read(profile launch.Profile) (entries []entry[C], err error) {
	data, err := os.ReadFile(k.Path(profile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for line := range bytes.Lines(data) {
		var raw entry[jsontext.Value]
		if json.Unmarshal(line, &raw) != nil {
			continue // It was cut short, and so never acknowledged.
		}
		if raw.Version > version {
			return nil, fmt.Errorf("%s has the format version %d, which needs a newer ahcp", k.Path(profile), raw.Version)
		}
		e := entry[C]{Version: version, At: raw.At}
		if err := json.Unmarshal(raw.Change, &e.Change); err != nil {
			return nil, fmt.Errorf("reading %s: %w", k.Path(profile), err)
		}
		entries = append(entries, e)
	}
	return entries, err
}

func (k Book[C]) replace(profile launch.Profile, entries []entry[C]) error {
	if len(entries) == 0 {
		return os.RemoveAll(k.Path(profile))
	}
	lines, err := encode(entries)
	if err != nil {
		return err
	}
	return atomic.WriteFile(k.Path(profile), bytes.NewReader(lines))
}

func stamped[C any](changes []C, at time.Time) (entries []entry[C]) {
	for _, change := range changes {
		entries = append(entries, entry[C]{Version: version, At: at.UTC(), Change: change})
	}
	return entries
}

func changesOf[C any](entries []entry[C]) (changes []C) {
	for _, e := range entries {
		changes = append(changes, e.Change)
	}
	return changes
}

func encode[C any](entries []entry[C]) ([]byte, error) {
	var lines bytes.Buffer
	encoder := jsontext.NewEncoder(&lines)
	for _, e := range entries {
		if err := json.MarshalEncode(encoder, e); err != nil {
			return nil, err
		}
	}
	return lines.Bytes(), nil
}
