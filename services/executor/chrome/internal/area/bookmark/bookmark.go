// Package bookmark has the commands on Chrome's bookmarks.
package bookmark

import (
	"context"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/command"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/extension"
	"github.com/ahcp-mesh/ahcp/surface"
)

// Area is the bookmarks.
func Area() command.Area {
	return command.Area{
		Commands: []command.Command{
			command.Define(executorkit.Spec{
				ID:          "chrome.bookmark.add",
				Title:       "Add a bookmark",
				HumanPath:   "Address bar → star → Done",
				SideEffects: []string{"profile"},
				Sensitivity: surface.Low,
			}, add),
			command.Define(executorkit.Spec{
				ID:          "chrome.bookmark.list",
				Title:       "List the bookmarks",
				HumanPath:   "Menu → Bookmarks and lists → Bookmark manager",
				Sensitivity: surface.Low,
			}, list),
		},
		Tasks: []surface.ParityTask{command.Task("bookmark-a-page", "Bookmark a page and find it in the list",
			command.Saved("added", command.Step("chrome.bookmark.add", `{"title":"Teas","url":"`+command.DemoSite+`/teas.html"}`, "")),
			command.Step("chrome.bookmark.list", `{}`, "output.bookmarks.exists(b, b.id == steps.added.id && b.title == 'Teas')"),
		)},
	}
}

type bookmark struct {
	ID    string `json:"id"`
	Title string `json:"title"`
	URL   string `json:"url"`
}

type addArgs struct {
	Title string `json:"title"`
	URL   string `json:"url"`
}

func add(ctx context.Context, call command.Call, in addArgs) (bookmark, error) {
	u, err := browser.ParseWebURL(in.URL)
	if err != nil {
		return bookmark{}, err
	}
	in.URL = u.String()
	return extension.Call[bookmark](ctx, call.Browser, "bookmarks.create", in)
}

type listOutput struct {
	Bookmarks []bookmark `json:"bookmarks"`
	Count     int        `json:"count"`
}

func list(ctx context.Context, call command.Call, _ command.None) (out listOutput, err error) {
	nodes, err := extension.Call[[]bookmark](ctx, call.Browser, "bookmarks.search", struct{}{})
	for _, node := range nodes {
		if node.URL != "" {
			out.Bookmarks = append(out.Bookmarks, node)
		}
	}
	out.Count = len(out.Bookmarks)
	return out, err
}
