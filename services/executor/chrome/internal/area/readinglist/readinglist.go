// Package readinglist has the commands on Chrome's reading list.
package readinglist

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/command"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/extension"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/paging"
	"github.com/ahcp-mesh/ahcp/surface"
)

const panel = "Menu → Bookmarks and lists → Reading list → Show reading list"

// Area is the reading list.
func Area() command.Area {
	const page = `"url":"` + command.DemoSite + `/workshop.html"`
	writes := []string{"profile"}
	return command.Area{
		Commands: []command.Command{
			command.Define(executorkit.Spec{
				ID:          "chrome.reading_list.add",
				Title:       "Add a page to the reading list",
				Description: "Saves a page to read later. One that is already there gets the new title and is unread again.",
				HumanPath:   "Menu → Bookmarks and lists → Reading list → Add tab to reading list",
				SideEffects: writes,
				Sensitivity: surface.Low,
				Errors:      []surface.Code{surface.SSRFBlocked, surface.CommandFailed},
			}, add),
			command.Define(executorkit.Spec{
				ID:          "chrome.reading_list.list",
				Title:       "Show the reading list",
				Description: "Lists the pages saved to read later, newest first.",
				HumanPath:   panel,
				Sensitivity: surface.Low,
			}, list),
			command.Define(executorkit.Spec{
				ID:          "chrome.reading_list.mark_read",
				Title:       "Mark a page of the reading list as read or unread",
				HumanPath:   panel + " → Mark as read",
				SideEffects: writes,
				Sensitivity: surface.Low,
				Errors:      []surface.Code{surface.NotFound},
			}, markRead),
			command.Define(executorkit.Spec{
				ID:          "chrome.reading_list.remove",
				Title:       "Remove a page from the reading list",
				HumanPath:   panel + " → Delete",
				SideEffects: writes,
				Sensitivity: surface.Low,
				Errors:      []surface.Code{surface.NotFound},
			}, remove),
		},
		Tasks: []surface.ParityTask{command.Task("read-later", "Save a page for later, mark it as read and remove it",
			command.Step("chrome.reading_list.add", `{`+page+`,"title":"Workshop"}`, "!output.read"),
			command.Step("chrome.reading_list.mark_read", `{`+page+`}`, ""),
			command.Step("chrome.reading_list.list", `{}`, "output.entries.exists(e, e.title == 'Workshop' && e.read)"),
			command.Step("chrome.reading_list.remove", `{`+page+`}`, ""),
			command.Step("chrome.reading_list.list", `{}`, "!output.entries.exists(e, e.title == 'Workshop')"),
		)},
	}
}

// saved is an entry as the extension API has it.
type saved struct {
	URL   string           `json:"url"`
	Title string           `json:"title"`
	Read  bool             `json:"hasBeenRead"`
	Added extension.Millis `json:"creationTime,omitzero"`
}

type entry struct {
	URL   string    `json:"url"`
	Title string    `json:"title"`
	Read  bool      `json:"read"`
	Added time.Time `json:"added"`
}

func (s saved) shown(b *browser.Browser) entry {
	return entry{b.Mask(s.URL), b.Mask(s.Title), s.Read, s.Added.Time()}
}

type pageArgs struct {
	URL string `json:"url" jsonschema:"maxLength=100000"`
}

func find(ctx context.Context, b *browser.Browser, address string) (saved, error) {
	u, err := browser.ParseWebURL(address)
	if err != nil {
		return saved{}, err
	}
	found, err := extension.Call[[]saved](ctx, b, "readingList.query", extension.Object{"url": u.String()})
	if err != nil {
		return saved{}, err
	} else if len(found) == 0 {
		return saved{URL: u.String()}, command.Refuse(surface.NotFound, "the reading list does not have that page")
	}
	return found[0], nil
}

func put(ctx context.Context, b *browser.Browser, function string, s saved) (entry, error) {
	if err := extension.Do(ctx, b, function, saved{URL: s.URL, Title: s.Title, Read: s.Read}); err != nil {
		return entry{}, err
	}
	s, err := find(ctx, b, s.URL)
	return s.shown(b), err
}

type addArgs struct {
	pageArgs
	Title string `json:"title,omitzero" jsonschema:"maxLength=10000" jsonschema_description:"By default, the address."`
}

func add(ctx context.Context, call command.Call, in addArgs) (entry, error) {
	s, err := find(ctx, call.Browser, in.URL)
	function := "readingList.updateEntry"
	if surface.CodeOf(err) == surface.NotFound {
		function = "readingList.addEntry"
	} else if err != nil {
		return entry{}, err
	}
	return put(ctx, call.Browser, function, saved{URL: s.URL, Title: cmp.Or(in.Title, s.Title, s.URL)})
}

type markArgs struct {
	pageArgs
	Read *bool `json:"read,omitzero" jsonschema:"default=true"`
}

func markRead(ctx context.Context, call command.Call, in markArgs) (entry, error) {
	s, err := find(ctx, call.Browser, in.URL)
	if err != nil {
		return entry{}, err
	}
	s.Read = in.Read == nil || *in.Read
	return put(ctx, call.Browser, "readingList.updateEntry", s)
}

func remove(ctx context.Context, call command.Call, in pageArgs) (entry, error) {
	s, err := find(ctx, call.Browser, in.URL)
	if err != nil {
		return entry{}, err
	}
	return s.shown(call.Browser), extension.Do(ctx, call.Browser, "readingList.removeEntry", extension.Object{"url": s.URL})
}

type listArgs struct {
	Read *bool `json:"read,omitzero" jsonschema_description:"Only the read, or only the unread."`
	paging.Args
}

type listOutput struct {
	Entries []entry `json:"entries"`
	paging.Info
}

func list(ctx context.Context, call command.Call, in listArgs) (out listOutput, err error) {
	out.Entries, out.Info, err = paging.All(ctx, call.Browser, in.Args, func() (entries []entry, err error) {
		all, err := extension.Call[[]saved](ctx, call.Browser, "readingList.query", extension.Object{})
		slices.SortStableFunc(all, func(x, y saved) int { return cmp.Compare(y.Added, x.Added) })
		for _, s := range all {
			if in.Read == nil || *in.Read == s.Read {
				entries = append(entries, s.shown(call.Browser))
			}
		}
		return entries, err
	})
	return out, err
}
