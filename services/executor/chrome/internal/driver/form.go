package driver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/chromedp/cdproto/input"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
)

// Held is what a field holds after an action. A password is never given.
type Held struct {
	Value *string `json:"value,omitzero" jsonschema_extras:"x-secret=true" jsonschema_description:"What the field holds now."`
	Note  string  `json:"note,omitzero"`
}

// Filled is the result of an action on a field.
type Filled struct {
	Result
	Held
}

// fieldView is the script's reading of a field.
type fieldView struct {
	Value     string `json:"value"`
	Secret    bool   `json:"secret"`
	Length    int    `json:"length"`
	Exact     bool   `json:"exact"`
	Unchanged bool   `json:"unchanged"`
	Gone      bool   `json:"gone"`
	Opaque    bool   `json:"opaque"`
	TakesText bool   `json:"takesText"`
	Chosen    []int  `json:"chosen"`
}

func (f *fieldView) held() (h Held) {
	if !f.Secret && !f.Opaque {
		h.Value = &f.Value
	}
	switch {
	case f.Opaque:
		h.Note = "This editor does not tell what it holds, and may indent or complete what is entered: read the page to check."
	case f.Gone:
		h.Note = "The page has replaced the field since."
	case !f.Exact:
		h.Note = fmt.Sprintf("The field does not hold exactly what was given: the page cut or changed it. It has %d characters.", f.Length)
	}
	return h
}

// Fill replaces what a field holds.
func Fill(ctx context.Context, t *browser.Tab, target Target, value string, p Patience) (out Filled, err error) {
	out.Result, err = act(ctx, t, p, func(a *action) error {
		out.Held, err = a.fill(ctx, target, value)
		return err
	})
	return out, err
}

func (a *action) fill(ctx context.Context, target Target, value string) (Held, error) {
	at, err := a.aim(ctx, target, "aimToFill", aimRequest{Enabled: true, Value: value})
	if err != nil {
		return Held{}, err
	}
	return a.enter(ctx, at, value)
}

// enter sends a value to a field that has been prepared for it, and reads it back.
func (a *action) enter(ctx context.Context, at aimed, value string) (Held, error) {
	err := a.pressPrepared(ctx, at)
	if err == nil && at.Insert {
		err = dispatch(ctx, a, input.InsertText, input.InsertTextParams{Text: value})
	}
	if err != nil {
		return Held{}, err
	}
	a.sent = true
	seen, err := a.end(ctx, endRequest{ReadBack: true, Wanted: &value})
	switch field := seen.Field; {
	case err != nil || field == nil:
		return Held{}, err
	case field.Unchanged && !field.Opaque && !field.Exact && !field.Gone && field.Length == 0 && !a.changed:
		return Held{}, &problem{a.element + " did not take the value and is still empty. If it wants single keys, use chrome.page.type", lasting}
	default:
		return field.held(), nil
	}
}

// Select chooses options of a list, each by its value or label.
func Select(ctx context.Context, t *browser.Tab, target Target, values []string, p Patience) (out Filled, err error) {
	out.Result, err = act(ctx, t, p, func(a *action) error {
		out.Held, err = a.choose(ctx, target, values)
		return err
	})
	return out, err
}

func (a *action) choose(ctx context.Context, target Target, values []string) (Held, error) {
	at, err := a.aim(ctx, target, "aimToSelect", aimRequest{Enabled: true, Values: values})
	if err == nil {
		err = a.pressPrepared(ctx, at)
	}
	if err != nil {
		return Held{}, err
	}
	a.sent = true
	seen, err := a.end(ctx, endRequest{ReadBack: true})
	if err != nil || seen.Field == nil {
		return Held{}, err
	}
	held := seen.Field.held()
	if !seen.Field.Gone && !slices.Equal(seen.Field.Chosen, at.Chosen) {
		held.Note = "The page changed the choice after it was made."
	}
	return held, nil
}

// Check ticks or unticks a checkbox, radio button or switch, by clicking it if it is not that way already.
func Check(ctx context.Context, t *browser.Tab, target Target, checked bool, p Patience) (Result, error) {
	return act(ctx, t, p, func(a *action) error { return a.check(ctx, target, checked) })
}

func (a *action) check(ctx context.Context, target Target, checked bool) error {
	for clicks := 0; ; clicks++ {
		at, err := a.click(ctx, target, "aimToCheck", aimRequest{Checked: checked}, Buttons{}, 1)
		if err != nil || at.Done {
			return err
		}
		// The page may set the state only once its server has agreed.
		err = retry(ctx, min(a.patience, browser.RequestWait), func(int) error {
			state, err := call[string](ctx, at.document, "tick", none{})
			switch {
			case errors.Is(err, browser.ErrNavigated):
				return nil
			case err != nil || state == "gone" || state == strconv.FormatBool(checked):
				return err
			case at.Mixed && state != "mixed" && clicks == 0:
				return errOtherWay
			}
			return &problem{fmt.Sprintf("%s was clicked, but the page did not let checked become %t", a.element, checked), passing}
		})
		if !errors.Is(err, errOtherWay) {
			return err
		}
	}
}

var errOtherWay = errors.New("a box that was partly ticked went the other way, and takes a second click")

// Field is one field of a form and what to put in it.
type Field struct {
	Element
	Value string `json:"value" jsonschema_extras:"x-secret=true" jsonschema_description:"Text, an option, or true or false"`
}

// FormFilled is the result of filling several fields.
type FormFilled struct {
	Result
	Fields []FieldFilled `json:"fields"`
}

// FieldFilled is what one of them holds.
type FieldFilled struct {
	Element string `json:"element"`
	Held
}

// FillForm fills, selects or ticks fields in order, each as its kind needs. It stops at the first that fails.
func FillForm(ctx context.Context, t *browser.Tab, fields []Field, p Patience) (out FormFilled, err error) {
	out.Result, err = act(ctx, t, p, func(a *action) error {
		for i, field := range fields {
			held, err := a.set(ctx, field)
			if failed, ok := errors.AsType[*problem](err); ok {
				return &problem{fmt.Sprintf("/fields/%d: %s. The %d before it were filled", i, failed.message, i), failed.kind}
			} else if err != nil {
				return err
			}
			out.Fields = append(out.Fields, FieldFilled{a.element, held})
		}
		a.element = ""
		return nil
	})
	return out, err
}

func (a *action) set(ctx context.Context, field Field) (held Held, err error) {
	if field.IsZero() {
		return held, &problem{"give its ref or selector", invalid}
	}
	var kind string
	err = retry(ctx, a.patience, func(int) error {
		return inDocumentOf(ctx, a.tab, field.Element, func(d *browser.Document, where locator) error {
			kind, err = call[string](ctx, d, "kindOf", where)
			return err
		})
	})
	switch target := (Target{Element: field.Element}); {
	case err != nil:
		return held, err
	case kind == "select":
		return a.choose(ctx, target, []string{field.Value})
	case kind == "fill":
		return a.fill(ctx, target, field.Value)
	case field.Value != "true" && field.Value != "false":
		return held, &problem{"a checkbox or radio button takes the value true or false", invalid}
	default:
		return Held{Value: &field.Value}, a.check(ctx, target, field.Value == "true")
	}
}
