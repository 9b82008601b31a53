// Package registry keeps the published surfaces and the leases of the executors that serve them.
// All its state is in the store, so any number of registries are interchangeable.
package registry

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/grpc"

	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/store"
)

// defaultLeaseTTL is how long a dead executor stays listed. Gateways stop calling it as soon as its connection ends.
const defaultLeaseTTL = 6 * time.Second

// Config is what a registry needs.
type Config struct {
	Store     *store.Store
	Validator ahcpv1.ValidatorServiceClient
	// LeaseTTL is how long a lease lasts after each renewal. It is at least a second; zero means the default.
	LeaseTTL time.Duration
}

// Service is the RegistryService.
type Service struct {
	validator ahcpv1.ValidatorServiceClient
	leaseTTL  time.Duration

	// surfaces points, by name, at the active revision. The revisions are in packages, and never change.
	surfaces *store.Bucket[surfaceRecord]
	packages *store.Blobs
	leases   *store.Bucket[leaseRecord]
}

// New opens the registry's buckets.
func New(ctx context.Context, config Config) (*Service, error) {
	s := &Service{validator: config.Validator, leaseTTL: cmp.Or(config.LeaseTTL, defaultLeaseTTL)}
	var err error
	if s.surfaces, err = store.OpenBucket[surfaceRecord](ctx, config.Store, store.BucketConfig{Name: "surfaces"}); err != nil {
		return nil, err
	}
	if s.packages, err = store.OpenBlobs(ctx, config.Store, "packages", 0); err != nil {
		return nil, err
	}
	if s.leases, err = store.OpenBucket[leaseRecord](ctx, config.Store, store.BucketConfig{Name: "leases", Lease: s.leaseTTL}); err != nil {
		return nil, err
	}
	return s, nil
}

// Register adds the service to a server.
func (s *Service) Register(server grpc.ServiceRegistrar) {
	ahcpv1.RegisterRegistryServiceServer(server, s)
}
