package main

import (
	"context"
	"fmt"
	"image/png"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// The rows of the table.
const (
	rowClick      = "Click, ms"
	rowFill       = "Fill, ms"
	rowEvaluate   = "Evaluate, ms"
	rowReadForm   = "Read a small form, ms"
	rowReadManual = "Read all of stdtypes.html, ms"
	rowReadTable  = "Read all of a 5,000-row table, ms"
	rowTask       = "Ten-step form task, ms"
	rowNavigate   = "Navigate, ms"
	rowScreenshot = "Screenshot, ms"
	rowColdStart  = "Cold start to first page, ms"
	rowManualSize = "Whole stdtypes.html, KB"
	rowToolsSize  = "Default tool list, KB"
	rowMemory     = "Memory after the large pages, MB"
)

// trial takes one contender through the operations. After its first error, it does nothing more.
type trial struct {
	*contender
	site    *site
	figures map[string]float64
	err     error
}

func (t *trial) call(verb string, arguments ...string) string {
	if t.err != nil {
		return ""
	}
	arguments = append(arguments, "", "")
	output, err := t.do(verb, arguments[0], arguments[1])
	if err != nil {
		t.err = fmt.Errorf("%s %s: %w", verb, arguments[0], err)
	}
	return output
}

func (t *trial) expect(got any, want ...string) {
	text := fmt.Sprint(got)
	for _, part := range want {
		if t.err == nil && !strings.Contains(text, part) {
			t.err = fmt.Errorf("an operation had no effect: %q is not in %.500q", part, text)
		}
	}
}

func (t *trial) find(outline, element string) (ref string) {
	if t.err == nil {
		ref, t.err = t.refOf(outline, element)
	}
	return ref
}

// measure records the median of up to most samples. A slow operation gets fewer, but never less than least.
// Each sample times one part of its work, and checks the effect outside that part.
func (t *trial) measure(row string, least, most int, sample func(n int, timed func(func()))) {
	const budget = 2500 * time.Millisecond
	var taken []time.Duration
	for began := time.Now(); t.err == nil && len(taken) < most && (len(taken) < least || time.Since(began) < budget); {
		sample(len(taken)+1, func(work func()) {
			start := time.Now()
			work()
			taken = append(taken, time.Since(start))
		})
	}
	if t.err == nil {
		slices.Sort(taken)
		t.figures[row] = taken[len(taken)/2].Seconds() * 1000
	}
}

// run measures one entrant.
func (r *rig) run(ctx context.Context, e entrant) (map[string]float64, error) {
	t := &trial{site: r.site, figures: map[string]float64{}}
	var dir string
	stop := func() {
		if t.contender != nil {
			_ = t.stop() // A peer may exit with an error when its input closes.
			t.contender = nil
		}
	}
	defer stop()
	t.measure(rowColdStart, 3, 3, func(n int, timed func(func())) {
		stop()
		dir = filepath.Join(r.scratch, fmt.Sprint(strings.NewReplacer(" ", "", ",", "").Replace(e.name), n))
		if t.err = os.Mkdir(dir, 0o700); t.err != nil {
			return
		}
		timed(func() {
			t.contender, t.err = e.start(ctx, dir)
			t.call(navigate, fmt.Sprint(r.site.URL, "/form?cold", n))
		})
		t.expect(r.site.lastVisit.Load(), fmt.Sprint("cold", n))
	})
	t.formTask(0) // This warms everything up.
	t.smallOperations()
	t.largePages()
	t.figures[rowMemory] = residentMB(dir)
	if t.err == nil {
		var size float64
		size, t.err = t.toolListBytes()
		t.figures[rowToolsSize] = size / 1000
	}
	return t.figures, t.err
}

func (t *trial) smallOperations() {
	const least, most = 3, 21
	t.measure(rowTask, least, most, func(n int, timed func(func())) { timed(func() { t.formTask(n) }) })
	t.measure(rowNavigate, least, most, func(n int, timed func(func())) {
		timed(func() { t.call(navigate, fmt.Sprint(t.site.URL, "/form?visit", n)) })
		t.expect(t.site.lastVisit.Load(), fmt.Sprint("visit", n))
	})
	var outline string
	t.measure(rowReadForm, least, most, func(_ int, timed func(func())) {
		timed(func() { outline = t.call(read) })
		t.expect(outline, "Email", "Send")
	})

	button, field, clicks, filled := t.find(outline, `button "Count"`), t.find(outline, `textbox "Name"`), 0, ""
	t.measure(rowClick, least, most, func(n int, timed func(func())) {
		timed(func() { t.call(click, button) })
		clicks = n
	})
	t.expect(t.call(evaluate, "`clicked ${clicks.value} times`"), fmt.Sprint("clicked ", clicks, " times"))
	t.call(evaluate, "(window.values = new Set(), oninput = (event) => values.add(event.target.value), 0)")
	t.measure(rowFill, least, most, func(n int, timed func(func())) {
		value := fmt.Sprint("Room ", n)
		timed(func() { t.call(fill, field, value) })
		filled += value + ";"
	})
	t.expect(t.call(evaluate, "[...values].filter(Boolean).join(';') + ';'"), filled)
	t.measure(rowEvaluate, least, most, func(n int, timed func(func())) {
		var value string
		timed(func() { value = t.call(evaluate, fmt.Sprint("document.title + 1000 * ", n)) })
		t.expect(value, fmt.Sprint("Order", 1000*n))
	})
	t.measure(rowScreenshot, least, most, func(_ int, timed func(func())) {
		var picture string
		timed(func() { picture = t.call(screenshot) })
		size, err := png.DecodeConfig(strings.NewReader(picture))
		t.expect(fmt.Sprint(size.Width, " ", err), "1280 <nil>")
	})
}

func (t *trial) formTask(n int) {
	name := fmt.Sprint("Room ", n)
	t.call(navigate, t.site.URL+"/form")
	outline := t.call(read)
	t.call(fill, t.find(outline, `textbox "Name"`), name)
	t.call(fill, t.find(outline, `textbox "Email"`), "desk@example.test")
	t.call(fill, t.find(outline, `textbox "Note"`), "No sugar")
	t.call(choose, t.find(outline, `combobox "Size"`), "Large")
	t.call(check, t.find(outline, `checkbox "Gift"`))
	t.call(click, t.find(outline, `button "Send"`))
	// Not every tool waits for the page that a click leads to. One that does not pays for looking again.
	const mostLooks = 50
	for i := 0; i < mostLooks && t.err == nil && !strings.Contains(outline, "Thank you"); i++ {
		outline, _ = t.do(read, "", "")
	}
	t.expect(t.call(evaluate, "document.title"), "Thanks")
	t.expect(t.site.lastOrder.Load(), "["+name+" desk@example.test No sugar Large on]")
}

// largePages times the first read after a load, so that no tool has anything cached.
func (t *trial) largePages() {
	var outline string
	readFresh := func(row, path string, want ...string) {
		t.measure(row, 1, 5, func(_ int, timed func(func())) {
			t.call(navigate, t.site.URL+path)
			timed(func() { outline = t.call(readAll) })
			t.expect(outline, want...)
		})
	}
	readFresh(rowReadManual, "/python/library/stdtypes.html", "Truth Value Testing", "removeprefix", "Footnotes")
	t.figures[rowManualSize] = float64(len(outline)) / 1000
	readFresh(rowReadTable, "/table", `"Item 1"`, `"Item 2500"`, fmt.Sprintf(`"Item %d"`, tableRows))
}
