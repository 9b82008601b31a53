// Package executorkit turns typed Go functions into an AHCP executor.
//
// [Define] makes a command from a function, whose argument and result types give the command's schemas. [New] gathers
// commands into an [Executor] and writes its surface package. [Serve] publishes that package to a host and runs the calls
// that the host's gateways send. They have been authenticated, validated and allowed by then.
package executorkit

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/surface"
)

// Executor is a surface package and the code that runs its commands.
type Executor struct {
	// Document is the surface package.
	Document []byte
	// Handlers holds the handler of each command by id. They run concurrently.
	Handlers map[string]Handler
	// Capacity is how many calls a gateway sends at a time. Zero means 1024.
	Capacity int
	// OnNetwork, if set, is given the operator's network rules before the first call and after each change.
	OnNetwork func(NetworkRules)
	// EndSession, if set, lets go of a session, and with erase also deletes what it stored.
	EndSession func(ctx context.Context, session Session, erase bool) error
}

// Handler runs one command, and stops when ctx ends. It fails with a *surface.Error, which the caller sees;
// any other error is logged and reported as surface.Internal.
type Handler func(ctx context.Context, call Call, args jsontext.Value) (output jsontext.Value, err error)

// Session identifies one session of one agent. Its fields are the caller's text: encode them before they name a file.
type Session struct {
	// Agent is the caller's AGIN.
	Agent string
	Name  string
}

// Call says who calls what.
type Call struct {
	CommandID string
	ID        string
	Session   Session

	artifacts artifacts
	progress  func(Progress)
}

// Progress says how far a call has come.
type Progress = surface.Progress

// Progress tells the caller how far the call has come, if the caller listens. It is for use before the handler returns.
func (c Call) Progress(p Progress) {
	if c.progress != nil {
		c.progress(p)
	}
}

// WantsProgress reports whether the caller listens for progress, for a handler to which reporting it has a cost.
func (c Call) WantsProgress() bool { return c.progress != nil }

// NetworkRules say where an executor may connect on an agent's behalf.
type NetworkRules struct {
	// Allow lists the exceptions to "public addresses only", each HOST[:PORT] or a CIDR.
	Allow []string
	// OnlyAllowed refuses whatever Allow does not name, public addresses too.
	OnlyAllowed bool
	// Own lists the host's own listeners as ip:port. No exception opens them.
	Own []string
}

// Run runs a call in this process, as Serve does. A handler's panic is returned as an error.
// Without a host, a file is limited to what can travel inline.
func (e Executor) Run(ctx context.Context, call Call, args jsontext.Value) (output jsontext.Value, err error) {
	handler, ok := e.Handlers[call.CommandID]
	if !ok {
		return nil, surface.Errorf(surface.Unavailable, "the executor does not serve %s", call.CommandID)
	}
	defer func() {
		if cause := recover(); cause != nil {
			output, err = nil, fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return handler(ctx, call, args)
}

// Refuse marks a failure as having had no effect at all, so that the host lets the call's id and approval be used again.
// The codes surface.Unavailable and surface.SessionLost say that by themselves.
func Refuse(err error) error {
	if err == nil {
		return nil
	}
	return refusal{err}
}

type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

// NothingRan reports whether err says that its call had no effect.
func NothingRan(err error) bool {
	_, refused := errors.AsType[refusal](err)
	code := surface.CodeOf(err)
	return refused || code == surface.Unavailable || code == surface.SessionLost
}
