// Package validator checks surface packages.
package validator

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/grpc"

	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/surface"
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

// Validate checks that a package can be read and that its schemas compile.
func (s *Service) Validate(_ context.Context, request *ahcpv1.ValidateRequest) (*ahcpv1.ValidateResponse, error) {
	response := &ahcpv1.ValidateResponse{}
	p, err := surface.Parse(request.GetDocument())
	if err != nil {
		response.Errors = append(response.Errors, err.Error())
	} else {
		normalized := jsontext.Value(request.GetDocument()).Clone()
		if err := normalized.Compact(); err != nil {
			return nil, err
		}
		response.Normalized = normalized
		for _, command := range p.Commands {
			for _, schema := range []jsontext.Value{command.InputSchema, command.OutputSchema} {
				if _, err := surface.CompileSchema(schema); err != nil {
					response.Errors = append(response.Errors, fmt.Sprintf("%s: %v", command.ID, err))
				}
			}
		}
	}
	response.Ok = len(response.Errors) == 0
	return response, nil
}
