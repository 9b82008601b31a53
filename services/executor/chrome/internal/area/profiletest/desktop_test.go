//go:build full

package profiletest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"testing"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/chrometest"
)

// display starts an X server for the test, first installing it from the system's packages if need be.
func display(t *testing.T) {
	if _, err := exec.LookPath("Xvfb"); err != nil {
		script := "apt-get update -q && apt-get install -qy --no-install-recommends xvfb"
		installer := exec.Command("sudo", "-n", "sh", "-c", script)
		if os.Geteuid() == 0 {
			installer = exec.Command("sh", "-c", script)
		}
		if output, err := installer.CombinedOutput(); err != nil {
			t.Fatalf("install Xvfb, which could not be done from here: %v\n%s", err, output)
		}
	}
	server := exec.Command("Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1920x1080x24")
	printed, err := server.StdoutPipe()
	must(t, errors.Join(err, server.Start()))
	t.Cleanup(func() { must(t, errors.Join(server.Process.Signal(syscall.SIGTERM), server.Wait())) })
	var number int
	_, err = fmt.Fscan(printed, &number)
	must(t, err)
	t.Setenv("DISPLAY", ":"+strconv.Itoa(number))
	t.Setenv("WAYLAND_DISPLAY", "")
	t.Setenv("AHCP_TEST_WINDOW", "1")
}

func TestTheSameTestsPassInARealWindow(t *testing.T) {
	display(t)
	const executor = "github.com/ahcp-mesh/ahcp/services/executor/chrome/..."
	if output, err := exec.CommandContext(t.Context(), "go", "test", "-count=1", "-timeout=8m", executor).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestReadingTakesTheFocusFromNoOtherProgram(t *testing.T) {
	display(t)
	agent := chrometest.Start(t, chrome.Config{})
	tab := agent.Open(demo).Text("tab_id")
	if agent.Browser().Headless {
		t.Fatal("there is a display, and the browser shows no window")
	}
	// A second browser stands for the program that the person is using.
	other := agent.As("person", "default")
	other.OK("chrome.tab.activate", args{"tab_id": other.Open(demo).Text("tab_id")})
	becomes(t, other, "chrome.window.list", nil, "windows", "focused", "true")
	becomes(t, agent, "chrome.window.list", nil, "windows", "focused", "false")

	lookAround(agent, tab)
	expect(t, "the person's window has the focus", column(other.OK("chrome.window.list", nil).Get("windows"), "focused"), "true")

	// The check above can fail: this command does take the focus.
	agent.OK("chrome.tab.activate", args{"tab_id": tab})
	becomes(t, other, "chrome.window.list", nil, "windows", "focused", "false")
}
