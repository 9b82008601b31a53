package gateway

import (
	"context"
	"time"

	"google.golang.org/grpc"

	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/surface"
)

// followCatalog keeps the catalog and the router as the registry has them. While the registry is away they stay as they were.
func (g *Gateway) followCatalog(synced func()) {
	for {
		err := g.watchCatalog(synced)
		select {
		case <-g.life.Done():
			return
		case <-time.After(250 * time.Millisecond):
			g.config.Logger.Warn("the watch of the registry ended; starting it again", "cause", err)
		}
	}
}

func (g *Gateway) watchCatalog(synced func()) error {
	ctx, cancel := context.WithCancel(g.life)
	defer cancel()
	stream, err := g.config.Registry.WatchCatalog(ctx, &ahcpv1.WatchCatalogRequest{}, grpc.WaitForReady(true))
	if err != nil {
		return err
	}
	// What the registry has not mentioned by the time that it is synced went away while nobody watched.
	staleSurfaces, staleLeases := map[string]bool{}, map[string]bool{}
	for _, s := range g.catalog.Surfaces() {
		staleSurfaces[s.Name] = true
	}
	delete(staleSurfaces, surface.Reserved)
	for _, id := range g.router.Leases() {
		staleLeases[id] = true
	}
	for {
		response, err := stream.Recv()
		if err != nil {
			return err
		}
		switch change := response.GetChange().(type) {
		case *ahcpv1.WatchCatalogResponse_Surface:
			delete(staleSurfaces, change.Surface.GetName())
			g.activate(change.Surface)
		case *ahcpv1.WatchCatalogResponse_SurfaceRemoved:
			g.catalog.Remove(change.SurfaceRemoved)
		case *ahcpv1.WatchCatalogResponse_Lease:
			delete(staleLeases, change.Lease.GetId())
			g.router.Add(change.Lease)
		case *ahcpv1.WatchCatalogResponse_LeaseEnded:
			g.router.Remove(change.LeaseEnded)
		case *ahcpv1.WatchCatalogResponse_Synced:
			for name := range staleSurfaces {
				g.catalog.Remove(name)
			}
			for id := range staleLeases {
				g.router.Remove(id)
			}
			synced()
		}
	}
}

func (g *Gateway) activate(active *ahcpv1.ActiveSurface) {
	if err := g.catalog.Put(active.GetName(), active.GetRevision(), active.GetDocument()); err != nil {
		// The older revision may declare lower sensitivities, so it cannot stand in.
		g.catalog.Remove(active.GetName())
		g.config.Logger.Error("a published surface cannot be read, and is not served", "surface", active.GetName(), "cause", err)
	}
}

// announceChanges tells MCP clients of each change of the catalog, until the gateway closes.
func (g *Gateway) announceChanges() {
	_ = g.catalog.Watch(g.life, func() error { return nil }, func() error {
		g.mcp.ToolsChanged()
		return nil
	})
}

// AwaitServed returns once this gateway can route every one of the commands.
func (g *Gateway) AwaitServed(ctx context.Context, commandIDs ...string) error {
	for _, id := range commandIDs {
		for !g.router.Serves(id) || !g.catalog.Has(id) {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-time.After(time.Millisecond):
			}
		}
	}
	return nil
}
