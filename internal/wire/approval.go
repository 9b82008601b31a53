package wire

import (
	"context"

	"github.com/go-json-experiment/json"
	"google.golang.org/grpc"

	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/surface"
)

// Approval is what an envelope with the code surface.ApprovalRequired says.
type Approval struct {
	ID  string `json:"approval_id"`
	URL string `json:"approval_url"`
}

// ApprovalOf returns the approval that a call waits for, if it does.
func ApprovalOf(envelope surface.Envelope) (approval Approval, waits bool) {
	waits = envelope.Code == surface.ApprovalRequired && json.Unmarshal(envelope.Details, &approval) == nil
	return approval, waits
}

// AwaitDecision returns nil once a person has decided an approval, either way. The wait outlasts restarts of the host.
func AwaitDecision(ctx context.Context, conn grpc.ClientConnInterface, id string) *surface.Error {
	for {
		response, err := ahcpv1.NewApprovalServiceClient(conn).AwaitApproval(ctx, &ahcpv1.AwaitApprovalRequest{Id: id}, grpc.WaitForReady(true))
		switch state := response.GetState(); {
		case err != nil && FromStatus(err).Code != surface.Unavailable:
			return FromStatus(err)
		case state == "expired":
			failure := surface.Errorf(surface.Timeout, "nobody decided the approval in time, so nothing ran; repeat the call to ask again")
			failure.Retryable = true
			return failure.With("approval_id", id)
		case err == nil && state != "pending":
			return nil
		}
	}
}
