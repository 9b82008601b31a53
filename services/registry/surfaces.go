package registry

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/auth"
	"github.com/ahcp-mesh/ahcp/internal/store"
	"github.com/ahcp-mesh/ahcp/internal/wire"
	"github.com/ahcp-mesh/ahcp/surface"
)

type surfaceRecord struct {
	// Owner is the name of the token that first published the surface.
	Owner       string    `json:"owner"`
	Revision    string    `json:"revision"`
	Software    string    `json:"software"`
	Commands    int32     `json:"commands"`
	PublishedAt time.Time `json:"published_at"`
}

// PublishSurface validates a package and makes it the active revision of its surface.
func (s *Service) PublishSurface(ctx context.Context, request *ahcpv1.PublishSurfaceRequest) (*ahcpv1.PublishSurfaceResponse, error) {
	document, pkg, err := s.validate(ctx, request.GetDocument())
	if err != nil {
		return nil, err
	}
	name, err := pkg.Name()
	if err != nil {
		return nil, surface.Errorf(surface.InvalidArgument, "%v", err)
	}
	caller := auth.FromContext(ctx)
	for _, command := range pkg.Commands {
		if !caller.Granted(command.ID) {
			return nil, surface.Errorf(surface.PermissionDenied, "the token's grants do not cover %s", command.ID)
		}
	}

	response := &ahcpv1.PublishSurfaceResponse{Name: name, Revision: fmt.Sprintf("sha256:%x", sha256.Sum256(document))}
	_, err = s.surfaces.Modify(ctx, name, func(record *surfaceRecord, exists bool) error {
		if response.Changed = record.Revision != response.Revision; !response.Changed {
			return store.ErrUnchanged
		}
		if !exists {
			record.Owner = caller.Name
		} else if record.Owner != caller.Name && !caller.Is(auth.Admin, auth.Mesh) {
			return surface.Errorf(surface.PermissionDenied, "the surface %q belongs to another publisher", name)
		}
		record.Revision, record.PublishedAt = response.Revision, time.Now().UTC()
		record.Software, record.Commands = pkg.Software.Name, int32(len(pkg.Commands))
		return s.packages.Put(ctx, record.Revision, bytes.NewReader(document))
	})
	return response, err
}

// validate returns a valid package as compact JSON, and parsed.
func (s *Service) validate(ctx context.Context, source []byte) ([]byte, *surface.Package, error) {
	verdict, err := s.validator.Validate(ctx, &ahcpv1.ValidateRequest{Document: source})
	if err != nil {
		return nil, nil, wire.FromStatus(err)
	}
	if !verdict.GetOk() {
		return nil, nil, surface.Errorf(surface.InvalidArgument, "the package is not valid:\n%s", strings.Join(verdict.GetErrors(), "\n"))
	}
	pkg, err := surface.Parse(verdict.GetNormalized())
	return verdict.GetNormalized(), pkg, err
}

// ListSurfaces lists every surface by name.
func (s *Service) ListSurfaces(ctx context.Context, _ *ahcpv1.ListSurfacesRequest) (*ahcpv1.ListSurfacesResponse, error) {
	surfaces, surfacesErr := s.surfaces.List(ctx)
	leases, leasesErr := s.leases.List(ctx)
	if err := errors.Join(surfacesErr, leasesErr); err != nil {
		return nil, err
	}
	executors := map[string]int32{}
	for _, lease := range leases {
		executors[lease.Value.Surface]++
	}
	response := &ahcpv1.ListSurfacesResponse{}
	for _, entry := range surfaces {
		response.Surfaces = append(response.Surfaces, &ahcpv1.SurfaceSummary{
			Name:        entry.Key,
			Revision:    entry.Value.Revision,
			Software:    entry.Value.Software,
			Commands:    entry.Value.Commands,
			Executors:   executors[entry.Key],
			Owner:       entry.Value.Owner,
			PublishedAt: timestamppb.New(entry.Value.PublishedAt),
		})
	}
	return response, nil
}
