package driver

import (
	"context"
	"slices"

	"github.com/chromedp/cdproto/input"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
)

// Type types a text key by key, at the end of a target or, without one, wherever the caret is.
func Type(ctx context.Context, t *browser.Tab, target Target, text string, p Patience) (out Filled, err error) {
	out.Result, err = act(ctx, t, p, func(a *action) error {
		if err := a.focus(ctx, target, true, true); err != nil {
			return err
		}
		// In batches, so that a dialog stops the rest.
		const batch = 64
		for events := range slices.Chunk(textEvents(text), batch) {
			if err := dispatch(ctx, a, input.DispatchKeyEvent, events...); err != nil {
				return err
			}
		}
		seen, err := a.end(ctx, endRequest{ReadBack: true})
		if field := seen.Field; field != nil && field.TakesText {
			out.Held = field.held()
			if field.Unchanged && !field.Opaque && !field.Gone && !a.changed && text != "" {
				out.Note = "The field holds what it held before."
			}
		} else if err == nil && seen.Verdict == "" {
			out.Note = "No text field had the focus, so the keys went to the page."
		}
		return err
	})
	return out, err
}

// Press presses a key with its modifiers a number of times, on a target or on whatever has the focus.
func Press(ctx context.Context, t *browser.Tab, target Target, chord string, count int, p Patience) (Result, error) {
	events, err := chordEvents(chord)
	if err != nil {
		return Result{}, explain(err, false)
	}
	return act(ctx, t, p, func(a *action) error {
		err := a.focus(ctx, target, false, chord != "Enter" && chord != "Tab")
		for i := 0; i < max(count, 1) && err == nil; i++ {
			err = dispatch(ctx, a, input.DispatchKeyEvent, events...)
		}
		a.changed = true // A key can scroll, tick and choose without touching the markup.
		return err
	})
}

// SelectText selects the text of a target, or the given words in it, and returns what is selected.
func SelectText(ctx context.Context, t *browser.Tab, target Target, words string, p Patience) (selected string, r Result, err error) {
	r, err = act(ctx, t, p, func(a *action) error {
		at, err := a.aim(ctx, target, "aimToSelectText", aimRequest{Text: words})
		selected, a.sent = at.Selected, err == nil
		return err
	})
	return selected, r, err
}

// focus gives a target the keyboard, or without one, finds out what has it. edits says whether the keys to come could change a text.
func (a *action) focus(ctx context.Context, target Target, typing, edits bool) (err error) {
	var at aimed
	if target.IsZero() {
		err = retry(ctx, 0, func(int) error {
			return inDocumentOf(ctx, a.tab, Element{}, func(top *browser.Document, _ locator) error {
				at, err = a.findFocus(ctx, top)
				return err
			})
		})
	} else {
		at, err = a.aim(ctx, target, "aimToFocus", aimRequest{Enabled: true, Typing: typing})
	}
	if err == nil && edits && at.Password {
		err = refuseNearSecret("any key but Enter and Tab in its field", at.document)
	}
	if err != nil {
		return err
	}
	return a.pressPrepared(ctx, at)
}

// findFocus follows the focus down through frames.
func (a *action) findFocus(ctx context.Context, d *browser.Document) (at aimed, err error) {
	for ; d != nil; d = childDocument(d, at.Frame) {
		if err := adoptFrames(ctx, d); err != nil {
			return at, err
		}
		if at, err = call[aimed](ctx, d, "focus", none{}); err != nil {
			return at, err
		}
		at.document, at.HadFocus = d, true
		a.begun, a.element = append([]*browser.Document{d}, a.begun...), refsOf(d).publish(at.Element)
	}
	return at, nil
}

// pressPrepared presses the keys that the script asked for when it took the focus.
func (a *action) pressPrepared(ctx context.Context, at aimed) error {
	// Keys go to the frame that Chrome believes to have the focus, and it hears of a change a little later.
	if !at.HadFocus && len(a.tab.Documents()) > 1 {
		if err := AwaitPaint(ctx, a.tab); err != nil {
			return err
		}
	}
	for _, chord := range at.Keys {
		events, err := chordEvents(chord)
		if err == nil {
			err = dispatch(ctx, a, input.DispatchKeyEvent, events...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
