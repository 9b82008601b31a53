package devtools_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	cdpbrowser "github.com/chromedp/cdproto/browser"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/chrometest"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/protocol"
	"github.com/ahcp-mesh/ahcp/surface"
)

func TestMain(m *testing.M) { chrometest.Main(m) }

type args = chrometest.Args

func column(list chrometest.Output, fields ...string) (rows string) {
	for _, item := range list.List() {
		for _, field := range fields {
			rows += item.Text(field) + " "
		}
		rows += "| "
	}
	return rows
}

func TestTheConsoleHasMessagesAndErrorsFromEveryFrame(t *testing.T) {
	s := chrometest.Shared(t)
	site := s.Serve()
	frame := chrometest.CrossSite("frame", site.Page("/frame", `<script>console.warn("framed")</script>`))
	s.Open(site.Page("/", `<link rel="icon" href="data:,"><script>console.log("plain", 1, { a: 2 }, [3]); throw "boom"</script>
		<iframe src="`+frame+`"></iframe>`))
	got := column(s.OK("chrome.devtools.console", nil).Get("messages"), "level", "text")
	if want := "info plain 1 {a: 2} [3] | error Uncaught boom | warning framed | "; got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
	if errors := s.OK("chrome.devtools.console", args{"level": "error"}); errors.Text("total") != "1" {
		t.Errorf("the errors are %s", errors)
	}
}

func TestRequestsAreListedReadAndExportedWithoutCredentials(t *testing.T) {
	s := chrometest.Shared(t)
	site := s.Serve()
	site.Handle("/api/old", http.RedirectHandler("/api/new", http.StatusTemporaryRedirect))
	site.HandleFunc("/api/new", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Set-Cookie", "id=hush-cookie")
		fmt.Fprint(w, `{"sold":true}`)
	})
	site.HandleFunc("/api/bytes", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "\x00\xff\xfe") })
	s.Open(site.Page("/", `<script type="module">
		await (await fetch("/api/old", { method: "POST", body: "tea=1", headers: { Authorization: "Bearer hush-token" } })).text();
		await (await fetch("/api/bytes")).arrayBuffer();
		await fetch("/api/missing");
	</script>`))
	listed := s.OK("chrome.devtools.network", args{"url": "/api/"}).Get("requests")
	if got, want := column(listed, "method", "status"), "POST 307 | POST 200 | GET 200 | GET 404 | "; got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
	if failed := s.OK("chrome.devtools.network", args{"failed": true, "type": "fetch"}); failed.Text("total") != "1" {
		t.Errorf("the failures are %s", failed)
	}
	answer := s.OK("chrome.devtools.response_body", args{"url": "/api/new"})
	if answer.Text("text") != `{"sold":true}` || answer.Text("request_body") != "tea=1" {
		t.Errorf("read %s", answer)
	}
	if got := s.OK("chrome.devtools.response_body", args{"url": "bytes"}).Get("file.data").Bytes(); string(got) != "\x00\xff\xfe" {
		t.Errorf("the bytes are %v", got)
	}
	s.Fails(surface.NotFound, "chrome.devtools.response_body", args{"id": 999})

	har := chrometest.Output(s.OK("chrome.devtools.har", nil).Get("file.data").Bytes())
	if !strings.Contains(column(har.Get("log.entries"), "request.postData.text", "response.redirectURL"), "tea=1 /api/new") {
		t.Errorf("the HAR is %s", har)
	}
	if both := har.String() + answer.String(); strings.Contains(both, "hush") || !strings.Contains(both, "[redacted]") {
		t.Errorf("credentials are not redacted in %s", both)
	}
}

func TestEmulationReachesThePageAddsUpAndResets(t *testing.T) {
	s := chrometest.Shared(t)
	site := s.Show(`<meta name="viewport" content="width=device-width"><button onclick="report(state())">Tell</button><script>
		const state = () => [
			innerWidth, navigator.userAgent.includes("Mobile"), navigator.language, (1.5).toLocaleString(),
			new Date(0).getHours(), matchMedia("(prefers-color-scheme: dark)").matches, navigator.onLine,
		].join(" ");</script>`)
	state := func() string { return s.OK("chrome.page.evaluate", args{"expression": "state()"}).Text("value") }
	before := state()
	s.OK("chrome.devtools.emulate", args{"device": "phone", "locale": "de-DE"})
	s.OK("chrome.devtools.emulate", args{"timezone": "Asia/Tokyo", "color_scheme": "dark"})
	s.Fails(surface.InvalidArgument, "chrome.devtools.emulate", args{"timezone": "Nowhere/Land", "color_scheme": "light"})
	s.OK("chrome.page.click", args{"selector": "button"})
	site.Expect("393 true de-DE 1,5 9 true true")

	s.OK("chrome.devtools.emulate", args{"network": "offline"})
	const probe = "fetch('/').then(() => 'online', () => 'offline')"
	if got := s.OK("chrome.page.evaluate", args{"expression": probe}).Text("value"); got != "offline" {
		t.Errorf("the page is %s", got)
	}
	s.OK("chrome.devtools.emulate", args{"reset": true})
	chrometest.Eventually(t, "the page is as before: "+before, func() bool { return state() == before })
}

func TestAnEmulatedPositionIsWhatAPermittedSiteReads(t *testing.T) {
	s := chrometest.Shared(t)
	site := s.Show(`Map`)
	location := &cdpbrowser.PermissionDescriptor{Name: "geolocation"}
	grant := cdpbrowser.SetPermissionParams{Permission: location, Setting: "granted", Origin: site.URL}
	if err := protocol.Do(t.Context(), s.Browser().Root(), cdpbrowser.SetPermission, grant); err != nil {
		t.Fatal(err)
	}
	s.OK("chrome.devtools.emulate", args{"position": args{"latitude": 0, "longitude": -12.5}})
	s.OK("chrome.page.evaluate", args{
		"expression": "navigator.geolocation.getCurrentPosition(({ coords }) => report([coords.latitude, coords.longitude]))",
	})
	site.Expect("0,-12.5")
}

func TestATraceHoldsWhatThePageDid(t *testing.T) {
	s := chrometest.Shared(t)
	s.Fails(surface.CommandFailed, "chrome.devtools.trace", args{"action": "stop"})
	s.OK("chrome.devtools.trace", args{"action": "start"})
	s.OK("chrome.page.evaluate", args{"expression": "performance.mark('kettle-boiled')"})
	trace := chrometest.Output(s.OK("chrome.devtools.trace", args{"action": "stop"}).Get("file.data").Bytes())
	if !strings.Contains(trace.Text("traceEvents"), "kettle-boiled") {
		t.Errorf("the trace of %d bytes lacks the page's mark", len(trace))
	}
}
