// Package adapter is the executor of surfaces that bring no code: each command's "implementation" says how to reach
// the software. Every kind of implementation is one entry in kinds, and a file or two beside this one.
package adapter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/internal/netguard"
	"github.com/ahcp-mesh/ahcp/internal/upstream"
	"github.com/ahcp-mesh/ahcp/surface"
)

// capacity is how many calls run at a time. Each may be a process.
const capacity = 64

// Config says which surface to serve, and where.
type Config struct {
	// Document is a valid surface package, as JSON.
	Document []byte
	// Dir is the package's folder. A program that is named by a relative path is found from there.
	Dir string
	// Workspaces is the folder that holds the workspaces of every surface's sessions.
	Workspaces string
	// Logger defaults to slog.Default.
	Logger *slog.Logger
}

// kind runs the commands of one surface that have one kind of implementation.
type kind interface {
	// handler fails if the command cannot be served here, and says why.
	handler(command *surface.Command) (executorkit.Handler, error)
	endSession(ctx context.Context, session executorkit.Session, erase bool) error
}

func kinds(config Config, surfaceName string, up *upstream.Upstream) map[string]kind {
	r := remote{up, config.Logger.With("surface", surfaceName)}
	spaces := workspaces(filepath.Join(config.Workspaces, surfaceName))
	return map[string]kind{
		surface.KindExec: &execKind{folder: config.Dir, workspaces: spaces},
		surface.KindHTTP: httpKind{r},
		surface.KindGRPC: newGRPCKind(r),
		surface.KindMCP:  newMCPKind(r, spaces),
	}
}

// New returns the executor of a surface. It runs nothing yet. A command that it cannot serve, because its program is not
// installed, say, is logged and left out, so that the host sees the gap; it is an error only if that leaves no command.
func New(config Config) (executorkit.Executor, error) {
	p, err := surface.Parse(config.Document)
	if err != nil {
		return executorkit.Executor{}, err
	}
	name, err := p.Name()
	if err != nil {
		return executorkit.Executor{}, err
	}
	// Programs run in other folders than this process does.
	for _, path := range []*string{&config.Dir, &config.Workspaces} {
		if *path, err = filepath.Abs(*path); err != nil {
			return executorkit.Executor{}, err
		}
	}

	config.Logger = cmp.Or(config.Logger, slog.Default())
	// Until the operator's rules arrive, nothing but the upstream can be reached.
	guard := netguard.New(netguard.Config{})
	onNetwork := func(rules executorkit.NetworkRules) {
		if err := guard.SetRules(netguard.Rules(rules)); err != nil {
			config.Logger.Error("the network rules were not understood, so the earlier ones stay", "cause", err)
		}
	}
	onNetwork(executorkit.NetworkRules{OnlyAllowed: true})
	up, err := upstream.New(*cmp.Or(p.Connection, &surface.Connection{}), config.Dir, guard)
	if err != nil {
		return executorkit.Executor{}, err
	}

	all := kinds(config, name, up)
	handlers := map[string]executorkit.Handler{}
	var gaps []error
	for i, command := range p.Commands {
		if handler, err := handlerOf(&p.Commands[i], all); err != nil {
			gaps = append(gaps, fmt.Errorf("%s: %w", command.ID, err))
		} else {
			handlers[command.ID] = handler
		}
	}
	if len(handlers) == 0 {
		return executorkit.Executor{}, fmt.Errorf("no command of %s can be served: %w", name, errors.Join(gaps...))
	}
	for _, gap := range gaps {
		config.Logger.Warn("a command is not served", "cause", gap)
	}
	endSession := func(ctx context.Context, session executorkit.Session, erase bool) (err error) {
		for _, k := range all {
			err = errors.Join(err, k.endSession(ctx, session, erase))
		}
		return err
	}
	return executorkit.Executor{
		Document: config.Document, Handlers: handlers, Capacity: capacity, EndSession: endSession, OnNetwork: onNetwork,
	}, nil
}

func handlerOf(command *surface.Command, kinds map[string]kind) (executorkit.Handler, error) {
	if command.Runtime != surface.Shipped {
		return nil, fmt.Errorf("its runtime is %q", command.Runtime)
	}
	k, known := kinds[command.Kind()]
	if !known {
		return nil, errors.New(`its implementation has no "kind" that an adapter runs`)
	}
	return k.handler(command)
}
