package executorkit

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"google.golang.org/grpc"

	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/wire"
	"github.com/ahcp-mesh/ahcp/surface"
)

// leaseHolder keeps an executor announced to the registry.
type leaseHolder struct {
	registry ahcpv1.RegistryServiceClient
	publish  *ahcpv1.PublishSurfaceRequest
	lease    *ahcpv1.Lease
	ready    func(surfaceName string)
	logger   *slog.Logger
}

// retryPause keeps a registry that is up but failing from being asked in a tight loop.
const retryPause = 200 * time.Millisecond

// hold returns nil when ctx ends, or the reason for which the host refuses this executor.
func (h *leaseHolder) hold(ctx context.Context) error {
	for {
		err := h.acquireAndRenew(ctx)
		if ctx.Err() != nil {
			return nil //nolint:nilerr // being told to stop is no failure
		}
		failure := wire.FromStatus(err)
		if !slices.Contains([]surface.Code{surface.Unavailable, surface.Timeout, surface.Internal, surface.NotFound}, failure.Code) {
			return failure
		}
		h.logger.Warn("no lease; trying again", "cause", failure.Message)
		select {
		case <-ctx.Done():
		case <-time.After(retryPause):
		}
	}
}

func (h *leaseHolder) acquireAndRenew(ctx context.Context) error {
	// Publishing comes first every time, because the host may have come back with an empty store.
	published, err := h.registry.PublishSurface(ctx, h.publish, grpc.WaitForReady(true))
	if err != nil {
		return err
	}
	h.lease.Surface = published.GetName()
	granted, err := h.registry.AcquireLease(ctx, &ahcpv1.AcquireLeaseRequest{Lease: h.lease})
	if err != nil {
		return err
	}
	defer h.release(ctx, granted.GetId())
	if h.ready != nil {
		h.ready(published.GetName())
		h.ready = nil
	}

	ttl := wire.Milliseconds(granted.GetTtlMs())
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(ttl / 6):
		}
		attempt, cancel := context.WithTimeout(ctx, ttl)
		_, err := h.registry.RenewLease(attempt, &ahcpv1.RenewLeaseRequest{Id: granted.GetId()}, grpc.WaitForReady(true))
		cancel()
		if err != nil {
			return err
		}
	}
}

func (h *leaseHolder) release(ctx context.Context, id string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	// A lease that cannot be released expires.
	_, _ = h.registry.ReleaseLease(ctx, &ahcpv1.ReleaseLeaseRequest{Id: id})
}
