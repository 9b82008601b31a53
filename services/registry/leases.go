package registry

import (
	"context"
	"crypto/rand"
	"errors"
	"net/netip"

	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/auth"
	"github.com/ahcp-mesh/ahcp/internal/store"
	"github.com/ahcp-mesh/ahcp/surface"
)

// leaseRecord lives only in the store's memory, so its secret is never on a disk.
type leaseRecord struct {
	// Holder is the name of the token that acquired the lease.
	Holder   string   `json:"holder"`
	Surface  string   `json:"surface"`
	Commands []string `json:"commands"`
	Address  string   `json:"address"`
	Secret   string   `json:"secret"`
	Capacity int32    `json:"capacity"`
	// Dismissed is set when the surface is removed. The lease then counts as ended, and its holder is told not to come back.
	Dismissed bool `json:"dismissed,omitzero"`
}

// AcquireLease announces an executor.
func (s *Service) AcquireLease(ctx context.Context, request *ahcpv1.AcquireLeaseRequest) (*ahcpv1.AcquireLeaseResponse, error) {
	lease, caller := request.GetLease(), auth.FromContext(ctx)
	if _, err := netip.ParseAddrPort(lease.GetAddress()); err != nil || lease.GetSecret() == "" || lease.GetCapacity() < 1 {
		return nil, surface.Errorf(surface.InvalidArgument, "a lease needs an address as ip:port, a secret, and a capacity of at least 1")
	}
	published, err := s.find(ctx, lease.GetSurface())
	if err != nil {
		return nil, err
	}
	// An executor sees its surface's arguments, secrets included, so a token without grants serves only what it published.
	if len(caller.Allow) == 0 && published.Value.Owner != caller.Name && !caller.Is(auth.Admin, auth.Mesh) {
		return nil, surface.Errorf(surface.PermissionDenied,
			"the surface %q belongs to another token: make its executor's token with --allow '%[1]s.*'", lease.GetSurface())
	}
	for _, id := range lease.GetCommands() {
		if surface.NameOf(id) != lease.GetSurface() || !caller.Granted(id) {
			return nil, surface.Errorf(surface.PermissionDenied, "%s is outside the surface %q or the token's grants", id, lease.GetSurface())
		}
	}

	id := rand.Text()
	_, err = s.leases.Put(ctx, id, leaseRecord{
		Holder:   caller.Name,
		Surface:  lease.GetSurface(),
		Commands: lease.GetCommands(),
		Address:  lease.GetAddress(),
		Secret:   lease.GetSecret(),
		Capacity: lease.GetCapacity(),
	})
	if err != nil {
		return nil, err
	}
	// A removal in the meantime may have missed this lease, which would then serve whoever takes the name next.
	if now, err := s.surfaces.Get(ctx, lease.GetSurface()); err != nil || !now.Value.CreatedAt.Equal(published.Value.CreatedAt) {
		return nil, errors.Join(surface.Errorf(surface.Unavailable, "the surface changed meanwhile: try again"), s.leases.Delete(ctx, id, 0))
	}
	return &ahcpv1.AcquireLeaseResponse{Id: id, TtlMs: s.leaseTTL.Milliseconds()}, nil
}

// RenewLease extends a lease: each write starts its time again.
func (s *Service) RenewLease(ctx context.Context, request *ahcpv1.RenewLeaseRequest) (*ahcpv1.RenewLeaseResponse, error) {
	_, err := s.leases.Modify(ctx, request.GetId(), func(lease *leaseRecord, _ bool) error {
		if err := lease.heldBy(ctx); err != nil || !lease.Dismissed {
			return err
		}
		return surface.Errorf(
			surface.Conflict,
			"the surface %q was removed from the host; starting its executor again publishes it anew",
			lease.Surface,
		)
	})
	return &ahcpv1.RenewLeaseResponse{}, err
}

// ReleaseLease ends a lease at once.
func (s *Service) ReleaseLease(ctx context.Context, request *ahcpv1.ReleaseLeaseRequest) (*ahcpv1.ReleaseLeaseResponse, error) {
	lease, err := s.leases.Get(ctx, request.GetId())
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	if err := lease.Value.heldBy(ctx); err != nil {
		return nil, err
	}
	return &ahcpv1.ReleaseLeaseResponse{}, s.leases.Delete(ctx, request.GetId(), 0)
}

// dismiss ends the leases of a surface that has been removed.
func (s *Service) dismiss(ctx context.Context, name string) error {
	leases, err := s.leases.List(ctx)
	for _, entry := range leases {
		if entry.Value.Surface != name {
			continue
		}
		_, failed := s.leases.Modify(ctx, entry.Key, func(lease *leaseRecord, exists bool) error {
			if lease.Dismissed = true; !exists {
				return store.ErrUnchanged
			}
			return nil
		})
		err = errors.Join(err, failed)
	}
	return err
}

// liveLeases returns the leases by the name of their surface.
func (s *Service) liveLeases(ctx context.Context) (map[string][]leaseRecord, error) {
	leases, err := s.leases.List(ctx)
	bySurface := map[string][]leaseRecord{}
	for _, entry := range leases {
		if lease := entry.Value; !lease.Dismissed {
			bySurface[lease.Surface] = append(bySurface[lease.Surface], lease)
		}
	}
	return bySurface, err
}

func (l *leaseRecord) heldBy(ctx context.Context) error {
	if l.Holder != auth.FromContext(ctx).Name {
		return surface.Errorf(surface.NotFound, "the lease has ended: acquire another")
	}
	return nil
}
