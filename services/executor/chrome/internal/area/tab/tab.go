// Package tab has the commands that list, open, switch and close tabs.
package tab

import (
	"context"
	"errors"

	"github.com/chromedp/cdproto/target"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/area/nav"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/command"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/protocol"
	"github.com/ahcp-mesh/ahcp/surface"
)

// Area is the tab strip.
func Area() command.Area {
	return command.Area{
		Commands: []command.Command{
			listCommand(),
			command.Define(executorkit.Spec{
				ID:          "chrome.tab.open",
				Title:       "Open a tab",
				Description: "Opens a tab, blank or at a URL, and makes it the current tab unless it is in the background.",
				HumanPath:   "Tab strip → New tab",
				SideEffects: []string{"network", "tab"},
				Sensitivity: surface.Low,
				Errors:      []surface.Code{surface.SSRFBlocked, surface.NavigationFailed, surface.TooLarge},
			}, open),
			command.Define(executorkit.Spec{
				ID:          "chrome.tab.activate",
				Title:       "Switch to a tab",
				Description: "Brings a tab to the front and makes it the current tab, which commands without a tab_id act on.",
				HumanPath:   "Tab strip → click the tab",
				SideEffects: []string{"tab"},
				Sensitivity: surface.Low,
				Errors:      []surface.Code{surface.NotFound},
			}, activate),
			command.Define(executorkit.Spec{
				ID:          "chrome.tab.close",
				Title:       "Close a tab",
				Description: "Closes a tab. If its page asks whether to leave, the dialog is reported and the tab stays, unless force is set.",
				HumanPath:   "Tab strip → × on the tab",
				SideEffects: []string{"tab"},
				Sensitivity: surface.Low,
				Errors:      []surface.Code{surface.NotFound},
			}, closeTab),
		},
		Tasks: []surface.ParityTask{command.Task("use-two-tabs", "Open a second tab, switch between the two and close it",
			command.Saved("first", command.Visit("/teas.html")),
			command.Saved("second", command.Step("chrome.tab.open", `{"url":"`+command.DemoSite+`/order.html"}`, "output.title == 'Order'")),
			command.Step("chrome.tab.list", `{}`, "output.tabs.exists(t, t.tab_id == steps.second.tab_id && t.current)"),
			command.Step("chrome.tab.activate", `{"tab_id":"${steps.first.tab_id}"}`, ""),
			command.Shows("Rooibos"),
			command.Step("chrome.tab.close", `{"tab_id":"${steps.second.tab_id}"}`, "output.closed"),
			command.Step("chrome.tab.list", `{}`, "!output.tabs.exists(t, t.tab_id == steps.second.tab_id)"),
		)},
	}
}

// mostTabs is how many tabs chrome.tab.open lets a session have.
const mostTabs = 200

type openArgs struct {
	URL        string `json:"url,omitzero"`
	Background bool   `json:"background,omitzero"`
}

func open(ctx context.Context, call command.Call, in openArgs) (out nav.Page, err error) {
	b := call.Browser
	if in.URL != "" {
		if in.URL, err = b.CheckURL(in.URL); err != nil {
			return out, err
		}
	}
	if len(b.Tabs()) >= mostTabs {
		return out, command.Refuse(surface.TooLarge, "a session may have %d tabs: close some", mostTabs)
	}
	t, err := b.NewTab(ctx, in.Background)
	if err != nil {
		return out, err
	}
	out = nav.Page{TabID: t.ID, URL: "about:blank"}
	if in.URL != "" {
		if out, err = nav.Load(ctx, t, in.URL); err != nil {
			if failure, ok := errors.AsType[*surface.Error](err); ok {
				delete(failure.Details, "tab_id")
			}
			_ = t.Close(context.WithoutCancel(ctx)) // A call that failed leaves no tab behind. Its own error is the one to tell.
			return out, err
		}
	}
	if !in.Background {
		b.SetCurrent(t)
	}
	return out, nil
}

type activateArgs struct {
	TabID string `json:"tab_id" jsonschema:"minLength=1"`
}

func activate(ctx context.Context, call command.Call, in activateArgs) (Summary, error) {
	b := call.Browser
	t, err := b.Tab(ctx, in.TabID)
	if err != nil {
		return Summary{}, err
	}
	if err := protocol.Do(ctx, b.Root(), target.ActivateTarget, target.ActivateTargetParams{TargetID: t.TargetID}); err != nil {
		return Summary{}, err
	}
	b.SetCurrent(t)
	return Summarize(ctx, t), nil
}

type closeArgs struct {
	command.InTab
	Force bool `json:"force,omitzero"`
}

type closeOutput struct {
	Closed       bool            `json:"closed"`
	Dialog       *browser.Dialog `json:"dialog,omitzero"`
	CurrentTabID string          `json:"current_tab_id,omitzero"`
}

// closeTab does not wait for the tab's turn: closing is how a call on a hung page is ended.
func closeTab(ctx context.Context, call command.Call, in closeArgs) (out closeOutput, err error) {
	b := call.Browser
	t, err := b.Tab(ctx, in.TabID)
	if err != nil {
		return out, err
	}
	if !in.Force {
		out.Dialog, err = t.AskToClose(ctx)
	}
	if out.Closed = out.Dialog == nil; out.Closed && err == nil {
		err = t.Close(ctx)
	}
	if tabs := b.Tabs(); b.Current() == nil && len(tabs) > 0 {
		b.SetCurrent(tabs[len(tabs)-1])
	} else if len(tabs) == 0 {
		b.SetCurrent(nil)
	}
	if current := b.Current(); current != nil {
		out.CurrentTabID = current.ID
	}
	return out, err
}
