package procgroup

import "bytes"

// MaxTail is how much of the end of a program's diagnostics is kept.
const MaxTail = 8 << 10

// Tail keeps the last MaxTail bytes that it is given, from the start of a line: half a secret could not be recognised.
type Tail struct {
	Kept []byte
	// midLine is true while the rest of a line that was too long is being dropped.
	midLine bool
}

func (t *Tail) Write(p []byte) (int, error) {
	t.Kept = append(t.Kept, p...)
	if excess := max(0, len(t.Kept)-MaxTail); excess > 0 || t.midLine {
		_, rest, found := bytes.Cut(t.Kept[excess:], []byte("\n"))
		t.Kept, t.midLine = append(t.Kept[:0], rest...), !found
	}
	return len(p), nil
}
