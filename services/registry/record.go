package registry

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ahcp-mesh/ahcp/internal/auth"
	"github.com/ahcp-mesh/ahcp/internal/store"
	"github.com/ahcp-mesh/ahcp/surface"
)

// The limits that keep a record, and a lease, within one message of the store.
const (
	// maxRevisions is how many revisions of a surface are kept. The one that was published longest ago goes first.
	maxRevisions = 500
	// maxIDBytes bounds the total length of a surface's command ids.
	maxIDBytes = 400 << 10
)

// surfaceRecord is all that can change about a surface, so each change is one compare-and-swap.
type surfaceRecord struct {
	// Owner is the name of the token that first published the surface, at CreatedAt.
	Owner     string    `json:"owner"`
	CreatedAt time.Time `json:"created_at"`
	// Revisions has the last published at its end. Active is the digest of one of them.
	Revisions []revision `json:"revisions"`
	Active    string     `json:"active"`

	// The rest is copied from the active package, so that listing surfaces reads no package.
	Software string   `json:"software"`
	Badge    string   `json:"badge"`
	Commands []string `json:"command_ids"`
}

type revision struct {
	Digest string `json:"digest"`
	// Blob names the package in the store. It is random, so that no publisher ever overwrites what another is reading.
	Blob string `json:"blob"`
	// Replaced is the revision that was active when this one was published, to which a rollback returns.
	Replaced    string    `json:"replaced,omitzero"`
	PublishedBy string    `json:"published_by"`
	PublishedAt time.Time `json:"published_at"`
}

func (r *surfaceRecord) index(digest string) int {
	return slices.IndexFunc(r.Revisions, func(known revision) bool { return known.Digest == digest })
}

func (r *surfaceRecord) active() revision {
	if i := r.index(r.Active); i >= 0 {
		return r.Revisions[i]
	}
	return revision{}
}

// revision finds the one revision whose digest begins with a prefix, in which "sha256:" is optional.
func (r *surfaceRecord) revision(prefix string) (revision, error) {
	prefix = "sha256:" + strings.TrimPrefix(prefix, "sha256:")
	found := slices.DeleteFunc(slices.Clone(r.Revisions), func(known revision) bool { return !strings.HasPrefix(known.Digest, prefix) })
	switch len(found) {
	case 0:
		return revision{}, surface.Errorf(surface.NotFound, "the surface has no revision %.80q: `ahcp surface show` lists them", prefix)
	case 1:
		return found[0], nil
	}
	return revision{}, surface.Errorf(surface.InvalidArgument, "%d revisions begin with %q: give more of the digest", len(found), prefix)
}

func (r *surfaceRecord) activate(digest string, pkg *surface.Package) {
	r.Active, r.Software, r.Badge, r.Commands = digest, fmt.Sprintf("%.256s", pkg.Software.Name), pkg.Badge, commandIDs(pkg)
}

func commandIDs(pkg *surface.Package) []string {
	ids := make([]string, len(pkg.Commands))
	for i, command := range pkg.Commands {
		ids[i] = command.ID
	}
	return ids
}

// checkOwner fails unless the caller may change the surface.
func (r *surfaceRecord) checkOwner(ctx context.Context, name string) error {
	if caller := auth.FromContext(ctx); r.Owner != caller.Name && !caller.Is(auth.Admin, auth.Mesh) {
		return surface.Errorf(surface.PermissionDenied, "the surface %q belongs to another publisher", name)
	}
	return checkGrants(ctx, r.Commands)
}

func checkGrants(ctx context.Context, commands []string) error {
	caller := auth.FromContext(ctx)
	if i := slices.IndexFunc(commands, func(id string) bool { return !caller.Granted(id) }); i >= 0 {
		return surface.Errorf(surface.PermissionDenied, "the token's grants do not cover %s", commands[i])
	}
	return nil
}

func (s *Service) find(ctx context.Context, name string) (store.Entry[surfaceRecord], error) {
	if len(name) > surface.MaxName {
		return store.Entry[surfaceRecord]{}, noSurface(name)
	}
	entry, err := s.surfaces.Get(ctx, name)
	if errors.Is(err, store.ErrNotFound) {
		err = noSurface(name)
	}
	return entry, err
}

func noSurface(name string) error {
	return surface.Errorf(surface.NotFound, "there is no surface %.64q: `ahcp surface list` shows those that are published", name)
}

func (s *Service) load(ctx context.Context, r revision) (*surface.Package, error) {
	document, err := s.packages.Get(ctx, r.Blob)
	if err != nil {
		return nil, err
	}
	return surface.Parse(document)
}
