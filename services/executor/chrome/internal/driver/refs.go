package driver

import (
	"fmt"
	"sort"
	"strconv"
	"strings"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
)

const refPrefix = "@e"

// refTable turns a document's own element numbers, which count from zero, into refs that the session uses only once.
// So a ref from before a navigation, or from another tab, can never name an element here.
type refTable struct {
	blocks []refBlock
	count  int
}

type refBlock struct{ local, public, size int }

func refsOf(d *browser.Document) *refTable { return browser.Attached[refTable](&d.Attachments) }

func (r *refTable) grow(b *browser.Browser, count int) {
	if count > r.count {
		r.blocks = append(r.blocks, refBlock{local: r.count, public: b.ReserveRefs(count - r.count), size: count - r.count})
		r.count = count
	}
}

func (r *refTable) public(local int) int {
	block := r.blocks[sort.Search(len(r.blocks), func(i int) bool { return r.blocks[i].local > local })-1]
	return block.public + local - block.local
}

func (r *refTable) local(public int) (int, bool) {
	for _, block := range r.blocks {
		if public >= block.public && public < block.public+block.size {
			return block.local + public - block.public, true
		}
	}
	return 0, false
}

// publish rewrites the refs in the script's text. The script has escaped whatever else looks like one.
func (r *refTable) publish(text string) string {
	var out strings.Builder
	out.Grow(len(text) + len(text)/16)
	for {
		before, after, found := strings.Cut(text, refPrefix)
		out.WriteString(before)
		if !found {
			return out.String()
		}
		out.WriteString(refPrefix)
		text = strings.TrimLeft(after, "0123456789")
		if local, err := strconv.Atoi(after[:len(after)-len(text)]); err == nil && local < r.count {
			out.WriteString(strconv.Itoa(r.public(local)))
		} else {
			text = after
		}
	}
}

// findRef returns the document that a ref belongs to, and the element's number there.
func findRef(t *browser.Tab, ref string) (*browser.Document, int, error) {
	digits, ok := strings.CutPrefix(strings.TrimPrefix(ref, "@"), "e")
	public, err := strconv.Atoi(digits)
	if !ok || err != nil {
		return nil, 0, &problem{fmt.Sprintf("/ref must look like @e12, not %.40q", ref), invalid}
	}
	for _, d := range t.Documents() {
		if local, ok := refsOf(d).local(public); ok {
			return d, local, nil
		}
	}
	const stale = "@e%d is not on this page: the page has navigated since it was read, or it is another tab's. Read the page again"
	return nil, 0, &problem{fmt.Sprintf(stale, public), lasting}
}
