package registry

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/store"
	"github.com/ahcp-mesh/ahcp/surface"
)

// ListSurfaces lists every surface by name.
func (s *Service) ListSurfaces(ctx context.Context, _ *ahcpv1.ListSurfacesRequest) (*ahcpv1.ListSurfacesResponse, error) {
	surfaces, surfacesErr := s.surfaces.List(ctx)
	leases, leasesErr := s.liveLeases(ctx)
	if err := errors.Join(surfacesErr, leasesErr); err != nil {
		return nil, err
	}
	response := &ahcpv1.ListSurfacesResponse{}
	for _, entry := range surfaces {
		summary, _ := summarize(entry, leases[entry.Key])
		response.Surfaces = append(response.Surfaces, summary)
	}
	return response, nil
}

// summarize checks gate 4 against the live leases. A package that claims the full badge passed the other gates to be published.
func summarize(entry store.Entry[surfaceRecord], leases []leaseRecord) (summary *ahcpv1.SurfaceSummary, unserved []string) {
	served := map[string]bool{}
	for _, lease := range leases {
		for _, id := range lease.Commands {
			served[id] = true
		}
	}
	record := entry.Value
	unserved = slices.DeleteFunc(slices.Clone(record.Commands), func(id string) bool { return served[id] })
	if len(unserved) > 0 {
		record.Badge = surface.BadgePartial
	}
	return &ahcpv1.SurfaceSummary{
		Name:        entry.Key,
		Revision:    record.Active,
		Software:    record.Software,
		Commands:    int32(len(record.Commands)),
		Served:      int32(len(record.Commands) - len(unserved)),
		Executors:   int32(len(leases)),
		Badge:       record.Badge,
		Owner:       record.Owner,
		PublishedAt: timestamppb.New(record.active().PublishedAt),
	}, unserved
}

// DescribeSurface returns one revision of a surface, its history, and what its executors serve.
func (s *Service) DescribeSurface(ctx context.Context, request *ahcpv1.DescribeSurfaceRequest) (*ahcpv1.DescribeSurfaceResponse, error) {
	entry, err := s.find(ctx, request.GetName())
	if err != nil {
		return nil, err
	}
	if checkGrants(ctx, entry.Value.Commands) != nil {
		return nil, surface.Errorf(surface.PermissionDenied, "the token's grants do not cover all of the surface %q", entry.Key)
	}
	wanted, err := entry.Value.revision(cmp.Or(request.GetRevision(), entry.Value.Active))
	if err != nil {
		return nil, err
	}
	document, documentErr := s.packages.Get(ctx, wanted.Blob)
	leases, leasesErr := s.liveLeases(ctx)
	if err := errors.Join(documentErr, leasesErr); err != nil {
		return nil, err
	}
	response := &ahcpv1.DescribeSurfaceResponse{Revision: wanted.Digest, Document: document}
	response.Surface, response.Unserved = summarize(entry, leases[entry.Key])
	for _, r := range slices.Backward(entry.Value.Revisions) {
		response.Revisions = append(response.Revisions,
			&ahcpv1.Revision{Revision: r.Digest, PublishedBy: r.PublishedBy, PublishedAt: timestamppb.New(r.PublishedAt)})
	}
	return response, nil
}

// RollBackSurface makes an earlier revision the active one. Going back is always meant, so no change needs to be allowed.
func (s *Service) RollBackSurface(ctx context.Context, request *ahcpv1.RollBackSurfaceRequest) (*ahcpv1.RollBackSurfaceResponse, error) {
	response := &ahcpv1.RollBackSurfaceResponse{Name: request.GetName()}
	if _, err := s.find(ctx, response.Name); err != nil {
		return nil, err
	}
	_, err := s.surfaces.Modify(ctx, response.Name, func(record *surfaceRecord, exists bool) error {
		if !exists {
			return noSurface(response.Name)
		} else if err := record.checkOwner(ctx, response.Name); err != nil {
			return err
		}
		wanted := cmp.Or(request.GetRevision(), record.active().Replaced)
		if wanted == "" {
			return surface.Errorf(surface.NotFound, "the active revision of %q replaced no other, so there is none to go back to", response.Name)
		}
		target, err := record.revision(wanted)
		if err != nil {
			return err
		}
		before, beforeErr := s.load(ctx, record.active())
		after, afterErr := s.load(ctx, target)
		if err := errors.Join(beforeErr, afterErr); err != nil {
			return err
		}
		response.Revision, response.Changes = target.Digest, changesToProto(surface.Diff(before, after))
		record.activate(target.Digest, after)
		return checkGrants(ctx, record.Commands)
	})
	return response, err
}

// RemoveSurface deletes a surface with all its revisions, and dismisses its executors.
func (s *Service) RemoveSurface(ctx context.Context, request *ahcpv1.RemoveSurfaceRequest) (*ahcpv1.RemoveSurfaceResponse, error) {
	entry, err := s.find(ctx, request.GetName())
	if err != nil {
		return nil, err
	}
	if err := entry.Value.checkOwner(ctx, entry.Key); err != nil {
		return nil, err
	}
	if err := s.surfaces.Delete(ctx, entry.Key, entry.Revision); errors.Is(err, store.ErrConflict) {
		return nil, surface.Errorf(surface.Conflict, "the surface %q changed meanwhile, and was not removed: look again", entry.Key)
	} else if err != nil {
		return nil, err
	}
	// The name is free now, so the rest must be done even if the caller has gone.
	ctx = context.WithoutCancel(ctx)
	return &ahcpv1.RemoveSurfaceResponse{Name: entry.Key}, errors.Join(s.dismiss(ctx, entry.Key), s.discard(ctx, entry.Value.Revisions))
}
