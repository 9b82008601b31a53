package chrome_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/chrometest"
	"github.com/ahcp-mesh/ahcp/surface"
)

func TestMain(m *testing.M) { chrometest.Main(m) }

type args = chrometest.Args

const demo = "http://demo.ahcp.test"

func groupIsGone(pid int) bool {
	return errors.Is(syscall.Kill(-pid, 0), syscall.ESRCH) || !groupRuns(pid)
}

// groupRuns looks past the zombies that a container without an init process leaves.
func groupRuns(pid int) bool {
	listed, _ := exec.Command("ps", "-A", "-o", "pgid=,stat=").Output()
	for line := range strings.Lines(string(listed)) {
		if fields := strings.Fields(line); fields[0] == strconv.Itoa(pid) && !strings.HasPrefix(fields[1], "Z") {
			return true
		}
	}
	return false
}

func TestOpenReadBookmarkAndSearchOnTheDemoSite(t *testing.T) {
	s := chrometest.Shared(t)
	page := s.Open(demo + "/teas.html")
	if page.Text("title") != "Teas" || page.Text("status") != "200" || page.Text("url") != demo+"/teas.html" {
		t.Errorf("opened %s", page)
	}
	if text := s.OK("chrome.page.read_structure", nil).Text("text"); !strings.Contains(text, `row "Sencha" | "Japan" | "€9.00"`) {
		t.Errorf("read:\n%s", text)
	}
	added := s.OK("chrome.bookmark.add", args{"title": "Tea \"list\"", "url": page.Text("url")})
	if listed := s.OK("chrome.bookmark.list", nil); !strings.Contains(listed.String(), `"id":"`+added.Text("id")+`"`) {
		t.Errorf("the bookmark %s is not in %s", added, listed)
	}
	history := s.OK("chrome.history.search", args{"query": ""}).String()
	if !strings.Contains(history, "/teas.html") || strings.Contains(history, "chrome-extension") {
		t.Errorf("the history is %s", history)
	}
	if tabs := s.OK("chrome.tab.list", nil); tabs.Text("count") != "1" || tabs.Text("tabs.0.tab_id") != page.Text("tab_id") {
		t.Errorf("the tabs are %s", tabs)
	}
	size := s.OK("chrome.page.evaluate", args{"expression": "[innerWidth, innerHeight]"}).Text("value")
	if s.Browser().Headless && size != "[1280,720]" {
		t.Errorf("the viewport is %s", size)
	}
}

func TestWithoutChromeCommandsSayWhatIsMissing(t *testing.T) {
	s := chrometest.Start(t, chrome.Config{ExecPath: filepath.Join(t.TempDir(), "no-such-chrome")})
	if failure := s.Fails(surface.Unavailable, "chrome.tab.list", nil); !strings.Contains(failure.Message, "no-such-chrome") {
		t.Error(failure)
	}
}

func TestAgentsShareNothingAndBrowsersComeAndGo(t *testing.T) {
	const cookie = "document.cookie"
	first := chrometest.Start(t, chrome.Config{MaxBrowsers: 1})
	second := first.As("../other", "default")
	tab := first.Open(demo).Text("tab_id")
	first.OK("chrome.page.evaluate", args{"expression": cookie + " = 'who=first; max-age=600'"})
	evicted := first.Browser()

	second.Open(demo)
	if got := second.OK("chrome.page.evaluate", args{"expression": cookie}).Text("value"); got != "" {
		t.Errorf("the second agent has the cookie %q", got)
	}
	second.Fails(surface.NotFound, "chrome.page.read_structure", args{"tab_id": tab})
	chrometest.Eventually(t, "the first browser made room", func() bool { return groupIsGone(evicted.PID()) })
	profile := string(second.Browser().Profile)
	if info, err := os.Stat(profile); err != nil || info.Mode().Perm() != 0o700 || filepath.Dir(profile) != first.Dir {
		t.Errorf("the profile %s is %v, %v", profile, info, err)
	}
	if err := second.Executor().Kit().EndSession(t.Context(), second.Name, true); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(profile); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the erased profile: %v", err)
	}

	if lost := first.Fails(surface.SessionLost, "chrome.page.read_structure", nil); fmt.Sprint(lost.Details["lost_urls"]) != "["+demo+"/]" {
		t.Errorf("lost %v", lost.Details)
	}
	first.Open(demo)
	if got := first.OK("chrome.page.evaluate", args{"expression": cookie}).Text("value"); got != "who=first" {
		t.Errorf("the first agent has the cookie %q", got)
	}
}

func TestAnIdleBrowserStops(t *testing.T) {
	pid := chrometest.Start(t, chrome.Config{IdleTimeout: 100 * time.Millisecond}).Browser().PID()
	chrometest.Eventually(t, "the browser stopped", func() bool { return groupIsGone(pid) })
}

func TestACrashedBrowserIsReportedOnceAndReplaced(t *testing.T) {
	s := chrometest.Start(t, chrome.Config{})
	s.Open(demo)
	ref := s.OK("chrome.page.find", args{"role": "link"}).Text("refs.0")
	if err := syscall.Kill(s.Browser().PID(), syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	if lost := s.Fails(surface.SessionLost, "chrome.page.read_structure", nil); !strings.Contains(lost.Message, "crashed") {
		t.Error(lost)
	}
	s.Open(demo)
	s.OK("chrome.page.read_structure", nil)
	s.Fails(surface.DOMFailed, "chrome.page.click", args{"ref": ref})
}

const doomedDir = "AHCP_TEST_DOOMED_DIR"

// The test runs itself again as the host that is killed.
func TestABookmarkOutlivesAKilledHost(t *testing.T) {
	if dir := os.Getenv(doomedDir); dir != "" {
		s := chrometest.Start(t, chrome.Config{Dir: dir})
		s.OK("chrome.bookmark.add", args{"title": "Kept", "url": demo})
		fmt.Println(s.Browser().PID())
		time.Sleep(chrometest.Patience)
		return
	}
	dir := t.TempDir()
	ctx, kill := context.WithCancel(t.Context())
	defer kill()
	host := exec.CommandContext(ctx, os.Args[0], "-test.run=^"+t.Name()+"$")
	host.Env = append(os.Environ(), doomedDir+"="+dir, "TMPDIR="+shortTempDir(t))
	printed, err := host.StdoutPipe()
	if err := errors.Join(err, host.Start()); err != nil {
		t.Fatal(err)
	}
	var pid int
	if _, err := fmt.Fscan(bufio.NewReader(printed), &pid); err != nil {
		t.Fatal(err)
	}
	kill()
	_ = host.Wait() // It was killed.

	listed := chrometest.Start(t, chrome.Config{Dir: dir}).OK("chrome.bookmark.list", nil)
	if !strings.Contains(listed.String(), `"Kept"`) {
		t.Errorf("the bookmarks are %s", listed)
	}
	chrometest.Eventually(t, "the first browser's processes ended", func() bool { return groupIsGone(pid) })
}

// shortTempDir leaves room for the name of the socket that Chrome puts there.
func shortTempDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "host") //nolint:usetesting // t.TempDir's path is too long for a socket.
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}
