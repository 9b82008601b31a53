package gateway

import (
	"cmp"
	"context"

	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/wire"
)

// commandService is the gRPC transport, which also carries the CLI and the Go client.
type commandService struct{ *Gateway }

func (s commandService) Call(ctx context.Context, request *ahcpv1.CallRequest) (*ahcpv1.CallResponse, error) {
	c := &call{Request: wire.RequestFromProto(request), origin: origin{
		transport: "grpc",
		token:     wire.BearerToken(wire.Header(ctx, wire.HeaderAuthorization)),
		claim:     wire.Header(ctx, wire.HeaderAGIN),
	}}
	c.CallID = cmp.Or(c.CallID, wire.Header(ctx, wire.HeaderCallID))
	c.Session = cmp.Or(c.Session, wire.Header(ctx, wire.HeaderSession))
	c.Principal = cmp.Or(c.Principal, wire.Header(ctx, wire.HeaderPrincipal))
	return wire.EnvelopeToProto(s.serve(ctx, c)), nil
}
