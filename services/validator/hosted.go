package validator

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/grpc/metadata"

	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/audit"
	"github.com/ahcp-mesh/ahcp/internal/auth"
	"github.com/ahcp-mesh/ahcp/internal/store"
	"github.com/ahcp-mesh/ahcp/internal/wire"
	"github.com/ahcp-mesh/ahcp/surface"
)

const (
	scratchSession = "verify"
	// scratchLife is how long the agent of a verification exists.
	scratchLife = 6 * time.Hour
	// routeLag is how long a gateway may take to reach an executor that the registry knows. Until then, a call that found
	// none, and so did nothing, is made again.
	routeLag = time.Second
)

// hosted is the active revision of a surface.
type hosted struct {
	*ahcpv1.DescribeSurfaceResponse
	name string
	// served holds its commands, each true if a live executor serves it.
	served map[string]bool
}

func (s *Service) describe(ctx context.Context, name string) (hosted, error) {
	described, err := s.registry.DescribeSurface(ctx, &ahcpv1.DescribeSurfaceRequest{Name: name})
	if err != nil {
		return hosted{}, wire.FromStatus(err)
	}
	p, err := surface.Parse(described.GetDocument())
	if err != nil {
		return hosted{}, err
	}
	h := hosted{described, name, make(map[string]bool, len(p.Commands))}
	for _, command := range p.Commands {
		h.served[command.ID] = true
	}
	for _, id := range described.GetUnserved() {
		h.served[id] = false
	}
	return h, nil
}

// encode writes a report on h. The host keeps a package as one line, so its problems go by their pointers alone.
func (h hosted) encode(report *Report) ([]byte, error) {
	problems := report.Problems
	report.Surface, report.Revision, report.Problems, report.Errors, report.Warnings = h.name, h.GetRevision(), nil, nil, nil
	for _, problem := range problems {
		problem.Line = 0
		report.add(problem)
	}
	return report.JSON()
}

// Verify runs the parity tasks of a surface, and keeps the report.
func (s *Service) Verify(request *ahcpv1.VerifyRequest, stream ahcpv1.ValidatorService_VerifyServer) error {
	ctx := stream.Context()
	h, err := s.describe(ctx, request.GetName())
	if err != nil {
		return err
	}
	report, err := s.runTasks(ctx, h, func(p Progress) {
		// A send fails only once the stream has ended, and so has ctx.
		_ = stream.Send(&ahcpv1.VerifyResponse{News: &ahcpv1.VerifyResponse_Progress{Progress: &ahcpv1.TaskProgress{
			TaskId: p.Task.ID, Status: string(p.Task.Status), Failure: p.Task.Failure, Output: p.Output, Done: int32(p.Done), Total: int32(p.Total),
		}}})
	})
	if err != nil {
		return err
	}
	if now, err := s.describe(ctx, h.name); err != nil {
		return err
	} else if now.GetRevision() != h.GetRevision() {
		return surface.Errorf(surface.Conflict, "another revision of %s became active while its tasks ran: verify it again", h.name)
	}
	text, err := h.encode(report)
	if err == nil {
		err = s.archive.put(ctx, h.name, h.GetRevision(), text)
	}
	if err != nil {
		return err
	}
	return stream.Send(&ahcpv1.VerifyResponse{News: &ahcpv1.VerifyResponse_Report{Report: text}})
}

// runTasks makes an agent that is approved for this surface alone, runs the tasks as that agent, and erases its session.
// The agent's token never leaves the mesh, so the only calls that it makes are the steps of the revision that was audited.
func (s *Service) runTasks(ctx context.Context, h hosted, progress func(Progress)) (*Report, error) {
	id := strings.ToLower(rand.Text())
	agent := auth.Principal{
		Name: "ahcp:verify", Role: auth.Agent, AGIN: "agin_verify_" + id,
		Allow: []string{h.name, h.name + ".*"}, Preapproved: true, ExpiresAt: time.Now().Add(scratchLife),
	}
	event := audit.NewEvent(audit.TypeChange, auth.FromContext(ctx))
	event.Method, event.Revision = ahcpv1.ValidatorService_Verify_FullMethodName, h.GetRevision()
	event.Agent, event.Session = agent.AGIN, scratchSession
	event.Message = fmt.Sprintf("approved the commands of %s for a throw-away agent, to verify it", h.name)
	var encodeErr error
	event.Args, encodeErr = json.Marshal(map[string]string{"name": h.name})
	token, mintErr := auth.Mint(s.config.Keys, agent)
	if err := errors.Join(encodeErr, mintErr); err != nil {
		return nil, err
	}
	if err := s.config.Trail.RecordDurably(ctx, event); err != nil {
		return nil, err
	}
	defer s.eraseSession(ctx, h.name, agent.AGIN)

	commands, start := ahcpv1.NewCommandServiceClient(s.config.Gateway), time.Now()
	call := func(ctx context.Context, commandID string, args jsontext.Value) surface.Envelope {
		ctx = metadata.AppendToOutgoingContext(ctx, wire.HeaderAuthorization, "Bearer "+token)
		for ; ; time.Sleep(routeLag / 100) {
			response, err := commands.Call(ctx, &ahcpv1.CallRequest{CommandId: commandID, Args: args, Session: scratchSession})
			if err != nil {
				return surface.Failure(commandID, "", wire.FromStatus(err))
			}
			if response.GetCode() != string(surface.Unavailable) || !h.served[commandID] || time.Since(start) > routeLag {
				return wire.EnvelopeFromProto(response)
			}
		}
	}
	return Verify(ctx, Trial{Document: h.GetDocument(), Catalog: h.served, Call: call, Progress: progress})
}

func (s *Service) eraseSession(ctx context.Context, surfaceName, agent string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	request := &ahcpv1.CloseSessionRequest{Surface: surfaceName, Agent: agent, Session: scratchSession, Erase: true}
	if _, err := ahcpv1.NewSessionServiceClient(s.config.Mesh).CloseSession(ctx, request); err != nil {
		s.config.Logger.Warn("the scratch session of a verification was not erased", "surface", surfaceName, "agent", agent, "cause", err)
	}
}

// GetReport returns the last verification of a surface's active revision, or else validates it now.
func (s *Service) GetReport(ctx context.Context, request *ahcpv1.GetReportRequest) (*ahcpv1.GetReportResponse, error) {
	h, err := s.describe(ctx, request.GetName())
	if err != nil {
		return nil, err
	}
	for id := range h.served {
		if !auth.FromContext(ctx).Granted(id) {
			return nil, surface.Errorf(surface.PermissionDenied, "the token's grants do not cover all of the surface %q", h.name)
		}
	}
	text, err := s.archive.get(ctx, h.name, h.GetRevision())
	if errors.Is(err, store.ErrNotFound) {
		text, err = s.lastLive.of(h)
	}
	return &ahcpv1.GetReportResponse{Document: text}, err
}

// liveReport remembers one validation, because anybody may ask for the sample's report, as often as they like.
type liveReport struct {
	mu   sync.Mutex
	key  string
	text []byte
}

func (l *liveReport) of(h hosted) ([]byte, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if key := fmt.Sprint(h.GetRevision(), h.GetUnserved()); key != l.key {
		report, _ := Validate(h.GetDocument(), Options{Catalog: h.served})
		text, err := h.encode(report)
		if err != nil {
			return nil, err
		}
		l.key, l.text = key, text
	}
	return l.text, nil
}
