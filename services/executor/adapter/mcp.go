package adapter

import (
	"bytes"
	"cmp"
	"context"
	jsonv1 "encoding/json"
	"errors"
	"net/http"
	"path"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/internal/strictjson"
	"github.com/ahcp-mesh/ahcp/internal/upstream"
	"github.com/ahcp-mesh/ahcp/surface"
)

// mcpKind calls the tools of an MCP server over sessions that it keeps.
type mcpKind struct {
	remote
	sessions *mcpSessions
}

func newMCPKind(r remote, spaces workspaces) mcpKind {
	return mcpKind{r, &mcpSessions{upstream: r.Upstream, workspaces: spaces, byOwner: map[executorkit.Session]*mcpSession{}}}
}

func (k mcpKind) endSession(_ context.Context, session executorkit.Session, _ bool) error {
	k.sessions.end(session)
	return nil
}

type mcpCommand struct {
	remoteCommand
	sessions *mcpSessions
}

func (k mcpKind) handler(command *surface.Command) (executorkit.Handler, error) {
	c, err := k.command(command)
	return mcpCommand{c, k.sessions}.run, err
}

func (c mcpCommand) run(ctx context.Context, call executorkit.Call, args jsontext.Value) (jsontext.Value, error) {
	result, err := c.attempt(ctx, call, args)
	if errors.Is(err, errSessionGone) {
		// Nothing ran. The next attempt reports the loss of a session that had state, and replaces one that had none.
		result, err = c.attempt(ctx, call, args)
	}
	if err != nil {
		return nil, err
	}
	output, err := c.output(ctx, call, result)
	if err != nil {
		return nil, err
	}
	if result.IsError {
		failure := surface.Errorf(surface.CommandFailed, "the tool failed")
		return nil, c.quote(failure, "text", cmp.Or(output.Text, string(output.Data)), args)
	}
	return json.Marshal(output, jsontext.AllowInvalidUTF8(true))
}

var errSessionGone = surface.Errorf(surface.Unavailable, "the upstream keeps ending its sessions, so nothing ran")

func (c mcpCommand) attempt(ctx context.Context, call executorkit.Call, args jsontext.Value) (*mcp.CallToolResult, error) {
	conn, release, err := c.sessions.acquire(ctx, call.Session)
	if err != nil {
		return nil, c.unanswered(ctx, call, &upstream.Unsent{Cause: err})
	}
	defer release()
	tool, err := conn.definition(ctx, c.Tool)
	switch {
	case err != nil && conn.isGone(ctx):
		return nil, errSessionGone
	case err != nil:
		return nil, c.unanswered(ctx, call, &upstream.Unsent{Cause: err})
	case tool.digest == "" || c.Digest != "" && tool.digest != c.Digest:
		change := map[bool]string{true: "removed", false: "changed"}[tool.digest == ""]
		c.logger.Warn("the upstream has "+change+" a tool since it was imported", "tool", c.Tool)
		failure := surface.Errorf(surface.Unavailable, "the upstream has %s the tool %q since it was imported, so nothing ran. "+
			"An operator can review the change by importing it again", change, c.Tool)
		failure.Retryable = false
		return nil, failure.With("upstream_change", change)
	}

	params := &mcp.CallToolParams{Name: c.Tool}
	if call.WantsProgress() {
		defer conn.relayProgress(params, func(p executorkit.Progress) {
			p.Message = c.Scrub(p.Message)
			call.Progress(p)
		})()
	}
	recorded, exchange := upstream.Record(ctx)
	result, err := conn.Call(recorded, params, args)
	if err == nil {
		return result, nil
	}
	conn.doubt()
	status, cause := exchange.Result()
	answer, answered := errors.AsType[*jsonrpc.Error](err)
	switch {
	case cause != nil || ctx.Err() != nil:
		return nil, c.unanswered(ctx, call, cmp.Or(cause, err))
	case (status == http.StatusNotFound || status == http.StatusBadRequest) && conn.isGone(ctx):
		// The protocol has 404 for a session that the server does not know, and many servers answer 400.
		return nil, errSessionGone
	case status > http.StatusBadRequest:
		return nil, settle(statusFailure(status, tool.readOnly))
	case answered && !errors.Is(err, mcp.ErrConnectionClosed):
		code := map[bool]surface.Code{true: surface.InvalidArgument, false: surface.CommandFailed}[answer.Code == jsonrpc.CodeInvalidParams]
		failure := surface.Errorf(code, "the upstream refused the call").With("rpc_code", answer.Code)
		return nil, c.quote(failure, "text", c.Scrub(answer.Message), args)
	case tool.readOnly:
		err = &upstream.Unsent{Cause: err}
	}
	return nil, c.unanswered(ctx, call, err)
}

// mcpOutput is a tool's result. Text joins its texts, and Data is its structured content.
type mcpOutput struct {
	Text      string         `json:"text"`
	Data      jsontext.Value `json:"data,omitzero"`
	Files     []surface.File `json:"files,omitempty"`
	Resources []mcpResource  `json:"resources,omitempty"`
}

// mcpResource is a link to a resource, or one that came with its text.
type mcpResource struct {
	URI         string `json:"uri"`
	Name        string `json:"name,omitzero"`
	Description string `json:"description,omitzero"`
	MediaType   string `json:"media_type,omitzero"`
	Text        string `json:"text,omitzero"`
}

func (c mcpCommand) output(ctx context.Context, call executorkit.Call, result *mcp.CallToolResult) (output mcpOutput, err error) {
	save := func(name, mediaType string, data []byte) {
		file, failed := c.save(ctx, call, name, cmp.Or(mediaType, "application/octet-stream"), bytes.NewReader(data))
		output.Files, err = append(output.Files, file), cmp.Or(err, failed)
	}
	refer := func(uri, name, description, mediaType, text string) {
		output.Resources = append(output.Resources, mcpResource{c.Scrub(uri), c.Scrub(name), c.Scrub(description), mediaType, c.Scrub(text)})
	}
	var texts []string
	for _, content := range result.Content {
		switch content := content.(type) {
		case *mcp.TextContent:
			texts = append(texts, content.Text)
		case *mcp.ImageContent:
			save(fileName("image", len(output.Files), content.MIMEType), content.MIMEType, content.Data)
		case *mcp.AudioContent:
			save(fileName("audio", len(output.Files), content.MIMEType), content.MIMEType, content.Data)
		case *mcp.ResourceLink:
			refer(content.URI, content.Name, content.Description, content.MIMEType, "")
		case *mcp.EmbeddedResource:
			if r := cmp.Or(content.Resource, &mcp.ResourceContents{}); r.Blob != nil {
				save(path.Base(r.URI), r.MIMEType, r.Blob)
			} else {
				refer(r.URI, "", "", r.MIMEType, r.Text)
			}
		}
	}
	output.Text = c.Scrub(strings.Join(texts, "\n"))
	// The SDK gives a null as raw JSON, and keeps every digit of all else.
	if _, null := result.StructuredContent.(jsonv1.RawMessage); err == nil && !null && result.StructuredContent != nil {
		output.Data, err = strictjson.Encode(result.StructuredContent)
		output.Data = c.ScrubJSON(output.Data)
	}
	return output, err
}
