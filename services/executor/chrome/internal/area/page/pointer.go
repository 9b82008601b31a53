package page

import (
	"context"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/command"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/driver"
	"github.com/ahcp-mesh/ahcp/surface"
)

// inputSpec describes a command that sends input. The page may do anything in reply, a navigation included.
func inputSpec(id, title, humanPath, description string) executorkit.Spec {
	return executorkit.Spec{
		ID: id, Title: title, HumanPath: humanPath, Description: description,
		SideEffects: []string{"page", "network"},
		Sensitivity: surface.Low,
		Errors:      []surface.Code{surface.NavigationFailed, surface.SSRFBlocked},
	}
}

func core(spec executorkit.Spec) executorkit.Spec {
	spec.Core = true
	return spec
}

// Common is the arguments that every action has.
type Common struct {
	driver.Patience
	command.InTab
}

func pointing() command.Area {
	return command.Area{
		Commands: []command.Command{
			command.OnPage(core(inputSpec("chrome.page.click", "Click", "Click on the page",
				"Clicks an element once it is visible, enabled and uncovered, or the point x, y. Tells what that caused and changed.")), click),
			command.OnPage(inputSpec("chrome.page.hover", "Hover", "Move the mouse over the page",
				"Moves the mouse onto an element or a point, and tells what appeared."), hover),
			command.OnPage(core(inputSpec("chrome.page.scroll", "Scroll", "Turn the mouse wheel, or drag the scroll bar",
				"Scrolls the page, or the box at a target, by a screen or by pixels. With only a target, brings it into view.")), scroll),
			command.OnPage(inputSpec("chrome.page.drag", "Drag and drop", "Press on one thing, move to another, let go",
				"Drags from one target to another. With an element, x and y count from its top left corner."), drag),
			command.OnPage(inputSpec("chrome.page.mouse", "Move the mouse along a path", "Hold the mouse button and draw",
				"Holds the button along a path, measured from an element's top left corner or else the viewport's."), mouse),
		},
		Tasks: []surface.ParityTask{command.Task("use-the-mouse", "Hover, drag, draw, scroll and click",
			command.Visit("/workshop.html"),
			command.Step("chrome.page.hover", `{"selector":"#tip"}`, ""),
			command.Shows("Longer turns it bitter."),
			command.Step("chrome.page.drag", `{"from":{"selector":"#mint"},"to":{"selector":"#pot"}}`, ""),
			command.Shows("Mint is in the pot."),
			command.Step("chrome.page.mouse", `{"selector":"#label","path":[{"x":10,"y":10},{"x":90,"y":60}]}`, ""),
			command.Shows("The label has a drawing."),
			command.Step("chrome.page.scroll", `{"direction":"bottom"}`, "output.y > 0"),
			command.Step("chrome.page.read_structure", `{}`, "output.text.contains('the cellar')"),
			command.Step("chrome.page.click", `{"selector":"a[href='/teas.html']"}`, "output.navigated && output.title == 'Teas'"),
		)},
	}
}

type clickArgs struct {
	driver.Target
	driver.Buttons
	Count int `json:"count,omitzero" jsonschema:"minimum=1,maximum=3"`
	Common
}

func click(ctx context.Context, call command.TabCall, in clickArgs) (driver.Result, error) {
	return driver.Click(ctx, call.Tab, in.Target, in.Buttons, in.Count, in.Patience)
}

type hoverArgs struct {
	driver.Target
	Common
}

func hover(ctx context.Context, call command.TabCall, in hoverArgs) (driver.Result, error) {
	return driver.Hover(ctx, call.Tab, in.Target, in.Patience)
}

type scrollArgs struct {
	driver.Target
	Direction string  `json:"direction,omitzero" jsonschema:"enum=down,enum=up,enum=left,enum=right,enum=top,enum=bottom"`
	Pixels    float64 `json:"pixels,omitzero" jsonschema:"minimum=1,maximum=10000000"`
	Common
}

func scroll(ctx context.Context, call command.TabCall, in scrollArgs) (driver.Scrolled, error) {
	if in.Direction == "" && in.Pixels != 0 {
		in.Direction = "down"
	}
	return driver.Scroll(ctx, call.Tab, in.Target, in.Direction, in.Pixels, in.Patience)
}

type dragArgs struct {
	From driver.Target `json:"from"`
	To   driver.Target `json:"to"`
	driver.Buttons
	Common
}

func drag(ctx context.Context, call command.TabCall, in dragArgs) (driver.Result, error) {
	return driver.Drag(ctx, call.Tab, in.From, in.To, in.Buttons, in.Patience)
}

type mouseArgs struct {
	driver.Element
	Path  []driver.Point `json:"path" jsonschema:"minItems=1,maxItems=2000"`
	Hover bool           `json:"hover,omitzero" jsonschema_description:"Hold no button."`
	driver.Buttons
	Common
}

func mouse(ctx context.Context, call command.TabCall, in mouseArgs) (driver.Result, error) {
	return driver.Trace(ctx, call.Tab, in.Element, in.Path, in.Buttons, in.Hover, in.Patience)
}
