package bookmark

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/natefinch/atomic"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/extension"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/journal"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/launch"
)

const chromeFile = "Bookmarks"

// changes are applied to Chrome's file and not through its API, which would give the bookmarks other ids.
func changes() journal.Book[outcome] {
	return journal.Book[outcome]{Name: "bookmarks", Shadows: chromeFile}
}

// outcome is what became of one node.
type outcome struct {
	ID       string           `json:"id"`
	Removed  bool             `json:"removed,omitzero"`
	ParentID string           `json:"parent_id,omitzero"`
	Title    string           `json:"title,omitzero"`
	URL      string           `json:"url,omitzero"`
	Added    extension.Millis `json:"added,omitzero"`
	// Order is that of the parent's children, unless the node only went to their end.
	Order []string `json:"order,omitzero"`
}

func outcomeOf(n node) outcome {
	return outcome{ID: n.ID, ParentID: n.ParentID, Title: n.Title, URL: n.URL, Added: n.Added}
}

func removalOf(n node) []outcome {
	all := []outcome{{ID: n.ID, Removed: true}}
	for _, child := range n.Children {
		all = append(all, removalOf(child)...)
	}
	return all
}

// stored is a node in Chrome's file.
type stored struct {
	ID       string                    `json:"id"`
	Type     string                    `json:"type"`
	Name     string                    `json:"name"`
	URL      string                    `json:"url,omitzero"`
	Added    string                    `json:"date_added,omitzero"`
	Children []*stored                 `json:"children,omitzero"`
	Rest     map[string]jsontext.Value `json:",embed"`

	parent *stored
}

type storedFile struct {
	Roots map[string]*stored        `json:"roots"`
	Rest  map[string]jsontext.Value `json:",embed"`
}

const emptyFile = `{"version":1,"roots":{
	"bookmark_bar":{"id":"1","type":"folder","name":"","children":[]},
	"other":{"id":"2","type":"folder","name":"","children":[]},
	"synced":{"id":"3","type":"folder","name":"","children":[]}}}`

func patchFile(profile launch.Profile, outcomes []outcome) error {
	path := profile.ChromeFile(chromeFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		data, err = []byte(emptyFile), nil
	}
	var file storedFile
	if err == nil {
		err = json.Unmarshal(data, &file)
	}
	if err != nil {
		return fmt.Errorf("reading the bookmarks to restore the last changes: %w", err)
	}
	nodes := tree{}
	for _, root := range file.Roots {
		nodes.index(root)
	}
	for _, o := range outcomes {
		nodes.apply(o)
	}
	nodes.untangle()
	delete(file.Rest, "checksum")
	if data, err = json.Marshal(file); err != nil {
		return err
	}
	return atomic.WriteFile(path, bytes.NewReader(data))
}

// tree has every node by its id.
type tree map[string]*stored

func (t tree) index(n *stored) {
	t[n.ID] = n
	for _, child := range n.Children {
		child.parent = n
		t.index(child)
	}
}

// apply looks at one node alone. The file may be ahead of an outcome, and the tree then makes no sense until the last
// of them has put each node where it ended up.
func (t tree) apply(o outcome) {
	n := t[o.ID]
	if o.Removed {
		if n != nil {
			n.detach()
			delete(t, o.ID)
		}
		return
	}
	if n == nil {
		const microsFrom1601To1970 = 11644473600000000
		n = &stored{ID: o.ID, Type: "url", Added: strconv.FormatInt(o.Added.Time().UnixMicro()+microsFrom1601To1970, 10)}
		if o.URL == "" {
			n.Type, n.Children = "folder", []*stored{}
		}
		t[o.ID] = n
	}
	n.Name, n.URL = o.Title, o.URL
	// The folder may be one that a person had just made, and that went with the browser.
	parent := cmp.Or(t[o.ParentID], n.parent, t[otherID])
	if parent != n.parent {
		n.moveTo(parent)
	}
	if len(o.Order) > 0 {
		fromEnd := make(map[string]int, len(o.Order))
		for i, id := range o.Order {
			fromEnd[id] = i - len(o.Order)
		}
		slices.SortStableFunc(parent.Children, func(x, y *stored) int { return fromEnd[x.ID] - fromEnd[y.ID] })
	}
}

func (n *stored) detach() {
	if n.parent != nil {
		n.parent.Children = slices.DeleteFunc(n.parent.Children, func(child *stored) bool { return child == n })
	}
}

func (n *stored) moveTo(folder *stored) {
	n.detach()
	n.parent, folder.Children = folder, append(folder.Children, n)
}

// untangle rescues folders that have ended up inside themselves, as they can if a person moved them too.
func (t tree) untangle() {
	for _, n := range t {
		above := n.parent
		for steps := 0; above != nil && above != n && steps < len(t); steps++ {
			above = above.parent
		}
		if above == n {
			n.moveTo(t[otherID])
		}
	}
}
