package e2e

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/ahcp-mesh/ahcp/surface"
)

// browsers counts the processes whose command line names one of the machine's profiles.
func (m *machine) browsers() int {
	m.t.Helper()
	listing, err := exec.Command("ps", "-A", "-ww", "-o", "args=").Output()
	must(m.t, err)
	return strings.Count(string(listing), m.home.Chrome())
}

func TestABookmarkSurvivesAKillOfTheHostAndNoChromeDoes(t *testing.T) {
	m := newMachine(t)
	server := m.serve()
	if m.browsers() > 0 {
		t.Error("a browser started before its first use")
	}
	m.ahcp("call", "chrome.nav.open_url", "--args", `{"url":"http://demo.ahcp.test/"}`).ok()
	if m.browsers() == 0 {
		t.Fatal("the browser that is running was not counted, so this test proves nothing")
	}
	m.ahcp("call", "chrome.bookmark.add", "--args", `{"title":"Kept","url":"http://demo.ahcp.test/"}`).ok()
	server.end(syscall.SIGKILL)
	eventually(t, "no Chrome is left", func() bool { return m.browsers() == 0 })

	m.ahcp("call", "chrome.bookmark.list").ok(`"title":"Kept"`)
	m.ahcp("call", "chrome.history.search", "--args", `{"query":"demo"}`).ok(`"url":"http://demo.ahcp.test/"`)

	// This time the next host starts while the last one's Chrome is still closing the profile.
	m.ahcp("call", "chrome.bookmark.add", "--args", `{"title":"Also kept","url":"http://demo.ahcp.test/2"}`).ok()
	must(t, syscall.Kill(m.host().PID, syscall.SIGKILL))
	eventually(t, "the host is dead", func() bool { return !m.home.Occupied() })
	m.ahcp("call", "chrome.bookmark.list").ok(`"title":"Kept"`, `"title":"Also kept"`)
	m.ahcp("stop").ok()
	eventually(t, "no Chrome is left", func() bool { return m.browsers() == 0 })
}

func TestARefusalPrintsTheCommandThatAllowsItsTarget(t *testing.T) {
	development := startSite(t)
	m := newMachine(t)
	open := func(url string) result { return m.ahcp("call", "chrome.nav.open_url", "--args", `{"url":"`+url+`"}`) }
	refusal := open(development.URL).exits(1, "ahcp.ssrf_blocked").envelope()
	printed := strings.Fields(regexp.MustCompile(`ahcp allow [\d.:]*\d`).FindString(refusal.Message))
	if len(printed) != 3 || development.requests.Load() > 0 {
		t.Fatalf("after %d requests, the refusal says: %s", development.requests.Load(), refusal.Message)
	}
	m.ahcp(printed[1:]...).ok()
	open(development.URL).ok(`"status":200`)

	m.ahcp("allow", "127.0.0.0/8").ok()
	open("http://"+m.host().HTTP+"/healthz").exits(1, "ahcp.ssrf_blocked")
	m.ahcp("allow", "127.0.0.0/8", "--remove").ok()
	m.ahcp("allow", printed[2], "--remove").ok()
	open(development.URL+"/other").exits(1, "ahcp.ssrf_blocked")
}

func TestMCPOverStdioStartsTheHostAndOutlastsIt(t *testing.T) {
	m := newMachine(t)
	server := m.stdio()
	tools := server.ask(t, `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`)
	if !strings.Contains(tools, `"chrome_nav_open_url"`) || len(tools) > 10<<10 {
		t.Errorf("the default list has %d bytes: %s", len(tools), tools)
	}
	first := m.host().PID
	m.ahcp("stop").ok()
	found := mcpEnvelope(t, server.ask(t, mcpCall(surface.Request{CommandID: "ahcp_search", Args: []byte(`{"query":"add a bookmark"}`)})))
	if !strings.Contains(string(found), `"commands":[{"id":"chrome.bookmark.add"`) || m.host().PID == first {
		t.Errorf("after the host stopped: %s", found)
	}
}

func TestTheDemoRunsOfflineAndLeavesNothing(t *testing.T) {
	m := newMachine(t)
	temporary, err := os.MkdirTemp("", "demo") //nolint:usetesting // Chrome's socket needs a shorter path than t.TempDir gives
	must(t, err)
	defer os.RemoveAll(temporary)
	m.with("TMPDIR="+temporary).ahcp("demo").ok("status: 200", " @e", "title: Demo", "Next:", `"command": "`+bin)
	if left, _ := os.ReadDir(temporary); len(left) > 0 || m.home.Occupied() {
		t.Errorf("the demo left %v", left)
	}
}

func TestTheDoctorAndACallSayWhatIsWrong(t *testing.T) {
	m := newMachine(t)
	m.ahcp("doctor").ok(`"ok":true`, "starts", "not running")

	missing := m.with("AHCP_CHROME=/nowhere/chrome")
	missing.ahcp("call", "chrome.tab.list").exits(1, "ahcp.unavailable", "/nowhere/chrome")
	must(t, os.Chmod(m.home.Token(""), 0o755))
	missing.ahcp("doctor", "--json=false").exits(1, "FAIL  folder", "chmod 700", "FAIL  chrome", "/nowhere/chrome", "ok    host")

	broken := m.file("chrome", "#!/bin/sh\necho 'libnss3.so is missing' >&2\nexit 127\n")
	must(t, os.Chmod(broken, 0o700))
	m.ahcp("doctor", "--chrome", broken).exits(1, "does not work", "libnss3.so is missing")
}
