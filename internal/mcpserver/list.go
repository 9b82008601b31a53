package mcpserver

import (
	"cmp"
	"context"
	jsonv1 "encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/surface"
)

const (
	maxDefaultTools = 64
	toolsPerPage    = 500
)

// Selection says which tools are listed. The zero Selection is the default list.
type Selection struct {
	// Globs match the ids of the commands to list.
	Globs []string
	// Dotted lists commands under their ids instead of their tool names.
	Dotted bool
}

// ParseSelection reads the "tools" and "names" settings: "all" or globs with commas between them, and "dotted".
func ParseSelection(tools []string, names string) (Selection, error) {
	if names != "" && names != "dotted" && names != "underscored" {
		return Selection{}, fmt.Errorf(`names is "dotted" or "underscored", not %.64q`, names)
	}
	selection := Selection{Dotted: names == "dotted"}
	for _, glob := range strings.FieldsFunc(strings.Join(tools, ","), func(r rune) bool { return r == ',' || r == ' ' }) {
		if glob == "all" {
			glob = "*"
		}
		selection.Globs = append(selection.Globs, glob)
	}
	return selection, nil
}

func listTools(ctx context.Context, host Host, selection Selection, params *mcp.ListToolsParams) (*mcp.ListToolsResult, error) {
	request := &ahcpv1.ListCommandsRequest{Schemas: true, Match: selection.Globs, PageSize: toolsPerPage}
	if params != nil {
		request.Cursor = params.Cursor
	}
	if request.Core = len(selection.Globs) == 0; request.Core {
		request.PageSize = maxDefaultTools - 1
	}
	page, err := host.ListCommands(ctx, request)
	if err != nil {
		return nil, err
	}
	// The list depends on the caller's grants, so no cache may share it.
	result := &mcp.ListToolsResult{Tools: []*mcp.Tool{}, Cacheable: mcp.Cacheable{CacheScope: "private"}}
	for _, command := range page.GetCommands() {
		result.Tools = append(result.Tools, tool(command, selection.Dotted))
	}
	if request.Core {
		// The host's own commands come first, and ahcp_call goes after them.
		own := slices.IndexFunc(page.GetCommands(), func(c *ahcpv1.CommandInfo) bool { return surface.NameOf(c.GetId()) != surface.Reserved })
		if own < 0 {
			own = len(result.Tools)
		}
		result.Tools = slices.Insert(result.Tools, own, callAnyTool())
	} else {
		result.NextCursor = page.GetNextCursor()
	}
	return result, nil
}

func tool(command *ahcpv1.CommandInfo, dotted bool) *mcp.Tool {
	t := &mcp.Tool{
		Name:        surface.ToolName(command.GetId()),
		Description: cmp.Or(command.GetDescription(), command.GetTitle()),
		InputSchema: jsonv1.RawMessage(command.GetInputSchema()),
	}
	if dotted && surface.NameOf(command.GetId()) != surface.Reserved {
		t.Name = command.GetId()
	}
	// Without annotations a client assumes the worst, which is right for a command that has side effects.
	if len(command.GetSideEffects()) == 0 && command.GetSensitivity() != string(surface.High) {
		t.Annotations = &mcp.ToolAnnotations{ReadOnlyHint: true, IdempotentHint: true}
	}
	return t
}

// callAny is the tool that calls a command that is not listed.
const callAny = "ahcp_call"

func callAnyTool() *mcp.Tool {
	return &mcp.Tool{
		Name:        callAny,
		Description: "Run any command by its id.",
		InputSchema: jsonv1.RawMessage(`{"type":"object","properties":{` +
			`"command_id":{"type":"string"},` +
			`"args":{"type":"object"},` +
			`"call_id":{"type":"string","description":"Repeating a call with the same id never runs it twice."},` +
			`"session":{"type":"string"},` +
			`"timeout_ms":{"type":"integer"}` +
			`},"required":["command_id"],"additionalProperties":false}`),
	}
}
