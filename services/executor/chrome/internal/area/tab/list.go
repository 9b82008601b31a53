package tab

import (
	"context"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/command"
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
	return Summary{TabID: t.ID, URL: b.Mask(t.URL()), Title: b.Mask(t.Title(ctx)), Current: t == b.Current(), Crashed: t.Crashed(), Dialog: t.Dialog()}
}

type listOutput struct {
	Tabs  []Summary `json:"tabs"`
	Count int       `json:"count"`
}

func list(ctx context.Context, call command.Call, _ command.None) (out listOutput, err error) {
	for _, t := range call.Browser.Tabs() {
		out.Tabs = append(out.Tabs, Summarize(ctx, t))
	}
	out.Count = len(out.Tabs)
	return command.Masked(call.Browser, out)
}
