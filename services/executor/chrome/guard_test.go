package chrome_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/internal/netguard"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/chrometest"
	"github.com/ahcp-mesh/ahcp/surface"
)

// closedServer is a listener of the test's that the guard does not allow. Any connection to it fails the test.
func closedServer(t *testing.T) *httptest.Server {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ConnState = func(net.Conn, http.ConnState) { t.Error("the browser reached a server that is not allowed") }
	server.Start()
	t.Cleanup(server.Close)
	return server
}

func TestEveryWayToAClosedServerIsBlockedWithTheCommandThatOpensIt(t *testing.T) {
	s := chrometest.Shared(t)
	closed, site := closedServer(t), s.Serve()
	secure := strings.Replace(closed.URL, "http:", "https:", 1)
	site.Handle("/to-http", http.RedirectHandler(closed.URL, http.StatusFound))
	site.Handle("/to-https", http.RedirectHandler(secure, http.StatusFound))
	byScript := site.Page("/by-script", `<script>location = "`+closed.URL+`"</script>`)
	command := "ahcp allow " + closed.Listener.Addr().String()
	for _, url := range []string{closed.URL, secure, site.URL + "/to-http", site.URL + "/to-https", byScript} {
		if failure := s.Fails(surface.SSRFBlocked, "chrome.nav.open_url", args{"url": url}); !strings.HasSuffix(failure.Message, command) {
			t.Errorf("%s: %v", url, failure)
		}
	}

	opened := s.Open(site.Page("/", strings.ReplaceAll(`<a href="CLOSED">Go</a><img src="CLOSED/i"><iframe src="CLOSED/f"></iframe>
		<link rel="prefetch" href="CLOSED/p"><link rel="preconnect" href="CLOSED">
		<script>
			navigator.sendBeacon("CLOSED/b");
			const inWorker = new Worker(URL.createObjectURL(new Blob(['fetch("CLOSED/w").catch(() => postMessage(1))'])));
			Promise.allSettled([
				fetch("CLOSED/x"),
				new Promise((done) => (new WebSocket("CLOSED/s".replace("http", "ws")).onerror = done)),
				new Promise((done) => (inWorker.onmessage = done)),
			]).then(() => report("all failed"));
		</script>`, "CLOSED", closed.URL)))
	site.Expect("all failed")
	if !strings.Contains(opened.Text("blocked.0"), command) {
		t.Errorf("the result does not tell what was blocked: %s", opened)
	}
	s.Fails(surface.SSRFBlocked, "chrome.page.click", args{"selector": "a"})
}

func TestWebRTCSendsNoUDP(t *testing.T) {
	stun, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer stun.Close()
	chrometest.Shared(t).Show(`<script>
		const peer = new RTCPeerConnection({ iceServers: [{ urls: "stun:` + stun.LocalAddr().String() + `" }] });
		peer.onicecandidate = ({ candidate }) => report(candidate ? "a candidate" : "no more");
		peer.createDataChannel("");
		peer.setLocalDescription();
	</script>`).Expect("no more")
	if err := stun.SetReadDeadline(time.Now().Add(50 * time.Millisecond)); err != nil {
		t.Fatal(err)
	}
	if _, _, err := stun.ReadFrom(make([]byte, 1500)); err == nil {
		t.Error("a packet arrived")
	}
}

func TestOnlyWebURLsOpen(t *testing.T) {
	s := chrometest.Shared(t)
	for _, url := range []string{
		"file://" + t.TempDir(), " FILE:///", "chrome://settings", "view-source:" + demo,
		"javascript:alert(1)", "data:text/html,x", "about:version",
	} {
		s.Fails(surface.SSRFBlocked, "chrome.nav.open_url", args{"url": url})
	}
	for _, url := range []string{"", "demo.ahcp.test", "demo.ahcp.test:80/x", "http://", "http:demo.ahcp.test"} {
		s.Fails(surface.InvalidArgument, "chrome.nav.open_url", args{"url": url})
	}
	if got := s.Open("HTTP://demo.ahcp.test/?q=100%#a b").Text("url"); got != demo+"/?q=100%#a%20b" {
		t.Errorf("opened %s", got)
	}
}

func TestPageCommandsRefuseChromesOwnPages(t *testing.T) {
	s := chrometest.Shared(t)
	if _, err := s.Browser().Current().Navigate(t.Context(), "chrome://version"); err != nil {
		t.Fatal(err)
	}
	for id, in := range map[string]args{
		"read_structure": {}, "read_html": {}, "screenshot": {},
		"evaluate": {"expression": "1"}, "click": {"x": 5, "y": 5}, "press": {"key": "a"},
	} {
		s.Fails(surface.PermissionDenied, "chrome.page."+id, in)
	}
	s.Open(demo)
	s.OK("chrome.page.read_structure", nil)
}

// With default rules and a network that only records, the browser is used and then left alone.
func TestOnlyWhatAPageAsksForIsLookedUp(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var asked []string
	note := func(what string) error {
		mu.Lock()
		defer mu.Unlock()
		asked = append(asked, what)
		return errors.New("this test has no network")
	}
	s := chrometest.Start(t, chrome.Config{Network: netguard.Config{
		Resolve: func(_ context.Context, name string) ([]netip.Addr, error) { return nil, note(name) },
		Dial:    func(_ context.Context, to netip.AddrPort) (net.Conn, error) { return nil, note(to.String()) },
	}})
	s.Executor().Kit().OnNetwork(executorkit.NetworkRules{})
	s.Open(demo + "/login.html")
	s.OK("chrome.page.fill", args{"selector": "#password", "value": "steeped"})
	s.OK("chrome.page.click", args{"selector": "#sign-in"})
	s.OK("chrome.bookmark.add", args{"title": "Site", "url": "https://site.example/"})
	s.OK("chrome.page.evaluate", args{"expression": `fetch("https://fonts.gstatic.com/").catch(() => {})`})
	time.Sleep(6 * time.Second) // Chrome makes its own calls in its first seconds. There is no event for their absence.
	mu.Lock()
	defer mu.Unlock()
	if got := slices.Compact(asked); !slices.Equal(got, []string{"fonts.gstatic.com"}) {
		t.Errorf("the network was asked for %v", got)
	}
}
