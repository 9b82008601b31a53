package e2e

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/client"
	"github.com/ahcp-mesh/ahcp/surface"
)

// transport makes a call with a token, as a user of that transport would, and returns the envelope's JSON.
// It also checks what the transport itself says of the result: a status, an exit code, isError.
type transport func(t *testing.T, token string, r surface.Request) []byte

func (m *machine) transports() map[string]transport {
	return map[string]transport{
		"http":         m.overHTTP,
		"mcp-http":     m.overMCP,
		"mcp-stdio":    m.overStdio(),
		"cli":          m.overCLI,
		"builtin-http": m.overToolCalls,
		"builtin-file": m.overRun,
		"grpc":         m.overGRPC,
	}
}

func argsOf(r surface.Request) string { return cmp.Or(string(r.Args), "{}") }

func codeOf(t *testing.T, envelope []byte) surface.Code {
	var e surface.Envelope
	if err := json.Unmarshal(envelope, &e); err != nil {
		t.Fatalf("%s is no envelope: %v", envelope, err)
	}
	return e.Code
}

func (m *machine) post(t *testing.T, path, token, body string, r surface.Request) []byte {
	response := m.in(t).fetch("POST", path, token, body, "x-agentnet-agin-id", r.AGIN, "x-agentnet-call-id", r.CallID, "x-ahcp-session", r.Session)
	if response.Status != codeOf(t, []byte(response.Body)).HTTPStatus() {
		t.Errorf("the status does not fit the envelope: %+v", response)
	}
	return []byte(response.Body)
}

func (m *machine) overHTTP(t *testing.T, token string, r surface.Request) []byte {
	return m.post(t, "/ahcp/v1/commands/"+r.CommandID, token, fmt.Sprintf(`{"args":%s,"timeout_ms":%d}`, argsOf(r), r.Timeout.Milliseconds()), r)
}

func toolCall(r surface.Request) string {
	return fmt.Sprintf(`{"tool_name":%q,"args":%s,"timeout_ms":%d}`, r.CommandID, argsOf(r), r.Timeout.Milliseconds())
}

func (m *machine) overToolCalls(t *testing.T, token string, r surface.Request) []byte {
	return m.post(t, "/ahcp/v1/tool_calls", token, toolCall(r), r)
}

func (m *machine) runCLI(t *testing.T, token, stdin string, r surface.Request, args ...string) []byte {
	got := m.in(t).as(token).pipe(stdin, append(args, "--call-id", r.CallID, "--session", r.Session, "--agin-id", r.AGIN)...)
	if ok := codeOf(t, []byte(got.stdout)) == surface.OK; ok && got.code != 0 || !ok && got.code != 1 {
		t.Errorf("the exit code %d does not fit %s", got.code, got.stdout)
	}
	return []byte(got.stdout)
}

func (m *machine) overCLI(t *testing.T, token string, r surface.Request) []byte {
	return m.runCLI(t, token, "", r, "call", r.CommandID, "--args", argsOf(r), "--timeout", r.Timeout.String())
}

func (m *machine) overRun(t *testing.T, token string, r surface.Request) []byte {
	return m.runCLI(t, token, toolCall(r), r, "run", "-")
}

func (m *machine) overGRPC(t *testing.T, token string, r surface.Request) []byte {
	c, err := client.New(m.host().GRPC, token)
	must(t, err)
	defer c.Close()
	return c.Call(t.Context(), r).JSON()
}

const (
	mcpInitialize = `{"jsonrpc":"2.0","id":0,"method":"initialize",` +
		`"params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`
	mcpInitialized = `{"jsonrpc":"2.0","method":"notifications/initialized"}`
)

// mcpCall is written by hand, since an SDK's client would mend or refuse the bad arguments.
func mcpCall(r surface.Request) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s,`+
		`"_meta":{"agentnet":{"agin_id":%q,"call_id":%q},"ahcp":{"session":%q,"timeout_ms":%d}}}}`,
		time.Now().UnixMicro(), r.CommandID, argsOf(r), r.AGIN, r.CallID, r.Session, r.Timeout.Milliseconds())
}

func mcpEnvelope(t *testing.T, response string) []byte {
	var message struct {
		Result struct {
			Envelope jsontext.Value `json:"structuredContent"`
			IsError  bool           `json:"isError"`
		} `json:"result"`
	}
	if err := json.Unmarshal([]byte(response), &message); err != nil || message.Result.Envelope == nil {
		t.Fatalf("%s is no tool result: %v", response, err)
	}
	if message.Result.IsError == (codeOf(t, message.Result.Envelope) == surface.OK) {
		t.Errorf("isError does not fit the envelope: %s", response)
	}
	return message.Result.Envelope
}

func (m *machine) overMCP(t *testing.T, token string, r surface.Request) []byte {
	m = m.in(t)
	headers := []string{"Content-Type", "application/json", "Accept", "application/json, text/event-stream"}
	if token == "" {
		refused := m.fetch("POST", "/mcp", token, mcpCall(r), headers...)
		if refused.Status != 401 || refused.Header.Get("WWW-Authenticate") == "" {
			t.Errorf("an MCP client is not asked for a token: %+v", refused)
		}
		return []byte(refused.Body)
	}
	headers = append(headers, "Mcp-Session-Id", m.fetch("POST", "/mcp", token, mcpInitialize, headers...).Header.Get("Mcp-Session-Id"))
	m.fetch("POST", "/mcp", token, mcpInitialized, headers...)
	return mcpEnvelope(t, m.fetch("POST", "/mcp", token, mcpCall(r), headers...).Body)
}

func (m *machine) overStdio() transport {
	servers := map[string]*stdioServer{"": m.as("").stdio(), m.token("agent"): m.as(m.token("agent")).stdio()}
	return func(t *testing.T, token string, r surface.Request) []byte {
		return mcpEnvelope(t, servers[token].ask(t, mcpCall(r)))
	}
}

// stdioServer is an `ahcp mcp` that has been initialized.
type stdioServer struct {
	requests  io.WriteCloser
	responses *bufio.Reader
}

func (m *machine) stdio(flags ...string) *stdioServer {
	t := m.t
	command := m.command(t.Context(), "ahcp", append([]string{"mcp"}, flags...)...)
	// The end of its input must be enough to stop it.
	command.Cancel, command.WaitDelay, command.Stderr = nil, time.Minute, t.Output()
	requests, err := command.StdinPipe()
	must(t, err)
	responses, err := command.StdoutPipe()
	must(t, err)
	must(t, command.Start())
	t.Cleanup(func() {
		requests.Close()
		if err := command.Wait(); err != nil {
			t.Errorf("ahcp mcp: %v", err)
		}
	})
	s := &stdioServer{requests, bufio.NewReader(responses)}
	s.ask(t, mcpInitialize)
	fmt.Fprintln(requests, mcpInitialized)
	return s
}

func (s *stdioServer) ask(t *testing.T, request string) string {
	fmt.Fprintln(s.requests, request)
	response, err := s.responses.ReadString('\n')
	must(t, err)
	return response
}
