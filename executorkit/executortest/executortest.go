// Package executortest is the contract suite of the executor protocol. It plays the host, so it can test an executor in any
// language: `ahcp executor test` runs it against a program, and [Run] against a program or an [executorkit.Executor].
package executortest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"time"

	"github.com/ahcp-mesh/ahcp/executorkit"
)

// Subject is an executor, and two calls that it serves. The calls really run.
type Subject struct {
	Serve Launcher
	// Quick succeeds soon, however often and however many times at once it is made.
	Quick Call
	// Slow runs until it is stopped, for longer than Patience. Without it, the rules on cancellation and deadlines are not checked.
	Slow Call
	// Patience bounds each rule. Zero means 30 seconds.
	Patience time.Duration
}

// Call is a command and its arguments as JSON.
type Call struct{ Command, Args string }

// Launcher serves an executor to the host at an address until ctx ends, and then stops it cleanly.
type Launcher func(ctx context.Context, addr, token string) error

// InProcess launches an executor of the Go SDK.
func InProcess(executor executorkit.Executor) Launcher {
	return func(ctx context.Context, addr, token string) error {
		return executorkit.Serve(ctx, executorkit.Config{Addr: addr, Token: token, Logger: slog.New(slog.DiscardHandler)}, executor)
	}
}

// Program launches a program with AHCP_ADDR and AHCP_TOKEN in its environment, and stops it with an interrupt. What it says goes to log.
func Program(log io.Writer, argv ...string) Launcher {
	return func(ctx context.Context, addr, token string) error {
		cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
		cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "AHCP_ADDR="+addr, "AHCP_TOKEN="+token), log, log
		cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(os.Interrupt) }, 15*time.Second
		if err := cmd.Run(); !errors.Is(err, context.Canceled) {
			return err
		}
		return nil
	}
}

// Result is what became of one rule.
type Result struct {
	Rule string `json:"rule"`
	// Outcome is Passed, Failed or NotChecked.
	Outcome string `json:"outcome"`
	Reason  string `json:"reason,omitzero"`
}

// The outcomes of a rule.
const (
	Passed     = "passed"
	Failed     = "failed"
	NotChecked = "not checked"
)

// Run fails a test for each rule that the subject breaks. A [*testing.T] is such a test.
func Run(t interface {
	Context() context.Context
	Errorf(format string, args ...any)
	Logf(format string, args ...any)
}, subject Subject) {
	for _, result := range Check(t.Context(), subject) {
		switch result.Outcome {
		case Failed:
			t.Errorf("%s: %s", result.Rule, result.Reason)
		case NotChecked:
			t.Logf("not checked: %s: %s", result.Rule, result.Reason)
		}
	}
}

// Check launches the subject, holds it to each rule in turn, and stops it.
func Check(ctx context.Context, subject Subject) (results []Result) {
	h, err := startHost()
	if err != nil {
		return []Result{{"the suite starts", Failed, err.Error()}}
	}
	defer h.server.Stop()
	life, stop := context.WithCancel(ctx)
	s := &suite{Subject: subject, host: h, stop: stop}
	var ended context.CancelCauseFunc
	s.running, ended = context.WithCancelCause(context.WithoutCancel(ctx))
	go func() {
		s.exit = subject.Serve(life, h.addr, h.token)
		ended(fmt.Errorf("the executor has ended: %v", cmp.Or[any](s.exit, "without an error")))
	}()
	defer func() {
		stop()
		<-s.running.Done()
	}()

	for i, r := range rules() {
		result := Result{Rule: r.text, Outcome: Passed}
		if i > 0 && results[0].Outcome == Failed {
			result.Outcome, result.Reason = NotChecked, "the executor is not there"
		} else if r.slow && subject.Slow.Command == "" {
			result.Outcome, result.Reason = NotChecked, "no slow call was given"
		} else if err := s.hold(ctx, r); err != nil {
			result.Outcome, result.Reason = Failed, err.Error()
		}
		results = append(results, result)
	}
	return results
}

func (s *suite) hold(ctx context.Context, r rule) error {
	patience := cmp.Or(s.Patience, 30*time.Second)
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("nothing came within %s", patience))
	defer cancel()
	return r.check(s, ctx)
}
