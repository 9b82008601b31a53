package gateway

import (
	"cmp"
	"context"

	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/wire"
	"github.com/ahcp-mesh/ahcp/surface"
)

// commandService is the gRPC transport, which also carries the CLI and the Go client.
type commandService struct{ *Gateway }

func (s commandService) Call(ctx context.Context, request *ahcpv1.CallRequest) (*ahcpv1.CallResponse, error) {
	return s.call(ctx, request, nil), nil
}

func (s commandService) CallWithProgress(request *ahcpv1.CallWithProgressRequest, stream ahcpv1.CommandService_CallWithProgressServer) error {
	envelope := s.call(stream.Context(), request.GetCall(), func(p surface.Progress) {
		// A failed send ends the stream, and with it the call.
		_ = stream.Send(&ahcpv1.CallWithProgressResponse{News: &ahcpv1.CallWithProgressResponse_Progress{Progress: wire.ProgressToProto(p)}})
	})
	return stream.Send(&ahcpv1.CallWithProgressResponse{News: &ahcpv1.CallWithProgressResponse_Envelope{Envelope: envelope}})
}

func (s commandService) call(ctx context.Context, request *ahcpv1.CallRequest, onProgress func(surface.Progress)) *ahcpv1.CallResponse {
	c := &call{Request: wire.RequestFromProto(request), origin: origin{
		transport: "grpc",
		token:     wire.BearerToken(wire.Header(ctx, wire.HeaderAuthorization)),
		claim:     wire.Header(ctx, wire.HeaderAGIN),
	}}
	c.CallID = cmp.Or(c.CallID, wire.Header(ctx, wire.HeaderCallID))
	c.Session = cmp.Or(c.Session, wire.Header(ctx, wire.HeaderSession))
	c.Principal = cmp.Or(c.Principal, wire.Header(ctx, wire.HeaderPrincipal))
	c.OnProgress = onProgress
	return wire.EnvelopeToProto(s.serve(ctx, c))
}
