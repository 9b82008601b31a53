package access

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path"
	"runtime/debug"

	middleware "github.com/grpc-ecosystem/go-grpc-middleware/v2"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/recovery"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/ahcp-mesh/ahcp/internal/audit"
	"github.com/ahcp-mesh/ahcp/internal/auth"
	"github.com/ahcp-mesh/ahcp/internal/wire"
	"github.com/ahcp-mesh/ahcp/surface"
)

// Gate stands before every RPC.
type Gate struct {
	authenticator *auth.Authenticator
	trail         *audit.Trail
	logger        *slog.Logger
	table         map[string]rule

	// open ends when the server is stopping, and the streams with it.
	open  context.Context
	close context.CancelFunc
}

// NewGate returns a gate.
func NewGate(authenticator *auth.Authenticator, trail *audit.Trail, logger *slog.Logger) *Gate {
	g := &Gate{authenticator: authenticator, trail: trail, logger: logger, table: table()}
	g.open, g.close = context.WithCancel(context.Background())
	return g
}

// ServerOptions installs the gate. Recovery comes second, so that a panic is logged and answered like any internal error.
func (g *Gate) ServerOptions() []grpc.ServerOption {
	panics := recovery.WithRecoveryHandler(func(cause any) error { return fmt.Errorf("panic: %v\n%s", cause, debug.Stack()) })
	return []grpc.ServerOption{
		grpc.ChainUnaryInterceptor(g.unary, recovery.UnaryServerInterceptor(panics)),
		grpc.ChainStreamInterceptor(g.stream, recovery.StreamServerInterceptor(panics)),
	}
}

// EndStreams ends every stream, which would otherwise keep a server from stopping.
func (g *Gate) EndStreams() { g.close() }

func (g *Gate) unary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	rule := g.table[info.FullMethod]
	ctx, err := g.admit(ctx, info.FullMethod, rule)
	if err != nil {
		return nil, g.toStatus(info.FullMethod, err)
	}
	if rule.change {
		// Written ahead, so that no crash leaves a change without its event.
		change := g.event(ctx, audit.TypeChange, info.FullMethod)
		change.Args = summarize(request.(proto.Message))
		if err := g.trail.RecordDurably(ctx, change); err != nil {
			return nil, g.toStatus(info.FullMethod, err)
		}
	}
	response, err := handler(ctx, request)
	if err != nil && rule.change {
		g.recordFailure(ctx, audit.TypeChangeFailed, info.FullMethod, err)
	} else if surface.CodeOf(err) == surface.PermissionDenied {
		g.recordFailure(ctx, audit.TypeRefused, info.FullMethod, err)
	}
	return response, g.toStatus(info.FullMethod, err)
}

func (g *Gate) stream(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	rule := g.table[info.FullMethod]
	ctx, err := g.admit(stream.Context(), info.FullMethod, rule)
	if err != nil {
		return g.toStatus(info.FullMethod, err)
	}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	defer context.AfterFunc(g.open, func() { end(surface.Errorf(surface.Unavailable, "the host is stopping")) })()
	if !rule.open {
		go func() { end(g.authenticator.AwaitEnd(ctx, tokenOf(ctx))) }()
	}

	wrapped := middleware.WrapServerStream(stream)
	wrapped.WrappedContext = ctx
	if err = handler(server, wrapped); err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return g.toStatus(info.FullMethod, err)
}

func tokenOf(ctx context.Context) string {
	return wire.BearerToken(wire.Header(ctx, wire.HeaderAuthorization))
}

// admit returns a context that carries the caller.
func (g *Gate) admit(ctx context.Context, method string, rule rule) (context.Context, error) {
	if rule.open {
		return ctx, nil
	}
	principal, err := g.authenticator.Authenticate(ctx, tokenOf(ctx))
	if err == nil {
		ctx = auth.NewContext(ctx, principal)
		if _, listed := g.table[method]; !listed || !principal.Is(auth.Admin, auth.Mesh) && !principal.Is(rule.roles...) {
			err = surface.Errorf(surface.PermissionDenied, "the role %s may not call %s; it is for %v",
				principal.Role, path.Base(method), append([]auth.Role{auth.Admin}, rule.roles...))
		}
	}
	if err != nil {
		g.recordFailure(ctx, audit.TypeRefused, method, err)
	}
	return ctx, err
}

func (g *Gate) event(ctx context.Context, eventType, method string) audit.Event {
	event := audit.NewEvent(eventType, auth.FromContext(ctx))
	event.Method = method
	return event
}

func (g *Gate) recordFailure(ctx context.Context, eventType, method string, err error) {
	if eventType == audit.TypeRefused && g.trail.Admit(ctx) != nil {
		return
	}
	event := g.event(ctx, eventType, method)
	public, _ := wire.Public(err)
	event.Failed(public.Code, public.Message)
	g.trail.Record(event)
}

// toStatus is the one place where a service's error becomes a gRPC error.
func (g *Gate) toStatus(method string, err error) error {
	if err == nil {
		return nil
	}
	// The health and reflection services answer with gRPC errors of their own.
	if _, isStatus := errors.AsType[wire.StatusError](err); isStatus && g.table[method].open {
		return err
	}
	public, whole := wire.Public(err)
	if !whole {
		g.logger.Error("an RPC failed", "method", method, "cause", err)
	}
	return wire.ToStatus(public)
}
