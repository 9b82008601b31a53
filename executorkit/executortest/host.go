package executortest

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"time"

	"google.golang.org/grpc"

	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/wire"
	"github.com/ahcp-mesh/ahcp/surface"
)

// leaseTTL is short, so that a renewal comes soon. A late one is taken, since the machine may be busy.
const leaseTTL = 1500 * time.Millisecond

// host is as much of a registry as an executor uses.
type host struct {
	addr, token string
	server      *grpc.Server

	mu sync.Mutex
	state
}

// state is what the executor has done so far.
type state struct {
	published *surface.Package
	// lease is nil while the executor holds none.
	lease              *ahcpv1.Lease
	renewals, releases int
	// fault is the first call that a real host would have refused.
	fault error
}

func startHost() (*host, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	h := &host{addr: listener.Addr().String(), token: rand.Text()}
	h.server = wire.NewServer(grpc.UnaryInterceptor(h.serialise))
	ahcpv1.RegisterRegistryServiceServer(h.server, registry{host: h})
	go func() { _ = h.server.Serve(listener) }() // It ends when the suite stops the server.
	return h, nil
}

func (h *host) serialise(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if wire.BearerToken(wire.Header(ctx, wire.HeaderAuthorization)) != h.token {
		return nil, h.refuse(surface.Unauthenticated, "a call to the registry lacks AHCP_TOKEN as its bearer token")
	}
	if !surface.MatchAny([]string{"*/PublishSurface", "*Lease"}, info.FullMethod) {
		return nil, h.refuse(surface.PermissionDenied, "%s is not for an executor to call", info.FullMethod)
	}
	return handle(ctx, request)
}

func (h *host) refuse(code surface.Code, format string, args ...any) error {
	if h.fault == nil {
		h.fault = fmt.Errorf(format, args...)
	}
	return wire.ToStatus(surface.Errorf(code, format, args...))
}

// change reads or changes the state, and returns it.
func (h *host) change(edit func(*state)) state {
	h.mu.Lock()
	defer h.mu.Unlock()
	edit(&h.state)
	return h.state
}

// registry runs with the host's mutex held. The methods that it leaves out are not an executor's to call.
type registry struct {
	ahcpv1.RegistryServiceServer
	host *host
}

func (r registry) PublishSurface(_ context.Context, request *ahcpv1.PublishSurfaceRequest) (*ahcpv1.PublishSurfaceResponse, error) {
	p, err := surface.Parse(request.GetDocument())
	name := ""
	if err == nil {
		name, err = p.Name()
	}
	if err != nil {
		return nil, r.host.refuse(surface.InvalidArgument, "the package: %v", err)
	} else if request.GetActivate() {
		return nil, r.host.refuse(surface.InvalidArgument, "it publishes with activate, which would undo a rollback at each start")
	}
	r.host.published = p
	return &ahcpv1.PublishSurfaceResponse{Name: name, Active: true}, nil
}

func (r registry) AcquireLease(_ context.Context, request *ahcpv1.AcquireLeaseRequest) (*ahcpv1.AcquireLeaseResponse, error) {
	lease := request.GetLease()
	if r.host.published == nil {
		return nil, r.host.refuse(surface.NotFound, "it asks for a lease without having published its package")
	}
	address, _ := netip.ParseAddrPort(lease.GetAddress())
	if name, _ := r.host.published.Name(); lease.GetSurface() != name || len(lease.GetCommands()) == 0 ||
		!address.IsValid() || len(lease.GetSecret()) < 16 || lease.GetCapacity() < 1 {
		return nil, r.host.refuse(surface.InvalidArgument,
			"a lease needs the surface's name, commands, an address as ip:port, a secret of 16 characters or more, and a capacity")
	}
	lease.Id, r.host.lease = rand.Text(), lease
	return &ahcpv1.AcquireLeaseResponse{Id: lease.GetId(), TtlMs: leaseTTL.Milliseconds()}, nil
}

func (r registry) RenewLease(_ context.Context, request *ahcpv1.RenewLeaseRequest) (*ahcpv1.RenewLeaseResponse, error) {
	if r.host.lease == nil || request.GetId() != r.host.lease.GetId() {
		return nil, wire.ToStatus(surface.Errorf(surface.NotFound, "the lease has expired"))
	}
	r.host.renewals++
	return &ahcpv1.RenewLeaseResponse{}, nil
}

func (r registry) ReleaseLease(_ context.Context, request *ahcpv1.ReleaseLeaseRequest) (*ahcpv1.ReleaseLeaseResponse, error) {
	if r.host.lease != nil && request.GetId() == r.host.lease.GetId() {
		r.host.lease, r.host.releases = nil, r.host.releases+1
	}
	return &ahcpv1.ReleaseLeaseResponse{}, nil
}
