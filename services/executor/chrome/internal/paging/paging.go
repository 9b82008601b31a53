// Package paging cuts long lists into pages. Later pages come from the list as it was first read, so nothing falls
// between two of them, even if the caller deletes what it has seen.
package paging

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/surface"
)

const (
	defaultLimit = 100
	// kept is how many unfinished lists of one kind can be continued.
	kept = 4
)

// Args is embedded in the arguments of a list.
type Args struct {
	Limit  int    `json:"limit,omitzero" jsonschema:"minimum=1,maximum=10000,default=100"`
	Cursor string `json:"cursor,omitzero" jsonschema_description:"The next_cursor of the page before. The first page's filters still apply."`
}

// Info is embedded in the output of a list.
type Info struct {
	Count      int    `json:"count" jsonschema_description:"How many there are on all pages together."`
	NextCursor string `json:"next_cursor,omitzero"`
}

// Source returns a list's next items and whether they are its last. It is asked until there are want in all.
type Source[T any] func(ctx context.Context, want int) (more []T, last bool, err error)

type snapshot[T any] struct {
	id     string
	mu     sync.Mutex
	items  []T
	source Source[T] // nil once it has given everything
}

type shelf[T any] struct {
	mu        sync.Mutex
	snapshots []*snapshot[T]
}

// All returns a page of a list that is read in one go.
func All[T any](ctx context.Context, b *browser.Browser, args Args, read func() ([]T, error)) ([]T, Info, error) {
	return Growing(ctx, b, args, func(context.Context, int) ([]T, bool, error) {
		items, err := read()
		return items, true, err
	})
}

// Growing returns a page of a list that is read only as far as needed. Its Count is of the items read so far.
func Growing[T any](ctx context.Context, b *browser.Browser, args Args, source Source[T]) ([]T, Info, error) {
	lists := browser.Attached[shelf[T]](&b.Attachments)
	s, offset := &snapshot[T]{id: strings.ToLower(rand.Text()[:8]), source: source}, 0
	if args.Cursor != "" {
		if s, offset = lists.find(args.Cursor); s == nil {
			return nil, Info{}, surface.Errorf(surface.InvalidArgument, "/cursor is not from the last %d such lists: start again without it", kept)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	offset = min(offset, len(s.items))
	end := offset + cmp.Or(args.Limit, defaultLimit)
	for s.source != nil && len(s.items) <= end {
		more, last, err := s.source(ctx, end+1)
		if err != nil {
			return nil, Info{}, err
		}
		if s.items = append(s.items, more...); last {
			s.source = nil
		}
	}
	info := Info{Count: len(s.items)}
	if end < len(s.items) {
		info.NextCursor = s.id + "-" + strconv.Itoa(end)
		lists.keep(s)
	}
	return s.items[offset:min(end, len(s.items))], info, nil
}

func (l *shelf[T]) find(cursor string) (*snapshot[T], int) {
	id, digits, _ := strings.Cut(cursor, "-")
	offset, err := strconv.Atoi(digits)
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.IndexFunc(l.snapshots, func(s *snapshot[T]) bool { return s.id == id }); i >= 0 && err == nil && offset >= 0 {
		return l.snapshots[i], offset
	}
	return nil, 0
}

// keep makes s the most recently used list.
func (l *shelf[T]) keep(s *snapshot[T]) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.snapshots = append(slices.DeleteFunc(l.snapshots, func(other *snapshot[T]) bool { return other == s }), s)
	l.snapshots = slices.Delete(l.snapshots, 0, max(0, len(l.snapshots)-kept))
}

// Matches reports whether each word of a query is in one of the texts, whatever its case.
func Matches(query string, texts ...string) bool {
	all := strings.ToLower(strings.Join(texts, "\n"))
	return !slices.ContainsFunc(strings.Fields(strings.ToLower(query)), func(word string) bool { return !strings.Contains(all, word) })
}
