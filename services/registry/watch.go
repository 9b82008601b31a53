package registry

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/auth"
	"github.com/ahcp-mesh/ahcp/internal/store"
)

// WatchCatalog sends every surface and lease, then "synced", then each change.
func (s *Service) WatchCatalog(_ *ahcpv1.WatchCatalogRequest, stream ahcpv1.RegistryService_WatchCatalogServer) error {
	group, ctx := errgroup.WithContext(stream.Context())
	w := &watch{Service: s, stream: stream, sent: map[string]bool{}}
	group.Go(func() error {
		return s.surfaces.Watch(ctx, func(entry store.Entry[surfaceRecord]) error { return w.surface(ctx, entry) }, w.bucketSynced)
	})
	group.Go(func() error { return s.leases.Watch(ctx, w.lease, w.bucketSynced) })
	return group.Wait()
}

// watch merges the watches of the two buckets into one stream.
type watch struct {
	*Service
	stream  ahcpv1.RegistryService_WatchCatalogServer
	sending sync.Mutex
	synced  atomic.Int32
	// sent holds the leases that the watcher knows of. A renewal is no news.
	sent map[string]bool
}

func (w *watch) send(response *ahcpv1.WatchCatalogResponse) error {
	w.sending.Lock()
	defer w.sending.Unlock()
	return w.stream.Send(response)
}

func (w *watch) bucketSynced() error {
	if w.synced.Add(1) < 2 {
		return nil
	}
	return w.send(&ahcpv1.WatchCatalogResponse{Change: &ahcpv1.WatchCatalogResponse_Synced{Synced: true}})
}

func (w *watch) surface(ctx context.Context, entry store.Entry[surfaceRecord]) error {
	if entry.Deleted {
		return w.send(&ahcpv1.WatchCatalogResponse{Change: &ahcpv1.WatchCatalogResponse_SurfaceRemoved{SurfaceRemoved: entry.Key}})
	}
	document, err := w.packages.Get(ctx, entry.Value.active().Blob)
	if errors.Is(err, store.ErrNotFound) {
		// A package is deleted only after its record has changed, and that change comes next.
		return nil
	} else if err != nil {
		return fmt.Errorf("reading the package of %s: %w", entry.Key, err)
	}
	active := &ahcpv1.ActiveSurface{Name: entry.Key, Revision: entry.Value.Active, Document: document}
	return w.send(&ahcpv1.WatchCatalogResponse{Change: &ahcpv1.WatchCatalogResponse_Surface{Surface: active}})
}

func (w *watch) lease(entry store.Entry[leaseRecord]) error {
	ended := entry.Deleted || entry.Value.Dismissed
	if ended != w.sent[entry.Key] {
		return nil
	}
	if ended {
		delete(w.sent, entry.Key)
		return w.send(&ahcpv1.WatchCatalogResponse{Change: &ahcpv1.WatchCatalogResponse_LeaseEnded{LeaseEnded: entry.Key}})
	}
	w.sent[entry.Key] = true
	record := entry.Value
	lease := &ahcpv1.Lease{
		Id:       entry.Key,
		Surface:  record.Surface,
		Commands: record.Commands,
		Address:  record.Address,
		Capacity: record.Capacity,
	}
	// With the secret anyone could call the executor past the policy and the audit, so not even the admin gets it.
	if auth.FromContext(w.stream.Context()).Is(auth.Mesh) {
		lease.Secret = record.Secret
	}
	return w.send(&ahcpv1.WatchCatalogResponse{Change: &ahcpv1.WatchCatalogResponse_Lease{Lease: lease}})
}
