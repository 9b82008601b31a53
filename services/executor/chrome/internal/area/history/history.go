// Package history has the commands on Chrome's browsing history.
package history

import (
	"context"
	"time"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/command"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/extension"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/paging"
	"github.com/ahcp-mesh/ahcp/surface"
)

// Area is the history.
func Area() command.Area {
	const searchTeas, hasTeas = `{"query":"teas"}`, "output.entries.exists(e, e.url.endsWith('/teas.html'))"
	return command.Area{
		Commands: []command.Command{
			command.Define(executorkit.Spec{
				ID:          "chrome.history.search",
				Title:       "Search the history",
				Description: "Finds visited pages by words of their title or address, latest first. Without a query it lists the browsing history.",
				HumanPath:   "Menu → History → History → Search history",
				Sensitivity: surface.Low,
			}, search),
			command.Define(executorkit.Spec{
				ID:          "chrome.history.delete",
				Title:       "Delete a page from the history",
				Description: "Forgets every visit to one address.",
				HumanPath:   "Menu → History → History → tick the entry → Delete",
				SideEffects: []string{"profile"},
				Sensitivity: surface.Operator,
				Errors:      []surface.Code{surface.NotFound},
			}, deletePage),
			command.Define(executorkit.Spec{
				ID:          "chrome.history.delete_range",
				Title:       "Delete the history of a period",
				Description: "Forgets the visits between two times.",
				HumanPath:   "Menu → History → History → tick the first entry, shift-click the last → Delete",
				SideEffects: []string{"profile"},
				Sensitivity: surface.Operator,
			}, deleteRange),
		},
		Tasks: []surface.ParityTask{command.Task("find-in-history", "Find a page that was visited, and forget it",
			command.Visit("/teas.html"),
			command.Step("chrome.history.search", searchTeas, hasTeas),
			command.Step("chrome.history.delete", `{"url":"`+command.DemoSite+`/teas.html"}`, "output.visits > 0"),
			command.Step("chrome.history.search", searchTeas, "!"+hasTeas),
			command.Visit("/order.html"),
			command.Saved("latest", command.Step("chrome.history.search", `{"limit":1}`, "output.entries[0].url.endsWith('/order.html')")),
			command.Step("chrome.history.delete_range", `{"from":"${steps.latest.entries[0].last_visit}"}`, ""),
			command.Step("chrome.history.search", `{}`, "!output.entries.exists(e, e == steps.latest.entries[0])"),
		)},
	}
}

type searchArgs struct {
	Query string    `json:"query,omitzero" jsonschema:"maxLength=2000"`
	From  time.Time `json:"from,omitzero"`
	To    time.Time `json:"to,omitzero"`
	paging.Args
}

type entry struct {
	URL       string    `json:"url"`
	Title     string    `json:"title"`
	LastVisit time.Time `json:"last_visit"`
	Visits    int       `json:"visits"`
}

type searchOutput struct {
	Entries    []entry `json:"entries"`
	NextCursor string  `json:"next_cursor,omitzero"`
}

// period gives a range as the extension API takes it. That reads a start of zero as the beginning of time.
func period(from, to time.Time) (extension.Object, error) {
	if to.IsZero() {
		to = time.Now().AddDate(1, 0, 0) // A visit may be ahead of a clock that was put back.
	} else if !from.Before(to) {
		return nil, command.Refuse(surface.InvalidArgument, "/from must be before /to")
	}
	return extension.Object{"startTime": max(0, extension.At(from)), "endTime": max(1, extension.At(to))}, nil
}

func search(ctx context.Context, call command.Call, in searchArgs) (searchOutput, error) {
	b := call.Browser
	query, err := period(in.From, in.To)
	if err != nil {
		return searchOutput{}, err
	}
	// Chrome cannot skip results, and does not tell the time that it sorted them by. So each read starts from the top
	// and goes several times further than the last, which keeps the cost of all pages together linear.
	const growth = 8
	most, seen := 0, map[string]bool{}
	entries, info, err := paging.Growing(ctx, b, in.Args, func(ctx context.Context, want int) (more []entry, last bool, err error) {
		most = max(want, growth*most)
		query["text"], query["maxResults"] = in.Query, most
		items, err := extension.Call[[]struct {
			URL       string           `json:"url"`
			Title     string           `json:"title"`
			LastVisit extension.Millis `json:"lastVisitTime"`
			Visits    int              `json:"visitCount"`
		}](ctx, b, "history.search", query)
		for _, item := range items {
			if !seen[item.URL] {
				seen[item.URL] = true
				more = append(more, entry{b.Mask(item.URL), b.Mask(item.Title), item.LastVisit.Time(), item.Visits})
			}
		}
		return more, len(items) < most, err
	})
	return searchOutput{entries, info.NextCursor}, err
}

type deleteArgs struct {
	URL string `json:"url" jsonschema:"minLength=1"`
}

type deleteOutput struct {
	Visits int `json:"visits" jsonschema_description:"How many were forgotten."`
}

func deletePage(ctx context.Context, call command.Call, in deleteArgs) (deleteOutput, error) {
	visits := func() (int, error) {
		found, err := extension.Call[[]struct{}](ctx, call.Browser, "history.getVisits", in)
		return len(found), err
	}
	before, err := visits()
	if err != nil {
		return deleteOutput{}, err
	} else if before == 0 {
		return deleteOutput{}, command.Refuse(surface.NotFound, "the history has no visit to that address: give it as chrome.history.search does")
	}
	if err := extension.Do(ctx, call.Browser, "history.deleteUrl", in); err != nil {
		return deleteOutput{}, err
	}
	return deleteOutput{before}, extension.Until(ctx, "forget the page", func() (bool, error) {
		left, err := visits()
		return left == 0, err
	})
}

type rangeArgs struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to,omitzero" jsonschema_description:"By default, now."`
}

func deleteRange(ctx context.Context, call command.Call, in rangeArgs) (command.None, error) {
	times, err := period(in.From, in.To)
	if err != nil {
		return command.None{}, err
	}
	return command.None{}, extension.Do(ctx, call.Browser, "history.deleteRange", times)
}
