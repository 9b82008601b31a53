package gateway_test

import (
	"context"
	"net"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc"

	"github.com/ahcp-mesh/ahcp/client"
	"github.com/ahcp-mesh/ahcp/internal/wire"
	"github.com/ahcp-mesh/ahcp/services/mesh"
	"github.com/ahcp-mesh/ahcp/surface"
)

func TestARuntimeRunsAModelsToolCallsAndEachStepIsGovernedAndAudited(t *testing.T) {
	h, l := startLab(t, mesh.Config{})
	got := h.Agent.RunTool(t.Context(), request("ahcp_call", `{"command_id":"lab.read","args":{"value":"a\nb"},"session":"s"}`, ""))
	if text, _ := client.ForModel(want(t, got, surface.OK)); !strings.HasPrefix(text, "value: a\nb\n") || !strings.HasSuffix(text, "/s") {
		t.Errorf("a model reads %q", text)
	}
	want(t, h.Agent.RunTool(t.Context(), request("ahcp_call", `{"args":{}}`, "")), surface.InvalidArgument, "command_id")

	steps := h.Fetch("POST", "/ahcp/v1/tool_calls", h.AgentToken,
		`[{"tool_name":"lab_write"},{"tool_name":"ahcp_call","args":{"command_id":"lab.erase"}},{"tool_name":"lab_write"}]`)
	audited := events(t, h.Admin, "call")
	if l.wantRuns(t, 2); steps.Status != 428 || len(audited) != 3 || audited[2].CommandID != "lab.erase" || audited[2].Transport != "builtin" {
		t.Errorf("got %+v, and the events %+v", steps, audited)
	}
}

func TestAToolCallIsTriedAgainOnlyWhereThatIsSafe(t *testing.T) {
	h, l := startLab(t, mesh.Config{})
	for _, code := range []string{"ahcp.timeout", "ahcp.outcome_unknown", "ahcp.internal", "ahcp.session_lost", "ahcp.rate_limited"} {
		before := len(l.ran())
		want(t, h.Agent.RunTool(t.Context(), request("lab_write", `{"fail":"`+code+`"}`, "")), surface.Code(code))
		l.wantRuns(t, before+1)
	}

	setPolicy(t, h, "limits: [{command: lab.read, calls: 1, per: 200ms}, {command: lab.write, calls: 1, per: 1h}]")
	for range 3 {
		want(t, h.Agent.RunTool(t.Context(), request("lab_read", "", "")), surface.OK)
	}
	want(t, h.Agent.RunTool(t.Context(), request("lab_write", "", "")), surface.OK)
	want(t, h.Agent.RunTool(t.Context(), request("lab_write", "", "")), surface.RateLimited)
}

// deafConn loses every reply once it is told to, and closes when the first of them arrives.
type deafConn struct {
	net.Conn
	deaf <-chan struct{}
}

func (c deafConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	select {
	case <-c.deaf:
		c.Close()
		return 0, net.ErrClosed
	default:
		return n, err
	}
}

func TestAToolCallWhoseReplyIsLostGetsItsResultWithoutRunningAgain(t *testing.T) {
	h, l := startLab(t, mesh.Config{})
	deaf := make(chan struct{})
	var first sync.Once
	c, err := client.New(h.GRPC, h.AgentToken, grpc.WithContextDialer(func(ctx context.Context, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
		first.Do(func() { conn = deafConn{conn, deaf} })
		return conn, err
	}))
	must(t, err)
	defer c.Close()
	done := make(chan surface.Envelope)
	go func() { done <- c.RunTool(t.Context(), request("lab_write", `{"hold":true}`, "")) }()
	l.awaitRuns(t, 1)
	close(deaf)
	close(l.release)
	want(t, <-done, surface.OK, `"replayed":true`)
	l.wantRuns(t, 1)
}

func TestAModelCannotReplaceItsRuntimesCallIDOrSession(t *testing.T) {
	h, l := startLab(t, mesh.Config{})
	wrapped := request("ahcp_call", `{"command_id":"lab.write","call_id":"inner"}`, "outer")
	want(t, h.Agent.RunTool(t.Context(), wrapped), surface.OK, `"call_id":"outer"`)
	if text, _ := client.ForModel(h.Agent.RunTool(t.Context(), wrapped)); !strings.HasPrefix(text, "[replayed") {
		t.Errorf("of a repeat a model reads %q", text)
	}
	wrapped = surface.Request{CommandID: "ahcp_call", Args: []byte(`{"command_id":"lab.write","session":"other"}`), Session: "mine"}
	want(t, h.Agent.RunTool(t.Context(), wrapped), surface.InvalidArgument, "session")
	l.wantRuns(t, 1)
}

func TestAnArrayThatStopsSaysWhetherItIsSafeToSendAgain(t *testing.T) {
	h, _ := startLab(t, mesh.Config{})
	const array, warning = `[{"tool_name":"lab_write"},{"tool_name":"lab_erase"}]`, "would run again"
	if got := h.Fetch("POST", "/ahcp/v1/tool_calls", h.AgentToken, array); !strings.Contains(got.Body, warning) {
		t.Errorf("without a call id: %s", got.Body)
	}
	got := h.Fetch("POST", "/ahcp/v1/tool_calls", h.AgentToken, array, wire.HeaderCallID, "plan")
	if got.Status != 428 || strings.Contains(got.Body, warning) {
		t.Errorf("with one: %+v", got)
	}
	want(t, envelopeOf(t, h.Fetch("POST", "/ahcp/v1/tool_calls", "wrong", "[]")), surface.Unauthenticated)
}
