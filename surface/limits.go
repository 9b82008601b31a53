package surface

import (
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// The limits on a call.
const (
	// MaxArgs is the size of the largest arguments, as JSON.
	MaxArgs = 8 << 20
	// MaxOutput is the size of the largest output, as JSON.
	MaxOutput = 16 << 20
	// MaxName is the length of the longest command id, call id, session, AGIN or principal.
	MaxName = 256
	// DefaultTimeout is how long a call may take if it does not say.
	DefaultTimeout = time.Minute
	// MaxTimeout is the longest that a call may ask for.
	MaxTimeout = 30 * time.Minute
)

// OutputTooLarge is the failure of a command whose output is over MaxOutput.
func OutputTooLarge(size int) *Error {
	return Errorf(TooLarge, "the command ran, but its output of %d bytes is over the limit of %d MiB: ask for less", size, MaxOutput>>20)
}

// NameRule describes the names that IsName accepts.
const NameRule = "1 to 256 bytes of printable text"

// IsName reports whether s may be a call id, a session, an AGIN or a principal.
func IsName(s string) bool {
	unprintable := func(r rune) bool { return r == utf8.RuneError || !unicode.IsPrint(r) }
	return s != "" && len(s) <= MaxName && !strings.ContainsFunc(s, unprintable)
}
