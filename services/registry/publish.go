package registry

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/auth"
	"github.com/ahcp-mesh/ahcp/internal/store"
	"github.com/ahcp-mesh/ahcp/internal/wire"
	"github.com/ahcp-mesh/ahcp/surface"
)

// publication is a valid package on its way into the registry.
type publication struct {
	*surface.Package
	name, digest string
	document     []byte
	// blob is set once the document has been stored.
	blob string
}

// PublishSurface validates a package and makes it the active revision of its surface, unless it is one that has been replaced
// and the request does not insist. What the host itself serves always becomes active: it is the code that will run.
func (s *Service) PublishSurface(ctx context.Context, request *ahcpv1.PublishSurfaceRequest) (*ahcpv1.PublishSurfaceResponse, error) {
	p, err := s.admit(ctx, request.GetDocument())
	if err != nil {
		return nil, err
	}
	caller := auth.FromContext(ctx)
	builtIn := caller.Is(auth.Mesh)

	response := &ahcpv1.PublishSurfaceResponse{Name: p.name, Revision: p.digest}
	var dropped []revision
	entry, err := s.surfaces.Modify(ctx, p.name, func(record *surfaceRecord, exists bool) (err error) {
		response.Changed, response.Changes, dropped = false, nil, nil
		if record.Active == p.digest || record.index(p.digest) >= 0 && !request.GetActivate() && !builtIn {
			return store.ErrUnchanged
		}
		if !exists {
			record.Owner, record.CreatedAt = caller.Name, time.Now().UTC()
		} else if err := record.checkOwner(ctx, p.name); err != nil {
			return err
		}
		if !builtIn {
			if response.Changes, err = s.review(ctx, record, p, request.GetAllowBreaking()); err != nil {
				return err
			}
		}
		response.Changed = true
		dropped, err = s.add(ctx, record, p)
		return err
	})
	if err != nil {
		// A blob that was stored stays: the record may have been written although its acknowledgement was lost.
		return nil, err
	}
	if i := entry.Value.index(p.digest); p.blob != "" && entry.Value.Revisions[i].Blob != p.blob {
		// Another publisher of the same bytes came first.
		dropped = append(dropped, revision{Blob: p.blob})
	}
	response.Active = entry.Value.Active == p.digest
	return response, s.discard(ctx, dropped)
}

// admit checks all that does not depend on what has been published.
func (s *Service) admit(ctx context.Context, source []byte) (*publication, error) {
	verdict, err := s.validator.Validate(ctx, &ahcpv1.ValidateRequest{Document: source})
	if err != nil {
		return nil, wire.FromStatus(err)
	}
	if !verdict.GetOk() {
		return nil, surface.Errorf(surface.InvalidArgument, "the package is not valid:\n%s", abridge(verdict.GetErrors()))
	}
	p := &publication{document: verdict.GetNormalized(), digest: fmt.Sprintf("sha256:%x", sha256.Sum256(verdict.GetNormalized()))}
	if p.Package, err = surface.Parse(p.document); err != nil {
		return nil, err
	}
	if p.name, err = p.Name(); err != nil {
		return nil, surface.Errorf(surface.InvalidArgument, "%v", err)
	}
	if strings.HasPrefix(p.name, surface.Reserved+"_") {
		return nil, surface.Errorf(surface.InvalidArgument, "names that begin with %q are reserved for the host's tools", surface.Reserved+"_")
	}
	ids := commandIDs(p.Package)
	if len(strings.Join(ids, `","`)) > maxIDBytes {
		return nil, surface.Errorf(surface.TooLarge, "the command ids come to over %d KiB: split the surface", maxIDBytes>>10)
	}
	return p, checkGrants(ctx, ids)
}

// review returns how a package differs from the active revision, or refuses it.
func (s *Service) review(ctx context.Context, record *surfaceRecord, p *publication, allowBreaking bool) ([]*ahcpv1.SurfaceChange, error) {
	if err := s.checkToolNames(ctx, p); err != nil || record.Active == "" {
		return nil, err
	}
	active, err := s.load(ctx, record.active())
	if err != nil {
		return nil, err
	}
	changes := surface.Diff(active, p.Package)
	var grave []string
	for _, change := range changes {
		if change.NeedsConsent() && !allowBreaking {
			grave = append(grave, change.String())
		}
	}
	if len(grave) > 0 {
		return nil, surface.Errorf(surface.Conflict, "this revision of %s breaks callers or takes away a protection:\n%s\n"+
			"If that is meant, publish it with `ahcp surface publish FILE --allow-breaking`.", p.name, abridge(grave))
	}
	return changesToProto(changes), nil
}

// checkToolNames refuses a command whose MCP tool name is that of another surface's command, as with a.b_c and a_b.c.
// That surface's name is the start of the tool name, so only those few are looked up, however many surfaces there are.
func (s *Service) checkToolNames(ctx context.Context, p *publication) error {
	tools, starts := map[string]string{}, map[string]bool{}
	for _, command := range p.Commands {
		tool := surface.ToolName(command.ID)
		tools[tool] = command.ID
		for i, c := range tool + "_" {
			if c == '_' && tool[:i] != p.name {
				starts[tool[:i]] = true
			}
		}
	}
	for name := range starts {
		other, err := s.surfaces.Get(ctx, name)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		for _, id := range other.Value.Commands {
			if own, taken := tools[surface.ToolName(id)]; taken {
				return surface.Errorf(surface.Conflict, "%s would have the MCP tool name %q, which a command of the surface %q has: rename it",
					own, surface.ToolName(id), name)
			}
		}
	}
	return nil
}

// add makes a package the record's last and active revision, and returns the revisions that this pushes out.
func (s *Service) add(ctx context.Context, record *surfaceRecord, p *publication) (dropped []revision, err error) {
	added := revision{Digest: p.digest, Replaced: record.Active, PublishedBy: auth.FromContext(ctx).Name, PublishedAt: time.Now().UTC()}
	if i := record.index(p.digest); i >= 0 {
		added.Blob = record.Revisions[i].Blob
		record.Revisions = slices.Delete(record.Revisions, i, i+1)
	} else {
		if p.blob == "" {
			p.blob = rand.Text()
			err = s.packages.Put(ctx, p.blob, bytes.NewReader(p.document))
		}
		added.Blob = p.blob
	}
	record.Revisions = append(record.Revisions, added)
	excess := max(0, len(record.Revisions)-maxRevisions)
	dropped, record.Revisions = record.Revisions[:excess], record.Revisions[excess:]
	record.activate(p.digest, p.Package)
	return dropped, err
}

// discard deletes the packages of revisions that no record names any more.
func (s *Service) discard(ctx context.Context, revisions []revision) (err error) {
	for _, r := range revisions {
		err = errors.Join(err, s.packages.Delete(ctx, r.Blob))
	}
	return err
}

// abridge keeps a list within what a gRPC error can carry.
func abridge(lines []string) string {
	const most = 20
	var kept []string
	for _, line := range lines[:min(len(lines), most)] {
		kept = append(kept, fmt.Sprintf("  %.400s", line))
	}
	if len(lines) > most {
		kept = append(kept, fmt.Sprintf("  and %d more", len(lines)-most))
	}
	return strings.Join(kept, "\n")
}

func changesToProto(changes []surface.Change) []*ahcpv1.SurfaceChange {
	translated := make([]*ahcpv1.SurfaceChange, len(changes))
	for i, change := range changes {
		translated[i] = &ahcpv1.SurfaceChange{Impact: string(change.Impact), Command: change.Command, Message: change.Message}
	}
	return translated
}
