package mcpserver

import (
	"cmp"
	"context"
	jsonv1 "encoding/json"
	"errors"
	"io"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ahcp-mesh/ahcp/internal/render"
	"github.com/ahcp-mesh/ahcp/internal/toolcall"
	"github.com/ahcp-mesh/ahcp/internal/wire"
	"github.com/ahcp-mesh/ahcp/surface"
)

func callTool(ctx context.Context, host Host, params *mcp.CallToolParamsRaw) *mcp.CallToolResult {
	var envelope surface.Envelope
	if request, err := ReadCall(params); err != nil {
		envelope = host.Refuse(ctx, request, err)
	} else {
		envelope = host.Call(ctx, request)
	}
	text, files := render.Envelope(envelope)
	result := &mcp.CallToolResult{
		Content:           []mcp.Content{&mcp.TextContent{Text: text}},
		StructuredContent: jsonv1.RawMessage(envelope.JSON()),
		IsError:           !envelope.OK,
	}
	for _, file := range files {
		if content := fileContent(ctx, host, file); content != nil {
			result.Content = append(result.Content, content)
		}
	}
	return result
}

// maxImage is the size of the largest image that is put before a model. Model APIs refuse larger ones.
const maxImage = 5 << 20

// fileContent returns a file as content that a model can take in, or nil. The envelope names the file either way.
func fileContent(ctx context.Context, host Host, file surface.File) mcp.Content {
	switch strings.ToLower(file.MediaType) {
	case "image/png", "image/jpeg", "image/gif", "image/webp":
	default:
		return nil
	}
	if file.Data == nil {
		stored, content, err := host.Download(ctx, file.ArtifactID)
		if err != nil {
			return nil
		}
		defer content.Close()
		if stored.Size > maxImage {
			return nil
		}
		if file.Data, err = io.ReadAll(content); err != nil {
			return nil
		}
	}
	return &mcp.ImageContent{Data: file.Data, MIMEType: file.MediaType}
}

// meta is the part of a request's _meta that is ours.
type meta struct {
	AgentNet struct {
		identity
		// Card is the agent's AGIN card, which has more fields than these.
		Card   identity `json:"agin"`
		CallID string   `json:"call_id"`
	} `json:"agentnet"`
	AHCP struct {
		Session   string `json:"session"`
		TimeoutMS int64  `json:"timeout_ms"`
	} `json:"ahcp"`
}

type identity struct {
	AGIN      string `json:"agin_id"`
	Principal string `json:"agent_principal"`
}

// ReadCall reads the parameters of tools/call. With an error, the request is as much as could be read.
func ReadCall(params *mcp.CallToolParamsRaw) (surface.Request, error) {
	request := surface.Request{CommandID: params.Name, Args: jsontext.Value(params.Arguments)}
	err := readMeta(params.Meta, &request)
	if err == nil && surface.ToolName(params.Name) == callAny {
		request.Args = nil
		err = toolcall.Read(params.Arguments, "command_id", &request)
	}
	return request, err
}

func readMeta(all mcp.Meta, request *surface.Request) error {
	if all["agentnet"] == nil && all["ahcp"] == nil {
		return nil
	}
	var m meta
	text, err := json.Marshal(map[string]any{"agentnet": all["agentnet"], "ahcp": all["ahcp"]})
	if err == nil {
		err = json.Unmarshal(text, &m)
	}
	if mismatch, ok := errors.AsType[*json.SemanticError](err); ok {
		return surface.Errorf(surface.InvalidArgument, "/_meta%s has the wrong type", mismatch.JSONPointer)
	} else if err != nil {
		return err
	}
	net := m.AgentNet
	request.AGIN, request.Principal = cmp.Or(net.AGIN, net.Card.AGIN), cmp.Or(net.Principal, net.Card.Principal)
	request.CallID, request.Session, request.Timeout = net.CallID, m.AHCP.Session, wire.Milliseconds(m.AHCP.TimeoutMS)
	if net.Card.AGIN != "" && net.Card.AGIN != request.AGIN {
		return surface.Errorf(surface.PermissionDenied, "_meta claims two different AGINs, and a token has one")
	}
	return nil
}
