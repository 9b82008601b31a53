package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/ahcp-mesh/ahcp/services/mesh/meshtest"
)

// TestTheVendorHandbookWorksAsPrinted runs the page as one script. A block with a file name is written to that file,
// and each line of a text block must be in the output of the shell block before it.
func TestTheVendorHandbookWorksAsPrinted(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../docs/vendor-handbook.md")
	must(t, err)
	source, err := filepath.Abs("..")
	must(t, err)
	work, path := t.TempDir(), t.TempDir()
	// The page shows what a terminal shows.
	must(
		t,
		os.WriteFile(
			filepath.Join(path, "ahcp"),
			fmt.Appendf(nil, "#!/bin/sh\nexec %q --json=false \"$@\"\n", filepath.Join(bin, "ahcp")),
			0o700,
		),
	)

	const boundary = "== next block =="
	script := "set -e\n"
	var shown []string
	for _, block := range regexp.MustCompile("(?ms)^```(\\w+)(?: file=(\\S+))?\n(.*?)^```").FindAllStringSubmatch(string(page), -1) {
		switch language, file, text := block[1], block[2], block[3]; {
		case file != "":
			must(t, os.WriteFile(filepath.Join(work, file), []byte(text), 0o600))
		case language == "sh":
			script, shown = script+text+"echo '"+boundary+"'\n", append(shown, "")
		default:
			shown[len(shown)-1] = text
		}
	}

	ctx, cancel := context.WithTimeout(t.Context(), 4*meshtest.Patience)
	defer cancel()
	m := newMachine(t).with("PATH="+path+":"+os.Getenv("PATH"), "AHCP_SOURCE="+source, "GOWORK=", "GOFLAGS=")
	shell := m.command(ctx, "/bin/sh", "-c", script)
	// A file, because the page's executors would hold a pipe open. They are in the shell's process group.
	log, err := os.Create(filepath.Join(path, "log"))
	must(t, err)
	defer log.Close()
	shell.Dir, shell.Stdout, shell.Stderr, shell.SysProcAttr = work, log, log, &syscall.SysProcAttr{Setpgid: true}
	must(t, shell.Start())
	defer syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) //nolint:errcheck // the group may be empty
	failure := shell.Wait()
	output, err := os.ReadFile(log.Name())
	if must(t, err); failure != nil {
		t.Fatalf("%v\n%s", failure, output)
	}
	printed := strings.Split(string(output), boundary)
	for i, text := range shown {
		for line := range strings.Lines(text) {
			if !strings.Contains(printed[i], strings.TrimSpace(line)) {
				t.Errorf("the page shows %q, but the commands print\n%s", line, printed[i])
			}
		}
	}
}
