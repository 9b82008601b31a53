package driver

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/chromedp/cdproto/cdp"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
)

// Result is what an action did and caused.
type Result struct {
	Element string `json:"element,omitzero" jsonschema_description:"What was acted on."`
	browser.Outcome
	// These two may repeat what was typed.
	Invalid string `json:"invalid,omitzero" jsonschema_extras:"x-secret=true" jsonschema_description:"Why the form was not sent."`
	Changes string `json:"changes,omitzero" jsonschema_extras:"x-secret=true" jsonschema_description:"Lines in view: + new, - gone."`
}

const (
	changesBudget = 2 << 10
	// endWait is how long the page may take to report on an action. It is held up while a navigation is under way.
	endWait = 30 * time.Second
)

// action is one act of mouse or keyboard, from finding its target until the page has come to rest.
type action struct {
	tab      *browser.Tab
	patience time.Duration
	element  string
	invalid  string
	budget   int
	// begun lists the documents whose scripts are watching the action, innermost first.
	begun []*browser.Document
	// sent is true once input has reached the page; changed, if the page may look different.
	sent, changed bool
}

// act runs the steps of an action and reports on it.
func act(ctx context.Context, t *browser.Tab, p Patience, steps func(*action) error) (Result, error) {
	if err := t.RefuseIfErrorPage(); err != nil {
		return Result{}, err
	}
	a := &action{tab: t, patience: p.limit(), budget: changesBudget}
	if t.Dialog() == nil {
		noteView(ctx, t)
	}
	w := t.Watch()
	defer w.Close()
	defer a.abandon()
	err := steps(a)
	if err != nil && !a.sent {
		if dialog := t.Dialog(); dialog != nil && errors.Is(err, browser.ErrDialog) {
			return Result{}, executorkit.Refuse(dialog.InTheWay())
		}
		return Result{}, explain(err, false)
	}
	if err == nil {
		_, err = a.end(ctx, endRequest{})
	}
	if err == nil {
		err = w.Settle(ctx)
	}
	result := Result{Element: a.element, Invalid: a.invalid}
	if err == nil && (a.changed || w.Eventful()) && !w.Arriving() {
		// The action has been taken. That the page cannot be read just now does not undo it.
		result.Changes, _ = viewChanges(ctx, t, a.budget)
	}
	result.Outcome, err = w.Outcome(ctx, explain(err, true))
	return result, err
}

// aimRequest asks a document's script to check a target and begin the action. Each call reads the fields that it needs.
type aimRequest struct {
	locator
	Offset   *Point   `json:"offset,omitzero"`
	Scroll   int      `json:"scroll,omitzero"`
	Enabled  bool     `json:"enabled,omitzero"`
	Anywhere bool     `json:"anywhere,omitzero"`
	Press    bool     `json:"press,omitzero"`
	Typing   bool     `json:"typing,omitzero"`
	Checked  bool     `json:"checked"`
	Value    string   `json:"value"`
	Values   []string `json:"values"`
	Text     string   `json:"text"`
}

// aimed is a target that is ready. Its point is in the tab's viewport.
type aimed struct {
	Point
	Element  string      `json:"element"`
	Ref      string      `json:"ref"`
	Frame    cdp.FrameID `json:"frame"`
	Keys     []string    `json:"keys"`
	Insert   bool        `json:"insert"`
	HadFocus bool        `json:"hadFocus"`
	Editable bool        `json:"editable"`
	Mixed    bool        `json:"mixed"`
	Password bool        `json:"password"`
	Done     bool        `json:"done"`
	Chosen   []int       `json:"chosen"`
	Selected string      `json:"selected"`

	document *browser.Document
}

// aim waits until a target is ready for the script's function of the given name.
func (a *action) aim(ctx context.Context, target Target, name string, request aimRequest) (at aimed, err error) {
	err = retry(ctx, a.patience, func(n int) error {
		at, err = a.aimOnce(ctx, target, name, request, n)
		return err
	})
	return at, err
}

func (a *action) aimOnce(ctx context.Context, target Target, name string, request aimRequest, attempt int) (at aimed, err error) {
	const alignments = 3
	if request.Scroll = attempt; attempt > alignments {
		request.Scroll = 1
	}
	switch {
	case target.IsZero() || (target.X == nil) != (target.Y == nil):
		return at, &problem{"name the target: give /ref, /selector, or both /x and /y", invalid}
	case target.Element.IsZero():
		if at, err = a.aimAtPoint(ctx, Point{*target.X, *target.Y}); err != nil || name == "aim" {
			return at, err
		}
		target = Target{Element: Element{Ref: at.Ref}}
	case target.X != nil:
		request.Offset = &Point{*target.X, *target.Y}
	}
	err = inDocumentOf(ctx, a.tab, target.Element, func(d *browser.Document, where locator) error {
		request.locator = where
		if !d.IsTop() {
			// The frames around the element are checked first, since the real call already changes the focus.
			if err := a.bringIntoView(ctx, d, request); err != nil {
				return err
			}
			request.Scroll = 0
		}
		at, err = a.aimIn(ctx, d, name, request)
		return err
	})
	if err != nil || attempt == 0 || at.Done {
		return at, err
	}
	if len(a.tab.Documents()) > 1 {
		err = AwaitPaint(ctx, a.tab)
	}
	if err == nil && !a.sent {
		_, err = viewChanges(ctx, a.tab, 0) // What scrolling brought into view is not the action's doing.
	}
	return at, err
}

func (a *action) bringIntoView(ctx context.Context, d *browser.Document, request aimRequest) error {
	request.Press = false
	if request.Scroll > 0 {
		if _, err := call[none](ctx, d, "aim", request); err != nil && kindOf(err) != passing {
			return err
		}
		// The frames around it are in other processes, and scroll a little later.
		if err := AwaitPaint(ctx, a.tab); err != nil {
			return err
		}
		request.Scroll = 0
	}
	_, err := a.aimIn(ctx, d, "aim", request)
	return err
}

// aimIn calls the script in the target's document, and carries the point out through the frames around it.
func (a *action) aimIn(ctx context.Context, d *browser.Document, name string, request aimRequest) (aimed, error) {
	at, err := call[aimed](ctx, d, name, request)
	if err != nil {
		return at, err
	}
	at.document, a.element = d, refsOf(d).publish(at.Element)
	if at.Done {
		return at, nil
	}
	a.begin(d)
	for !d.IsTop() {
		parent := d.Parent()
		if parent == nil {
			return at, browser.ErrNavigated
		}
		if err := adoptFrames(ctx, parent); err != nil {
			return at, err
		}
		a.begin(parent)
		at.Point, err = call[Point](ctx, parent, "leaveFrame", struct {
			Point
			Frame    cdp.FrameID `json:"frame"`
			Press    bool        `json:"press"`
			Anywhere bool        `json:"anywhere"`
		}{at.Point, d.Frame, request.Press, request.Anywhere})
		if err != nil {
			return at, err
		}
		d = parent
	}
	return at, nil
}

// aimAtPoint finds what is at a point of the viewport. Whatever that is, it is what the agent asked for.
func (a *action) aimAtPoint(ctx context.Context, point Point) (at aimed, err error) {
	err = inDocumentOf(ctx, a.tab, Element{}, func(d *browser.Document, _ locator) error {
		for inner := point; d != nil; d, inner = childDocument(d, at.Frame), at.Point {
			if err := adoptFrames(ctx, d); err != nil {
				return err
			}
			if at, err = call[aimed](ctx, d, "aimAtPoint", inner); err != nil {
				return err
			}
			a.begin(d)
			at.document, at.Ref, a.element = d, refsOf(d).publish(at.Ref), refsOf(d).publish(at.Element)
		}
		return nil
	})
	at.Point = point
	return at, err
}

// AwaitPaint waits until what has changed in a tab is on the screen.
func AwaitPaint(ctx context.Context, t *browser.Tab) error {
	top, err := t.Document(ctx)
	if err == nil {
		_, err = call[none](ctx, top, "painted", none{})
	}
	return err
}

func (a *action) begin(d *browser.Document) {
	if !slices.Contains(a.begun, d) {
		a.begun = append(a.begun, d)
	}
}

type endRequest struct {
	ReadBack bool    `json:"readBack,omitzero"`
	Wanted   *string `json:"wanted,omitzero"`
}

// report is what the scripts saw of an action.
type report struct {
	// Verdict is "hit" or "missed" if a press was expected and seen.
	Verdict     string     `json:"verdict"`
	Changed     bool       `json:"changed"`
	Invalid     string     `json:"invalid"`
	Downloading bool       `json:"downloading"`
	Field       *fieldView `json:"field"`
}

// end lets the page react and collects the reports. A document that has gone meanwhile is taken to have been hit.
func (a *action) end(ctx context.Context, request endRequest) (all report, err error) {
	answers := make([]answer[report], len(a.begun))
	for i, d := range a.begun {
		answers[i] = ask[report](d, "end", request)
	}
	a.begun = nil
	limited, cancel := context.WithTimeout(ctx, endWait)
	defer cancel()
	for _, answer := range answers {
		one, err := answer.wait(limited)
		if errors.Is(err, browser.ErrNavigated) || err != nil && ctx.Err() == nil && limited.Err() != nil {
			one = report{Verdict: "hit"}
		} else if err != nil {
			return all, err
		}
		if all.Verdict != "hit" {
			all.Verdict = cmp.Or(one.Verdict, all.Verdict)
		}
		all.Field, a.changed = cmp.Or(all.Field, one.Field), a.changed || one.Changed
		a.invalid = cmp.Or(refsOf(answer.document).publish(one.Invalid), a.invalid)
		if one.Downloading {
			a.tab.ExpectDownload()
		}
	}
	return all, nil
}

// abandon tells the scripts that an action which did not get to its end is over.
func (a *action) abandon() {
	for _, d := range a.begun {
		tell(d, "end")
	}
}

// React reports on something that was done to the page from outside, such as answering its dialog.
func React(ctx context.Context, t *browser.Tab, do func() error) (Result, error) {
	return act(ctx, t, Patience{}, func(a *action) error {
		if err := do(); err != nil {
			return err
		}
		a.sent, a.changed = true, true
		if documents := t.Documents(); len(documents) > 0 {
			a.begin(documents[0])
		}
		return nil
	})
}
