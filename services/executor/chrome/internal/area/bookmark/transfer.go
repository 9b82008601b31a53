package bookmark

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/command"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/extension"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/intake"
	"github.com/ahcp-mesh/ahcp/surface"
)

type exportOutput struct {
	File  surface.File `json:"file"`
	Count int          `json:"count"`
}

func exportFile(ctx context.Context, call command.Call, _ command.None) (out exportOutput, err error) {
	root, err := subtree(ctx, call.Browser, rootID)
	if err != nil {
		return out, err
	}
	text, count := formatFile(root)
	out.Count = count
	out.File, err = call.Save(ctx, "bookmarks.html", "text/html", strings.NewReader(call.Browser.Mask(text)))
	return out, err
}

type importArgs struct {
	File surface.File `json:"file"`
	InFolder
}

func importFile(ctx context.Context, call command.Call, in importArgs) (intake.Report, error) {
	const mostMiB = 64 // Exports carry each site's icon.
	text, err := intake.Text(ctx, call.Call, in.File, mostMiB)
	if err != nil {
		return intake.Report{}, err
	}
	file, err := parseFile(text)
	if err != nil {
		return intake.Report{}, err
	}
	m := merger{browser: call.Browser}
	err = changes().Record(call.Browser, func() ([]outcome, error) {
		level, err := m.destinations(ctx, file, in.ParentID)
		for len(level) > 0 && err == nil {
			level, err = m.merge(ctx, level)
		}
		return m.made, err
	})
	return m.report, err
}

// merger adds a file's items to Chrome's folders a level at a time, since a folder's id is known only once it is made.
type merger struct {
	browser *browser.Browser
	report  intake.Report
	made    []outcome
}

// delivery is items of the file and the folder that they go into.
type delivery struct {
	items []*item
	into  node
}

func (m *merger) destinations(ctx context.Context, file *item, parentID string) (level []delivery, err error) {
	byFolder := map[string][]*item{}
	for _, it := range file.children {
		if parentID == "" && it.home != "" {
			byFolder[it.home] = append(byFolder[it.home], it.children...)
		} else {
			id := cmp.Or(parentID, otherID)
			byFolder[id] = append(byFolder[id], it)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(byFolder)) {
		folder, err := subtree(ctx, m.browser, id)
		if err != nil {
			return nil, err
		}
		if folder.URL != "" || id == rootID {
			return nil, command.Refuse(surface.InvalidArgument, "/parent_id is not a folder that can hold bookmarks")
		}
		if err := refuseIfTooDeep(ctx, m.browser, id, levels(byFolder[id])); err != nil {
			return nil, err
		}
		level = append(level, delivery{byFolder[id], folder})
	}
	return level, nil
}

func levels(items []*item) (most int) {
	for _, it := range items {
		if it.folder {
			most = max(most, 1+levels(it.children))
		}
	}
	return most
}

// merge delivers one level and returns the next.
func (m *merger) merge(ctx context.Context, level []delivery) (next []delivery, err error) {
	type likeness struct{ title, url string }
	var fresh []*item
	var drafts [][]any
	for _, d := range level {
		// Each existing node matches one item, so a file's own repeats are kept.
		existing := map[likeness][]node{}
		for _, n := range d.into.Children {
			existing[likeness{n.Title, n.URL}] = append(existing[likeness{n.Title, n.URL}], n)
		}
		for _, it := range d.items {
			switch key := (likeness{it.title, it.url}); {
			case !it.folder && it.url == "":
				m.report.Skip(it.line, "it has no address")
			case strings.HasPrefix(it.url, "place:"):
				m.report.Skip(it.line, "it is a saved search of Firefox's")
			case len(existing[key]) == 0:
				fresh, drafts = append(fresh, it), append(drafts, []any{draft{ParentID: d.into.ID, Title: it.title, URL: it.url}})
			case it.folder:
				next, existing[key] = append(next, delivery{it.children, existing[key][0]}), existing[key][1:]
			default:
				m.report.Unchanged++
				existing[key] = existing[key][1:]
			}
		}
	}
	answers, err := extension.Each[node](ctx, extension.Own(m.browser), "bookmarks.create", drafts)
	for i, answer := range answers {
		if answer.Err() != nil {
			m.report.Skip(fresh[i].line, "Chrome refused it: "+answer.Refusal)
			continue
		}
		if m.made = append(m.made, outcomeOf(answer.Value)); fresh[i].folder {
			next = append(next, delivery{fresh[i].children, answer.Value})
		} else {
			m.report.Imported++
		}
	}
	return next, err
}
