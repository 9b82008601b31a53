package mcpserver

import (
	"cmp"
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ahcp-mesh/ahcp/internal/toolcall"
	"github.com/ahcp-mesh/ahcp/internal/wire"
	"github.com/ahcp-mesh/ahcp/surface"
)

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
	if err == nil {
		err = toolcall.Unwrap(&request)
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
