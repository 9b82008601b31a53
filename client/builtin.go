package client

import (
	"context"

	"github.com/ahcp-mesh/ahcp/internal/toolcall"
	"github.com/ahcp-mesh/ahcp/surface"
)

// RunToolCalls is the builtin binding. It runs the JSON {"tool_name": …, "args": {…}}, or an array of them in order until
// one fails, and returns an envelope for each that was tried. Nothing runs unless all can be read.
//
// Each call starts from defaults, and may have its own "call_id", "session" and "timeout_ms". In an array the default
// call id is given the suffix "/1", "/2" and so on, so running the array again with the same id repeats no side effect.
func (c *Client) RunToolCalls(ctx context.Context, toolCalls []byte, defaults surface.Request) []surface.Envelope {
	return toolcall.Run(ctx, toolcall.Remote(c.Call), toolCalls, defaults).Envelopes
}
