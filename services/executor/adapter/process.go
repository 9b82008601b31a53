package adapter

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/internal/procgroup"
	"github.com/ahcp-mesh/ahcp/surface"
)

const (
	// maxStdout is the most that a program may print.
	maxStdout = 8 << 20
	// pipeGrace is how long something that a program left running may keep its output open.
	pipeGrace = 2 * time.Second
)

// process is a program that is ready to run.
type process struct {
	program, dir string
	argv, env    []string
	stdin        io.Reader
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
	stdout, stderr := &boundedOutput{overflow: stop}, &procgroup.Tail{}
	cmd := exec.CommandContext(ctx, p.program)
	cmd.Args, cmd.Env, cmd.Dir = p.argv, p.env, p.dir
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = p.stdin, stdout, stderr, pipeGrace
	end, err := procgroup.Start(cmd)
	switch {
	case errors.Is(err, syscall.E2BIG):
		return outcome{}, executorkit.Refuse(surface.Errorf(surface.TooLarge, "the arguments are too long for a command line; nothing ran"))
	case err != nil:
		return outcome{}, executorkit.Refuse(fmt.Errorf("starting the program: %w", err))
	}
	err = cmd.Wait()
	end()
	switch {
	case cmd.ProcessState == nil:
		return outcome{}, fmt.Errorf("waiting for the program: %w", err)
	case stdout.full, ctx.Err() != nil && !cmd.ProcessState.Exited():
		return outcome{}, context.Cause(ctx)
	}
	return outcome{cmd.ProcessState, stdout.kept, stderr.Kept}, nil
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
