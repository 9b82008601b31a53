package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/surface"
)

// DefaultWait is how long an action waits for its target.
const DefaultWait = 5 * time.Second

// Element names an element, by one of its fields.
type Element struct {
	Ref      string `json:"ref,omitzero" jsonschema_description:"From a read: @e12"`
	Selector string `json:"selector,omitzero" jsonschema_description:"CSS"`
}

// IsZero reports whether nothing is named.
func (e Element) IsZero() bool { return e == Element{} }

// Target is an element, a point of the viewport, or with both, a point measured from the element's top left corner.
type Target struct {
	Element
	X *float64 `json:"x,omitzero"`
	Y *float64 `json:"y,omitzero"`
}

// IsZero reports whether nothing is named.
func (t Target) IsZero() bool { return t == Target{} }

// Point is a place in CSS pixels.
type Point struct {
	X float64 `json:"x"`
	Y float64 `json:"y"`
}

// Patience is the argument that limits the wait for a target.
type Patience struct {
	WaitMS *int `json:"wait_ms,omitzero" jsonschema:"minimum=0,maximum=600000"`
}

func (p Patience) limit() time.Duration {
	if p.WaitMS == nil {
		return DefaultWait
	}
	return time.Duration(*p.WaitMS) * time.Millisecond
}

// locator is an element as one document's script knows it.
type locator struct {
	Ref      *int   `json:"ref,omitzero"`
	Selector string `json:"selector,omitzero"`
}

// inDocumentOf runs use in the document that has an element. A selector is tried at the top first. Only when that
// finds nothing are closed shadow roots and frames searched.
func inDocumentOf(ctx context.Context, t *browser.Tab, e Element, use func(*browser.Document, locator) error) error {
	if e.Ref != "" && e.Selector != "" {
		return &problem{"give /ref or /selector, not both", invalid}
	}
	top, err := t.Document(ctx)
	if err != nil {
		return err
	}
	if err := errors.Join(top.RefuseIfPrivileged(), refuseProbingSelector(t, e.Selector)); err != nil {
		return err
	}
	if e.Ref != "" {
		d, local, err := findRef(t, e.Ref)
		if err != nil {
			return err
		}
		return use(d, locator{Ref: &local})
	}
	where := locator{Selector: e.Selector}
	missing := use(top, where)
	if kindOf(missing) != absent {
		return missing
	}
	var holders []*browser.Document
	err = eachDocument(ctx, t, func(ctx context.Context, d *browser.Document) error {
		if err := surveyRoots(ctx, d); err != nil {
			return err
		}
		_, err := call[none](ctx, d, "locate", where)
		if kind := kindOf(err); err != nil && kind == "" {
			return err
		} else if kind != absent {
			holders = append(holders, d)
		}
		return nil
	})
	switch {
	case err != nil:
		return err
	case len(holders) == 0:
		return missing
	case len(holders) > 1:
		return &problem{fmt.Sprintf("elements in %d frames match %q: name one by its ref", len(holders), e.Selector), lasting}
	}
	return use(holders[0], where)
}

// frameWait is how long a frame may take to answer before the work goes on without it.
const frameWait = 3 * time.Second

// inFrame runs use with a limit, and reports whether the frame answered. One that has gone or is hung is no error.
func inFrame(ctx context.Context, use func(context.Context) error) (answered bool, err error) {
	limited, cancel := context.WithTimeout(ctx, frameWait)
	defer cancel()
	err = use(limited)
	if ctx.Err() == nil && (errors.Is(err, browser.ErrNavigated) || errors.Is(err, context.DeadlineExceeded)) {
		return false, nil
	}
	return true, err
}

// eachDocument runs use in the top document and in every frame that answers.
func eachDocument(ctx context.Context, t *browser.Tab, use func(context.Context, *browser.Document) error) (err error) {
	for _, d := range t.Documents() {
		if d.IsTop() {
			err = use(ctx, d)
		} else {
			_, err = inFrame(ctx, func(ctx context.Context) error { return use(ctx, d) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// retry repeats attempt, counting from zero, while its problem may pass. It ends before ctx does, so that the caller
// hears the problem and not just that time ran out.
func retry(ctx context.Context, limit time.Duration, attempt func(n int) error) error {
	const margin, longestPause, alwaysTried = 250 * time.Millisecond, 100 * time.Millisecond, 4
	if deadline, ok := ctx.Deadline(); ok {
		limit = min(limit, time.Until(deadline)-margin)
	}
	began := time.Now()
	for n := 0; ; n++ {
		err := attempt(n)
		kind := kindOf(err)
		if kind != passing && kind != absent && !errors.Is(err, browser.ErrNavigated) {
			return err
		}
		if n+1 < alwaysTried && kind != absent {
			continue // The next attempts scroll, each to another place.
		}
		if time.Since(began) >= limit {
			return err
		}
		select {
		case <-time.After(min(time.Since(began)/4+5*time.Millisecond, longestPause)):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// explain turns the script's problem into the caller's error. touched says whether the page may have been changed.
func explain(err error, touched bool) error {
	p, ok := errors.AsType[*problem](err)
	if !ok {
		return err
	}
	code := cmp.Or(map[string]surface.Code{invalid: surface.InvalidArgument, excessive: surface.TooLarge}[p.kind], surface.DOMFailed)
	if err = surface.Errorf(code, "%s", p.message); touched {
		return err
	}
	return executorkit.Refuse(err)
}

// inspect runs use, which changes nothing, in the document that has an element. It does not wait for the element.
func inspect(ctx context.Context, t *browser.Tab, e Element, use func(*browser.Document, locator) error) error {
	return explain(retry(ctx, 0, func(int) error { return inDocumentOf(ctx, t, e, use) }), false)
}
