package gateway

import (
	"context"
	"errors"
	"net/http"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/toolcall"
	"github.com/ahcp-mesh/ahcp/internal/wire"
	"github.com/ahcp-mesh/ahcp/surface"
)

// translator serves the routes of proto/http.yaml by calling their RPCs.
func (g *Gateway) translator(ctx context.Context, mesh grpc.ClientConnInterface) (http.Handler, error) {
	mux := runtime.NewServeMux(
		runtime.WithMarshalerOption(runtime.MIMEWildcard, &marshaler{}),
		runtime.WithOutgoingHeaderMatcher(func(string) (string, bool) { return "", false }),
		runtime.WithErrorHandler(func(_ context.Context, _ *runtime.ServeMux, _ runtime.Marshaler, w http.ResponseWriter, r *http.Request, err error) {
			g.writeFailure(w, r, wire.FromStatus(err))
		}),
		runtime.WithRoutingErrorHandler(func(_ context.Context, _ *runtime.ServeMux, _ runtime.Marshaler, w http.ResponseWriter, r *http.Request, _ int) {
			g.writeFailure(w, r, surface.Errorf(surface.NotFound,
				"there is no route %.16s %.256q; a command is called with POST /ahcp/v1/commands/{command_id}", r.Method, r.URL.Path))
		}),
		runtime.WithDisablePathLengthFallback(),
	)
	err := errors.Join(
		ahcpv1.RegisterApprovalServiceHandlerClient(ctx, mux, ahcpv1.NewApprovalServiceClient(mesh)),
		ahcpv1.RegisterArtifactServiceHandlerClient(ctx, mux, ahcpv1.NewArtifactServiceClient(mesh)),
		ahcpv1.RegisterAuditServiceHandlerClient(ctx, mux, ahcpv1.NewAuditServiceClient(mesh)),
		ahcpv1.RegisterDiscoveryServiceHandlerClient(ctx, mux, ahcpv1.NewDiscoveryServiceClient(mesh)),
		ahcpv1.RegisterHostServiceHandlerClient(ctx, mux, ahcpv1.NewHostServiceClient(mesh)),
		ahcpv1.RegisterPolicyServiceHandlerClient(ctx, mux, ahcpv1.NewPolicyServiceClient(mesh)),
		ahcpv1.RegisterRegistryServiceHandlerClient(ctx, mux, ahcpv1.NewRegistryServiceClient(mesh)),
		ahcpv1.RegisterTokenServiceHandlerClient(ctx, mux, ahcpv1.NewTokenServiceClient(mesh)),
		ahcpv1.RegisterValidatorServiceHandlerClient(ctx, mux, ahcpv1.NewValidatorServiceClient(mesh)),
	)
	return http.MaxBytesHandler(mux, toolcall.MaxText), err
}

// asSender is a connection on which each RPC carries the credential of an HTTP request.
type asSender struct {
	mesh   grpc.ClientConnInterface
	header http.Header
}

func (s asSender) Invoke(ctx context.Context, method string, request, response any, options ...grpc.CallOption) error {
	return s.mesh.Invoke(s.sign(ctx), method, request, response, options...)
}

func (s asSender) NewStream(ctx context.Context, stream *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	return s.mesh.NewStream(s.sign(ctx), stream, method, options...)
}

func (s asSender) sign(ctx context.Context) context.Context {
	return metadata.AppendToOutgoingContext(ctx, wire.HeaderAuthorization, s.header.Get("Authorization"))
}

// marshaler reads requests as protojson does, and writes responses as wire.JSON does.
type marshaler struct{ runtime.JSONPb }

// Marshal writes a response whose only field is the bytes "document" as that document.
func (m *marshaler) Marshal(v any) ([]byte, error) {
	message, ok := v.(proto.Message)
	if !ok {
		return m.JSONPb.Marshal(v)
	}
	if response, ok := v.(interface{ GetDocument() []byte }); ok && message.ProtoReflect().Descriptor().Fields().Len() == 1 {
		return response.GetDocument(), nil
	}
	return wire.JSON(message, nil)
}
