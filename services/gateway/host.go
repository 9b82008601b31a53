package gateway

import (
	"context"
	"os"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/netguard"
	"github.com/ahcp-mesh/ahcp/internal/store"
	"github.com/ahcp-mesh/ahcp/internal/version"
	"github.com/ahcp-mesh/ahcp/surface"
)

// hostService is the operator's view of the process, and keeps the network guard's exceptions.
type hostService struct {
	*Gateway
	startedAt time.Time
	// fixed holds the exceptions that the gateway was started with, and stored those from AllowHost.
	fixed  []string
	stored *store.Mirror[exceptions]
}

const exceptionsKey = "exceptions"

type exceptions struct {
	Allow []string `json:"allow"`
}

func newHostService(ctx context.Context, g *Gateway) (*hostService, error) {
	s := &hostService{Gateway: g, startedAt: time.Now()}
	for _, text := range g.config.AllowHosts {
		exception, err := netguard.ParseException(text)
		if err != nil {
			return nil, err
		}
		s.fixed = append(s.fixed, exception.String())
	}
	s.apply(store.Entry[exceptions]{})
	var err error
	s.stored, err = store.OpenMirror(ctx, g.config.Store, store.BucketConfig{Name: "network"}, s.apply)
	return s, err
}

func (s *hostService) apply(stored store.Entry[exceptions]) {
	s.router.SetNetwork(&ahcpv1.NetworkRules{
		Allow:       s.allowed(stored.Value),
		OnlyAllowed: s.config.OnlyAllowedHosts,
		Own:         append([]string{s.config.HTTP, s.config.GRPC}, s.config.OtherListeners...),
	})
}

func (s *hostService) allowed(stored exceptions) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.fixed, stored.Allow))))
}

func (s *hostService) GetStatus(context.Context, *ahcpv1.GetStatusRequest) (*ahcpv1.GetStatusResponse, error) {
	stored, _ := s.stored.Lookup(exceptionsKey)
	return &ahcpv1.GetStatusResponse{
		Version:          version.String(),
		StartedAt:        timestamppb.New(s.startedAt),
		Http:             s.config.HTTP,
		Grpc:             s.config.GRPC,
		Pid:              int32(os.Getpid()),
		AllowedHosts:     s.allowed(stored),
		OnlyAllowedHosts: s.config.OnlyAllowedHosts,
		Mode:             string(s.policy.Current().Mode),
	}, nil
}

func (s *hostService) Stop(context.Context, *ahcpv1.StopRequest) (*ahcpv1.StopResponse, error) {
	s.config.Stop()
	return &ahcpv1.StopResponse{}, nil
}

func (s *hostService) AllowHost(ctx context.Context, request *ahcpv1.AllowHostRequest) (*ahcpv1.AllowHostResponse, error) {
	exception, err := netguard.ParseException(request.GetHost())
	if err != nil {
		return nil, surface.Errorf(surface.InvalidArgument, "%v", err)
	}
	host := exception.String()
	if request.GetRemove() && slices.Contains(s.fixed, host) {
		return nil, surface.Errorf(surface.Conflict, "%s is allowed by --allow-host: start the host without that flag to remove it", host)
	}
	entry, err := s.stored.Modify(ctx, exceptionsKey, func(stored *exceptions, _ bool) error {
		switch i := slices.Index(stored.Allow, host); {
		case request.GetRemove() && i < 0:
			return surface.Errorf(surface.NotFound, "%s is not an exception; those are %v", host, s.allowed(*stored))
		case request.GetRemove():
			stored.Allow = slices.Delete(stored.Allow, i, i+1)
		case i < 0:
			stored.Allow = append(stored.Allow, host)
		}
		return nil
	})
	return &ahcpv1.AllowHostResponse{AllowedHosts: s.allowed(entry.Value)}, err
}
