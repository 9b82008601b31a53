package validator

import (
	"context"
	"log/slog"

	"google.golang.org/grpc"

	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/audit"
	"github.com/ahcp-mesh/ahcp/internal/seal"
	"github.com/ahcp-mesh/ahcp/internal/store"
	"github.com/ahcp-mesh/ahcp/surface"
)

// Config is what the service needs.
type Config struct {
	Store *store.Store
	Keys  *seal.Keys
	Trail *audit.Trail
	// Mesh reaches the registry and a gateway with the mesh's own credential. Gateway reaches a gateway with none.
	Mesh, Gateway grpc.ClientConnInterface
	Logger        *slog.Logger
}

// Service is the ValidatorService.
type Service struct {
	config   Config
	registry ahcpv1.RegistryServiceClient
	archive  *archive
	lastLive liveReport
}

// New opens the service's reports.
func New(ctx context.Context, config Config) (*Service, error) {
	reports, err := openArchive(ctx, config.Store)
	return &Service{config: config, registry: ahcpv1.NewRegistryServiceClient(config.Mesh), archive: reports}, err
}

// Register adds the service to a server.
func (s *Service) Register(server grpc.ServiceRegistrar) {
	ahcpv1.RegisterValidatorServiceServer(server, s)
}

// Validate checks one package.
func (s *Service) Validate(_ context.Context, request *ahcpv1.ValidateRequest) (*ahcpv1.ValidateResponse, error) {
	options := Options{File: request.GetFile(), RequireFullCoverage: request.GetRequireFullParityCoverage()}
	var err error
	if len(request.GetHostCatalog()) > 0 {
		options.Catalog, err = ReadCatalog(request.GetHostCatalog())
	}
	if len(request.GetSchema()) > 0 && err == nil {
		options.Schema, err = ReadSchema(request.GetSchema())
	}
	if err != nil {
		return nil, surface.Errorf(surface.InvalidArgument, "%.1000s", err)
	}
	report, normalized := Validate(request.GetDocument(), options)
	text, err := report.JSON()
	return &ahcpv1.ValidateResponse{Ok: report.OK, Errors: report.Errors, Normalized: normalized, Report: text}, err
}
