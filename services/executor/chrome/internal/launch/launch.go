// Package launch finds Chrome, starts it on a profile behind the network guard, and sees it end.
package launch

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"time"
)

// exitWait is how long a browser may take to flush its profile before it is killed.
const exitWait = 20 * time.Second

// Options say how to start a browser.
type Options struct {
	ExecPath string
	Profile  Profile
	Proxy    netip.AddrPort
	Headless bool
	// Prepare runs while the profile is locked and before the browser starts.
	Prepare func() error
}

// Process is a running browser.
//
// It gets no death signal: when In and Out close, as they do when the host is killed, it flushes and exits by itself.
type Process struct {
	// In and Out are the DevTools pipes from and to the browser. The caller closes them.
	In, Out *os.File

	cmd     *exec.Cmd
	logPath string
	exited  chan struct{}
}

// Start starts a browser, first waiting for an earlier one on the same profile to finish.
func Start(ctx context.Context, o Options) (*Process, error) {
	lock, err := o.Profile.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	o.Profile.dropForeignLock()
	if err := o.Prepare(); err != nil {
		return nil, err
	}

	p := &Process{cmd: exec.Command(o.ExecPath, flags(o)...), logPath: o.Profile.Path("chrome.log"), exited: make(chan struct{})}
	// A file, not a pipe: the browser must be able to write to it after the host has died.
	log, err := os.OpenFile(p.logPath, os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	commands, out, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer commands.Close()
	in, replies, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, out.Close())
	}
	defer replies.Close()

	p.In, p.Out = in, out
	p.cmd.Stderr = log
	p.cmd.ExtraFiles = []*os.File{commands, replies, lock} // Chrome reads descriptor 3 and writes 4.
	// A crash dump holds a page's memory, so it belongs in the profile and not in the user's own Chrome folder.
	p.cmd.Env = append(withoutHostSettings(os.Environ()), "BREAKPAD_DUMP_LOCATION="+o.Profile.Path("crashes"))
	ownGroup(p.cmd)
	if err := p.cmd.Start(); err != nil {
		return nil, errors.Join(fmt.Errorf("running the browser: %w", err), in.Close(), out.Close())
	}
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait() // Wait reports how it ended.
		killGroup(p.cmd) // The helpers of a browser that crashed may still hold the profile's lock.
	}()
	return p, nil
}

// withoutHostSettings keeps the host's token out of a process that runs strangers' code.
func withoutHostSettings(environment []string) (kept []string) {
	for _, entry := range environment {
		if !strings.HasPrefix(entry, "AHCP_") {
			kept = append(kept, entry)
		}
	}
	return kept
}

// PID is the browser's process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Wait returns once the browser has exited, killing it if that takes too long. It reports whether the exit was clean.
func (p *Process) Wait() (clean bool) {
	select {
	case <-p.exited:
	case <-time.After(exitWait):
		killGroup(p.cmd)
		<-p.exited
	}
	return p.cmd.ProcessState.Success()
}

// LastWords is the end of what the browser printed, which tells why it did not start.
func (p *Process) LastWords() string {
	const most = 600
	printed, _ := os.ReadFile(p.logPath) // With no log there are no words.
	return strings.TrimSpace(string(printed[max(0, len(printed)-most):]))
}
