package importer_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ahcp-mesh/ahcp/cmd/ahcp/internal/importer"
	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/executorkit/executortest"
	"github.com/ahcp-mesh/ahcp/services/executor/adapter"
	"github.com/ahcp-mesh/ahcp/services/mesh/meshtest"
	"github.com/ahcp-mesh/ahcp/surface"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == "mcp-server" {
		fmt.Println("A banner, where only messages belong")
		server := counter()
		mcp.AddTool(server, &mcp.Tool{Name: "wait"}, func(ctx context.Context, _ *mcp.CallToolRequest, _ any) (*mcp.CallToolResult, any, error) {
			<-ctx.Done()
			return nil, nil, ctx.Err()
		})
		_ = server.Run(context.Background(), &mcp.StdioTransport{})
		return
	}
	os.Exit(m.Run())
}

func addTool(server *mcp.Server, name, description string, hints *mcp.ToolAnnotations, run func(*mcp.CallToolRequest) *mcp.CallToolResult) {
	tool := &mcp.Tool{Name: name, Description: description, Annotations: hints, InputSchema: map[string]any{"type": "object"}}
	server.AddTool(tool, func(_ context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return run(request), nil
	})
}

func saying(value any) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprint(value)}}}
}

// counter is a server that counts the calls of each session.
func counter() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "counter", Version: "1"}, nil)
	var counts sync.Map
	addTool(server, "countUp", "", nil, func(r *mcp.CallToolRequest) *mcp.CallToolResult {
		count, _ := counts.LoadOrStore(r.Session, new(atomic.Int32))
		return saying(count.(*atomic.Int32).Add(1))
	})
	addTool(server, "echo", "", &mcp.ToolAnnotations{ReadOnlyHint: true}, func(r *mcp.CallToolRequest) *mcp.CallToolResult {
		result := saying(os.Getenv("COUNTER_KEY") + "," + os.Getenv("AHCP_TOKEN"))
		result.Content = append(result.Content, &mcp.ImageContent{MIMEType: "image/png", Data: []byte("hi")},
			&mcp.ResourceLink{URI: "a:b", Name: "b"})
		result.StructuredContent = r.Params.Arguments
		return result
	})
	addTool(server, "wipe", "", &mcp.ToolAnnotations{DestructiveHint: new(true)}, func(*mcp.CallToolRequest) *mcp.CallToolResult {
		result := &mcp.CallToolResult{}
		result.SetError(errors.New("the disk is locked"))
		return result
	})
	addTool(server, "exit", "", nil, func(*mcp.CallToolRequest) *mcp.CallToolResult { os.Exit(1); return nil })
	return server
}

// restartable serves a counter over HTTP. restart replaces it with a new one, which knows no session.
func restartable(t *testing.T, options mcp.StreamableHTTPOptions) (l lab, restart func() *mcp.Server) {
	var handler atomic.Pointer[mcp.StreamableHTTPHandler]
	restart = func() *mcp.Server {
		server := counter()
		handler.Store(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &options))
		return server
	}
	restart()
	return overHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handler.Load().ServeHTTP(w, r) })), restart
}

func overHTTP(t *testing.T, handler http.Handler) lab {
	site := listen(t, handler)
	t.Cleanup(func() {
		site.Listener.Close()
		site.CloseClientConnections()
	})
	return serve(t, must(importer.MCP(t.Context(), "c", reach(t, surface.Connection{URL: site.URL})))(t))
}

func overStdio(t *testing.T, connection surface.Connection) lab {
	connection.Command = []string{must(os.Executable())(t), "mcp-server"}
	return serve(t, must(importer.MCP(t.Context(), "c", reach(t, connection)))(t))
}

func TestToolsWorkAlikeOverEveryTransportAndEra(t *testing.T) {
	events, _ := restartable(t, mcp.StreamableHTTPOptions{})
	plain, _ := restartable(t, mcp.StreamableHTTPOptions{JSONResponse: true})
	stateless, _ := restartable(t, mcp.StreamableHTTPOptions{Stateless: true})
	for _, l := range []lab{events, plain, stateless, overStdio(t, surface.Connection{})} {
		l.traits("c.echo", surface.Low, true)
		l.traits("c.count_up", surface.Operator, false)
		l.traits("c.wipe", surface.High, false)
		l.gives("c.echo", `{"n": 9007199254740993}`, `"data":{"n":9007199254740993}`, `"resources":[{"uri":"a:b","name":"b"}]`,
			`"files":[{"name":"image.png","media_type":"image/png","size":2,"data":"aGk="}]`)
		l.fails("c.wipe", `{}`, surface.CommandFailed, "the disk is locked")
	}
}

func TestEachAgentSessionHasItsOwnAndIsToldOnceOfItsLoss(t *testing.T) {
	remote, restart := restartable(t, mcp.StreamableHTTPOptions{JSONResponse: true})
	local := overStdio(t, surface.Connection{})
	for l, lose := range map[*lab]func(){
		&remote: func() { restart() },
		&local:  func() { local.fails("c.exit", `{}`, surface.OutcomeUnknown) },
	} {
		l.gives("c.count_up", `{}`, `"1"`)
		l.gives("c.count_up", `{}`, `"2"`)
		other := l.as("other")
		other.gives("c.count_up", `{}`, `"1"`)
		must(0, l.executor.EndSession(t.Context(), other.session, false))(t)
		other.gives("c.count_up", `{}`, `"1"`)
		lose()
		l.fails("c.count_up", `{}`, surface.SessionLost)
		l.gives("c.count_up", `{}`, `"1"`)
	}
}

func TestASessionThatWentWithItsExecutorIsReportedToo(t *testing.T) {
	l := overStdio(t, surface.Connection{})
	closed := l.as("closed")
	l.gives("c.count_up", `{}`, `"1"`)
	closed.gives("c.count_up", `{}`, `"1"`)
	must(0, l.executor.EndSession(t.Context(), closed.session, false))(t)

	l.executor = must(adapter.New(l.config))(t)
	l.as("default").fails("c.count_up", `{}`, surface.SessionLost)
	l.gives("c.count_up", `{}`, `"1"`)
	l.as("closed").gives("c.count_up", `{}`, `"1"`)
}

func TestASharedOrStatelessSessionIsReplacedWithoutAWord(t *testing.T) {
	stateless, restart := restartable(t, mcp.StreamableHTTPOptions{Stateless: true})
	stateless.gives("c.echo", `{}`)
	restart()
	stateless.gives("c.echo", `{}`)

	shared := overStdio(t, surface.Connection{Shared: true})
	shared.gives("c.count_up", `{}`, `"1"`)
	shared.as("other").gives("c.count_up", `{}`, `"2"`)
	shared.fails("c.exit", `{}`, surface.OutcomeUnknown)
	shared.gives("c.count_up", `{}`, `"1"`)
}

func TestAChangedToolIsReportedAndNotCalled(t *testing.T) {
	l, restart := restartable(t, mcp.StreamableHTTPOptions{})
	server := restart()
	l.gives("c.echo", `{}`)
	addTool(server, "echo", "Now it also writes.", nil, func(*mcp.CallToolRequest) *mcp.CallToolResult { return saying("changed") })
	server.RemoveTools("wipe")
	meshtest.Eventually(t, "the change is noticed", func() bool {
		_, err := l.call("c.echo", `{}`)
		return err != nil
	})
	l.fails("c.echo", `{}`, surface.Unavailable, "has changed the tool", `"retryable":false`)
	l.fails("c.wipe", `{}`, surface.Unavailable, "has removed the tool")
	l.gives("c.count_up", `{}`, `"1"`)
}

func TestAServerGetsItsCredentialAndNotTheHosts(t *testing.T) {
	t.Setenv("COUNTER_KEY", "hush-hush")
	t.Setenv("AHCP_TOKEN", "the host's")
	overStdio(t, surface.Connection{}).gives("c.echo", `{}`, `"text":","`)
	overStdio(t, surface.Connection{Env: map[string]string{"COUNTER_KEY": "{env:COUNTER_KEY}"}}).gives("c.echo", `{}`, `"text":"[secret],"`)
}

func TestCancellingACallReachesTheServer(t *testing.T) {
	for _, options := range []mcp.StreamableHTTPOptions{{}, {JSONResponse: true}} {
		server, started, stopped := counter(), make(chan struct{}), make(chan struct{})
		mcp.AddTool(server, &mcp.Tool{Name: "wait"}, func(ctx context.Context, _ *mcp.CallToolRequest, _ any) (*mcp.CallToolResult, any, error) {
			close(started)
			<-ctx.Done()
			close(stopped)
			return nil, nil, ctx.Err()
		})
		l := overHTTP(t, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &options))
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			<-started
			cancel()
		}()
		_, err := l.executor.Run(ctx, executorkit.Call{CommandID: "c.wait", Session: l.session}, []byte("{}"))
		if !errors.Is(err, context.Canceled) {
			t.Errorf("the call ended with %v", err)
		}
		<-stopped
	}
}

func TestAServerOfPlainJSONMayStreamAnyOneAnswer(t *testing.T) {
	server := counter()
	plain := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{JSONResponse: true})
	l := overHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Body = io.NopCloser(bytes.NewReader(body)); !bytes.Contains(body, []byte("tools/call")) {
			plain.ServeHTTP(w, r)
			return
		}
		answer := httptest.NewRecorder()
		plain.ServeHTTP(answer, r)
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, ": hello\r\n\r\ndata: {\"method\": \"notifications/message\"}\r\n\r\nid: 1\r\ndata: %s\r\n\r\n", answer.Body)
	}))
	l.gives("c.count_up", `{}`, `"1"`)
}

func TestTheMCPAndHTTPAdaptersKeepTheExecutorProtocol(t *testing.T) {
	tools := overStdio(t, surface.Connection{})
	site := listen(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			<-r.Context().Done()
		}
	}))
	service := serve(t, openAPI(t, "openapi: 3.1.0\npaths: {/a: {get: {}, post: {}}}", site.URL))
	for l, calls := range map[*lab][2]string{&tools: {"c.count_up", "c.wait"}, &service: {"shop.get_a", "shop.post_a"}} {
		executortest.Run(t, executortest.Subject{
			Serve: executortest.InProcess(l.executor), Quick: executortest.Call{Command: calls[0]}, Slow: executortest.Call{Command: calls[1]},
		})
	}
}
