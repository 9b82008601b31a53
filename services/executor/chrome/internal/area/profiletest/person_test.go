package profiletest

import (
	"context"
	_ "embed"
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/runtime"
	"github.com/go-json-experiment/json"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/chrometest"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/driver"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/protocol"
)

//go:embed testdata/person.js
var personScript string

// person uses one of Chrome's own pages with the mouse and the keyboard. Scripts only look.
type person struct {
	t   *testing.T
	tab *browser.Tab
}

func visit(t *testing.T, s *chrometest.Session, address string) person {
	t.Helper()
	s.OK("chrome.tab.open", nil)
	p := person{t, s.Browser().Current()}
	_, err := p.tab.Navigate(t.Context(), address)
	must(t, err)
	t.Cleanup(func() {
		if t.Failed() && p.tab.Session.Err() == nil {
			t.Logf("%s shows: %s", address, strings.Join(strings.Fields(p.look("pageText()").String()), " "))
		}
	})
	return p
}

func (p person) look(expression string) chrometest.Output {
	ctx, cancel := context.WithTimeout(context.Background(), chrometest.Patience)
	defer cancel()
	params := runtime.EvaluateParams{Expression: "{" + personScript + "};" + expression, AwaitPromise: new(true), ReturnByValue: new(true)}
	result, err := protocol.Call(ctx, p.tab.Session, runtime.Evaluate, params)
	if err != nil {
		return nil // The page is still loading.
	}
	return chrometest.Output(result.Result.Value)
}

func (p person) sees(words string) {
	p.t.Helper()
	chrometest.Eventually(p.t, "the page showed "+words, func() bool { return strings.Contains(p.look("pageText()").String(), words) })
}

// clicks takes a path of selectors. One may end in "|" and words that its element shows.
func (p person) clicks(path ...string) {
	p.t.Helper()
	encoded, err := json.Marshal(path)
	must(p.t, err)
	var at *driver.Point
	chrometest.Eventually(p.t, fmt.Sprint("the page offered ", path), func() bool {
		return json.Unmarshal(p.look("pointAt("+string(encoded)+")"), &at) == nil && at != nil
	})
	for _, kind := range []string{"mousePressed", "mouseReleased"} {
		p.send(input.CommandDispatchMouseEvent, args{"type": kind, "x": at.X, "y": at.Y, "button": "left", "clickCount": 1})
	}
}

func (p person) types(text string, path ...string) {
	p.t.Helper()
	p.clicks(path...)
	for _, key := range text {
		p.send(input.CommandDispatchKeyEvent, args{"type": "keyDown", "key": string(key), "text": string(key)})
		p.send(input.CommandDispatchKeyEvent, args{"type": "keyUp", "key": string(key)})
	}
}

func (p person) send(method string, event args) {
	p.t.Helper()
	must(p.t, protocol.Do(p.t.Context(), p.tab.Session, cdp.Command[args, cdp.Empty]{Method: method}, event))
}
