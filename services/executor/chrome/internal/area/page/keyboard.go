package page

import (
	"context"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/area/clipboard"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/command"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/driver"
	"github.com/ahcp-mesh/ahcp/surface"
)

func typing() command.Area {
	return command.Area{
		Commands: []command.Command{
			command.OnPage(core(inputSpec("chrome.page.fill", "Fill a field", "Click the field → select all → type",
				"Replaces the value of a text field, editor, date or slider, and tells what it then holds.")), fill),
			command.OnPage(core(inputSpec("chrome.page.fill_form", "Fill several fields", "Fill each field, pressing Tab between them",
				"Fills, selects or ticks fields in order, and stops at the first that fails.")), fillForm),
			command.OnPage(core(inputSpec("chrome.page.select", "Choose from a list", "Open the list → click the option",
				"Chooses an option of a select element by value or label.")), choose),
			command.OnPage(inputSpec("chrome.page.check", "Tick or untick", "Click the checkbox, radio button or switch",
				"Clicks a checkbox, radio button or switch unless it is already as wanted, and checks the result."), check),
			command.OnPage(inputSpec("chrome.page.type", "Type", "Type on the keyboard",
				"Types key by key, at the end of a target or else at the caret. To replace a value, use fill."), typeText),
			command.OnPage(core(inputSpec("chrome.page.press", "Press a key", "Press a key on the keyboard",
				"Presses a key like Enter, ArrowDown or Control+a, on a target or on what has the focus.")), press),
			command.OnPage(inputSpec("chrome.page.select_text", "Select text", "Drag the mouse across the text",
				"Selects all of an element's text, or the given text within it."), selectText),
		},
		Tasks: []surface.ParityTask{
			command.Task("fill-in-a-form", "Fill in a form field by field and send it",
				command.Visit("/order.html"),
				command.Step("chrome.page.fill", `{"selector":"#name","value":"Room 12"}`, "output.value == 'Room 12'"),
				command.Step("chrome.page.select", `{"selector":"#tea","value":"Sencha"}`, ""),
				command.Step("chrome.page.check", `{"selector":"#gift","checked":true}`, ""),
				command.Step("chrome.page.select_text", `{"selector":"#name","text":"12"}`, "output.selected == '12'"),
				command.Step("chrome.page.type", `{"text":"7"}`, ""),
				command.Step("chrome.page.press", `{"key":"Enter"}`, ""),
				command.Shows("Ordered sencha for Room 7, as a gift."),
			),
			command.Task("fill-a-form-at-once", "Fill several fields in one call",
				command.Visit("/order.html"),
				command.Step("chrome.page.fill_form",
					`{"fields":[{"selector":"#name","value":"Room 3"},{"selector":"#date","value":"2030-05-04"}]}`, "size(output.fields) == 2"),
				command.Step("chrome.page.click", `{"selector":"#send"}`, ""),
				command.Shows("Ordered assam for Room 3, due 2030-05-04."),
			),
		},
	}
}

type fillArgs struct {
	driver.Target
	Value string `json:"value" jsonschema_extras:"x-secret=true"`
	Common
}

func fill(ctx context.Context, call command.TabCall, in fillArgs) (driver.Filled, error) {
	return driver.Fill(ctx, call.Tab, in.Target, in.Value, in.Patience)
}

type formArgs struct {
	Fields []driver.Field `json:"fields" jsonschema:"minItems=1,maxItems=500"`
	Common
}

func fillForm(ctx context.Context, call command.TabCall, in formArgs) (driver.FormFilled, error) {
	return driver.FillForm(ctx, call.Tab, in.Fields, in.Patience)
}

type selectArgs struct {
	driver.Target
	Value  *string  `json:"value,omitzero"`
	Values []string `json:"values,omitzero"`
	Common
}

func choose(ctx context.Context, call command.TabCall, in selectArgs) (driver.Filled, error) {
	if (in.Value == nil) == (in.Values == nil) {
		return driver.Filled{}, command.Refuse(surface.InvalidArgument, "give /value, or for several options /values")
	}
	if in.Value != nil {
		in.Values = []string{*in.Value}
	}
	return driver.Select(ctx, call.Tab, in.Target, in.Values, in.Patience)
}

type checkArgs struct {
	driver.Target
	Checked *bool `json:"checked,omitzero" jsonschema:"default=true"`
	Common
}

func check(ctx context.Context, call command.TabCall, in checkArgs) (driver.Result, error) {
	return driver.Check(ctx, call.Tab, in.Target, in.Checked == nil || *in.Checked, in.Patience)
}

type typeArgs struct {
	driver.Target
	Text string `json:"text" jsonschema:"maxLength=20000" jsonschema_extras:"x-secret=true"`
	Common
}

func typeText(ctx context.Context, call command.TabCall, in typeArgs) (driver.Filled, error) {
	return driver.Type(ctx, call.Tab, in.Target, in.Text, in.Patience)
}

type pressArgs struct {
	Key string `json:"key" jsonschema:"minLength=1"`
	driver.Element
	Count int `json:"count,omitzero" jsonschema:"minimum=1,maximum=1000"`
	Common
}

func press(ctx context.Context, call command.TabCall, in pressArgs) (result driver.Result, err error) {
	err = clipboard.Around(ctx, call.Browser, driver.ClipboardUseOf(in.Key), func() error {
		result, err = driver.Press(ctx, call.Tab, driver.Target{Element: in.Element}, in.Key, in.Count, in.Patience)
		return err
	})
	return result, err
}

type selectTextArgs struct {
	driver.Element
	Text string `json:"text,omitzero"`
	Common
}

type selectTextOutput struct {
	Selected string `json:"selected" jsonschema_extras:"x-secret=true"`
	driver.Result
}

func selectText(ctx context.Context, call command.TabCall, in selectTextArgs) (out selectTextOutput, err error) {
	out.Selected, out.Result, err = driver.SelectText(ctx, call.Tab, driver.Target{Element: in.Element}, in.Text, in.Patience)
	return out, err
}
