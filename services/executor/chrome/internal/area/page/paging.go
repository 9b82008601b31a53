package page

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/surface"
)

const (
	defaultBytes = 8000
	// keptReadings is how many unfinished reads of a tab can be continued.
	keptReadings = 3
)

// Paging is the arguments of a read that may take several calls.
type Paging struct {
	MaxBytes int    `json:"max_bytes,omitzero" jsonschema:"minimum=500,maximum=4194304,default=8000"`
	Cursor   string `json:"cursor,omitzero"`
}

type textOutput struct {
	Text       string `json:"text"`
	NextCursor string `json:"next_cursor,omitzero"`
}

// snapshot is a read as it was taken. Its later pages come from here and not from the live page, so that nothing
// falls between two of them however the page changes.
type snapshot struct {
	id                   string
	header, body, footer string
}

type snapshots struct{ kept []snapshot }

// paged returns the page at the cursor, or else takes a new snapshot and returns its first page.
func paged(t *browser.Tab, p Paging, take func() (snapshot, error)) (textOutput, error) {
	store := browser.Attached[snapshots](&t.Attachments)
	size := cmp.Or(p.MaxBytes, defaultBytes)
	if p.Cursor == "" {
		s, err := take()
		if err != nil {
			return textOutput{}, err
		}
		// A secret is masked before a page break can split it.
		s.id, s.header, s.body = strings.ToLower(rand.Text()[:8]), t.Browser.Mask(s.header), t.Browser.Mask(s.body)
		out := s.page(0, size)
		if out.NextCursor != "" {
			store.kept = append(store.kept[max(0, len(store.kept)+1-keptReadings):], s)
		}
		return out, nil
	}
	id, digits, _ := strings.Cut(p.Cursor, "-")
	offset, err := strconv.Atoi(digits)
	for _, s := range store.kept {
		if s.id == id && err == nil && offset >= 0 && offset < len(s.body) && utf8.RuneStart(s.body[offset]) {
			return s.page(offset, size), nil
		}
	}
	return textOutput{}, surface.Errorf(surface.InvalidArgument,
		"/cursor is not one of this tab's last %d long reads: read again without it", keptReadings)
}

// page is at most size bytes, header and footer included.
func (s snapshot) page(offset, size int) textOutput {
	const moreLine = 90
	header, footer := cutAt(s.header, size/2), cutAt(s.footer, size/5)
	if header != "" {
		header += "\n"
	}
	if header != "" && offset > 0 && s.body[offset-1] != '\n' {
		header += "…" // The page's own words must not begin a line.
	}
	if footer != "" {
		footer = "\n" + footer
	}
	rest, room := s.body[offset:], size-len(header)-len(footer)
	if len(rest) <= room {
		return textOutput{Text: header + rest + footer}
	}
	if header == "" { // Markup has no notes in it, so that its pages can be joined.
		part := cutAt(rest, room)
		return textOutput{Text: part, NextCursor: fmt.Sprintf("%s-%d", s.id, offset+len(part))}
	}
	part := breakOff(rest, room-moreLine)
	cursor := fmt.Sprintf("%s-%d", s.id, offset+len(part))
	more := fmt.Sprintf("\n[%d more bytes: repeat with cursor %q]", len(rest)-len(part), cursor)
	return textOutput{Text: header + strings.TrimSuffix(part, "\n") + more + footer, NextCursor: cursor}
}

// breakOff takes whole lines from text. Only a line that would fit no page is broken, at a space if it has one.
func breakOff(text string, room int) string {
	part := cutAt(text, room)
	if end := strings.LastIndexByte(part, '\n'); end >= 0 {
		return part[:end+1]
	}
	if end := strings.LastIndexByte(part, ' '); end > len(part)/2 {
		return part[:end+1]
	}
	return part
}

// cutAt returns at most n bytes of text, in whole characters.
func cutAt(text string, n int) string {
	if len(text) <= n {
		return text
	}
	for n > 0 && !utf8.RuneStart(text[n]) {
		n--
	}
	return text[:n]
}
