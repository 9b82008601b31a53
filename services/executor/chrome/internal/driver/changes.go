package driver

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
)

// memory is what an agent has been shown of a document.
type memory struct {
	// query and text are those of its last read of the outline.
	query *Query
	text  string
	// view is the viewport's outline as the agent last saw it, through a read or through an action's changes.
	view *string
	// looked is true once the agent has read or searched any of the outline.
	looked bool
}

func memoryOf(d *browser.Document) *memory { return browser.Attached[memory](&d.Attachments) }

// ReadOutline is Read, and remembers the result so that later only changes need be told.
func ReadOutline(ctx context.Context, t *browser.Tab, q Query) (Reading, error) {
	top, err := t.Document(ctx)
	if err != nil {
		return Reading{}, err
	}
	reading, err := Read(ctx, t, q)
	if err != nil {
		return Reading{}, err
	}
	m := memoryOf(top)
	m.query, m.text = &q, reading.Text
	if q.InView && q.Root.IsZero() && !q.URLs {
		m.view = &reading.Text
	}
	return reading, nil
}

// ReadChanges repeats the last ReadOutline and returns the lines that differ. For a document that has not been read,
// it returns what is in view, and false.
func ReadChanges(ctx context.Context, t *browser.Tab) (reading Reading, compared bool, err error) {
	top, err := t.Document(ctx)
	if err != nil {
		return Reading{}, false, err
	}
	last := *memoryOf(top)
	if last.query == nil {
		reading, err = ReadOutline(ctx, t, Query{Format: Outline, InView: true})
		return reading, false, err
	}
	reading, err = ReadOutline(ctx, t, *last.query)
	added, removed := compare(last.text, reading.Text)
	reading.Text = strings.Join(slices.Concat(added, removed), "\n")
	return reading, true, err
}

// noteView takes the view as it is for what the agent knows, if it has read the document in some other way.
func noteView(ctx context.Context, t *browser.Tab) {
	top, err := t.Document(ctx)
	if err != nil || !memoryOf(top).looked || memoryOf(top).view != nil {
		return
	}
	if reading, err := Read(ctx, t, Query{Format: Outline, InView: true, glance: true}); err == nil {
		memoryOf(top).view = &reading.Text
	}
}

// viewChanges returns what has changed in the viewport since the agent last saw it, within a number of bytes.
// It costs nothing, and tells nothing, until the agent has read the document.
func viewChanges(ctx context.Context, t *browser.Tab, budget int) (string, error) {
	top, err := t.Document(ctx)
	if err != nil || memoryOf(top).view == nil {
		return "", err
	}
	m := memoryOf(top)
	reading, err := Read(ctx, t, Query{Format: Outline, InView: true, glance: true})
	if err != nil || top.Gone() {
		return "", err
	}
	added, removed := compare(*m.view, reading.Text)
	m.view = &reading.Text

	const mostRemoved = 8
	if len(removed) > mostRemoved {
		removed = append(removed[:mostRemoved], fmt.Sprintf("[%d more lines have gone from view]", len(removed)-mostRemoved))
	}
	lines := slices.Concat(added, removed)
	for i, line := range lines {
		if budget -= len(line) + 1; budget < 0 {
			lines = append(lines[:i], fmt.Sprintf("[%d more lines differ: read the page]", len(lines)-i))
			break
		}
	}
	return strings.Join(lines, "\n"), nil
}

var anyRef = regexp.MustCompile(`@e\d+`)

// RefsIn lists the refs in a piece of an outline.
func RefsIn(text string) []string { return anyRef.FindAllString(text, -1) }

// compare returns the lines that are new, marked +, and those that have gone, marked -. The old line of an element
// that has a new one is left out.
func compare(before, after string) (added, removed []string) {
	const headerLines = 3
	lines := strings.Split(string(diff.Diff("", []byte(before+"\n"), "", []byte(after+"\n"))), "\n")
	renewed := map[string]bool{}
	for _, line := range lines[min(headerLines, len(lines)):] {
		if text, ok := strings.CutPrefix(line, "+"); ok && text != "" {
			added = append(added, "+ "+strings.TrimLeft(text, " "))
			renewed[anyRef.FindString(text)] = true
		} else if text, ok := strings.CutPrefix(line, "-"); ok && text != "" {
			removed = append(removed, "- "+strings.TrimLeft(text, " "))
		}
	}
	return added, slices.DeleteFunc(removed, func(line string) bool {
		ref := anyRef.FindString(line)
		return ref != "" && renewed[ref]
	})
}
