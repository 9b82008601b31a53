package tab

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/command"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/extension"
	"github.com/ahcp-mesh/ahcp/surface"
)

// StripArea is a tab's menu: what arranges tabs, and brings closed ones back.
func StripArea() command.Area {
	writes, missing := []string{"tab"}, []surface.Code{surface.NotFound, surface.CommandFailed}
	const twin = `"tab_id":"${steps.twin.tab_id}"`
	return command.Area{
		Commands: []command.Command{
			command.Define(executorkit.Spec{
				ID:          "chrome.tab.duplicate",
				Title:       "Duplicate a tab",
				Description: "Opens a copy of a tab, with its back and forward history, and makes the copy the current tab.",
				HumanPath:   "Right-click the tab → Duplicate",
				SideEffects: []string{"network", "tab"},
				Sensitivity: surface.Low,
				Errors:      append(missing, surface.TooLarge, surface.PermissionDenied),
			}, duplicate),
			command.Define(executorkit.Spec{
				ID:          "chrome.tab.pin",
				Title:       "Pin or unpin a tab",
				HumanPath:   "Right-click the tab → Pin",
				SideEffects: writes,
				Sensitivity: surface.Low,
				Errors:      missing,
			}, pin),
			command.Define(executorkit.Spec{
				ID:          "chrome.tab.mute",
				Title:       "Mute or unmute a tab",
				Description: "Silences the sound of one tab.",
				HumanPath:   "Right-click the tab → Mute site",
				SideEffects: writes,
				Sensitivity: surface.Low,
				Errors:      missing,
			}, mute),
			command.Define(executorkit.Spec{
				ID:          "chrome.tab.move",
				Title:       "Move a tab",
				Description: "Reorders a tab in its strip, or takes it to another window. Pinned tabs stay in front of the others.",
				HumanPath:   "Tab strip → drag the tab",
				SideEffects: writes,
				Sensitivity: surface.Low,
				Errors:      missing,
			}, move),
			command.Define(executorkit.Spec{
				ID:          "chrome.tab.list_closed",
				Title:       "List the recently closed tabs and windows",
				HumanPath:   "Menu → History → Recent tabs",
				Sensitivity: surface.Low,
			}, listClosed),
			command.Define(executorkit.Spec{
				ID:          "chrome.tab.reopen",
				Title:       "Reopen a closed tab",
				Description: "Restores the tab or window that was closed last, or one from chrome.tab.list_closed, and makes it current.",
				HumanPath:   "Right-click the tab strip → Reopen closed tab",
				SideEffects: []string{"network", "tab"},
				Sensitivity: surface.Low,
				Errors:      missing,
			}, reopen),
		},
		Tasks: []surface.ParityTask{command.Task("arrange-tabs", "Duplicate a tab; move, pin and mute the copy; close it and bring it back",
			command.Visit("/workshop.html"),
			command.Saved("twin", command.Step("chrome.tab.duplicate", `{}`, "output.url.endsWith('/workshop.html') && output.index > 0")),
			command.Step("chrome.tab.move", `{`+twin+`,"index":0}`, "output.index == 0"),
			command.Step("chrome.tab.pin", `{`+twin+`}`, "output.pinned"),
			command.Step("chrome.tab.mute", `{`+twin+`}`, "output.muted"),
			command.Step("chrome.tab.pin", `{`+twin+`,"pinned":false}`, "!has(output.pinned)"),
			command.Step("chrome.tab.close", `{`+twin+`}`, ""),
			command.Step("chrome.tab.list_closed", `{}`, "output.closed[0].tabs[0].url.endsWith('/workshop.html')"),
			command.Step("chrome.tab.reopen", `{}`, "output.url.endsWith('/workshop.html') && output.current"),
			command.Step("chrome.tab.close", `{}`, ""),
		)},
	}
}

// edit calls a function of the extension API on a tab, and returns the tab as it then is.
func edit(ctx context.Context, b *browser.Browser, id, function string, change extension.Object) (placed, error) {
	t, err := extension.FindTab(ctx, b, id)
	if err != nil {
		return placed{}, err
	}
	if err := extension.Do(ctx, b, function, t.Number, change); err != nil {
		return placed{}, err
	}
	if t, err = extension.FindTab(ctx, b, t.ID); err != nil {
		return placed{}, err
	}
	return place(ctx, t), nil
}

type pinArgs struct {
	command.InTab
	Pinned *bool `json:"pinned,omitzero" jsonschema:"default=true"`
}

func pin(ctx context.Context, call command.Call, in pinArgs) (placed, error) {
	return edit(ctx, call.Browser, in.TabID, "tabs.update", extension.Object{"pinned": in.Pinned == nil || *in.Pinned})
}

type muteArgs struct {
	command.InTab
	Muted *bool `json:"muted,omitzero" jsonschema:"default=true"`
}

func mute(ctx context.Context, call command.Call, in muteArgs) (placed, error) {
	return edit(ctx, call.Browser, in.TabID, "tabs.update", extension.Object{"muted": in.Muted == nil || *in.Muted})
}

type moveArgs struct {
	command.InTab
	Index    *int `json:"index,omitzero" jsonschema:"minimum=0,maximum=100000" jsonschema_description:"From 0. By default, last."`
	WindowID int  `json:"window_id,omitzero,string" jsonschema:"pattern=^[0-9]+$,maxLength=10"`
}

func move(ctx context.Context, call command.Call, in moveArgs) (placed, error) {
	const last = -1
	to := extension.Object{"index": *cmp.Or(in.Index, new(last))}
	if in.WindowID != 0 {
		to["windowId"] = in.WindowID
	}
	return edit(ctx, call.Browser, in.TabID, "tabs.move", to)
}

// made is a tab as the extension API describes one that it has opened, or one that was closed.
type made struct {
	Number    int    `json:"id"`
	SessionID string `json:"sessionId"`
	URL       string `json:"url"`
	Title     string `json:"title"`
	Active    bool   `json:"active"`
}

// arrive makes a new tab the current one, once its page has loaded or has had time to.
func arrive(ctx context.Context, b *browser.Browser, number int) (placed, error) {
	t, err := extension.AwaitTab(ctx, b, number)
	if err != nil {
		return placed{}, err
	}
	b.SetCurrent(t.Tab)
	const patience = 10 * time.Second
	began := time.Now()
	err = extension.Until(ctx, "load the page", func() (bool, error) {
		now, err := extension.Call[struct {
			Status string `json:"status"`
		}](ctx, b, "tabs.get", number)
		return now.Status == "complete" && t.URL() != "" || t.Dialog() != nil || time.Since(began) > patience, err
	})
	return place(ctx, t), err
}

func isWeb(address string) bool {
	_, err := browser.ParseWebURL(address)
	return err == nil
}

func duplicate(ctx context.Context, call command.Call, in command.InTab) (placed, error) {
	b := call.Browser
	t, err := extension.FindTab(ctx, b, in.TabID)
	switch {
	case err != nil:
		return placed{}, err
	case !isWeb(t.URL()) && t.URL() != "about:blank":
		return placed{}, command.Refuse(surface.PermissionDenied, "only a tab that shows a web page can be duplicated")
	case len(b.Tabs()) >= mostTabs:
		return placed{}, command.Refuse(surface.TooLarge, "a session may have %d tabs: close some", mostTabs)
	}
	twin, err := extension.Call[made](ctx, b, "tabs.duplicate", t.Number)
	if err != nil {
		return placed{}, err
	}
	return arrive(ctx, b, twin.Number)
}

// session is a closed tab or window.
type session struct {
	Tab    made `json:"tab"`
	Window struct {
		SessionID string `json:"sessionId"`
		Tabs      []made `json:"tabs"`
	} `json:"window"`
}

func (s session) tabs() []made {
	if len(s.Window.Tabs) > 0 {
		return s.Window.Tabs
	}
	return []made{s.Tab}
}

type closedPage struct {
	URL   string `json:"url"`
	Title string `json:"title"`
}

type closed struct {
	ID   string       `json:"id"`
	Tabs []closedPage `json:"tabs" jsonschema_description:"Several for a window."`
}

type closedOutput struct {
	Closed []closed `json:"closed"`
}

// listClosed leaves out whatever had no web page, the executor's own settings tab included.
func listClosed(ctx context.Context, call command.Call, _ command.None) (out closedOutput, err error) {
	b := call.Browser
	sessions, err := extension.Call[[]session](ctx, b, "sessions.getRecentlyClosed")
	for _, s := range sessions {
		c := closed{ID: cmp.Or(s.Window.SessionID, s.Tab.SessionID)}
		for _, t := range s.tabs() {
			if isWeb(t.URL) {
				c.Tabs = append(c.Tabs, closedPage{b.Mask(t.URL), b.Mask(t.Title)})
			}
		}
		if len(c.Tabs) > 0 {
			out.Closed = append(out.Closed, c)
		}
	}
	return out, err
}

type reopenArgs struct {
	ID string `json:"id,omitzero" jsonschema_description:"From chrome.tab.list_closed."`
}

func reopen(ctx context.Context, call command.Call, in reopenArgs) (placed, error) {
	recent, err := listClosed(ctx, call, command.None{})
	i := slices.IndexFunc(recent.Closed, func(c closed) bool { return in.ID == "" || c.ID == in.ID })
	if i < 0 {
		return placed{}, cmp.Or(err, command.Refuse(surface.NotFound, "no such page was closed lately: see chrome.tab.list_closed"))
	}
	if len(call.Browser.Tabs()) == 0 { // Chrome restores only from a window.
		if _, err := call.Browser.NewTab(ctx, false); err != nil {
			return placed{}, err
		}
	}
	restored, err := extension.Call[session](ctx, call.Browser, "sessions.restore", recent.Closed[i].ID)
	if err != nil {
		return placed{}, err
	}
	tabs := restored.tabs()
	return arrive(ctx, call.Browser, tabs[max(0, slices.IndexFunc(tabs, func(t made) bool { return t.Active }))].Number)
}
