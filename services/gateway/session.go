package gateway

import (
	"context"

	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/services/gateway/route"
	"github.com/ahcp-mesh/ahcp/surface"
)

// sessionService lets an operator end an agent's session.
type sessionService struct{ router *route.Router }

func (s sessionService) CloseSession(ctx context.Context, request *ahcpv1.CloseSessionRequest) (*ahcpv1.CloseSessionResponse, error) {
	if request.GetSurface() == "" || request.GetAgent() == "" || request.GetSession() == "" {
		return nil, surface.Errorf(surface.InvalidArgument, "name the surface, the agent and the session")
	}
	end := &ahcpv1.EndSession{Agent: request.GetAgent(), Session: request.GetSession(), Erase: request.GetErase()}
	return &ahcpv1.CloseSessionResponse{}, s.router.EndSession(ctx, request.GetSurface(), end)
}
