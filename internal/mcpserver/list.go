package mcpserver

import (
	"context"
	jsonv1 "encoding/json"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ahcp-mesh/ahcp/internal/portable"
	"github.com/ahcp-mesh/ahcp/internal/tools"
	"github.com/ahcp-mesh/ahcp/surface"
)

func listTools(ctx context.Context, host Host, params *mcp.ListToolsParams) (*mcp.ListToolsResult, error) {
	cursor := ""
	if params != nil {
		cursor = params.Cursor
	}
	page, next, err := tools.List(ctx, host.Conn, host.Selection, cursor)
	if err != nil {
		return nil, err
	}
	result := &mcp.ListToolsResult{Tools: []*mcp.Tool{}, NextCursor: next, Cacheable: private()}
	for _, t := range page {
		result.Tools = append(result.Tools, tool(t, len(host.Selection.Globs) == 0))
	}
	return result, nil
}

// briefEnvelope is the output schema of the default list, which goes into every conversation and so is kept small.
const briefEnvelope = `{"type":"object","required":["ok","code"]}`

func tool(t tools.Tool, brief bool) *mcp.Tool {
	listed := &mcp.Tool{
		Name:         t.Name,
		Description:  t.Description,
		InputSchema:  jsonv1.RawMessage(t.InputSchema),
		OutputSchema: jsonv1.RawMessage(briefEnvelope),
	}
	// Without annotations a client assumes the worst, which is right for the tool that calls any command.
	command := t.Command
	if command == nil {
		return listed
	}
	readOnly := len(command.GetSideEffects()) == 0
	listed.Annotations = &mcp.ToolAnnotations{ReadOnlyHint: readOnly, IdempotentHint: readOnly}
	if !readOnly {
		listed.Annotations.DestructiveHint = new(command.GetSensitivity() != string(surface.Low))
	}
	if !brief {
		if slices.Contains(command.GetSideEffects(), "network") {
			listed.Annotations.OpenWorldHint = new(true)
		}
		listed.Title = command.GetTitle()
		listed.OutputSchema = jsonv1.RawMessage(portable.Envelope(portable.Schema(command.GetOutputSchema(), "/properties/output")))
	}
	return listed
}
