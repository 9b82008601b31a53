package tab

import (
	"context"
	"slices"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/command"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/extension"
	"github.com/ahcp-mesh/ahcp/surface"
)

func listCommand() command.Command {
	return command.Define(executorkit.Spec{
		ID:          "chrome.tab.list",
		Title:       "List the tabs",
		HumanPath:   "Tab strip",
		Sensitivity: surface.Low,
		Core:        true,
	}, list)
}

// Summary describes a tab.
type Summary struct {
	TabID   string          `json:"tab_id"`
	URL     string          `json:"url"`
	Title   string          `json:"title"`
	Current bool            `json:"current" jsonschema_description:"Commands without a tab_id act on this tab."`
	Crashed bool            `json:"crashed,omitzero"`
	Dialog  *browser.Dialog `json:"dialog,omitzero"`
}

// Summarize asks nothing of the page, so it answers for a tab in any state.
func Summarize(ctx context.Context, t *browser.Tab) Summary {
	b := t.Browser
	return Summary{
		TabID: t.ID, URL: b.Mask(t.URL()), Title: b.Mask(t.Title(ctx)), Current: t == b.Current(),
		Crashed: t.Crashed(), Dialog: t.Dialog(),
	}
}

// placed is a tab with its place in a window.
type placed struct {
	Summary
	WindowID  int  `json:"window_id,omitzero,string"`
	Index     int  `json:"index"`
	GroupID   int  `json:"group_id,omitzero,string"`
	Active    bool `json:"active,omitzero" jsonschema_description:"It is in front in its window."`
	Pinned    bool `json:"pinned,omitzero"`
	Muted     bool `json:"muted,omitzero"`
	Audible   bool `json:"audible,omitzero"`
	Incognito bool `json:"incognito,omitzero"`
}

func place(ctx context.Context, t extension.StripTab) placed {
	return placed{
		Summary: Summarize(ctx, t.Tab), WindowID: t.WindowID, Index: t.Index, GroupID: max(0, t.GroupID),
		Active: t.Active, Pinned: t.Pinned, Muted: t.Sound.Muted, Audible: t.Audible, Incognito: t.Incognito,
	}
}

type listOutput struct {
	Tabs  []placed `json:"tabs"`
	Count int      `json:"count"`
}

func list(ctx context.Context, call command.Call, _ command.None) (out listOutput, err error) {
	// A Chrome that loads no extension still has tabs. They are then listed without a window.
	strip, err := extension.ReadStrip(ctx, call.Browser)
	if err != nil && surface.CodeOf(err) != surface.Unavailable {
		return out, err
	}
	for _, t := range call.Browser.Tabs() {
		if !slices.ContainsFunc(strip, func(other extension.StripTab) bool { return other.Tab == t }) {
			strip = append(strip, extension.StripTab{Tab: t})
		}
	}
	for _, t := range strip {
		out.Tabs = append(out.Tabs, place(ctx, t))
	}
	out.Count = len(out.Tabs)
	return command.Masked(call.Browser, out)
}
