package mesh

import (
	"context"
	"errors"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/surface"
)

// serveExecutors serves the executors of this process as any vendor's are served, and returns once each can be called.
func (h *Host) serveExecutors(ctx context.Context) error {
	life, stop := context.WithCancel(context.Background())
	// One executor that is refused, as at a start with an invalid package, ends them all and the host.
	running, life := errgroup.WithContext(life)
	h.onStop(func() error {
		stop()
		return running.Wait()
	})
	ready := make(chan struct{}, len(h.config.Executors))
	var commands []string
	for _, executor := range h.config.Executors {
		commands = slices.AppendSeq(commands, maps.Keys(executor.Handlers))
		running.Go(func() error {
			err := executorkit.Serve(life, executorkit.Config{Conn: h.own, Logger: h.config.Logger, Ready: func(string) { ready <- struct{}{} }}, executor)
			if surface.CodeOf(err) == surface.Conflict {
				// An operator has removed the surface. It is back at the next start.
				return nil
			} else if err != nil {
				h.askStop()
			}
			return err
		})
	}
	for range h.config.Executors {
		select {
		case <-ready:
		case <-life.Done():
			return errExecutorRefused
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return h.Gateway.AwaitServed(ctx, commands...)
}

// errExecutorRefused is followed by the refusal itself, which stopping the executors returns.
var errExecutorRefused = errors.New("an executor could not start")
