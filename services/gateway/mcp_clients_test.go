package gateway_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/internal/strictjson"
	"github.com/ahcp-mesh/ahcp/services/mesh"
	"github.com/ahcp-mesh/ahcp/services/mesh/meshtest"
	"github.com/ahcp-mesh/ahcp/surface"
)

// wide is a surface of many commands that do nothing.
func wide(t *testing.T, name string, commands int) executorkit.Executor {
	s := executorkit.Surface{Software: name, Vendor: "ahcp"}
	for n := range commands {
		spec := executorkit.Spec{ID: fmt.Sprintf("%s.c%04d", name, n), Title: "Do nothing", HumanPath: "Wait", Sensitivity: surface.Low}
		s.Commands = append(s.Commands, executorkit.Define(spec, func(context.Context, executorkit.Call, struct{}) (struct{}, error) {
			return struct{}{}, nil
		}))
	}
	executor, err := executorkit.New(s)
	must(t, err)
	return executor
}

func TestToolsAreAnnotatedAndEveryEnvelopeSatisfiesItsToolsOutputSchema(t *testing.T) {
	h, _ := startLab(t, mesh.Config{})
	hints := map[string]string{
		"lab_read":   `{"idempotentHint":true,"readOnlyHint":true}`,
		"lab_reveal": `{"idempotentHint":true,"readOnlyHint":true}`,
		"lab_write":  `{"destructiveHint":true,"idempotentHint":false,"readOnlyHint":false}`,
		"ahcp_call":  `null`,
	}
	for _, query := range []string{"", "?tools=all"} {
		session := connectMCP(t, h, "2026-07-28", query)
		list, err := session.ListTools(t.Context(), nil)
		must(t, err)
		if list.CacheScope != "private" {
			t.Errorf("the cache scope is %q", list.CacheScope)
		}
		for _, tool := range list.Tools {
			if got, _ := json.Marshal(tool.Annotations); hints[tool.Name] != "" && string(got) != hints[tool.Name] {
				t.Errorf("%s has the hints %s", tool.Name, got)
			}
			text, err := json.Marshal(tool.OutputSchema)
			must(t, err)
			schema, err := surface.CompileSchema(text)
			must(t, err)
			for _, args := range []map[string]any{{}, {"fail": "ahcp.not_found"}, {"query": "job"}} {
				result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool.Name, Arguments: args})
				must(t, err)
				text, _ := strictjson.Encode(result.StructuredContent)
				if envelope, _ := strictjson.Decode(text); schema.Validate(envelope) != nil || schema.Validate(map[string]any{}) == nil {
					t.Errorf("%s gave %s: %v", tool.Name, text, schema.Validate(envelope))
				}
			}
		}
	}
}

func TestPagesOfToolsNeitherRepeatNorSkipWhenTheCatalogChanges(t *testing.T) {
	h := meshtest.Start(t, mesh.Config{Executors: []executorkit.Executor{wide(t, "m", 600), wide(t, "m-n", 450)}})
	session := connectMCP(t, h, "2025-11-25", "?tools=all")
	var names []string
	for tool, err := range session.Tools(t.Context(), nil) {
		must(t, err)
		if names = append(names, tool.Name); len(names) == 1 {
			h.Serve(wide(t, "a", 3))
		}
	}
	if distinct := slices.Compact(slices.Sorted(slices.Values(names))); len(names) != 1050 || len(distinct) != 1050 {
		t.Errorf("got %d tools, %d of them distinct", len(names), len(distinct))
	}
	if _, err := session.ListTools(t.Context(), &mcp.ListToolsParams{Cursor: "nonsense"}); err == nil || !strings.Contains(err.Error(), "cursor") {
		t.Errorf("a bad cursor gave %v", err)
	}
	if all, err := h.Agent.Tools(t.Context(), "m*"); err != nil || len(all) != 1050 {
		t.Errorf("the Go client got %d tools, %v", len(all), err)
	}
}

func TestTheDefaultListStopsAt64AndKeepsChrome(t *testing.T) {
	executors := []executorkit.Executor{wide(t, "chrome", 5)}
	for _, name := range []string{"a", "b", "c1", "c2"} {
		executors = append(executors, wide(t, name, 20))
	}
	list, err := meshtest.Start(t, mesh.Config{Executors: executors}).Agent.Tools(t.Context())
	must(t, err)
	if len(list) != 64 || list[2].Name != "ahcp_call" || list[7].Name != "chrome_c0004" {
		t.Errorf("got %d tools: %v", len(list), list[:8])
	}
}

func TestProgressReachesAClientOfEachRevision(t *testing.T) {
	h, _ := startLab(t, mesh.Config{})
	for _, revision := range revisions {
		heard := make(chan float64, 3)
		session := connectWith(t, "http://"+h.HTTP+"/mcp", h.AgentToken, revision, &mcp.ClientOptions{
			ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) { heard <- r.Params.Progress },
		})
		params := &mcp.CallToolParams{Name: "lab_read", Arguments: map[string]any{"steps": 3}, Meta: mcp.Meta{"progressToken": "p"}}
		result, err := session.CallTool(t.Context(), params)
		must(t, err)
		if got := []float64{<-heard, <-heard, <-heard}; result.IsError || !slices.Equal(got, []float64{1, 2, 3}) {
			t.Errorf("%s: heard %v", revision, got)
		}
	}
}

func TestAReplyIsPlainJSONUnlessItHasMoreToSay(t *testing.T) {
	h, _ := startLab(t, mesh.Config{})
	call := func(id int, meta string) string {
		return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"lab.read","arguments":{"steps":1},"_meta":{%s}}}`, id, meta)
	}
	for body, want := range map[string]struct {
		mediaType string
		messages  int
	}{
		call(1, ""):                                 {"application/json", 1},
		call(1, `"progressToken":1`):                {"text/event-stream", 2},
		"[" + call(1, "") + "," + call(2, "") + "]": {"text/event-stream", 2},
	} {
		got := h.Fetch("POST", "/mcp", h.AgentToken, body, "Content-Type", "application/json", "Accept", "*/*")
		if got.Header.Get("Content-Type") != want.mediaType || strings.Count(got.Body, `"jsonrpc"`) != want.messages {
			t.Errorf("%s gave %+v", body, got)
		}
	}
}

func TestAClientIsToldOfChangesAndKeepsWorkingWhenAnotherGatewayAnswers(t *testing.T) {
	for _, revision := range revisions {
		t.Run(revision, func(t *testing.T) {
			t.Parallel()
			h, _ := startLab(t, mesh.Config{})
			var backend atomic.Pointer[string]
			backend.Store(&h.HTTP)
			balancer := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
				r.Out.URL.Scheme, r.Out.URL.Host = "http", *backend.Load()
			}, ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }})
			t.Cleanup(balancer.Close)

			var changes atomic.Int32
			session := connectWith(t, balancer.URL+"/mcp", h.AgentToken, revision, &mcp.ClientOptions{
				ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { changes.Add(1) },
			})
			published := 0
			awaitChange := func() {
				// A stream that is still being opened misses a change, so there is one for each look.
				before := changes.Load()
				eventually(t, "the client is told of a new surface", func() bool {
					published++
					h.Serve(wide(t, fmt.Sprint("s", published), 1))()
					return changes.Load() > before
				})
			}
			awaitChange()

			h = h.Restart()
			backend.Store(&h.HTTP)
			result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "lab_read"})
			if err != nil || result.IsError {
				t.Fatalf("after the restart: %+v, %v", result, err)
			}
			// Under the stateless revision it is for the client to listen again.
			if session.ID() != "" {
				awaitChange()
			}
		})
	}
}

func TestAnApprovalIsElicitedByItsLinkAndTheCallResumes(t *testing.T) {
	h, l := startLab(t, mesh.Config{})
	opensLinks := &mcp.ClientCapabilities{Elicitation: &mcp.ElicitationCapabilities{URL: &mcp.URLElicitationCapabilities{}}}
	for _, revision := range revisions[1:] {
		for action, want := range map[string]surface.Code{"approve": surface.OK, "deny": surface.PermissionDenied, "decline": surface.ApprovalRequired} {
			visited := make(chan string, 1)
			session := connectWith(t, "http://"+h.HTTP+"/mcp", h.AgentToken, revision, &mcp.ClientOptions{
				Capabilities: opensLinks,
				ElicitationHandler: func(_ context.Context, r *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
					if visited <- r.Params.URL; action == "decline" {
						return &mcp.ElicitResult{Action: "decline"}, nil
					}
					return &mcp.ElicitResult{Action: "accept"}, nil
				},
			})
			ended := make(chan string, 1)
			go func() {
				result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "lab_erase", Arguments: map[string]any{"value": revision + action}})
				ended <- fmt.Sprint(result, err)
			}()
			runs := len(l.ran())
			id := strings.TrimPrefix(<-visited, "http://"+h.HTTP+"/console/approvals/")
			if l.wantRuns(t, runs); action == "approve" {
				must(t, approve(t, h.Admin, id))
			} else if action == "deny" {
				must(t, deny(t, h.Admin, id, "no"))
			}
			if got := <-ended; !strings.Contains(got, "code:"+string(want)) {
				t.Errorf("%s, %s: %s", revision, action, got)
			}
		}
	}
	l.wantRuns(t, 2)

	// A client that can only show forms is given the link to pass on, and is never asked.
	formsOnly := connectWith(t, "http://"+h.HTTP+"/mcp", h.AgentToken, "2025-11-25", &mcp.ClientOptions{
		ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			t.Error("a form was elicited")
			return &mcp.ElicitResult{Action: "accept"}, nil
		},
	})
	result, err := formsOnly.CallTool(t.Context(), &mcp.CallToolParams{Name: "lab_erase"})
	must(t, err)
	if text := result.Content[0].(*mcp.TextContent).Text; !result.IsError || !strings.Contains(text, "approval_url: http://"+h.HTTP) {
		t.Errorf("a model reads %q", text)
	}
}

func TestASessionThatNewerOnesHavePushedOutKeepsWorking(t *testing.T) {
	h, _ := startLab(t, mesh.Config{})
	session := connectMCP(t, h, "2025-11-25", "")
	const initialize = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{}}}`
	headers := []string{"Content-Type", "application/json", "Accept", "*/*"}
	var last string
	for range 1030 {
		last = h.Fetch("POST", "/mcp", h.AgentToken, initialize, headers...).Header.Get("Mcp-Session-Id")
	}
	if result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "lab_read"}); err != nil || result.IsError {
		t.Errorf("got %+v, %v", result, err)
	}
	headers = append(headers, "Mcp-Session-Id", last)
	h.Fetch("DELETE", "/mcp", h.AgentToken, "", headers...)
	if closed := h.Fetch("POST", "/mcp", h.AgentToken, `{"jsonrpc":"2.0","id":1,"method":"ping"}`, headers...); closed.Status != 404 {
		t.Errorf("a session that was closed gives %+v", closed)
	}
}
