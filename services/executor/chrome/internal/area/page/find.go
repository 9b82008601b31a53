package page

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/command"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/driver"
	"github.com/ahcp-mesh/ahcp/surface"
)

func finding() command.Area {
	return command.Area{
		Commands: []command.Command{
			command.OnPage(executorkit.Spec{
				ID:          "chrome.page.find",
				Title:       "Find on the page",
				Description: "The outline's lines, from the whole page, that hold the text or have the role. Matching text gets a ref too.",
				HumanPath:   "Menu → Find and edit → Find",
				Sensitivity: surface.Low,
				Core:        true,
			}, find),
			command.OnPage(executorkit.Spec{
				ID:          "chrome.page.wait_for",
				Title:       "Wait for the page",
				Description: "Waits until a text or an element is visible, or the address holds some text. With gone, until that is no longer so.",
				HumanPath:   "Watch the page",
				Sensitivity: surface.Low,
				Errors:      []surface.Code{surface.Timeout},
			}, waitFor),
		},
		Tasks: []surface.ParityTask{command.Task("find-and-wait", "Find text far down a page, and wait for text to appear",
			command.Visit("/workshop.html"),
			command.Step("chrome.page.find", `{"text":"THE CELLAR"}`, "output.count == 1 && size(output.refs) == 1"),
			command.Step("chrome.page.evaluate", `{"expression":"setTimeout(() => document.body.append('Kettle on'), 100)"}`, ""),
			command.Step("chrome.page.wait_for", `{"text":"Kettle on"}`, ""),
			command.Shows("Kettle on"),
		)},
	}
}

type findArgs struct {
	Text string `json:"text,omitzero" jsonschema:"maxLength=1000"`
	Role string `json:"role,omitzero"`
	Paging
	command.InTab
}

type findOutput struct {
	textOutput
	Count int      `json:"count" jsonschema_description:"How many lines match. Later pages give 0."`
	Refs  []string `json:"refs" jsonschema_description:"The first refs on the matching lines."`
}

// fold is how texts are compared: without regard to letter case or the kind of white space.
func fold(text string) string { return strings.ToLower(strings.Join(strings.Fields(text), " ")) }

func find(ctx context.Context, call command.TabCall, in findArgs) (out findOutput, err error) {
	sought := fold(in.Text)
	if sought == "" && in.Role == "" && in.Cursor == "" {
		return out, surface.Errorf(surface.InvalidArgument, "give /text, /role or both")
	}
	out.textOutput, err = paged(call.Tab, in.Paging, func() (snapshot, error) {
		query := driver.Query{Format: driver.Outline, Sought: sought}
		if call.Browser.HasSecrets() {
			query.Sought = "" // The search must not see what the agent may not, or it could be used to guess that.
		}
		reading, err := driver.Read(ctx, call.Tab, query)
		reading.Text = out.keepMatches(call.Browser.Mask(reading.Text), sought, strings.ToLower(in.Role))
		return outlineOf(reading, "[Nothing visible matches.]"), err
	})
	return out, err
}

// keepMatches returns the matching lines of an outline, each under the heading and the containers that it is in.
// What is inside a matching line is kept too, if it is short.
func (out *findOutput) keepMatches(outline, sought, role string) string {
	const mostRefs, mostInside = 20, 12
	var kept, context []string // context has the unwritten lines above the present one, by depth
	heading, matchDepth, inside := "", -1, 0
	for line := range strings.SplitSeq(outline, "\n") {
		text := strings.TrimLeft(line, " ")
		depth := len(line) - len(text)
		context = append(context[:min(depth, len(context))], line)
		if depth <= matchDepth {
			matchDepth = -1
		}
		matches := lineMatches(text, sought, role)
		if inside++; !matches && (matchDepth < 0 || inside > mostInside) {
			if strings.HasPrefix(text, "heading ") {
				heading = line
			}
			continue
		}
		for i, above := range context {
			if heading != "" && (i == len(context)-1 || len(heading)-len(strings.TrimLeft(heading, " ")) <= i) {
				if heading != above && !strings.HasPrefix(text, "heading ") {
					kept = append(kept, heading)
				}
				heading = ""
			}
			if context[i] = ""; above != "" {
				kept = append(kept, above)
			}
		}
		if matches {
			out.Count++
			matchDepth, inside = depth, 0
			refs := driver.RefsIn(text)
			out.Refs = append(out.Refs, refs[:min(len(refs), mostRefs-len(out.Refs))]...)
		}
	}
	return strings.Join(kept, "\n")
}

// lineMatches looks for the text inside a line's quotes, and for the role outside them.
func lineMatches(line, sought, role string) bool {
	ours, theirs := driver.SplitLine(line)
	return strings.Contains(fold(theirs), sought) && (role == "" || strings.Contains(" "+ours+" ", " "+role+" "))
}

type waitArgs struct {
	Text     string `json:"text,omitzero"`
	Selector string `json:"selector,omitzero"`
	URL      string `json:"url,omitzero" jsonschema_description:"A part of the address."`
	Gone     bool   `json:"gone,omitzero"`
	WaitMS   int    `json:"wait_ms,omitzero" jsonschema:"minimum=1,maximum=1800000,default=10000"`
	command.InTab
}

type waitOutput struct {
	URL      string `json:"url"`
	WaitedMS int64  `json:"waited_ms"`
}

func waitFor(ctx context.Context, call command.TabCall, in waitArgs) (waitOutput, error) {
	const pause = 50 * time.Millisecond
	if in.Text == "" && in.Selector == "" && in.URL == "" {
		return waitOutput{}, surface.Errorf(surface.InvalidArgument, "give /text, /selector or /url")
	}
	began, limit := time.Now(), time.Duration(cmp.Or(in.WaitMS, 10_000))*time.Millisecond
	for {
		looked := time.Now()
		unmet, err := in.unmet(ctx, call.Tab)
		switch {
		case err != nil && !errors.Is(err, browser.ErrNavigated):
			return waitOutput{}, err
		case err == nil && unmet == "":
			return waitOutput{URL: call.Tab.URL(), WaitedMS: time.Since(began).Milliseconds()}, nil
		case time.Since(began) > limit:
			late := surface.Errorf(surface.Timeout, "after %v, %s", limit, cmp.Or(unmet, "the page is still navigating"))
			late.Retryable = true
			return waitOutput{}, late
		}
		select {
		case <-time.After(max(pause, time.Since(looked))): // A large page gets at least half of the time for itself.
		case <-ctx.Done():
			return waitOutput{}, context.Cause(ctx)
		}
	}
}

// unmet names the first condition that does not hold, or returns "".
func (in waitArgs) unmet(ctx context.Context, t *browser.Tab) (string, error) {
	state := map[bool]string{false: "is not there", true: "is still there"}[in.Gone]
	if in.URL != "" && strings.Contains(t.Browser.Mask(t.URL()), in.URL) == in.Gone {
		return fmt.Sprintf("%q %s in the address", in.URL, state), nil
	}
	if in.Selector != "" {
		if n, err := driver.CountShown(ctx, t, in.Selector); err != nil || n > 0 == in.Gone {
			return fmt.Sprintf("the element %q %s", in.Selector, state), err
		}
	}
	if in.Text != "" {
		reading, err := driver.Read(ctx, t, driver.Query{Format: driver.Plain})
		shown := t.Browser.Mask(strings.ReplaceAll(reading.Text, "@\u2060", "@"))
		if err != nil || strings.Contains(fold(shown), fold(in.Text)) == in.Gone {
			return fmt.Sprintf("the text %q %s", in.Text, state), err
		}
	}
	return "", nil
}
