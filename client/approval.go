package client

import (
	"context"

	"github.com/ahcp-mesh/ahcp/internal/wire"
	"github.com/ahcp-mesh/ahcp/surface"
)

// Approval names an approval that a call waits for, by its ID and by the URL at which a person decides it.
type Approval = wire.Approval

// CallAndWait is Call, but if the call needs approval it tells waiting, which may be nil, waits for the decision, and
// repeats the call. The wait outlasts restarts of the host.
func (c *Client) CallAndWait(ctx context.Context, request surface.Request, waiting func(Approval)) surface.Envelope {
	for {
		envelope := c.Call(ctx, request)
		approval, waits := wire.ApprovalOf(envelope)
		if !waits {
			return envelope
		}
		if waiting != nil {
			waiting(approval)
		}
		if failure := wire.AwaitDecision(ctx, c.conn, approval.ID); failure != nil {
			return surface.Failure(envelope.CommandID, envelope.CallID, failure)
		}
		request.CallID = envelope.CallID
	}
}
