package driver

import (
	"cmp"
	"context"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/input"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
)

// Scrolled is where a scroll ended.
type Scrolled struct {
	Result
	ScrollPlace
}

// ScrollPlace is how far a page or box is scrolled.
type ScrollPlace struct {
	X      int    `json:"x"`
	Y      int    `json:"y"`
	Beyond string `json:"beyond,omitzero" jsonschema_description:"How much is still out of view."`
}

// scroller is the page or box that a scroll moves.
type scroller struct {
	Width  float64 `json:"width"`
	Height float64 `json:"height"`
}

// wheelEvent keeps a delta of zero, which Chrome requires and cdproto's type leaves out.
type wheelEvent struct {
	Type input.DispatchMouseEventType `json:"type"`
	Point
	DeltaX float64 `json:"deltaX"`
	DeltaY float64 `json:"deltaY"`
}

var turnWheel = cdp.Command[wheelEvent, cdp.Empty]{Method: input.CommandDispatchMouseEvent}

// Scroll scrolls the page, or turns the wheel over a target. Without a direction it brings the target into view.
// The distance is in pixels; zero means most of a screen.
func Scroll(ctx context.Context, t *browser.Tab, target Target, direction string, distance float64, p Patience) (out Scrolled, err error) {
	out.Result, err = act(ctx, t, p, func(a *action) (err error) {
		a.budget, a.changed = 3*changesBudget, true
		var at aimed
		if target.IsZero() {
			direction = cmp.Or(direction, "down")
			at.document, err = t.Document(ctx)
		} else {
			a.sent = direction == "" // Then what comes into view is the action's doing.
			at, err = a.aim(ctx, target, "aim", aimRequest{Anywhere: true})
			a.sent = false
		}
		if err != nil {
			return err
		}
		box, err := call[scroller](ctx, at.document, "scroller", map[string]bool{
			"ofSubject": !target.IsZero(), "sideways": direction == "left" || direction == "right",
		})
		if err != nil {
			return err
		}
		a.begin(at.document)
		a.sent = true
		switch delta := box.delta(direction, distance); {
		case direction == "":
		case target.IsZero() || direction == "top" || direction == "bottom":
			// As with the scroll bar: a wheel would go to whatever box lies under the pointer.
			_, err = call[none](ctx, at.document, "scrollBy", delta)
		default:
			if err = AwaitPaint(ctx, a.tab); err == nil {
				err = dispatch(ctx, a, turnWheel, wheelEvent{input.DispatchMouseEventTypeMouseWheel, at.Point, delta.X, delta.Y})
			}
		}
		if err == nil {
			out.ScrollPlace, err = call[ScrollPlace](ctx, at.document, "restingPlace", none{})
		}
		return err
	})
	return out, err
}

func (s scroller) delta(direction string, distance float64) Point {
	// A screenful leaves some overlap, for the sticky bars that hide its edges.
	const screenful, allTheWay = 0.85, 1e8
	across, down := cmp.Or(distance, s.Width*screenful), cmp.Or(distance, s.Height*screenful)
	return map[string]Point{
		"up": {Y: -down}, "down": {Y: down}, "left": {X: -across}, "right": {X: across}, "top": {Y: -allTheWay}, "bottom": {Y: allTheWay},
	}[direction]
}
