package page_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/chrometest"
	"github.com/ahcp-mesh/ahcp/surface"
)

// What is true in these tests is what a page reported to its server, not what a command returned.

func TestMain(m *testing.M) { chrometest.Main(m) }

type args = chrometest.Args

// agent uses a page as an agent does: by reading it, and naming what it read.
type agent struct {
	*chrometest.Session
	*chrometest.Site
	t *testing.T
}

func visit(t *testing.T, html string) agent {
	t.Helper()
	a := arrive(t)
	a.Open(a.Page("/", html))
	return a
}

// arrive is visit for a test that sets up its site first.
func arrive(t *testing.T) agent {
	t.Helper()
	s := chrometest.Shared(t)
	return agent{s, s.Serve(), t}
}

func (a agent) do(command string, in args) chrometest.Output {
	a.t.Helper()
	return a.OK("chrome.page."+command, in)
}

func (a agent) view() string {
	a.t.Helper()
	return a.do("read_structure", nil).Text("text")
}

func (a agent) whole() string {
	a.t.Helper()
	return a.do("read_structure", args{"scope": "page", "max_bytes": 4 << 20}).Text("text")
}

func (a agent) eval(expression string) string {
	a.t.Helper()
	return a.do("evaluate", args{"expression": expression}).Text("value")
}

// ref reads the page and returns the first ref that follows a text on its line, or else the one before it.
func (a agent) ref(after string) string {
	a.t.Helper()
	return refIn(a.t, a.whole(), after)
}

func refIn(t *testing.T, outline, after string) string {
	t.Helper()
	found := regexp.MustCompile(regexp.QuoteMeta(after) + `.*?(@e\d+)`).FindStringSubmatch(outline)
	if found == nil {
		found = regexp.MustCompile(`.*(@e\d+).*` + regexp.QuoteMeta(after)).FindStringSubmatch(outline)
	}
	if found == nil {
		t.Fatalf("no line has a ref and %s in:\n%.6000s", after, outline)
	}
	return found[1]
}

func (a agent) click(after string) chrometest.Output {
	a.t.Helper()
	return a.do("click", args{"ref": a.ref(after)})
}

// refused expects a command to fail for a reason, without the page having noticed anything.
func (a agent) refused(command string, in args, reason string) {
	a.t.Helper()
	in["wait_ms"] = 0
	has(a.t, a.Fails(surface.DOMFailed, "chrome.page."+command, in).Message, reason)
	a.Expect()
}

func has(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s is not in:\n%.3000s", part, text)
		}
	}
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%s is in:\n%.3000s", part, text)
		}
	}
}

func same(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got\n%.3000s\nwant\n%.3000s", got, want)
	}
}
