package driver

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/input"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/protocol"
)

// Buttons says how the mouse is pressed.
type Buttons struct {
	Button    string   `json:"button,omitzero" jsonschema:"enum=left,enum=right,enum=middle"`
	Modifiers []string `json:"modifiers,omitzero" jsonschema:"enum=Alt,enum=Control,enum=Meta,enum=Shift"`
}

// event makes a mouse event. held says whether the button is down once it has happened.
func (b Buttons) event(kind input.DispatchMouseEventType, at Point, held bool) input.DispatchMouseEventParams {
	e := input.DispatchMouseEventParams{Type: kind, X: at.X, Y: at.Y, Button: input.MouseButtonNone}
	for _, name := range b.Modifiers {
		e.Modifiers |= modifierBit(name)
	}
	if kind != input.DispatchMouseEventTypeMouseMoved {
		e.ClickCount = 1
	}
	if held || e.ClickCount > 0 {
		e.Button = input.MouseButton(cmp.Or(b.Button, "left"))
	}
	if held {
		e.Buttons, e.Force = map[input.MouseButton]int64{"left": 1, "right": 2, "middle": 4}[e.Button], 0.5
	}
	return e
}

func (b Buttons) move(at Point, held bool) input.DispatchMouseEventParams {
	return b.event(input.DispatchMouseEventTypeMouseMoved, at, held)
}

func (b Buttons) press(at Point) input.DispatchMouseEventParams {
	return b.event(input.DispatchMouseEventTypeMousePressed, at, true)
}

func (b Buttons) release(at Point) input.DispatchMouseEventParams {
	return b.event(input.DispatchMouseEventTypeMouseReleased, at, false)
}

// dispatch sends input events together, and then waits until the page has handled them all.
func dispatch[P any](ctx context.Context, a *action, command cdp.Command[P, cdp.Empty], events ...P) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	a.sent = true
	replies := make([]protocol.Reply[cdp.Empty], len(events))
	for i, event := range events {
		replies[i] = protocol.Send(a.tab.Session, command, event)
	}
	var first error
	for _, reply := range replies {
		_, err := reply.Wait(ctx)
		first = cmp.Or(first, err)
	}
	return first
}

// Click clicks a target a number of times.
func Click(ctx context.Context, t *browser.Tab, target Target, b Buttons, count int, p Patience) (Result, error) {
	if count > 1 || len(b.Modifiers) > 0 {
		if err := refuseNearSecret("a click that can select text", t.Documents()...); err != nil {
			return Result{}, err
		}
	}
	return act(ctx, t, p, func(a *action) error {
		_, err := a.click(ctx, target, "aim", aimRequest{}, b, count)
		return err
	})
}

// click aims and presses, again if the page put something else under the pointer in between.
func (a *action) click(ctx context.Context, target Target, name string, request aimRequest, b Buttons, count int) (at aimed, err error) {
	request.Enabled, request.Press = true, true
	guarded := !target.Element.IsZero() || name != "aim"
	err = retry(ctx, a.patience, func(n int) error {
		if at, err = a.aimOnce(ctx, target, name, request, n); err != nil || at.Done {
			return err
		}
		if b.Button == "middle" && at.Editable && !a.tab.Browser.Headless {
			return denied("a middle click on a field would paste what is selected on the desktop")
		}
		events := []input.DispatchMouseEventParams{b.move(at.Point, false)}
		for i := range int64(max(count, 1)) {
			press, release := b.press(at.Point), b.release(at.Point)
			press.ClickCount, release.ClickCount = i+1, i+1
			events = append(events, press, release)
		}
		sentBefore := a.sent
		if err := dispatch(ctx, a, input.DispatchMouseEvent, events...); err != nil {
			return err
		}
		seen, err := a.end(ctx, endRequest{})
		if err != nil || seen.Verdict == "hit" || !guarded {
			return err
		}
		a.sent = sentBefore
		return errors.Join(a.missed(), AwaitPaint(ctx, a.tab))
	})
	return at, err
}

func (a *action) missed() error {
	return &problem{a.element + " was not under the pointer when the button went down, so the click was withheld", passing}
}

// Hover moves the mouse onto a target and leaves it there.
func Hover(ctx context.Context, t *browser.Tab, target Target, p Patience) (Result, error) {
	return act(ctx, t, p, func(a *action) error {
		at, err := a.aim(ctx, target, "aim", aimRequest{})
		if err != nil {
			return err
		}
		a.changed = true // A style sheet may react.
		return dispatch(ctx, a, input.DispatchMouseEvent, Buttons{}.move(at.Point, false))
	})
}

// Drag presses on one target and lets go on another. It serves pointer handlers and HTML drag and drop alike.
func Drag(ctx context.Context, t *browser.Tab, from, to Target, b Buttons, p Patience) (Result, error) {
	return act(ctx, t, p, func(a *action) error {
		if _, err := a.aim(ctx, to, "aim", aimRequest{}); err != nil {
			return err
		}
		start, err := a.aim(ctx, from, "aim", aimRequest{Enabled: true})
		if err != nil {
			return err
		}
		dragged := a.element
		defer func() { a.element = dragged }()
		return a.stroke(ctx, b, start.Point, func(moveTo func(Point) error) error {
			// Pages take a drag to have begun after a few pixels, and may then rearrange themselves.
			const threshold, steps = 6, 5
			if err := moveTo(Point{start.X + threshold, start.Y + threshold}); err != nil {
				return err
			}
			end, err := a.aim(ctx, to, "aim", aimRequest{Anywhere: true})
			for i := 1.0; i <= steps && err == nil; i++ {
				err = moveTo(Point{start.X + (end.X-start.X)*i/steps, start.Y + (end.Y-start.Y)*i/steps})
			}
			if err != nil {
				return err
			}
			return moveTo(end.Point) // Many drop zones take the first move to enter and the second to accept.
		})
	})
}

// Trace moves the mouse along a path, with the button held unless hovering. The path is measured from the
// top left corner of an element, or without one, of the viewport.
func Trace(ctx context.Context, t *browser.Tab, within Element, path []Point, b Buttons, hovering bool, p Patience) (Result, error) {
	return act(ctx, t, p, func(a *action) error {
		start, err := a.aim(ctx, Target{Element: within, X: &path[0].X, Y: &path[0].Y}, "aim", aimRequest{})
		if err != nil {
			return err
		}
		follow := func(moveTo func(Point) error) error {
			for _, point := range path {
				if err := moveTo(Point{start.X + point.X - path[0].X, start.Y + point.Y - path[0].Y}); err != nil {
					return err
				}
			}
			return nil
		}
		if a.changed = true; hovering {
			return follow(func(at Point) error { return dispatch(ctx, a, input.DispatchMouseEvent, b.move(at, false)) })
		}
		return a.stroke(ctx, b, start.Point, follow)
	})
}

// stroke holds the button down while travel moves the mouse. Each move is awaited, or Chrome would merge them.
// If the page starts an HTML drag, Chrome hands it over, and the moves go on as drag events.
func (a *action) stroke(ctx context.Context, b Buttons, at Point, travel func(moveTo func(Point) error) error) error {
	if err := refuseNearSecret("dragging", a.tab.Documents()...); err != nil {
		return err
	}
	s := a.tab.Session
	var carried atomic.Pointer[input.DragData]
	defer protocol.On(s, input.DragIntercepted, func(e input.EventDragIntercepted) {
		e.Data.Files = nil // A page must not be able to name files of the host.
		carried.Store(e.Data)
	})()
	protocol.Post(s, input.SetInterceptDrags, input.SetInterceptDragsParams{Enabled: true})
	defer protocol.Post(s, input.SetInterceptDrags, input.SetInterceptDragsParams{})
	drag := func(kind input.DispatchDragEventType) input.DispatchDragEventParams {
		return input.DispatchDragEventParams{Type: kind, X: at.X, Y: at.Y, Data: carried.Load(), Modifiers: b.move(at, false).Modifiers}
	}

	entered := false
	err := dispatch(ctx, a, input.DispatchMouseEvent, b.move(at, false), b.press(at))
	if err == nil {
		err = travel(func(to Point) error {
			if at = to; carried.Load() == nil {
				return dispatch(ctx, a, input.DispatchMouseEvent, b.move(at, true))
			}
			if !entered {
				entered = true
				protocol.Post(s, input.DispatchDragEvent, drag(input.DispatchDragEventTypeDragEnter))
			}
			return dispatch(ctx, a, input.DispatchDragEvent, drag(input.DispatchDragEventTypeDragOver))
		})
	}
	if err == nil && carried.Load() != nil {
		err = dispatch(ctx, a, input.DispatchDragEvent, drag(input.DispatchDragEventTypeDrop))
	}
	if err != nil {
		protocol.Post(s, input.CancelDragging, cdp.Empty{})
		protocol.Post(s, input.DispatchMouseEvent, b.release(at))
		return err
	}
	return dispatch(ctx, a, input.DispatchMouseEvent, b.release(at))
}
