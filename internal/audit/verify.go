package audit

import (
	"bufio"
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/ahcp-mesh/ahcp/internal/store"
)

// maxProblems bounds a report. One is enough to fail.
const maxProblems = 100

// Checkpoint says how far each chain reached at some time. Kept away from the host, it shows later whether a tail was cut.
type Checkpoint struct {
	V         int               `json:"v"`
	PublicKey ed25519.PublicKey `json:"public_key"`
	Heads     []Head            `json:"heads"`
}

// ParseCheckpoint reads a checkpoint.
func ParseCheckpoint(text []byte) (c Checkpoint, err error) {
	if err := json.Unmarshal(text, &c); c.V > lineFormat {
		return c, fmt.Errorf("the checkpoint has format %d, and this release reads format %d: upgrade ahcp", c.V, lineFormat)
	} else if err != nil || len(c.PublicKey) != ed25519.PublicKeySize {
		return c, errors.New("it is not what `ahcp audit checkpoint` prints")
	}
	return c, nil
}

// Report is the verdict on a trail.
type Report struct {
	OK     bool `json:"ok"`
	Events int  `json:"events"`
	Chains int  `json:"chains"`
	// RetainedSince is the time before which retention removed events, if it has.
	RetainedSince time.Time `json:"retained_since,omitzero"`
	Problems      []string  `json:"problems"`
}

// Verify checks a whole trail, given as JSON Lines, against the host's public key: that no event was edited, removed,
// repeated or moved, that no chain is missing, and that each of heads is still in it. Its memory grows only with the
// number of chains. The error is that of reading.
func Verify(trail io.Reader, key ed25519.PublicKey, heads []Head) (Report, error) {
	v := verifier{key: key, chains: map[string]*Line{}, wanted: map[position]Head{}}
	for _, head := range heads {
		v.want(head)
	}
	lines := bufio.NewScanner(trail)
	lines.Buffer(nil, 2*store.MaxValue)
	for lines.Scan() {
		v.number++
		if text := bytes.TrimSpace(lines.Bytes()); len(text) > 0 {
			v.check(text)
		}
	}
	if err := lines.Err(); err != nil {
		return Report{}, fmt.Errorf("reading line %d of the trail: %w", v.number+1, err)
	}
	return v.finish(), nil
}

type position struct {
	chain string
	seq   uint64
}

type verifier struct {
	key    ed25519.PublicKey
	report Report
	number int
	// chains holds the latest line of each chain.
	chains map[string]*Line
	// wanted holds the heads that have yet to be met.
	wanted map[position]Head
	// absences are excused if retention, which may be stated further on, reaches past their time.
	absences []absence
}

type absence struct {
	problem string
	stored  time.Time
}

func (v *verifier) fail(format string, args ...any) {
	if len(v.report.Problems) < maxProblems {
		v.report.Problems = append(v.report.Problems, fmt.Sprintf(format, args...))
	}
}

func (v *verifier) want(head Head) {
	if !head.signedBy(v.key) {
		v.fail("the checkpoint for event %d of chain %s was not signed with this host's key", head.Seq, head.Chain)
		return
	}
	v.wanted[position{head.Chain, head.Seq}] = head
}

func (v *verifier) check(text []byte) {
	line, err := ParseLine(text)
	if err != nil {
		v.fail("line %d: %v", v.number, err)
		return
	}
	v.report.Events++
	if !line.intact(text) {
		v.fail("%s was edited: it does not match its hash", v.name(&line))
	}
	if line.Sig != nil && !line.head(time.Time{}).signedBy(v.key) {
		v.fail("%s has a signature that this host's key did not make", v.name(&line))
	}
	v.checkLink(&line)
	if head, ok := v.wanted[position{line.Chain, line.Seq}]; ok {
		if delete(v.wanted, position{line.Chain, line.Seq}); head.Hash != line.Hash {
			v.fail("%s is not the event that the checkpoint names", v.name(&line))
		}
	}
	if follows := line.Follows; follows != nil {
		if last := v.chains[follows.Chain]; last == nil || last.Seq < follows.Seq {
			v.absent(follows.Stored, "%s follows event %d of chain %s, which is missing", v.name(&line), follows.Seq, follows.Chain)
		}
	}
	if line.Type == TypeRetention && line.Before.After(v.report.RetainedSince) {
		v.report.RetainedSince = line.Before
	}
}

func (v *verifier) checkLink(line *Line) {
	last := v.chains[line.Chain]
	v.chains[line.Chain] = line
	switch {
	case last == nil && line.Seq == 1:
	case last == nil && line.PrevWritten.IsZero():
		v.fail("%s is the first of its chain: the events before it were removed", v.name(line))
	case last == nil:
		v.absent(line.PrevWritten, "%s is the first of its chain: the events before it were removed", v.name(line))
	case line.Seq != last.Seq+1:
		v.fail("%s comes after event %d: events were removed, repeated or moved", v.name(line), last.Seq)
	case line.Prev != last.Hash:
		v.fail("%s does not follow from the event before it: one of them was replaced", v.name(line))
	}
}

func (v *verifier) name(line *Line) string {
	return fmt.Sprintf("line %d, event %d of chain %s,", v.number, line.Seq, line.Chain)
}

func (v *verifier) absent(stored time.Time, format string, args ...any) {
	v.absences = append(v.absences, absence{fmt.Sprintf(format, args...), stored})
}

func (v *verifier) finish() Report {
	for _, chain := range slices.Sorted(maps.Keys(v.chains)) {
		if last := v.chains[chain]; last.Sig == nil {
			v.fail("chain %s ends at event %d without a signature: its tail was cut or forged", chain, last.Seq)
		}
	}
	for _, head := range v.wanted {
		v.absent(head.Stored, "a checkpoint names event %d of chain %s, which is missing: the chain was cut or removed", head.Seq, head.Chain)
	}
	for _, a := range v.absences {
		if v.report.RetainedSince.IsZero() || !a.stored.Before(v.report.RetainedSince.Add(retentionSlack)) {
			v.fail("%s", a.problem)
		}
	}
	if v.report.Events == 0 {
		v.fail("the trail is empty, and a host's never is")
	}
	v.report.OK, v.report.Chains = len(v.report.Problems) == 0, len(v.chains)
	return v.report
}

// retentionSlack allows for a gateway's clock being ahead of the clock of the server that removed the messages.
const retentionSlack = clockSkew
