package importer

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ahcp-mesh/ahcp/internal/strictjson"
	"github.com/ahcp-mesh/ahcp/internal/upstream"
	"github.com/ahcp-mesh/ahcp/surface"
)

// MCP lists the tools of a server, and pins their definitions.
func MCP(ctx context.Context, name string, server *upstream.Upstream) (*Description, error) {
	session, err := server.ConnectMCP(ctx, mcp.ClientOptions{})
	if err != nil {
		return nil, errors.New(server.Scrub(err.Error()))
	}
	defer session.Close()
	tools, err := session.AllTools(ctx)
	if err != nil {
		return nil, errors.New(server.Scrub(err.Error()))
	}
	info := cmp.Or(session.InitializeResult().ServerInfo, &mcp.Implementation{})
	d := &Description{
		Name: name, Software: cmp.Or(info.Title, info.Name), Version: info.Version, Connection: &server.Connection, kind: surface.KindMCP,
	}
	if offers := session.InitializeResult().Capabilities; offers != nil {
		for what, offered := range map[string]bool{"prompts": offers.Prompts != nil, "resources": offers.Resources != nil} {
			if offered {
				d.skip(what, "only a server's tools become commands")
			}
		}
	}
	slices.SortStableFunc(tools, func(a, b *mcp.Tool) int { return strings.Compare(a.Name, b.Name) })
	for i, tool := range tools {
		if op, err := readTool(tool, server); err != nil {
			d.skip("tool "+tool.Name, err)
		} else if i == 0 || tools[i-1].Name != tool.Name {
			d.operations = append(d.operations, op)
		}
	}
	return d, nil
}

func readTool(tool *mcp.Tool, server *upstream.Upstream) (operation, error) {
	encoded, err := json.Marshal(tool)
	if err != nil {
		return operation{}, err
	}
	decoded, err := strictjson.Decode(server.ScrubJSON(encoded))
	if err != nil {
		return operation{}, err
	}
	spec := obj(decoded)
	schemas := newConverter(newReferences(spec["inputSchema"], nil))
	op := operation{
		source: "tool " + tool.Name, ids: []string{dotted(tool.Name)},
		title: cmp.Or(text(spec["title"]), text(obj(spec["annotations"])["title"])), description: text(spec["description"]),
		implementation: surface.Remote{Kind: surface.KindMCP, Tool: tool.Name, Digest: upstream.ToolDigest(tool)},
		input:          schemas.finish(schemas.inline(spec["inputSchema"])),
		output: object{"type": "object", "required": []string{"text"}, "properties": object{
			"text":      typed("string", "The tool's texts, joined by line breaks."),
			"data":      outline(newReferences(spec["outputSchema"], nil), spec["outputSchema"]),
			"files":     typed("array", "Its images, sounds and other files."),
			"resources": typed("array", "The resources that it links to or quotes."),
		}},
	}
	op.input["type"] = "object"
	switch readOnly, destructive := upstream.Hints(tool); {
	case readOnly:
		op.sensitivity, op.readOnly = surface.Low, true
	case destructive:
		op.sensitivity = surface.High
	default:
		op.sensitivity = surface.Operator
	}
	return op, nil
}
