package gateway_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/internal/auth"
	"github.com/ahcp-mesh/ahcp/services/mesh"
	"github.com/ahcp-mesh/ahcp/services/mesh/meshtest"
	"github.com/ahcp-mesh/ahcp/surface"
)

func TestJSONPassesThroughUnchanged(t *testing.T) {
	h, _ := startLab(t, mesh.Config{})
	const value = `[9007199254740993,1.10,1e400,-0,"<\u2028>"]`
	for _, command := range []string{"lab.read", "lab.write", "lab.write"} {
		got := h.Agent.Call(t.Context(), request(command, `{"value":`+value+`}`, "same"))
		want(t, got, surface.OK, `"value":[9007199254740993,1.10,1e400,-0,"<`)
	}
}

func TestABrokenHTTPRequestGetsAnEnvelopeThatNamesTheCause(t *testing.T) {
	h, l := startLab(t, mesh.Config{})
	for _, c := range []struct {
		body string
		code surface.Code
		says string
	}{
		{`{"args":{"value":`, surface.InvalidArgument, "ends too early"},
		{`{"args":{}} trailing`, surface.InvalidArgument, "more text follows"},
		{`not json`, surface.InvalidArgument, "invalid JSON"},
		{`[]`, surface.InvalidArgument, "a call is a JSON object"},
		{`{"args":{},"args":{"hold":true}}`, surface.InvalidArgument, `\"args\" twice`},
		{`{"value":1}`, surface.InvalidArgument, `go inside \"args\"`},
		{`{"Args":{}}`, surface.InvalidArgument, "unknown field"},
		{`{"args":{"Hold":true}}`, surface.InvalidArgument, "/Hold is not a known field"},
		{`{"args":[]}`, surface.InvalidArgument, "must be a JSON object"},
		{`{"timeout_ms":"1"}`, surface.InvalidArgument, "whole number"},
		{`{"timeout_ms":-1}`, surface.InvalidArgument, "timeout must be between"},
		{`{"timeout_ms":9223372036854775807}`, surface.InvalidArgument, "timeout must be between"},
		{`{"session":"a\nb"}`, surface.InvalidArgument, "session must be"},
		{`{"call_id":"` + strings.Repeat("x", 5000) + `"}`, surface.InvalidArgument, "call id must be"},
		{`{"args":{"value":1e9999999}}`, surface.TooLarge, "exponent"},
		{`{"args":{"value":` + strings.Repeat("[", 200) + strings.Repeat("]", 200) + `}}`, surface.TooLarge, "levels deep"},
		{`{"args":` + strings.Repeat("[", 100_000), surface.TooLarge, "levels deep"},
		{`{"args":{"value":"` + strings.Repeat("x", surface.MaxArgs) + `"}}`, surface.TooLarge, "at most 8 MiB"},
	} {
		got := envelopeOf(t, h.Fetch("POST", "/ahcp/v1/commands/lab.read", h.AgentToken, c.body))
		if want(t, got, c.code, c.says, `"command_id":"lab.read"`, `"retryable":false`); got.CallID == "" || len(got.JSON()) > 1000 {
			t.Errorf("%.40s gave %s", c.body, got.JSON())
		}
	}
	want(t, envelopeOf(t, h.Fetch("POST", "/ahcp/v1/commands/lab.read", "", `not json`)), surface.Unauthenticated)
	want(t, envelopeOf(t, h.Fetch("GET", "/ahcp/v1/commands/lab.read", h.AgentToken, "")), surface.NotFound, "is called with POST")
	want(t, h.Call("lab.read", `{"value":"`+strings.Repeat("x", 70<<20)+`"}`), surface.TooLarge, "at most 8 MiB")
	l.wantRuns(t, 0)

	for _, body := range []string{"", "{}", `{"args":null}`, "\uFEFF{\r\n\"args\": {}\r\n}\r\n"} {
		want(t, envelopeOf(t, h.Fetch("POST", "/ahcp/v1/commands/lab.read", h.AgentToken, body)), surface.OK)
	}
}

func TestHeadersNameTheCallAndTheSession(t *testing.T) {
	h, _ := startLab(t, mesh.Config{})
	got := h.Fetch("POST", "/ahcp/v1/commands/lab_read", h.AgentToken, "",
		"x-agentnet-agin-id", mesh.ExampleAGIN, "x-agentnet-call-id", "agent:ops/1", "x-ahcp-session", "work")
	want(t, envelopeOf(t, got), surface.OK, `"command_id":"lab.read"`, `"call_id":"agent:ops/1"`, mesh.ExampleAGIN+"/work")
}

func TestWebPagesCannotCallTheHost(t *testing.T) {
	h, l := startLab(t, mesh.Config{})
	for _, path := range []string{"/ahcp/v1/commands/lab.read", "/mcp"} {
		for _, header := range [][]string{{"Origin", "http://evil.test"}, {"Origin", "null"}, {"Origin", "http://localhost:1"}, {"Host", "evil.test"}} {
			want(t, envelopeOf(t, h.Fetch("POST", path, h.AgentToken, "", header...)), surface.PermissionDenied)
		}
	}
	l.wantRuns(t, 0)
	want(t, envelopeOf(t, h.Fetch("POST", "/ahcp/v1/commands/lab.read", h.AgentToken, "", "Origin", "http://"+h.HTTP)), surface.OK)
}

func TestADeadlineAndACancellationReachTheExecutor(t *testing.T) {
	h, l := startLab(t, mesh.Config{})
	hold := request("lab.read", `{"hold":true}`, "")
	ctx, cancel := context.WithCancel(t.Context())
	done := inBackground(ctx, h.Agent, hold)
	l.awaitRuns(t, 1)
	cancel()
	<-done
	l.awaitCancelled(t, 1)

	hold.Timeout = time.Second
	reading := inBackground(t.Context(), h.Agent, hold)
	hold.CommandID = "lab.write"
	want(t, h.Agent.Call(t.Context(), hold), surface.Timeout, "within 1s", "may have taken effect", `"retryable":false`)
	want(t, <-reading, surface.Timeout, "within 1s", `"retryable":true`)
	l.awaitCancelled(t, 3)
}

func TestAnExecutorsFaultsNeverReachTheAgentAsTheyAre(t *testing.T) {
	l, h := newLab(), meshtest.Start(t, mesh.Config{})
	executor := l.executor(t, "Do a job")
	executor.Handlers["lab.write"] = func(_ context.Context, call executorkit.Call, _ jsontext.Value) (jsontext.Value, error) {
		if call.ID == "huge" {
			return make([]byte, 70<<20), nil
		}
		return jsontext.Value(call.ID), nil
	}
	h.Serve(executor)
	for _, fail := range []string{"panic", "error", "ahcp.made_up", "ahcp.ok", "ahcp.approval_required"} {
		if got := want(t, h.Call("lab.read", `{"fail":"`+fail+`"}`), surface.Internal); strings.Contains(got.Message, "10.9.8.7") {
			t.Errorf("the cause leaked: %s", got.Message)
		}
	}
	want(t, h.Agent.Call(t.Context(), request("lab.write", "", `{"run":"one"}`)), surface.Internal, "breaks its own schema", "/run must be integer")
	want(t, h.Agent.Call(t.Context(), request("lab.write", "", `{"run":`)), surface.Internal, "its output cannot be read")
	want(t, h.Agent.Call(t.Context(), request("lab.write", "", "huge")), surface.TooLarge, "16 MiB")
	want(t, h.Call("lab.read", `{"fail":"ahcp.command_failed"}`), surface.CommandFailed, "the software refused")
}

func TestAnAgentDiscoversOnlyWhatItMayCall(t *testing.T) {
	h, l := startLab(t, mesh.Config{})
	token := h.Token("reader", auth.Agent, "lab.re*d")
	reader := h.Client(token)
	mcpList := `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`
	for name, text := range map[string]string{
		"surface.json":  h.Fetch("GET", "/ahcp/v1/surface.json", token, "").Body,
		"one surface":   h.Fetch("GET", "/ahcp/v1/surfaces/lab/surface.json", token, "").Body,
		"openapi.json":  h.Fetch("GET", "/ahcp/v1/openapi.json", token, "").Body,
		"commands":      h.Fetch("GET", "/ahcp/v1/commands?query=job", token, "").Body,
		"default tools": h.Fetch("POST", "/mcp", token, mcpList, "Content-Type", "application/json", "Accept", "*/*").Body,
		"all tools":     h.Fetch("POST", "/mcp?tools=all", token, mcpList, "Content-Type", "application/json", "Accept", "*/*").Body,
		"search":        string(reader.Call(t.Context(), request("ahcp.search", `{"query":"job"}`, "")).JSON()),
		"suggestions":   string(reader.Call(t.Context(), request("lab.reaal", "", "")).JSON()),
	} {
		text = strings.ReplaceAll(text, "lab_", "lab.")
		if !strings.Contains(text, "lab.read") || strings.Contains(text, "lab.write") || strings.Contains(text, "lab.reveal") {
			t.Errorf("%s: %s", name, text)
		}
	}
	want(t, reader.Call(t.Context(), request("lab.write", "", "")), surface.PermissionDenied, "grants")
	want(t, reader.Call(t.Context(), request("lab_write", "", "")), surface.PermissionDenied, "grants")
	want(t, reader.Call(t.Context(), request("ahcp.describe", `{"command_id":"lab.write"}`, "")), surface.PermissionDenied)
	want(t, envelopeOf(t, h.Fetch("GET", "/ahcp/v1/surfaces/lab/surface.json", h.Token("none", auth.Agent, "x.*"), "")), surface.NotFound)
	l.wantRuns(t, 0)
}

func TestAnArrayOfToolCallsRunsInOrderUntilOneFails(t *testing.T) {
	h, l := startLab(t, mesh.Config{})
	const write = `{"tool_name":"lab.write","args":{}}`
	batch := fmt.Appendf(nil, `[%s, {"tool_name":"lab_read","session":"other"}, {"tool_name":"lab.nope"}, %[1]s]`, write)
	for round := range 2 {
		got := h.Agent.RunToolCalls(t.Context(), batch, surface.Request{CallID: "plan"})
		if len(got) != 3 || got[0].Replayed != (round == 1) {
			t.Fatalf("got %+v", got)
		}
		want(t, got[0], surface.OK, `"call_id":"plan/1"`, `"run":1`)
		want(t, got[1], surface.OK, "/other")
		want(t, got[2], surface.NotFound)
	}
	l.wantRuns(t, 3)

	for body, says := range map[string]string{
		`[` + write + `,{"args":{}}]`:                       `tool call 2: the request has no \"tool_name\"`,
		`[` + write + `,`:                                   "ends too early",
		`[` + strings.Repeat(write+",", 1000) + write + `]`: "at most 1000",
	} {
		if got := h.Fetch("POST", "/ahcp/v1/tool_calls", h.AgentToken, body); got.Status/100 != 4 || !strings.Contains(got.Body, says) {
			t.Errorf("%.60s gave %+v", body, got)
		}
	}
	l.wantRuns(t, 3)
	if got := h.Fetch("POST", "/ahcp/v1/tool_calls", h.AgentToken, "[]"); got.Status != 200 || got.Body != "[]" {
		t.Errorf("an empty array gave %+v", got)
	}
}

func TestProgressArrivesInOrderAndNeverCostsTheAnswer(t *testing.T) {
	h, _ := startLab(t, mesh.Config{})
	for _, steps := range []int{3, 5000} {
		var heard []float64
		r := request("lab.write", fmt.Sprintf(`{"steps":%d}`, steps), "")
		want(t, h.Agent.Call(t.Context(), r), surface.OK)
		r.OnProgress = func(p surface.Progress) { heard = append(heard, p.Done) }
		want(t, h.Agent.Call(t.Context(), r), surface.OK)
		if len(heard) < 3 || heard[2] != 3 || !slices.IsSorted(heard) {
			t.Errorf("of %d steps the caller heard %v", steps, heard)
		}
	}
}
