package driver

import (
	"context"
	"strconv"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/page"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/protocol"
)

// TallestPicture is the most pixels of a page that one screenshot shows. Chrome cannot draw much more at once.
const TallestPicture = 16000

// Shot says what to photograph.
type Shot struct {
	Element
	FullPage bool   `json:"full_page,omitzero"`
	Refs     bool   `json:"refs,omitzero" jsonschema_description:"Draw each ref at its element"`
	Format   string `json:"format,omitzero" jsonschema:"enum=png,enum=jpeg"`
}

// Screenshot photographs the view, an element or the whole page. cut says that there was more than one picture holds.
func Screenshot(ctx context.Context, t *browser.Tab, shot Shot) (image []byte, cut bool, err error) {
	params := page.CaptureScreenshotParams{Format: page.CaptureScreenshotFormat(shot.Format), OptimizeForSpeed: new(true)}
	if shot.FullPage || !shot.IsZero() {
		var beyond bool
		if params.Clip, beyond, err = areaOf(ctx, t, shot.Element); err != nil {
			return nil, false, err
		}
		params.CaptureBeyondViewport, cut = &beyond, max(params.Clip.Width, params.Clip.Height) > TallestPicture
		params.Clip.Width, params.Clip.Height = min(params.Clip.Width, TallestPicture), min(params.Clip.Height, TallestPicture)
	}
	if shot.Refs {
		defer eraseMarks(t)
		if err := drawMarks(ctx, t, !shot.FullPage); err != nil {
			return nil, false, err
		}
	}
	defer keepDrawing(t)()
	taken, err := protocol.Call(ctx, t.Session, page.CaptureScreenshot, params)
	return taken.Data, cut, err
}

// keepDrawing helps a screenshot that is slow to come. Chrome all but stops drawing a tab in the background, unless
// someone is watching it: so a screencast of a few pixels runs until stop is called.
func keepDrawing(t *browser.Tab) (stop func()) {
	const slow, pixels = 120 * time.Millisecond, 16
	started := make(chan struct{})
	timer := time.AfterFunc(slow, func() {
		defer close(started)
		protocol.Post(t.Session, page.StartScreencast, page.StartScreencastParams{MaxWidth: pixels, MaxHeight: pixels})
	})
	return func() {
		if !timer.Stop() {
			<-started
			protocol.Post(t.Session, page.StopScreencast, cdp.Empty{})
		}
	}
}

// areaOf is where an element, or else the whole page, lies in the document, and whether that reaches outside the view.
func areaOf(ctx context.Context, t *browser.Tab, e Element) (area *page.Viewport, beyond bool, err error) {
	var corner aimed
	var size Point
	if !e.IsZero() {
		a := &action{tab: t, patience: DefaultWait, sent: true}
		defer a.abandon()
		err = retry(ctx, DefaultWait, func(int) error {
			corner, err = a.aimOnce(ctx, Target{Element: e, X: new(0.0), Y: new(0.0)}, "aim", aimRequest{Anywhere: true}, 1)
			return err
		})
		if err == nil {
			size, err = call[Point](ctx, corner.document, "size", none{})
		}
		if err != nil {
			return nil, false, explain(err, false)
		}
	}
	metrics, err := protocol.Call(ctx, t.Session, page.GetLayoutMetrics, cdp.Empty{})
	if err != nil {
		return nil, false, err
	}
	view := metrics.CSSVisualViewport
	zoom := max(view.Zoom, 0.01) // A clip is measured before zoom is divided out.
	if e.IsZero() {
		return &page.Viewport{Width: metrics.CSSContentSize.Width * zoom, Height: metrics.CSSContentSize.Height * zoom, Scale: 1}, true, nil
	}
	beyond = corner.X < 0 || corner.Y < 0 || corner.X+size.X > view.ClientWidth || corner.Y+size.Y > view.ClientHeight
	return &page.Viewport{
		X: (view.PageX + corner.X) * zoom, Y: (view.PageY + corner.Y) * zoom, Width: max(size.X*zoom, 1), Height: max(size.Y*zoom, 1), Scale: 1,
	}, beyond, nil
}

func drawMarks(ctx context.Context, t *browser.Tab, inView bool) error {
	if _, err := Read(ctx, t, Query{Format: Outline, InView: inView}); err != nil {
		return err
	}
	return eachDocument(ctx, t, func(ctx context.Context, d *browser.Document) error {
		refs := refsOf(d)
		labels := make([]string, refs.count)
		for local := range labels {
			labels[local] = "e" + strconv.Itoa(refs.public(local))
		}
		_, err := call[none](ctx, d, "mark", map[string]any{"labels": labels})
		return err
	})
}

func eraseMarks(t *browser.Tab) {
	for _, d := range t.Documents() {
		tell(d, "mark")
	}
}
