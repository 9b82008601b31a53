package adapter

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/surface"
)

const (
	// maxStdout is the most that a program may print.
	maxStdout = 8 << 20
	// maxStderr is how much of the end of a program's diagnostics is kept.
	maxStderr = 8 << 10
	// pipeGrace is how long something that a program left running may keep its output open.
	pipeGrace = 2 * time.Second
)

// process is a program that is ready to run.
type process struct {
	program, dir string
	argv, env    []string
	stdin        []byte
}

// outcome is what a program did.
type outcome struct {
	state          *os.ProcessState
	stdout, stderr []byte
}

// run runs the program in a process group of its own, of which nothing is left when run returns.
func (p process) run(ctx context.Context) (outcome, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	stdout, stderr := &boundedOutput{overflow: stop}, &tail{}
	cmd := exec.CommandContext(ctx, p.program)
	cmd.Args, cmd.Env, cmd.Dir = p.argv, p.env, p.dir
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = stdout, stderr, pipeGrace
	if p.stdin != nil {
		cmd.Stdin = bytes.NewReader(p.stdin)
	}
	cmd.SysProcAttr, cmd.Cancel = ownGroup(), func() error { return killGroup(cmd.Process) }

	// Linux sends the signal of a parent's death when the thread that started the program ends, so that thread is kept.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	switch err := cmd.Start(); {
	case errors.Is(err, syscall.E2BIG):
		return outcome{}, executorkit.Refuse(surface.Errorf(surface.TooLarge, "the arguments are too long for a command line; nothing ran"))
	case err != nil:
		return outcome{}, executorkit.Refuse(fmt.Errorf("starting the program: %w", err))
	}
	err := cmd.Wait()
	_ = killGroup(cmd.Process) // It fails when the group is empty already, as it usually is.
	switch {
	case cmd.ProcessState == nil:
		return outcome{}, fmt.Errorf("waiting for the program: %w", err)
	case stdout.full, ctx.Err() != nil && !cmd.ProcessState.Exited():
		return outcome{}, context.Cause(ctx)
	}
	return outcome{cmd.ProcessState, stdout.kept, stderr.kept}, nil
}

// boundedOutput keeps what it is given, and calls overflow once that passes maxStdout.
type boundedOutput struct {
	kept     []byte
	full     bool
	overflow context.CancelCauseFunc
}

func (b *boundedOutput) Write(p []byte) (int, error) {
	if b.full = b.full || len(b.kept)+len(p) > maxStdout; b.full {
		b.overflow(surface.Errorf(surface.TooLarge, "the program printed more than %d MiB and was stopped: ask for less", maxStdout>>20))
	} else {
		b.kept = append(b.kept, p...)
	}
	return len(p), nil
}

// tail keeps the last maxStderr bytes that it is given, from the start of a line: half a secret could not be recognised.
type tail struct {
	kept []byte
	// midLine is true while the rest of a line that was too long is being dropped.
	midLine bool
}

func (t *tail) Write(p []byte) (int, error) {
	t.kept = append(t.kept, p...)
	if excess := max(0, len(t.kept)-maxStderr); excess > 0 || t.midLine {
		_, rest, found := bytes.Cut(t.kept[excess:], []byte("\n"))
		t.kept, t.midLine = append(t.kept[:0], rest...), !found
	}
	return len(p), nil
}
