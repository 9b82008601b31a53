package approval

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/auth"
	"github.com/ahcp-mesh/ahcp/internal/store"
	"github.com/ahcp-mesh/ahcp/surface"
)

const maxNote = 1000

// Register adds the service to a server.
func (d *Desk) Register(server grpc.ServiceRegistrar) {
	ahcpv1.RegisterApprovalServiceServer(server, d)
}

func (d *Desk) show(a *approval) *ahcpv1.Approval { return a.toProto(d.URL(a.ID)) }

// ListApprovals lists the approvals of the commands that the caller's grants cover, oldest first.
func (d *Desk) ListApprovals(ctx context.Context, request *ahcpv1.ListApprovalsRequest) (*ahcpv1.ListApprovalsResponse, error) {
	entries := d.approvals.All()
	slices.SortFunc(entries, func(a, b store.Entry[approval]) int { return a.Value.RequestedAt.Compare(b.Value.RequestedAt) })
	response := &ahcpv1.ListApprovalsResponse{}
	for _, entry := range entries {
		if (request.GetAll() || entry.Value.in(Pending)) && auth.FromContext(ctx).Granted(entry.Value.CommandID) {
			response.Approvals = append(response.Approvals, d.show(&entry.Value))
		}
	}
	return response, nil
}

// WatchApprovals sends every pending approval, and then each new one and each change.
func (d *Desk) WatchApprovals(_ *ahcpv1.WatchApprovalsRequest, stream ahcpv1.ApprovalService_WatchApprovalsServer) error {
	if err := stream.SendHeader(metadata.MD{}); err != nil {
		return err
	}
	live := false
	return d.approvals.Watch(stream.Context(), func(entry store.Entry[approval]) error {
		if entry.Deleted || !live && !entry.Value.in(Pending) || !auth.FromContext(stream.Context()).Granted(entry.Value.CommandID) {
			return nil
		}
		return stream.Send(&ahcpv1.WatchApprovalsResponse{Approval: d.show(&entry.Value)})
	}, func() error {
		live = true
		return nil
	})
}

// Approve lets the call run once.
func (d *Desk) Approve(ctx context.Context, request *ahcpv1.ApproveRequest) (*ahcpv1.ApproveResponse, error) {
	shown, err := d.decide(ctx, request.GetId(), Approved, request.GetReason())
	return &ahcpv1.ApproveResponse{Approval: shown}, err
}

// Deny refuses the call.
func (d *Desk) Deny(ctx context.Context, request *ahcpv1.DenyRequest) (*ahcpv1.DenyResponse, error) {
	shown, err := d.decide(ctx, request.GetId(), Denied, request.GetReason())
	return &ahcpv1.DenyResponse{Approval: shown}, err
}

func (d *Desk) decide(ctx context.Context, id string, decision State, note string) (*ahcpv1.Approval, error) {
	if len(note) > maxNote {
		return nil, surface.Errorf(surface.TooLarge, "a reason is at most %d bytes", maxNote)
	}
	person := auth.FromContext(ctx)
	a, err := d.change(ctx, keyOf(id), func(a *approval) error {
		switch {
		case a.ID != id || id == "":
			return unknown(id)
		case !person.Granted(a.CommandID):
			return surface.Errorf(surface.PermissionDenied, "the token's grants do not cover this call's command: ask another approver")
		case decision == Approved && (person.AGIN == a.Agent || person.Name == a.Requester):
			return surface.Errorf(surface.PermissionDenied, "a call cannot be approved by whoever made it: ask another approver")
		case a.in(decision):
			return nil
		// An approval can be taken back until it is used.
		case !a.in(Pending) && !a.in(Approved):
			return surface.Errorf(surface.Conflict, "the approval is %s, so it can no longer be decided", a.shownState())
		}
		a.DecidedBy, a.Note, a.ExpiresAt = person.Name, note, time.Now().UTC().Add(d.TTL)
		a.move(decision, string(decision), d.Trail.Chain(), person, note)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return d.show(a), nil
}

func unknown(id string) error {
	return surface.Errorf(surface.NotFound, "there is no approval %.64q: `ahcp approval list` shows those that wait", id)
}

// maxWait bounds one AwaitApproval, so that it outlasts neither a proxy's patience nor, by much, its token.
const maxWait = 25 * time.Second

// AwaitApproval returns once an approval of the caller's is no longer pending, or after a while.
func (d *Desk) AwaitApproval(ctx context.Context, request *ahcpv1.AwaitApprovalRequest) (*ahcpv1.AwaitApprovalResponse, error) {
	for timeout := time.After(maxWait); ; {
		changed := d.approvals.Changed()
		a, _ := d.approvals.Lookup(keyOf(request.GetId()))
		if a.Agent != auth.FromContext(ctx).AGIN {
			return nil, unknown(request.GetId())
		}
		response := &ahcpv1.AwaitApprovalResponse{State: string(a.shownState())}
		if a.ID != request.GetId() {
			response.State = string(Expired)
		}
		if response.GetState() != string(Pending) {
			return response, nil
		}
		select {
		case <-changed:
		case <-timeout:
			return response, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
