package client

import (
	"cmp"
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/internal/render"
	"github.com/ahcp-mesh/ahcp/internal/toolcall"
	"github.com/ahcp-mesh/ahcp/internal/tools"
	"github.com/ahcp-mesh/ahcp/internal/wire"
	"github.com/ahcp-mesh/ahcp/surface"
)

// Tool is a tool's definition for a model API. Its name and schema are within what the common ones accept.
type Tool struct {
	Name        string         `json:"name"`
	Description string         `json:"description"`
	InputSchema jsontext.Value `json:"input_schema"`
}

// Tools returns a tool for each command that the token may call and that matches one of the globs. Without globs it returns
// the default list: tools to search, describe and call any command, and then the core commands.
func (c *Client) Tools(ctx context.Context, globs ...string) ([]Tool, error) {
	var all []Tool
	for cursor := ""; ; {
		page, next, err := tools.List(ctx, c.conn, tools.Selection{Globs: globs}, cursor)
		for _, t := range page {
			all = append(all, Tool{t.Name, t.Description, t.InputSchema})
		}
		if cursor = next; err != nil || next == "" {
			return all, err
		}
	}
}

// RunTool runs one of a model's tool calls: its name is the request's CommandID, and its arguments are Args as the model
// wrote them. Leave CallID empty, unless the model's ids are unique across conversations: an id that was used before gives
// that call's result.
//
// It tries again, for a few seconds, only where that is safe: when nothing ran because no executor was live or a rate limit
// was met, and when the connection was lost, since the call keeps its id.
func (c *Client) RunTool(ctx context.Context, request surface.Request) surface.Envelope {
	if err := toolcall.Unwrap(&request); err != nil {
		return toolcall.Remote(c.Call).Refuse(ctx, request, err)
	}
	return c.callPatiently(ctx, request)
}

// RunToolCalls runs the JSON {"tool_name": …, "args": {…}}, or an array of them in order until one fails, each as RunTool does.
// It returns an envelope for each that was tried. Nothing runs unless all can be read.
//
// Each call starts from defaults, and may have its own "call_id", "session" and "timeout_ms". In an array the default
// call id is given the suffix "/1", "/2" and so on, so running the array again with the same id repeats no side effect.
func (c *Client) RunToolCalls(ctx context.Context, toolCalls []byte, defaults surface.Request) []surface.Envelope {
	return toolcall.Run(ctx, toolcall.Remote(c.callPatiently), toolCalls, defaults).Envelopes
}

// ForModel returns a result as the compact text that a model reads best, and the files in it, such as a screenshot.
func ForModel(envelope surface.Envelope) (text string, files []surface.File) {
	return render.Envelope(envelope)
}

// patience is how long a tool call is tried again.
const patience = 3 * time.Second

func (c *Client) callPatiently(ctx context.Context, request surface.Request) surface.Envelope {
	request.CallID = cmp.Or(request.CallID, surface.NewCallID())
	envelope := c.Call(ctx, request)
	pause := backoff.NewExponentialBackOff()
	pause.InitialInterval = 50 * time.Millisecond
	for giveUp := time.Now().Add(patience); ; {
		advice := adviceOf(envelope)
		wait := max(pause.NextBackOff(), wire.Milliseconds(advice.RetryAfterMS))
		if !advice.ConnectionLost && !notYet(envelope) || wait > time.Until(giveUp) {
			return envelope
		}
		select {
		case <-ctx.Done():
			return envelope
		case <-time.After(wait):
		}
		// "Nothing ran" would be true only of this try, and not of one whose reply was lost.
		if next := c.Call(ctx, request); !advice.ConnectionLost || !notYet(next) {
			envelope = next
		}
	}
}

// notYet reports whether nothing ran for a reason that time may mend.
func notYet(e surface.Envelope) bool {
	return (e.Code == surface.Unavailable || e.Code == surface.RateLimited) && e.Retryable != nil && *e.Retryable
}

type advice struct {
	RetryAfterMS   int64 `json:"retry_after_ms"`
	ConnectionLost bool  `json:"connection_lost"`
}

// adviceOf reads what a failure's details say of trying again. Details of another shape say nothing.
func adviceOf(e surface.Envelope) (a advice) {
	_ = json.Unmarshal(e.Details, &a)
	return a
}
