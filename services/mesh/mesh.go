// Package mesh wires the services into a host: embedded NATS, the registry, the validator, the gateway and the executors,
// in one process. They talk real gRPC all the same, so there is one code path whether they run together or apart.
package mesh

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/test/bufconn"

	"github.com/ahcp-mesh/ahcp/internal/access"
	"github.com/ahcp-mesh/ahcp/internal/audit"
	"github.com/ahcp-mesh/ahcp/internal/auth"
	"github.com/ahcp-mesh/ahcp/internal/home"
	"github.com/ahcp-mesh/ahcp/internal/seal"
	"github.com/ahcp-mesh/ahcp/internal/store"
	"github.com/ahcp-mesh/ahcp/services/gateway"
)

// Host is a running host.
type Host struct {
	// Host holds the addresses of the listeners.
	home.Host
	// NATS is the address for outside subscribers, or "".
	NATS    string
	Gateway *gateway.Gateway

	config        Config
	claim         *home.Claim
	keys          *seal.Keys
	store         *store.Store
	trail         *audit.Trail
	authenticator *auth.Authenticator
	gate          *access.Gate

	httpListener, grpcListener net.Listener
	// inner reaches the gRPC server without leaving the process. own is a connection to it with the mesh's credential,
	// and anonymous one with none.
	inner          *bufconn.Listener
	own, anonymous *grpc.ClientConn

	// settled is true unless a record may hold an audit event that the trail lacks.
	settled bool
	// stops undo the steps of starting, and run last first.
	stops    []func() error
	stopping chan struct{}
	askStop  func()
}

// Start starts a host, and returns once it is ready and host.json is written.
func Start(ctx context.Context, config Config) (*Host, error) {
	h := &Host{config: config, settled: true, stopping: make(chan struct{})}
	h.askStop = sync.OnceFunc(func() { close(h.stopping) })
	// Stopping goes up this list: the announcement is withdrawn, calls finish, executors and browsers stop, then the listeners,
	// and the audit trail is written out last before the store closes.
	for _, step := range []func(context.Context) error{
		h.claimHome,
		h.listen,
		h.openStore,
		h.openTrail,
		h.openIdentity,
		h.serveRoles,
		h.openChrome,
		h.serveExecutors,
		h.announce,
	} {
		if err := step(ctx); err != nil {
			return nil, errors.Join(err, h.Close())
		}
	}
	return h, nil
}

// Stopping is closed when an operator asks the host to stop. Its owner then calls Close.
func (h *Host) Stopping() <-chan struct{} { return h.stopping }

// Close lets running calls finish, and stops the host.
func (h *Host) Close() error {
	var failures []error
	for _, stop := range slices.Backward(h.stops) {
		failures = append(failures, stop())
	}
	h.stops = nil
	return errors.Join(failures...)
}

func (h *Host) onStop(stop func() error) { h.stops = append(h.stops, stop) }

func (h *Host) onStopDo(stop func()) {
	h.onStop(func() error {
		stop()
		return nil
	})
}

func (h *Host) claimHome(ctx context.Context) (err error) {
	if h.claim, err = h.config.Home.Claim(ctx); err == nil {
		h.onStop(h.claim.Release)
	}
	return err
}

func (h *Host) announce(context.Context) error {
	h.onStopDo(h.Gateway.Drain)
	h.onStop(h.claim.Withdraw)
	return h.claim.Announce(h.Host)
}
