// Package history has the commands on Chrome's browsing history.
package history

import (
	"cmp"
	"context"
	"time"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/command"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/extension"
	"github.com/ahcp-mesh/ahcp/surface"
)

// Area is the history.
func Area() command.Area {
	return command.Area{
		Commands: []command.Command{command.Define(executorkit.Spec{
			ID:          "chrome.history.search",
			Title:       "Search the history",
			Description: "Finds visited pages by words of their title or address, latest first.",
			HumanPath:   "Menu → History → History → Search history",
			Sensitivity: surface.Low,
		}, search)},
		Tasks: []surface.ParityTask{command.Task("find-in-history", "Find a page that was visited",
			command.Visit("/teas.html"),
			command.Step("chrome.history.search", `{"query":"teas"}`, "output.entries.exists(e, e.url.endsWith('/teas.html'))"),
		)},
	}
}

type searchArgs struct {
	Query string `json:"query,omitzero"`
	Limit int    `json:"limit,omitzero" jsonschema:"minimum=1,maximum=1000,default=100"`
}

type entry struct {
	URL       string    `json:"url"`
	Title     string    `json:"title"`
	LastVisit time.Time `json:"last_visit"`
}

type searchOutput struct {
	Entries []entry `json:"entries"`
}

func search(ctx context.Context, call command.Call, in searchArgs) (out searchOutput, err error) {
	items, err := extension.Call[[]struct {
		URL       string  `json:"url"`
		Title     string  `json:"title"`
		LastVisit float64 `json:"lastVisitTime"`
	}](ctx, call.Browser, "history.search", map[string]any{"text": in.Query, "startTime": 0, "maxResults": cmp.Or(in.Limit, 100)})
	for _, item := range items {
		out.Entries = append(out.Entries, entry{item.URL, item.Title, time.UnixMilli(int64(item.LastVisit)).UTC()})
	}
	return out, err
}
