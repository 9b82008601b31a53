package validator

import (
	"context"

	"google.golang.org/grpc"

	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
)

// Config is what the service needs.
type Config struct{}

// Service is the ValidatorService.
type Service struct{}

// New makes the service.
func New(Config) *Service { return &Service{} }

// Register adds the service to a server.
func (s *Service) Register(server grpc.ServiceRegistrar) {
	ahcpv1.RegisterValidatorServiceServer(server, s)
}

// Validate checks one package.
func (s *Service) Validate(_ context.Context, request *ahcpv1.ValidateRequest) (*ahcpv1.ValidateResponse, error) {
	report, normalized := Validate(request.GetDocument(), Options{})
	return &ahcpv1.ValidateResponse{Ok: report.OK, Errors: report.Errors, Normalized: normalized}, nil
}
