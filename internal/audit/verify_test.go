package audit

import (
	"bytes"
	"crypto/ed25519"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ahcp-mesh/ahcp/internal/seal"
)

func fixedKeys(t *testing.T, letter string) *seal.Keys {
	t.Helper()
	keys, err := seal.Parse("ahcp-host-key-1:" + strings.Repeat(letter, 43) + "=")
	if err != nil {
		t.Fatal(err)
	}
	return keys
}

// trail is three chains, one after another, of messages with 1, 2 and 3 events.
type trail struct {
	key   ed25519.PublicKey
	lines [][]byte
	heads []Head
}

func newTrail(keys *seal.Keys, writtenAgo time.Duration) trail {
	tr := trail{key: keys.Public()}
	for _, name := range []string{"a", "b", "c"} {
		c := chain{keys: keys, head: Head{Chain: name}}
		for size := 1; size <= 3; size++ {
			events := make([]Event, size)
			for i := range events {
				events[i] = NewEvent(TypeCall, nil)
				events[i].Args = []byte(`{"hash":"decoy","sig":"AAAA","n":9007199254740993}`)
			}
			if size == 1 && len(tr.heads) > 0 {
				events[0].Type, events[0].Follows = TypeChainOpened, &tr.heads[len(tr.heads)-1]
			}
			message, _ := c.pack(events)
			c.head.Stored = c.head.Stored.Add(-writtenAgo)
			tr.lines = slices.AppendSeq(tr.lines, bytes.Lines(message))
		}
		tr.heads = append(tr.heads, c.head)
	}
	return tr
}

func (tr trail) verify(t *testing.T, lines [][]byte, heads ...Head) Report {
	t.Helper()
	report, err := Verify(bytes.NewReader(bytes.Join(lines, nil)), tr.key, heads)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func (tr trail) mustFail(t *testing.T, what string, lines [][]byte, heads ...Head) {
	t.Helper()
	if tr.verify(t, lines, heads...).OK {
		t.Errorf("%s went unnoticed", what)
	}
}

func TestAnUntouchedTrailPassesHoweverItsLinesEnd(t *testing.T) {
	tr := newTrail(fixedKeys(t, "A"), 0)
	windows := bytes.ReplaceAll(bytes.Join(tr.lines, nil), []byte("\n"), []byte("\r\n\r\n"))
	for _, lines := range [][][]byte{tr.lines, {windows}} {
		if report := tr.verify(t, lines, tr.heads...); !report.OK || report.Events != 18 || report.Chains != 3 {
			t.Errorf("got %+v", report)
		}
	}
}

func TestEveryRemovalRepeatAndSwapIsDetected(t *testing.T) {
	tr := newTrail(fixedKeys(t, "A"), 0)
	for i := range tr.lines {
		tr.mustFail(t, fmt.Sprint("removing line ", i), slices.Delete(slices.Clone(tr.lines), i, i+1))
		tr.mustFail(t, fmt.Sprint("repeating line ", i), slices.Insert(slices.Clone(tr.lines), i, tr.lines[i]))
		for j := range i {
			swapped := slices.Clone(tr.lines)
			swapped[i], swapped[j] = swapped[j], swapped[i]
			tr.mustFail(t, fmt.Sprint("swapping lines ", j, i), swapped)
		}
	}
}

func TestAnEditOfAnyByteIsDetected(t *testing.T) {
	tr, random := newTrail(fixedKeys(t, "A"), 0), rand.New(rand.NewPCG(3, 4))
	for range 500 {
		lines, i := slices.Clone(tr.lines), random.IntN(len(tr.lines))
		lines[i] = bytes.Clone(lines[i])
		at := random.IntN(len(lines[i]) - 1)
		lines[i][at] ^= 1 << random.IntN(7)
		tr.mustFail(t, fmt.Sprintf("the edit %s", lines[i]), lines)
	}
}

func TestATrailRewrittenWithoutTheHostKeyIsDetected(t *testing.T) {
	genuine, forged := newTrail(fixedKeys(t, "A"), 0), newTrail(fixedKeys(t, "Q"), 0)
	genuine.mustFail(t, "a forgery with sound hashes", forged.lines)
}

func TestAMissingChainAndACutTailAreDetected(t *testing.T) {
	tr := newTrail(fixedKeys(t, "A"), 0)
	tr.mustFail(t, "removing the first chain", tr.lines[6:])
	tr.mustFail(t, "removing the second chain", slices.Concat(tr.lines[:6], tr.lines[12:]))
	tr.mustFail(t, "cutting an earlier chain at a signature", slices.Concat(tr.lines[:3], tr.lines[6:]))
	tr.mustFail(t, "removing everything", nil)
	// What is left of these two is a trail that the host really had, so only a checkpoint can tell.
	tr.mustFail(t, "cutting the last chain at a signature", tr.lines[:15], tr.heads[2])
	tr.mustFail(t, "removing the last chain", tr.lines[:12], tr.heads[2])
}

func TestRetentionExcusesOnlyWhatIsOlderThanItSays(t *testing.T) {
	keys := fixedKeys(t, "A")
	tr := newTrail(keys, 100*time.Hour)
	retained := func(ago time.Duration) [][]byte {
		event := NewEvent(TypeRetention, nil)
		event.Before = time.Now().Add(-ago)
		message, _ := (&chain{keys: keys, head: Head{Chain: "d"}}).pack([]Event{event})
		// All of the first chain is gone, and the first message of the second.
		return append(slices.Clone(tr.lines[7:]), message)
	}
	if report := tr.verify(t, retained(99*time.Hour), tr.heads...); !report.OK || report.RetainedSince.IsZero() {
		t.Errorf("got %+v", report)
	}
	tr.mustFail(t, "removing more than retention does", retained(101*time.Hour))
	tr.mustFail(t, "removing with no word of retention", tr.lines[7:])
}

// If this fails, trails that hosts have stored no longer verify: add a new format instead of changing this one.
func TestTheBytesOfFormatOneArePinned(t *testing.T) {
	keys := fixedKeys(t, "A")
	event := Event{ID: "E", Time: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC), Type: TypeCall, CommandID: "echo.say", Args: []byte(`{"text":"hi"}`)}
	message, _ := (&chain{keys: keys, head: Head{Chain: "a"}}).pack([]Event{event})
	const want = `{"v":1,"chain":"a","seq":1,"id":"E","time":"2027-01-01T00:00:00Z","type":"call","command_id":"echo.say","args":{"text":"hi"},` +
		`"prev":"","hash":"86cf22cb19550a14f1fac39225e9a0d192b2dd777d37a2ae85abd4356b443585",` +
		`"sig":"i0xSdjP+B6rhG6I/a8xJA8Xzfs91xm4TgDTgGRNLhggrVMylFZ0U7hSiBPfNT+9SzlV4hAmrV0yoblmqIVJTCA=="}`
	if string(message) != want+"\n" {
		t.Errorf("got %s", message)
	}
	if _, err := ParseLine([]byte(`{"v":2}`)); err == nil || !strings.Contains(err.Error(), "upgrade ahcp") {
		t.Errorf("a newer format gave %v", err)
	}
}
