package executorkit

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"os"
	"slices"
	"time"

	"google.golang.org/grpc"

	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/wire"
)

const (
	defaultCapacity = 1024
	// drainTimeout is how long running calls have to finish once Serve is told to stop.
	drainTimeout = 10 * time.Second
)

// Config says which host to serve.
type Config struct {
	// Addr is the host's gRPC address. It defaults to $AHCP_ADDR.
	Addr string
	// Token has the executor or admin role. It defaults to $AHCP_TOKEN.
	Token string
	// Conn, if set, is a connection that carries its own credential, and is used instead of Addr and Token.
	Conn grpc.ClientConnInterface
	// Logger defaults to slog.Default.
	Logger *slog.Logger
	// Ready, if set, is called once the surface is published and the executor holds its first lease.
	Ready func(surfaceName string)
}

// Serve publishes the executor's surface and runs its commands until ctx ends. It waits for a host that is not up yet, and
// outlasts the host's restarts. When ctx ends it takes no more calls, lets the running ones finish, and returns nil.
func Serve(ctx context.Context, config Config, executor Executor) error {
	logger := cmp.Or(config.Logger, slog.Default())
	conn := config.Conn
	if conn == nil {
		addr, token := cmp.Or(config.Addr, os.Getenv("AHCP_ADDR")), cmp.Or(config.Token, os.Getenv("AHCP_TOKEN"))
		if addr == "" || token == "" {
			return errors.New("set AHCP_ADDR to the host's gRPC address, and AHCP_TOKEN to an executor's or the admin's token")
		}
		dialed, err := wire.Dial(addr, token)
		if err != nil {
			return err
		}
		defer dialed.Close()
		conn = dialed
	}

	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return fmt.Errorf("listening for gateways: %w", err)
	}
	service := newService(executor, rand.Text(), conn, logger)
	server := wire.NewServer(grpc.WaitForHandlers(true))
	ahcpv1.RegisterExecutorServiceServer(server, service)
	served := make(chan error, 1)
	go func() { served <- server.Serve(listener) }()

	holder := leaseHolder{
		registry: ahcpv1.NewRegistryServiceClient(conn),
		publish:  &ahcpv1.PublishSurfaceRequest{Document: executor.Document},
		lease: &ahcpv1.Lease{
			Commands: slices.Sorted(maps.Keys(executor.Handlers)),
			Address:  listener.Addr().String(),
			Secret:   service.secret,
			Capacity: int32(min(cmp.Or(executor.Capacity, defaultCapacity), 1<<20)),
		},
		ready:  config.Ready,
		logger: logger,
	}
	err = holder.hold(ctx)

	service.drain(drainTimeout)
	// GracefulStop sends the last answers. The timer ends the wait for a gateway that has stopped reading.
	defer time.AfterFunc(time.Second, server.Stop).Stop()
	server.GracefulStop()
	if failed := <-served; err == nil && !errors.Is(failed, grpc.ErrServerStopped) {
		return failed
	}
	return err
}
