package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome"
)

// rig is what the contenders need on disk.
type rig struct {
	scratch    string
	ahcp       string
	modules    string
	peerChrome string
	pythonDocs string
	site       *site
}

// setUp builds ahcp, and installs the peers and the Python manual under .tools/ if they are not there.
func setUp(ctx context.Context) (*rig, error) {
	tools, err := filepath.Abs(filepath.Join(".tools", "bench-browser"))
	if err != nil {
		return nil, err
	}
	// The store must be on a disk: in memory, a synced write costs nothing.
	r := &rig{scratch: filepath.Join(tools, "run"), modules: filepath.Join(tools, "node_modules")}
	r.ahcp, r.peerChrome = filepath.Join(tools, "ahcp"), filepath.Join(tools, "chrome")
	r.pythonDocs = filepath.Join(tools, "python/usr/share/doc/python3.11/html")
	if err := errors.Join(os.RemoveAll(r.scratch), os.MkdirAll(r.scratch, 0o700)); err != nil {
		return nil, err
	}
	for _, step := range []struct {
		unless  string
		command []string
	}{
		{"", []string{"go", "build", "-o", r.ahcp, "github.com/ahcp-mesh/ahcp/cmd/ahcp"}},
		{r.agentBrowser(), []string{
			"npm", "install", "--prefix", tools, "--ignore-scripts", "--no-audit", "--no-fund",
			"@playwright/mcp@0.0.83", "chrome-devtools-mcp@1.11.0", "agent-browser@0.41.2",
		}},
		{r.pythonDocs, []string{"sh", "-c", "apt-get download python3.11-doc && dpkg -x python3.11-doc_*.deb python"}},
	} {
		if _, err := os.Stat(step.unless); err == nil {
			continue
		}
		command := exec.CommandContext(ctx, step.command[0], step.command[1:]...)
		command.Dir = tools
		if output, err := command.CombinedOutput(); err != nil {
			return nil, fmt.Errorf("%s: %w\n%s", command, err, output)
		}
	}
	if err := errors.Join(os.Chmod(r.agentBrowser(), 0o755), r.writePeerChrome()); err != nil {
		return nil, err
	}
	r.site = startSite(r.pythonDocs)
	return r, nil
}

func (r *rig) agentBrowser() string {
	arch := strings.Replace(runtime.GOARCH, "amd64", "x64", 1)
	return filepath.Join(r.modules, "agent-browser", "bin", "agent-browser-"+runtime.GOOS+"-"+arch)
}

// writePeerChrome gives the peers the same browser as ours, kept on loopback.
func (r *rig) writePeerChrome() error {
	path, err := chrome.Find("")
	if err != nil {
		return err
	}
	flags := `--no-proxy-server "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"`
	if os.Geteuid() == 0 {
		flags += " --no-sandbox"
	}
	return os.WriteFile(r.peerChrome, fmt.Appendf(nil, "#!/bin/sh\nexec %q %s \"$@\"\n", path, flags), 0o755)
}

const marker = "BENCH_FOLDER="

// command runs a contender's program in its own folder, with its telemetry and update checks off.
func command(ctx context.Context, dir string, env []string, args ...string) *exec.Cmd {
	c := exec.CommandContext(ctx, args[0], args[1:]...)
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(v), "=")
		return strings.HasPrefix(name, "AHCP_") || strings.HasSuffix(name, "_PROXY")
	})
	c.Dir, c.Env = dir, slices.Concat(inherited, env, []string{
		marker + dir, "CHROME_DEVTOOLS_MCP_NO_USAGE_STATISTICS=1", "CHROME_DEVTOOLS_MCP_NO_UPDATE_CHECKS=1", "AGENT_BROWSER_NO_VERSION_CHECK=1",
	})
	return c
}

// residentMB adds up the memory of the processes that a contender started, Chrome's aside. It needs Linux.
func residentMB(dir string) (total float64) {
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		program, _ := os.Readlink(process + "/exe")
		environment, _ := os.ReadFile(process + "/environ")
		if strings.Contains(filepath.Base(program), "chrom") || !strings.Contains(string(environment), marker+dir+"\x00") {
			continue
		}
		pages, _ := os.ReadFile(process + "/statm")
		if fields := strings.Fields(string(pages)); len(fields) > 1 {
			resident, _ := strconv.Atoi(fields[1])
			total += float64(resident*os.Getpagesize()) / (1 << 20)
		}
	}
	return total
}
