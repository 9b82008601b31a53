package driver

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/chromedp/cdproto/cdp"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
)

// Format is a way to write a page down.
type Format string

// The formats.
const (
	Outline  Format = "outline"
	Markdown Format = "markdown"
	Plain    Format = "plain"
)

// Query says what to read.
type Query struct {
	// Root is the subtree. Its zero value is the whole page.
	Root   Element `json:"-"`
	Format Format  `json:"format"`
	InView bool    `json:"inView,omitzero"`
	URLs   bool    `json:"urls,omitzero"`
	// Sought is lower-case words. Text that holds them gets a ref.
	Sought string `json:"sought,omitzero"`

	// glance is a read that nobody asked for: it lets transitions end first, and leaves out what would be slow.
	glance bool
}

// Reading is a page written down.
type Reading struct {
	// Heading is the page's title and address, each in quotes.
	Heading string `json:"heading"`
	Text    string `json:"text"`
	// Beyond says what lies outside the view. It may be empty.
	Beyond string `json:"beyond"`
}

type box struct {
	Left   float64 `json:"left"`
	Top    float64 `json:"top"`
	Right  float64 `json:"right"`
	Bottom float64 `json:"bottom"`
}

type readRequest struct {
	Query
	locator
	Window *box `json:"window,omitzero"`
	Calm   bool `json:"calm,omitzero"`
}

type documentReading struct {
	Reading
	ClosedRoots int `json:"closedRoots"`
	Frames      []struct {
		ID     cdp.FrameID `json:"id"`
		Window *box        `json:"window"`
	} `json:"frames"`
}

// smallPage is the most markup that a glance surveys again.
const smallPage = 256 << 10

// Read writes a page down, with its frames in their places.
func Read(ctx context.Context, t *browser.Tab, q Query) (reading Reading, err error) {
	err = inspect(ctx, t, q.Root, func(d *browser.Document, root locator) error {
		if q.Format == Outline {
			memoryOf(d).looked = true
		}
		reading, err = readDocument(ctx, d, readRequest{Query: q, locator: root, Calm: q.glance})
		return err
	})
	return reading, err
}

func readDocument(ctx context.Context, d *browser.Document, request readRequest) (Reading, error) {
	if err := adoptFrames(ctx, d); err != nil {
		return Reading{}, err
	}
	own, err := readSurveyed(ctx, d, request)
	if err != nil {
		return Reading{}, err
	}
	own.Text = refsOf(d).publish(own.Text)
	if len(own.Frames) == 0 {
		return own.Reading, nil
	}

	var joined strings.Builder
	for line := range strings.Lines(own.Text) {
		marker := strings.TrimLeft(line, " ->0123456789.")
		number, isFrame := strings.CutPrefix(strings.TrimSpace(marker), "@frame ")
		i, err := strconv.Atoi(number)
		if !isFrame || err != nil || i < 0 || i >= len(own.Frames) {
			joined.WriteString(line)
			continue
		}
		inner, err := readFrame(ctx, d, own.Frames[i].ID, readRequest{Query: request.Query, Window: own.Frames[i].Window})
		if err != nil {
			return Reading{}, err
		}
		for innerLine := range strings.Lines(inner) {
			joined.WriteString(line[:len(line)-len(marker)] + strings.TrimSuffix(innerLine, "\n") + "\n")
		}
	}
	own.Text = strings.TrimSuffix(joined.String(), "\n")
	return own.Reading, nil
}

// readSurveyed reads one document. Most surveys find nothing new, so the read does not wait for them, and is repeated
// if they do. Only a document's first listeners are certain to be news.
func readSurveyed(ctx context.Context, d *browser.Document, request readRequest) (documentReading, error) {
	known := findingsOf(d)
	if request.glance && known.size >= smallPage {
		return call[documentReading](ctx, d, "read", request)
	}
	listeners, err := surveyListeners(ctx, d)
	first := known.listeners == nil
	if first && err == nil {
		_, err = listeners.finish(ctx)
	}
	if err != nil {
		return documentReading{}, err
	}
	page := askMarkup(d)
	reading, unread := call[documentReading](ctx, d, "read", request)
	news, err := finishRoots(ctx, d, page, reading.ClosedRoots)
	if !first && err == nil {
		var heard bool
		heard, err = listeners.finish(ctx)
		news = news || heard
	}
	if err != nil || !news {
		return reading, cmp.Or(err, unread)
	}
	return call[documentReading](ctx, d, "read", request)
}

func readFrame(ctx context.Context, parent *browser.Document, id cdp.FrameID, request readRequest) (string, error) {
	const unread = "[this frame could not be read: it is loading, not responding, or not a web page]"
	d := childDocument(parent, id)
	if d == nil {
		return unread, nil
	}
	var reading Reading
	answered, err := inFrame(ctx, func(ctx context.Context) (err error) {
		reading, err = readDocument(ctx, d, request)
		return err
	})
	if !answered {
		return unread, nil
	}
	return reading.Text, err
}

func childDocument(parent *browser.Document, id cdp.FrameID) *browser.Document {
	for _, child := range parent.Children() {
		if child.Frame == id {
			return child
		}
	}
	return nil
}

// HTML returns the markup of an element or of the page, without the values of password fields.
func HTML(ctx context.Context, t *browser.Tab, root Element) (markup string, err error) {
	err = inspect(ctx, t, root, func(d *browser.Document, where locator) error {
		markup, err = call[string](ctx, d, "html", where)
		return err
	})
	return markup, err
}

// CountShown counts the visible elements that match a selector, in every frame.
func CountShown(ctx context.Context, t *browser.Tab, selector string) (total int, err error) {
	if err := refuseProbingSelector(t, selector); err != nil {
		return 0, err
	}
	err = eachDocument(ctx, t, func(ctx context.Context, d *browser.Document) error {
		if err := surveyRoots(ctx, d); err != nil {
			return err
		}
		n, err := call[int](ctx, d, "countShown", locator{Selector: selector})
		total += n
		return err
	})
	return total, explain(err, false)
}

// SplitLine separates a line of an outline into the words that are ours and the text that is the page's.
func SplitLine(line string) (ours, theirs string) {
	var own, quoted strings.Builder
	for {
		start := strings.IndexByte(line, '"')
		if start < 0 {
			return own.String() + line, quoted.String()
		}
		end := start + 1
		for end < len(line)-1 && line[end] != '"' {
			if end++; line[end-1] == '\\' {
				end++
			}
		}
		end = min(end+1, len(line))
		text, _ := jsontext.AppendUnquote(nil, line[start:end]) // The script wrote it as JSON.
		own.WriteString(line[:start])
		quoted.Write(append(text, ' '))
		line = line[end:]
	}
}
