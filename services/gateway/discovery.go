package gateway

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"

	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/auth"
	"github.com/ahcp-mesh/ahcp/services/gateway/catalog"
	"github.com/ahcp-mesh/ahcp/surface"
)

// discoveryService shows a caller the commands that its grants cover.
type discoveryService struct{ *Gateway }

func (s discoveryService) GetSurface(ctx context.Context, request *ahcpv1.GetSurfaceRequest) (*ahcpv1.GetSurfaceResponse, error) {
	visible := auth.FromContext(ctx).Granted
	var view *surface.Package
	var err error
	if request.GetName() == "" {
		view, err = s.catalog.Merge(visible, s.router.Serves)
	} else if named, ok := s.catalog.Surface(request.GetName()); ok && named.Name != surface.Reserved {
		view = named.View(visible, s.router.Serves)
	}
	if err != nil {
		return nil, err
	} else if view == nil {
		return nil, surface.Errorf(surface.NotFound, "there is no surface %.64q that this token may use", request.GetName())
	}
	document, err := json.Marshal(view)
	return &ahcpv1.GetSurfaceResponse{Document: document}, err
}

func (s discoveryService) ListCommands(ctx context.Context, request *ahcpv1.ListCommandsRequest) (*ahcpv1.ListCommandsResponse, error) {
	start, err := strconv.Atoi(cmp.Or(request.GetCursor(), "0"))
	if err != nil || start < 0 {
		return nil, surface.Errorf(surface.InvalidArgument, "the cursor is not one that an earlier page gave")
	}
	caller := auth.FromContext(ctx)
	found := s.catalog.Search(request.GetQuery(), func(c *catalog.Command) bool {
		return (c.Core || !request.GetCore()) && caller.Granted(c.ID) && (len(request.GetMatch()) == 0 || surface.MatchAny(request.GetMatch(), c.ID))
	})
	if request.GetCore() {
		found = slices.Concat(s.ownCommands(), found)
	}

	response := &ahcpv1.ListCommandsResponse{}
	start = min(start, len(found))
	end := min(start+pageSize(request.GetPageSize()), len(found))
	for _, c := range found[start:end] {
		info := &ahcpv1.CommandInfo{
			Id:          c.ID,
			Title:       c.Title,
			Description: c.Description,
			HumanPaths:  c.HumanPaths,
			SideEffects: c.SideEffects,
			Sensitivity: string(c.Sensitivity),
		}
		if request.GetSchemas() {
			info.InputSchema, info.OutputSchema = c.Declared.InputSchema, c.Declared.OutputSchema
		}
		response.Commands = append(response.Commands, info)
	}
	if end < len(found) {
		response.NextCursor = strconv.Itoa(end)
	}
	return response, nil
}

func pageSize(requested int32) int {
	if requested <= 0 {
		return 50
	}
	return min(int(requested), 1000)
}
