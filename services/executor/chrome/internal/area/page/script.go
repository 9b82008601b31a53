package page

import (
	"context"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/command"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/driver"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/extension"
	"github.com/ahcp-mesh/ahcp/surface"
)

func scripting() command.Area {
	evaluation := core(inputSpec("chrome.page.evaluate", "Run JavaScript", "Developer tools → Console → type the script → Enter",
		"Runs a script in the page, or in the frame at a ref, and returns its last value, awaited."))
	evaluation.Sensitivity, evaluation.Errors = surface.Operator, append(evaluation.Errors, surface.CommandFailed)
	return command.Area{
		Commands: []command.Command{
			command.OnPage(evaluation, evaluate),
			command.OnPage(executorkit.Spec{
				ID:          "chrome.page.zoom",
				Title:       "Zoom the page",
				Description: "Sets the zoom. As for a person, Chrome keeps it for the whole site.",
				HumanPath:   "Menu → Zoom",
				SideEffects: []string{"profile"},
				Sensitivity: surface.Low,
			}, zoom),
		},
		Tasks: []surface.ParityTask{command.Task("script-and-zoom", "Zoom in, and measure the page with a script",
			command.Visit("/"),
			command.Saved("before", command.Step("chrome.page.evaluate", `{"expression":"innerWidth"}`, "output.value > 0")),
			command.Step("chrome.page.zoom", `{"percent":200}`, "output.percent == 200"),
			command.Step("chrome.page.evaluate", `{"expression":"innerWidth"}`, "output.value < steps.before.value"),
			command.Step("chrome.page.zoom", `{"percent":100}`, "output.percent == 100"),
		)},
	}
}

type evaluateArgs struct {
	Expression string `json:"expression"`
	Ref        string `json:"ref,omitzero"`
	command.InTab
}

func evaluate(ctx context.Context, call command.TabCall, in evaluateArgs) (driver.Evaluated, error) {
	return driver.Evaluate(ctx, call.Tab, driver.Element{Ref: in.Ref}, in.Expression)
}

type zoomLevel struct {
	Percent int `json:"percent" jsonschema:"minimum=25,maximum=500"`
}

type zoomArgs struct {
	zoomLevel
	command.InTab
}

func zoom(ctx context.Context, call command.TabCall, in zoomArgs) (zoomLevel, error) {
	ids, err := extension.TabIDs(ctx, call.Browser)
	if err != nil {
		return zoomLevel{}, err
	}
	id := ids[call.Tab.TargetID]
	if _, err := extension.Call[any](ctx, call.Browser, "tabs.setZoom", id, float64(in.Percent)/100); err != nil {
		return zoomLevel{}, err
	}
	factor, err := extension.Call[float64](ctx, call.Browser, "tabs.getZoom", id)
	if err == nil {
		err = driver.AwaitPaint(ctx, call.Tab)
	}
	return zoomLevel{Percent: int(factor*100 + 0.5)}, err
}
