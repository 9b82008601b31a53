package mesh

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/test/bufconn"

	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/access"
	"github.com/ahcp-mesh/ahcp/internal/auth"
	"github.com/ahcp-mesh/ahcp/internal/home"
	"github.com/ahcp-mesh/ahcp/internal/seal"
	"github.com/ahcp-mesh/ahcp/internal/wire"
	"github.com/ahcp-mesh/ahcp/services/gateway"
	"github.com/ahcp-mesh/ahcp/services/registry"
	"github.com/ahcp-mesh/ahcp/services/validator"
)

// lastWords is how long the listeners have to send their last answers, once every call has ended.
const lastWords = time.Second

// listen comes early, so that a port in use is reported before anything is written.
func (h *Host) listen(ctx context.Context) (err error) {
	if h.httpListener, err = h.config.open(ctx, "http", h.config.HTTP, "http/1.1"); err != nil {
		return err
	}
	// A server that has started closes its listener itself, and closing it again is harmless.
	h.onStopDo(func() { h.httpListener.Close() })
	if h.grpcListener, err = h.config.open(ctx, "grpc", h.config.GRPC, "h2"); err != nil {
		return err
	}
	h.onStopDo(func() { h.grpcListener.Close() })
	h.Host = home.Host{HTTP: h.httpListener.Addr().String(), GRPC: h.grpcListener.Addr().String(), PID: os.Getpid(), TLS: h.config.CertFile != ""}
	return nil
}

func (h *Host) serveRoles(ctx context.Context) error {
	if err := h.dialInner(); err != nil {
		return err
	}
	h.gate = access.NewGate(h.authenticator, h.trail, h.config.Logger)
	// Kept goroutines have grown their stacks already, which on a new one takes an eighth of a call's time.
	server := wire.NewServer(append(h.gate.ServerOptions(), grpc.NumStreamWorkers(64))...)

	checks, err := validator.New(ctx, validator.Config{
		Store: h.store, Keys: h.keys, Trail: h.trail, Mesh: h.own, Gateway: h.anonymous, Logger: h.config.Logger,
	})
	if err != nil {
		return err
	}
	checks.Register(server)

	surfaces, err := registry.New(ctx, registry.Config{Store: h.store, Validator: ahcpv1.NewValidatorServiceClient(h.own)})
	if err != nil {
		return err
	}
	surfaces.Register(server)

	if err := h.openGateway(ctx); err != nil {
		return err
	}
	h.Gateway.Register(server)
	handler, err := h.Gateway.Handler(ctx, h.anonymous)
	if err != nil {
		return err
	}

	// The gateway closes before the gRPC server, so that it does not take the end of its watch for a fault.
	h.serveGRPC(server)
	h.onStopDo(func() { h.settled = h.Gateway.Close() })
	h.serveHTTP(handler)
	return h.Gateway.Start(ctx)
}

func (h *Host) dialInner() error {
	h.inner = bufconn.Listen(256 << 10)
	dialer := grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return h.inner.DialContext(ctx) })
	token, err := auth.Mint(h.keys, auth.Principal{Name: "ahcp:host", Role: auth.Mesh, AGIN: "ahcp:host"})
	if err != nil {
		return err
	}
	if h.own, err = wire.Dial("localhost", token, dialer); err != nil {
		return err
	}
	h.onStop(h.own.Close)
	if h.anonymous, err = wire.Dial("localhost", "", dialer); err == nil {
		h.onStop(h.anonymous.Close)
	}
	return err
}

func (h *Host) openGateway(ctx context.Context) (err error) {
	config := gateway.Config{
		Settings:      h.config.Settings,
		Store:         h.store,
		Keys:          h.keys,
		Authenticator: h.authenticator,
		Trail:         h.trail,
		Registry:      ahcpv1.NewRegistryServiceClient(h.own),
		Validator:     ahcpv1.NewValidatorServiceClient(h.own),
		HTTP:          h.HTTP,
		GRPC:          h.GRPC,
		Stop:          h.askStop,
		Logger:        h.config.Logger,
	}
	if h.NATS != "" {
		config.OtherListeners = []string{h.NATS}
	}
	if config.PublicURL == "" && h.TLS {
		config.PublicURL = "https://" + h.HTTP
	}
	if config.Webhook.URL != "" && config.Webhook.Secret == "" {
		config.Webhook.Secret, err = home.ReadOrCreate(h.config.Home.Key("webhook"), func() (string, error) { return "whsec_" + seal.Random(), nil })
		if err != nil {
			return err
		}
	}
	h.Gateway, err = gateway.New(ctx, config)
	return err
}

func (h *Host) serveGRPC(server *grpc.Server) {
	status := health.NewServer()
	status.SetServingStatus(ahcpv1.CommandService_ServiceDesc.ServiceName, grpc_health_v1.HealthCheckResponse_SERVING)
	grpc_health_v1.RegisterHealthServer(server, status)
	reflection.Register(server)

	var serving sync.WaitGroup
	serving.Go(func() { h.served(server.Serve(h.inner)) })
	serving.Go(func() { h.served(server.Serve(h.grpcListener)) })
	h.onStopDo(func() {
		status.Shutdown()
		h.gate.EndStreams()
		defer time.AfterFunc(lastWords, server.Stop).Stop()
		server.GracefulStop()
		serving.Wait()
	})
}

func (h *Host) serveHTTP(handler http.Handler) {
	// Ending this context ends the requests that would wait for ever, such as an MCP client's event stream.
	requests, endRequests := context.WithCancel(context.Background())
	server := &http.Server{
		Handler:           handler,
		BaseContext:       func(net.Listener) context.Context { return requests },
		ReadHeaderTimeout: 30 * time.Second,
		IdleTimeout:       5 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(h.config.Logger.Handler(), slog.LevelWarn),
	}
	var serving sync.WaitGroup
	serving.Go(func() { h.served(server.Serve(h.httpListener)) })
	h.onStop(func() error {
		defer serving.Wait()
		defer endRequests()
		// An MCP answer is written by its request's goroutine a moment after the call has ended.
		defer time.AfterFunc(lastWords/10, endRequests).Stop()
		ctx, cancel := context.WithTimeout(context.Background(), lastWords)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			return server.Close()
		}
		return nil
	})
}

// served stops the host if one of its listeners has failed.
func (h *Host) served(err error) {
	if err != nil && !errors.Is(err, http.ErrServerClosed) && !errors.Is(err, grpc.ErrServerStopped) {
		h.config.Logger.Error("a listener failed", "cause", err)
		h.askStop()
	}
}
