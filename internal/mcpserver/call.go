package mcpserver

import (
	"context"
	"fmt"
	"math"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ahcp-mesh/ahcp/internal/wire"
	"github.com/ahcp-mesh/ahcp/surface"
)

// exchange is one tools/call.
type exchange struct {
	Host
	*mcp.CallToolRequest
}

// approvalInput names the request, and the answer, in which a user is sent to an approval's page.
const approvalInput = "approval"

func (x exchange) callTool(ctx context.Context) *mcp.CallToolResult {
	if x.Presence != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(x.Presence, cancel)()
	}
	request, err := ReadCall(x.Params)
	if err != nil {
		return x.result(ctx, x.Caller.Refuse(ctx, request, err))
	}
	request.OnProgress = x.progress(ctx)
	// The state is only the id of an approval to wait for. Whether the call may run is decided by the host, as always.
	if id := x.Params.RequestState; id != "" {
		answer, _ := x.Params.InputResponses[approvalInput].(*mcp.ElicitResult)
		return x.result(ctx, x.resume(ctx, request, id, answer))
	}

	envelope := x.Caller.Call(ctx, request)
	approval, waits := wire.ApprovalOf(envelope)
	if !waits || !x.opensLinks() {
		return x.result(ctx, envelope)
	}
	visit := &mcp.ElicitParams{Mode: "url", URL: approval.URL, Message: fmt.Sprintf("%s needs a person's approval.", envelope.CommandID)}
	if x.ProtocolVersion() >= FirstStatelessRevision {
		return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{approvalInput: visit}, RequestState: approval.ID}
	}
	visit.ElicitationID = approval.ID
	answer, err := x.Session.Elicit(ctx, visit)
	if err != nil || answer.Action != "accept" {
		return x.result(ctx, envelope)
	}
	envelope = x.resume(ctx, request, approval.ID, answer)
	// This only lets the client take down its prompt.
	_ = x.Session.NotifyElicitationComplete(ctx, &mcp.ElicitationCompleteParams{ElicitationID: approval.ID})
	return x.result(ctx, envelope)
}

func (x exchange) opensLinks() bool {
	can := x.ClientCapabilities()
	return can != nil && can.Elicitation != nil && can.Elicitation.URL != nil
}

// resume repeats a call, after the decision if the user agreed to open its page. Agreeing to that approves nothing.
func (x exchange) resume(ctx context.Context, request surface.Request, approvalID string, answer *mcp.ElicitResult) surface.Envelope {
	if answer != nil && answer.Action == "accept" {
		if failure := wire.AwaitDecision(ctx, x.Conn, approvalID); failure != nil {
			return x.Caller.Refuse(ctx, request, failure)
		}
	}
	return x.Caller.Call(ctx, request)
}

// progress returns nil unless the client asked for it. MCP wants each report to be further on than the last.
func (x exchange) progress(ctx context.Context) func(surface.Progress) {
	token := x.Params.GetProgressToken()
	if token == nil {
		return nil
	}
	last := math.Inf(-1)
	return func(p surface.Progress) {
		if p.Done > last {
			last = p.Done
			// A client that has gone has no use for it.
			_ = x.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: p.Done, Total: p.Total, Message: p.Message})
		}
	}
}
