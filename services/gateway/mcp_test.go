package gateway_test

import (
	"bytes"
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ahcp-mesh/ahcp/internal/auth"
	"github.com/ahcp-mesh/ahcp/services/mesh"
	"github.com/ahcp-mesh/ahcp/services/mesh/meshtest"
	"github.com/ahcp-mesh/ahcp/surface"
)

var revisions = []string{"2025-06-18", "2025-11-25", "2026-07-28"}

type bearer string

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(b))
	r.Close = true
	return http.DefaultTransport.RoundTrip(r)
}

func connectMCP(t *testing.T, h *meshtest.Host, revision, query string) *mcp.ClientSession {
	t.Helper()
	return connectWith(t, "http://"+h.HTTP+"/mcp"+query, h.AgentToken, revision, nil)
}

func connectWith(t *testing.T, url, token, revision string, options *mcp.ClientOptions) *mcp.ClientSession {
	t.Helper()
	transport := &mcp.StreamableClientTransport{Endpoint: url, HTTPClient: &http.Client{Transport: bearer(token)}}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, options).
		Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	must(t, err)
	t.Cleanup(func() { session.Close() })
	if got := session.InitializeResult().ProtocolVersion; got != revision {
		t.Fatalf("asked for %s, and got %s", revision, got)
	}
	return session
}

func TestEachMCPRevisionListsCallsAndCancels(t *testing.T) {
	h, l := startLab(t, mesh.Config{})
	for n, revision := range revisions {
		for query, names := range map[string]string{
			"":                            "ahcp_search ahcp_describe ahcp_call lab_erase lab_read lab_reveal lab_write",
			"?tools=all":                  "lab_erase lab_read lab_reveal lab_write",
			"?tools=lab.re*&names=dotted": "lab.read lab.reveal",
		} {
			list, err := connectMCP(t, h, revision, query).ListTools(t.Context(), nil)
			must(t, err)
			var got []string
			for _, tool := range list.Tools {
				got = append(got, tool.Name)
			}
			if strings.Join(got, " ") != names {
				t.Errorf("%s %s lists %v", revision, query, got)
			}
		}

		session := connectMCP(t, h, revision, "")
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{
			Name:      "ahcp_call",
			Arguments: map[string]any{"command_id": "lab.read", "args": map[string]any{"value": "a \"b\"\nc"}},
			Meta:      mcp.Meta{"ahcp": map[string]any{"session": "work"}},
		})
		must(t, err)
		text := result.Content[0].(*mcp.TextContent).Text
		if result.IsError || !strings.HasPrefix(text, "value: a \"b\"\nc\n") || !strings.HasSuffix(text, "/work") {
			t.Errorf("%s: a model reads %q", revision, text)
		}

		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go session.CallTool(ctx, &mcp.CallToolParams{Name: "lab_read", Arguments: map[string]any{"hold": true}}) //nolint:errcheck // it is cancelled
		l.awaitRuns(t, 2*n+2)
		cancel()
		l.awaitCancelled(t, n+1)
	}
}

func TestAnImageIsImageContentHoweverItTravelled(t *testing.T) {
	h, _ := startLab(t, mesh.Config{})
	session := connectMCP(t, h, "2025-11-25", "")
	for _, size := range []int{10, 2 << 20} {
		file, err := h.Agent.Upload(t.Context(), "shot.png", "", bytes.NewReader(make([]byte, size)))
		must(t, err)
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "lab.read", Arguments: map[string]any{"copy": file}})
		must(t, err)
		if image, ok := result.Content[len(result.Content)-1].(*mcp.ImageContent); !ok || len(image.Data) != size || image.MIMEType != "image/png" {
			t.Errorf("%d bytes gave %+v", size, result.Content[0])
		}
	}
}

func TestMCPMetaIsCheckedAndASessionBelongsToItsAgent(t *testing.T) {
	h, _ := startLab(t, mesh.Config{})
	post := func(token, body string, headers ...string) meshtest.Response {
		return h.Fetch("POST", "/mcp", token, body, append(headers, "Content-Type", "application/json", "Accept", "*/*")...)
	}
	for meta, says := range map[string]string{
		`{"agentnet":{"agin_id":"agin_example_public_id","agent_principal":"team","call_id":"c1"}}`:    `"ok":true`,
		`{"agentnet":{"agin":{"agin_id":"agin_example_public_id","display_name":"x"},"call_id":"c2"}}`: `"call_id":"c2"`,
		`{"agentnet":{"agin":{"agin_id":"other"}}}`:                                                    string(surface.PermissionDenied),
		`{"agentnet":{"agin_id":"agin_example_public_id","agin":{"agin_id":"other"}}}`:                 string(surface.PermissionDenied),
		`{"agentnet":{"call_id":7}}`: "/_meta/agentnet/call_id has the wrong type",
		`{"ahcp":{"timeout_ms":-5}}`: "timeout must be between",
	} {
		got := post(h.AgentToken, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"lab.read","_meta":`+meta+`}}`)
		if got.Status != 200 || !strings.Contains(got.Body, says) {
			t.Errorf("%s gave %s", meta, got.Body)
		}
	}

	id := connectMCP(t, h, "2025-11-25", "").ID()
	const ping = `{"jsonrpc":"2.0","id":99,"method":"ping"}`
	own, other := post(h.AgentToken, ping, "Mcp-Session-Id", id), post(h.Token("other", auth.Agent), ping, "Mcp-Session-Id", id)
	if own.Status != 200 || other.Status != 403 {
		t.Errorf("its owner gets %+v, and another agent %+v", own, other)
	}
}
