package gateway

import (
	"cmp"
	"context"
	"iter"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"google.golang.org/grpc/metadata"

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

type selector func(*catalog.Command) bool

// selects returns whether a command is one that the caller may use, and matches one of the globs if there are any.
func selects(ctx context.Context, globs []string) selector {
	caller := auth.FromContext(ctx)
	return func(c *catalog.Command) bool {
		return caller.Granted(c.ID) && (len(globs) == 0 || surface.MatchAny(globs, c.ID))
	}
}

func (s discoveryService) ListCommands(ctx context.Context, request *ahcpv1.ListCommandsRequest) (*ahcpv1.ListCommandsResponse, error) {
	page, next, err := s.page(request, selects(ctx, request.GetMatch()), pageSize(request.GetPageSize()))
	response := &ahcpv1.ListCommandsResponse{NextCursor: next}
	for _, c := range page {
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
	return response, err
}

// maxRanked is how deep a search can be paged.
const maxRanked = 2000

// page returns some commands, and the cursor of the next. In a list that is the last id, so a change of the catalog between
// two pages neither repeats nor skips a command. In a search it is a rank.
func (s discoveryService) page(request *ahcpv1.ListCommandsRequest, wanted selector, size int) ([]*catalog.Command, string, error) {
	cursor := request.GetCursor()
	lastID, isID := strings.CutPrefix(cursor, "after:")
	rank, notRank := strconv.Atoi(cmp.Or(cursor, "0"))
	switch ranked := strings.TrimSpace(request.GetQuery()) != ""; {
	case ranked && notRank == nil && rank >= 0 && rank < maxRanked:
		found := s.catalog.Search(request.GetQuery(), min(rank+size+1, maxRanked), wanted)
		if found = found[min(rank, len(found)):]; len(found) > size {
			return found[:size], strconv.Itoa(rank + size), nil
		}
		return found, "", nil
	case !ranked && request.GetCore() && cursor == "":
		own := s.ownCommands()
		return append(own, take(s.catalog.Core(sampleSurface), wanted, size-len(own))...), "", nil
	case !ranked && !request.GetCore() && (cursor == "" || isID):
		found := take(s.catalog.After(lastID), wanted, size+1)
		if len(found) > size {
			return found[:size], "after:" + found[size-1].ID, nil
		}
		return found, "", nil
	}
	return nil, "", surface.Errorf(surface.InvalidArgument, "the cursor is not one that an earlier page gave")
}

func take(commands iter.Seq[*catalog.Command], wanted selector, n int) (taken []*catalog.Command) {
	for c := range commands {
		if len(taken) >= n {
			break
		} else if wanted(c) {
			taken = append(taken, c)
		}
	}
	return taken
}

func (s discoveryService) WatchCommands(_ *ahcpv1.WatchCommandsRequest, stream ahcpv1.DiscoveryService_WatchCommandsServer) error {
	return s.catalog.Watch(stream.Context(),
		func() error { return stream.SendHeader(metadata.MD{}) },
		func() error { return stream.Send(&ahcpv1.WatchCommandsResponse{}) })
}

func pageSize(requested int32) int {
	if requested <= 0 {
		return 50
	}
	return min(int(requested), 1000)
}
