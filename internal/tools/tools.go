// Package tools presents a host's commands as the tools of a model, for MCP and for the builtin binding alike.
package tools

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/grpc"

	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/portable"
	"github.com/ahcp-mesh/ahcp/internal/toolcall"
	"github.com/ahcp-mesh/ahcp/internal/wire"
	"github.com/ahcp-mesh/ahcp/surface"
)

const (
	maxDefault = 64
	perPage    = 500
	// maxDescription is what the strictest model API takes.
	maxDescription = 1024
)

// Selection says which tools are listed, and how. The zero Selection is the default list.
type Selection struct {
	// Globs match the ids of the commands to list.
	Globs []string
	// Dotted lists commands under their ids instead of their tool names.
	Dotted bool
	// Exact lists input schemas as their vendors wrote them, for a client that takes any JSON Schema.
	Exact bool
}

// ParseSelection reads the settings "tools", which is "all" or globs with commas between them, "names" and "schemas".
func ParseSelection(tools []string, names, schemas string) (Selection, error) {
	if !slices.Contains([]string{"", "dotted", "underscored"}, names) {
		return Selection{}, fmt.Errorf(`names is "dotted" or "underscored", not %.64q`, names)
	}
	if !slices.Contains([]string{"", "exact", "portable"}, schemas) {
		return Selection{}, fmt.Errorf(`schemas is "exact" or "portable", not %.64q`, schemas)
	}
	selection := Selection{Dotted: names == "dotted", Exact: schemas == "exact"}
	for _, glob := range strings.FieldsFunc(strings.Join(tools, ","), func(r rune) bool { return r == ',' || r == ' ' }) {
		if glob == "all" {
			glob = "*"
		}
		selection.Globs = append(selection.Globs, glob)
	}
	return selection, nil
}

// Tool is a command as a model is told of it.
type Tool struct {
	Name, Description string
	InputSchema       jsontext.Value
	// Command is nil for the tool that calls any command.
	Command *ahcpv1.CommandInfo
}

// List returns one page of tools. The default list has no second page. It fails with a *surface.Error.
func List(ctx context.Context, host grpc.ClientConnInterface, selection Selection, cursor string) (page []Tool, next string, err error) {
	request := &ahcpv1.ListCommandsRequest{Schemas: true, Match: selection.Globs, PageSize: perPage, Cursor: cursor}
	if request.Core = len(selection.Globs) == 0; request.Core {
		request.PageSize = maxDefault - 1
	}
	response, err := ahcpv1.NewDiscoveryServiceClient(host).ListCommands(ctx, request)
	if err != nil {
		return nil, "", wire.FromStatus(err)
	}
	own := 0
	for _, command := range response.GetCommands() {
		if surface.NameOf(command.GetId()) == surface.Reserved {
			own++
		}
		page = append(page, describe(command, selection))
	}
	if request.Core {
		return slices.Insert(page, own, CallAny()), "", nil
	}
	return page, response.GetNextCursor(), nil
}

func describe(command *ahcpv1.CommandInfo, selection Selection) Tool {
	t := Tool{Name: surface.ToolName(command.GetId()), InputSchema: command.GetInputSchema(), Command: command}
	if selection.Dotted && surface.NameOf(command.GetId()) != surface.Reserved {
		t.Name = command.GetId()
	}
	t.Description = cmp.Or(command.GetDescription(), command.GetTitle(), command.GetId())
	if !selection.Exact {
		var unlisted []string
		if t.InputSchema, unlisted = portable.Input(t.InputSchema); len(unlisted) > 0 {
			t.Description = fmt.Sprintf("It also takes the arguments %q: see ahcp_describe. %s", unlisted, t.Description)
		}
	}
	if len(t.Description) > maxDescription {
		const more = "… See ahcp_describe."
		t.Description = strings.ToValidUTF8(t.Description[:maxDescription-len(more)], "") + more
	}
	return t
}

// CallAny is the tool that calls a command which is not listed. It offers no call id, since a model would use "1" in every
// conversation, and be given the first one's result.
func CallAny() Tool {
	return Tool{
		Name:        toolcall.CallAny,
		Description: "Run any command by its id.",
		InputSchema: jsontext.Value(`{"type":"object","properties":{` +
			`"command_id":{"type":"string"},` +
			`"args":{"type":"object"},` +
			`"session":{"type":"string"},` +
			`"timeout_ms":{"type":"integer"}` +
			`},"required":["command_id"],"additionalProperties":false}`),
	}
}
