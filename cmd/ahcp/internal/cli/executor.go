package cli

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"

	"github.com/ahcp-mesh/ahcp/client"
	"github.com/ahcp-mesh/ahcp/executorkit"
	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/home"
	"github.com/ahcp-mesh/ahcp/services/executor/adapter"
	"github.com/ahcp-mesh/ahcp/surface"
)

func (a *app) executorCommand() *cobra.Command {
	var allowBreaking bool
	run := &cobra.Command{
		Use:   "run FILE",
		Short: "Publish an adapter surface and serve it, until interrupted",
		Args:  cobra.ExactArgs(1),
		RunE: a.withHost(asAdmin, func(ctx context.Context, host *client.Client, words []string) error {
			logger := slog.New(slog.NewTextHandler(a.stderr, nil))
			executors, err := a.adapters(words, logger)
			if err != nil {
				return err
			}
			// An adapter keeps little, so by default it would collect garbage every few hundred calls.
			if os.Getenv("GOGC") == "" {
				debug.SetGCPercent(400)
			}
			// Serve publishes too, but cannot allow a breaking change, nor tell the operator that another revision is active.
			request := &ahcpv1.PublishSurfaceRequest{Document: executors[0].Document, Activate: allowBreaking, AllowBreaking: allowBreaking}
			published, err := ahcpv1.NewRegistryServiceClient(host.Conn()).PublishSurface(ctx, request, grpc.WaitForReady(true))
			if err != nil {
				return untilStopped(ctx, err)
			}
			if !published.GetActive() {
				logger.Warn("another revision has replaced this package, and calls are checked against that one; " +
					"`ahcp surface publish` makes this one active again")
			}
			ready := func(name string) { logger.Info("serving "+name, "commands", len(executors[0].Handlers)) }
			return executorkit.Serve(ctx, executorkit.Config{Conn: host.Conn(), Logger: logger, Ready: ready}, executors[0])
		}),
	}
	run.Flags().BoolVar(&allowBreaking, "allow-breaking", false, allowBreakingUsage)
	return group("executor", "Serve a surface from a process of its own, or test an executor", run, a.executorTest())
}

// adapters returns an executor for each package file.
func (a *app) adapters(paths []string, logger *slog.Logger) ([]executorkit.Executor, error) {
	dir, err := home.Find()
	if err != nil {
		return nil, err
	}
	var executors []executorkit.Executor
	files := map[string]string{}
	for _, path := range paths {
		document, err := a.readPackage(path)
		if err != nil {
			return nil, err
		}
		executor, err := adapter.New(
			adapter.Config{Document: document, Dir: filepath.Dir(path), Workspaces: dir.Path("workspaces"), Logger: logger},
		)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		for id := range executor.Handlers {
			if other, taken := files[surface.NameOf(id)]; taken && other != path {
				return nil, fmt.Errorf("%s and %s are both the surface %q: give one of them", other, path, surface.NameOf(id))
			}
			files[surface.NameOf(id)] = path
		}
		executors = append(executors, executor)
	}
	return executors, nil
}
