package audit

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/internal/seal"
)

// lineFormat is the "v" of every line. It covers the rules of hashing and signing below.
const lineFormat = 1

// hashMember ends the hashed part of a line: the hash is the SHA-256 of every byte before it.
const hashMember = `,"hash":"`

// Line is an event in its place in a chain.
type Line struct {
	V     int    `json:"v"`
	Chain string `json:"chain"`
	Seq   uint64 `json:"seq"`
	Event
	// PrevWritten, on the first line of a message, is when the chain's previous message was written.
	// It shows whether retention can account for that message being gone.
	PrevWritten time.Time `json:"prev_written,omitzero"`
	Prev        string    `json:"prev"`
	Hash        string    `json:"hash,omitzero"`
	// Sig, on the last line of a message, makes that line a checkpoint.
	Sig []byte `json:"sig,omitzero"`
}

// Head is a signed place in a chain.
type Head struct {
	Chain string `json:"chain"`
	Seq   uint64 `json:"seq"`
	Hash  string `json:"hash"`
	Sig   []byte `json:"sig"`
	// Stored is about when it was stored, which tells whether retention may have removed it since.
	Stored time.Time `json:"stored"`
}

func signedText(chain string, seq uint64, hash string) []byte {
	return fmt.Appendf(nil, "ahcp audit %d\n%s\n%d\n%s", lineFormat, chain, seq, hash)
}

func (h Head) signedBy(key ed25519.PublicKey) bool {
	return len(key) == ed25519.PublicKeySize && ed25519.Verify(key, signedText(h.Chain, h.Seq, h.Hash), h.Sig)
}

// chain turns one process's events into messages.
type chain struct {
	keys *seal.Keys
	head Head
}

// messageSize is where a message is ended. One more event of any size still fits in a NATS message.
const messageSize = 512 << 10

// pack writes as many of the events as fit into one message, and returns the rest.
func (c *chain) pack(events []Event) (message []byte, rest []Event) {
	var buffer bytes.Buffer
	previous := c.head.Stored
	for len(events) > 0 && buffer.Len() < messageSize {
		c.head.Seq++
		start := buffer.Len()
		encode(&buffer, &Line{V: lineFormat, Chain: c.head.Chain, Seq: c.head.Seq, Event: events[0], PrevWritten: previous, Prev: c.head.Hash})
		buffer.Truncate(buffer.Len() - len("}"))
		c.head.Hash = hashOf(buffer.Bytes()[start:])
		buffer.WriteString(hashMember + c.head.Hash + "\"}\n")
		events, previous = events[1:], time.Time{}
	}
	c.head.Sig, c.head.Stored = c.keys.Sign(signedText(c.head.Chain, c.head.Seq, c.head.Hash)), time.Now().UTC()
	buffer.Truncate(buffer.Len() - len("}\n"))
	buffer.WriteString(sigMember(c.head.Sig) + "}\n")
	return buffer.Bytes(), events
}

// encode cannot lose an event: only Args could fail to encode, and then the event goes without.
func encode(buffer *bytes.Buffer, line *Line) {
	start := buffer.Len()
	if json.MarshalWrite(buffer, line, jsontext.AllowInvalidUTF8(true)) != nil {
		buffer.Truncate(start)
		line.Args = nil
		_ = json.MarshalWrite(buffer, line, jsontext.AllowInvalidUTF8(true))
	}
}

func hashOf(text []byte) string {
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:])
}

func sigMember(sig []byte) string {
	if sig == nil {
		return ""
	}
	return `,"sig":"` + base64.StdEncoding.EncodeToString(sig) + `"`
}

// ParseLine reads one line of the trail.
func ParseLine(text []byte) (Line, error) {
	var line Line
	err := json.Unmarshal(text, &line)
	switch {
	case line.V > lineFormat:
		return line, fmt.Errorf("the event has format %d, and this release reads format %d: upgrade ahcp", line.V, lineFormat)
	case err != nil:
		return line, fmt.Errorf("it is not an audit event: %w", err)
	case line.Chain == "" || line.Hash == "":
		return line, errors.New("it is not an audit event: it has no chain or no hash")
	}
	return line, nil
}

// intact reports whether text, from which l was parsed, is byte for byte what was hashed.
func (l *Line) intact(text []byte) bool {
	hashed, ok := bytes.CutSuffix(text, []byte(hashMember+l.Hash+`"`+sigMember(l.Sig)+"}"))
	return ok && hashOf(hashed) == l.Hash
}

func (l *Line) head(stored time.Time) Head {
	return Head{Chain: l.Chain, Seq: l.Seq, Hash: l.Hash, Sig: l.Sig, Stored: stored.UTC()}
}
