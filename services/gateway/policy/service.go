package policy

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/timestamppb"

	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/auth"
	"github.com/ahcp-mesh/ahcp/internal/store"
	"github.com/ahcp-mesh/ahcp/surface"
)

// Config is what the service needs.
type Config struct {
	Store *store.Store
	// Mode is the one that the gateway was started with, or empty. A policy can be stricter, and not laxer.
	Mode Mode
	// Describe resolves and validates a call as the pipeline would. It leaves Agent and Session empty.
	Describe func(commandID string, args []byte) (Call, error)
	Logger   *slog.Logger
}

// Service is the PolicyService, and holds the policy in force.
type Service struct {
	config  Config
	stored  *store.Mirror[record]
	current atomic.Pointer[Policy]
}

const key = "policy"

type record struct {
	Document string    `json:"document"`
	SetBy    string    `json:"set_by"`
	SetAt    time.Time `json:"set_at"`
}

// New loads the stored policy, and follows every change that any gateway makes to it.
func New(ctx context.Context, config Config) (*Service, error) {
	if err := config.Mode.Check(); err != nil {
		return nil, err
	}
	s := &Service{config: config}
	s.load(store.Entry[record]{})
	var err error
	s.stored, err = store.OpenMirror(ctx, config.Store, store.BucketConfig{Name: "policy"}, s.load)
	return s, err
}

func (s *Service) load(entry store.Entry[record]) {
	p, err := Compile(cmp.Or(entry.Value.Document, "{}"), s.config.Mode)
	if err != nil {
		// Another release stored it. To go on with an older or an empty policy could allow what this one denies.
		s.config.Logger.Error("the stored policy cannot be used, so every call is denied until another is set", "cause", err)
		p, _ = Compile(fmt.Sprintf(`rules: [{name: unusable policy, when: "true", effect: deny, reason: %q}]`,
			"this gateway cannot use the stored policy; an operator must set another"), s.config.Mode)
	}
	s.current.Store(p)
}

// Register adds the service to a server.
func (s *Service) Register(server grpc.ServiceRegistrar) {
	ahcpv1.RegisterPolicyServiceServer(server, s)
}

// Current returns the policy in force.
func (s *Service) Current() *Policy { return s.current.Load() }

// SetPolicy replaces the policy.
func (s *Service) SetPolicy(ctx context.Context, request *ahcpv1.SetPolicyRequest) (*ahcpv1.SetPolicyResponse, error) {
	p, err := Compile(request.GetDocument(), s.config.Mode)
	if err != nil {
		return nil, err
	}
	_, err = s.stored.Modify(ctx, key, func(r *record, _ bool) error {
		*r = record{Document: request.GetDocument(), SetBy: auth.FromContext(ctx).Name, SetAt: time.Now().UTC()}
		return nil
	})
	return &ahcpv1.SetPolicyResponse{Mode: string(p.Mode), Rules: int32(len(p.Rules))}, err
}

// GetPolicy returns the policy in force.
func (s *Service) GetPolicy(context.Context, *ahcpv1.GetPolicyRequest) (*ahcpv1.GetPolicyResponse, error) {
	response := &ahcpv1.GetPolicyResponse{Mode: string(s.Current().Mode)}
	if r, ok := s.stored.Lookup(key); ok {
		response.Document, response.SetBy, response.SetAt = r.Document, r.SetBy, timestamppb.New(r.SetAt)
	}
	return response, nil
}

// TestPolicy explains what would be decided for a call.
func (s *Service) TestPolicy(_ context.Context, request *ahcpv1.TestPolicyRequest) (*ahcpv1.TestPolicyResponse, error) {
	call, err := s.config.Describe(request.GetCommandId(), request.GetArgs())
	if err != nil {
		return nil, err
	}
	call.Agent, call.Session = request.GetAgent(), cmp.Or(request.GetSession(), surface.DefaultSession)
	p := s.Current()
	if request.Document != nil {
		if p, err = Compile(request.GetDocument(), s.config.Mode); err != nil {
			return nil, err
		}
	}
	decision, steps := p.Explain(call)
	return &ahcpv1.TestPolicyResponse{Effect: string(decision.Effect), Rule: decision.Rule, Reason: decision.Reason, Steps: steps}, nil
}
