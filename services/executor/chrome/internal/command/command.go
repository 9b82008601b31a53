// Package command is what the areas of the Chrome surface are written in: it gives a typed function its session's
// browser or tab, and turns the ways in which those fail into the caller's errors.
package command

import (
	"context"
	"errors"
	"slices"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/protocol"
	"github.com/ahcp-mesh/ahcp/surface"
)

// Area is one part of Chrome: its commands, the tasks that prove them, and its part in a browser's life.
type Area struct {
	Commands   []Command
	Tasks      []surface.ParityTask
	OutOfScope []surface.Exclusion
	browser.Hooks
}

// Command is a command that still needs its pool of browsers.
type Command func(*browser.Pool) executorkit.Command

// Call is a call with its session's browser, which runs at least until the command returns.
type Call struct {
	executorkit.Call
	Browser *browser.Browser
}

// None is the argument or output of a command that has none.
type None struct{}

// Define makes a command on the browser as a whole.
func Define[In, Out any](spec executorkit.Spec, run func(context.Context, Call, In) (Out, error)) Command {
	spec.Errors = withCodes(spec.Errors, surface.Unavailable, surface.SessionLost)
	return func(pool *browser.Pool) executorkit.Command {
		return executorkit.Define(spec, func(ctx context.Context, call executorkit.Call, in In) (out Out, err error) {
			b, release, err := pool.Acquire(ctx, call.Session)
			if err != nil {
				return out, executorkit.Refuse(err)
			}
			defer release()
			out, err = run(ctx, Call{Call: call, Browser: b}, in)
			if err != nil && b.Root().Err() != nil {
				return out, died(pool.Crash(ctx, b), len(spec.SideEffects) > 0)
			}
			return out, translate(err)
		})
	}
}

// died is the failure of a call during which the browser ended.
func died(loss *surface.Error, hasSideEffects bool) error {
	if loss == nil {
		loss = surface.Errorf(surface.SessionLost, "the browser was closed. Its tabs and refs are gone; its profile is kept")
	}
	if !hasSideEffects {
		return loss
	}
	unknown := surface.Errorf(surface.OutcomeUnknown, "the command may or may not have taken effect: %s", loss.Message)
	unknown.Details = loss.Details
	return unknown
}

func translate(err error) error {
	if _, told := errors.AsType[*surface.Error](err); err == nil || told {
		return err
	}
	switch message, refused := protocol.Refusal(err); {
	case errors.Is(err, browser.ErrTabCrashed):
		return surface.Errorf(surface.CommandFailed, "the tab crashed during the command. The next command on it loads its page again")
	case errors.Is(err, browser.ErrTabClosed), errors.Is(err, protocol.ErrDetached):
		return surface.Errorf(surface.NotFound, "the tab closed during the command")
	case errors.Is(err, browser.ErrNavigated):
		return surface.Errorf(surface.DOMFailed, "the page navigated during the command: read it again")
	case refused:
		return surface.Errorf(surface.CommandFailed, "Chrome refused: %s", message)
	default:
		return err
	}
}

func withCodes(own []surface.Code, more ...surface.Code) []surface.Code {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(own, more))))
}
