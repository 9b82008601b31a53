package gateway

import (
	"context"
	"strings"

	"github.com/go-json-experiment/json"
	"google.golang.org/grpc/metadata"

	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/audit"
	"github.com/ahcp-mesh/ahcp/surface"
)

// auditService reads the audit trail.
type auditService struct{ trail *audit.Trail }

func (s auditService) ListEvents(ctx context.Context, request *ahcpv1.ListEventsRequest) (*ahcpv1.ListEventsResponse, error) {
	filter, err := eventFilter(request.GetFilter())
	if err != nil {
		return nil, err
	}
	events, next, err := s.trail.List(ctx, filter, pageSize(request.GetPageSize()), request.GetCursor())
	return &ahcpv1.ListEventsResponse{Events: events, NextCursor: next}, err
}

func (s auditService) StreamEvents(request *ahcpv1.StreamEventsRequest, stream ahcpv1.AuditService_StreamEventsServer) error {
	filter, err := eventFilter(request.GetFilter())
	if err != nil {
		return err
	}
	return s.trail.Stream(stream.Context(), filter, request.GetFollow(),
		func() error { return stream.SendHeader(metadata.MD{}) },
		func(lines []byte) error { return stream.Send(&ahcpv1.StreamEventsResponse{Lines: lines}) })
}

func (s auditService) GetCheckpoint(ctx context.Context, _ *ahcpv1.GetCheckpointRequest) (*ahcpv1.GetCheckpointResponse, error) {
	checkpoint, err := s.trail.Checkpoint(ctx)
	if err != nil {
		return nil, err
	}
	document, err := json.Marshal(checkpoint)
	return &ahcpv1.GetCheckpointResponse{Document: document}, err
}

func eventFilter(f *ahcpv1.EventFilter) (audit.Filter, error) {
	filter := audit.Filter{Agent: f.GetAgent(), Command: f.GetCommand(), Type: f.GetType(), CallID: f.GetCallId()}
	if f.GetSince() != nil {
		filter.Since = f.GetSince().AsTime()
	}
	if f.GetCode() == "" {
		return filter, nil
	}
	filter.Code = surface.Code("ahcp." + strings.TrimPrefix(f.GetCode(), "ahcp."))
	if _, known := filter.Code.Info(); !known {
		return filter, surface.Errorf(surface.InvalidArgument, "%.64q is not a result code, as ahcp.permission_denied is", f.GetCode())
	}
	return filter, nil
}
