package gateway

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/auth"
	"github.com/ahcp-mesh/ahcp/surface"
)

// tokenService gives out and takes back credentials.
type tokenService struct{ tokens *auth.Tokens }

func (s tokenService) CreateToken(ctx context.Context, request *ahcpv1.CreateTokenRequest) (*ahcpv1.CreateTokenResponse, error) {
	p := auth.Principal{Name: request.GetName(), Role: auth.Role(request.GetRole()), AGIN: request.GetAginId(), Allow: request.GetAllow()}
	if ttl := request.GetTtl(); ttl != nil {
		if ttl.AsDuration() <= 0 {
			return nil, surface.Errorf(surface.InvalidArgument, "a token's time to live must be more than zero")
		}
		p.ExpiresAt = time.Now().Add(ttl.AsDuration()).UTC()
	}
	token, record, err := s.tokens.Create(ctx, p)
	if err != nil {
		return nil, err
	}
	return &ahcpv1.CreateTokenResponse{Token: token, Info: tokenInfo(record)}, nil
}

func (s tokenService) ListTokens(context.Context, *ahcpv1.ListTokensRequest) (*ahcpv1.ListTokensResponse, error) {
	response := &ahcpv1.ListTokensResponse{}
	for _, entry := range s.tokens.List() {
		response.Tokens = append(response.Tokens, tokenInfo(entry.Value))
	}
	return response, nil
}

func (s tokenService) RevokeToken(ctx context.Context, request *ahcpv1.RevokeTokenRequest) (*ahcpv1.RevokeTokenResponse, error) {
	record, err := s.tokens.Revoke(ctx, request.GetName())
	return &ahcpv1.RevokeTokenResponse{Info: tokenInfo(record)}, err
}

func tokenInfo(t auth.Token) *ahcpv1.TokenInfo {
	timestamp := func(at time.Time) *timestamppb.Timestamp {
		if at.IsZero() {
			return nil
		}
		return timestamppb.New(at)
	}
	return &ahcpv1.TokenInfo{
		Name:      t.Name,
		Role:      string(t.Role),
		AginId:    t.AGIN,
		Allow:     t.Allow,
		CreatedAt: timestamp(t.CreatedAt),
		ExpiresAt: timestamp(t.ExpiresAt),
		RevokedAt: timestamp(t.RevokedAt),
	}
}
