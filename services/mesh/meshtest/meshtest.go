// Package meshtest gives a test a whole real host in its own process, on loopback ports of its own.
package meshtest

import (
	"context"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ahcp-mesh/ahcp/client"
	"github.com/ahcp-mesh/ahcp/executorkit"
	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/auth"
	"github.com/ahcp-mesh/ahcp/internal/home"
	"github.com/ahcp-mesh/ahcp/services/mesh"
	"github.com/ahcp-mesh/ahcp/surface"
)

// Patience bounds every wait. It is long because it is spent only by a test that fails.
const Patience = 60 * time.Second

// Host is a host, with clients for the two tokens of its first start.
type Host struct {
	*mesh.Host
	Config                 mesh.Config
	Admin, Agent           *client.Client
	AdminToken, AgentToken string

	t testing.TB
}

// Start starts a host that stops with the test. Its network guard refuses whatever the test does not allow.
func Start(t testing.TB, config mesh.Config) *Host {
	t.Helper()
	if config.Home == "" {
		config.Home = home.Dir(t.TempDir())
	}
	if config.Logger == nil {
		config.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
	}
	config.HTTP, config.GRPC, config.OnlyAllowedHosts = "127.0.0.1:0", "127.0.0.1:0", true
	started, err := mesh.Start(t.Context(), config)
	Must(t, err)
	h := &Host{Host: started, Config: config, t: t}
	t.Cleanup(func() {
		if err := started.Close(); err != nil {
			t.Errorf("stopping the host: %v", err)
		}
	})
	h.AdminToken, err = home.Read(config.Home.Token("admin"))
	Must(t, err)
	h.AgentToken, err = home.Read(config.Home.Token("agent"))
	Must(t, err)
	h.Admin, h.Agent = h.Client(h.AdminToken), h.Client(h.AgentToken)
	return h
}

// Restart stops the host, and starts another on its folder.
func (h *Host) Restart() *Host {
	h.t.Helper()
	Must(h.t, h.Close())
	return Start(h.t, h.Config)
}

// Client returns a client that presents a token.
func (h *Host) Client(token string) *client.Client {
	h.t.Helper()
	c, err := client.New(h.GRPC, token)
	Must(h.t, err)
	h.t.Cleanup(func() { c.Close() })
	return c
}

// Token creates a token.
func (h *Host) Token(name string, role auth.Role, allow ...string) string {
	h.t.Helper()
	request := &ahcpv1.CreateTokenRequest{Name: name, Role: string(role), Allow: allow}
	created, err := ahcpv1.NewTokenServiceClient(h.Admin.Conn()).CreateToken(h.t.Context(), request)
	Must(h.t, err)
	return created.GetToken()
}

// Call calls a command as the first agent.
func (h *Host) Call(commandID, args string) surface.Envelope {
	return h.Agent.Call(h.t.Context(), surface.Request{CommandID: commandID, Args: []byte(args)})
}

// Serve serves an executor as a vendor would, with the admin token, and returns once it can be called.
// It stops with the test, or at stop.
func (h *Host) Serve(executor executorkit.Executor) (stop func()) {
	h.t.Helper()
	life, end := context.WithCancel(context.Background())
	ready, done := make(chan struct{}), make(chan error, 1)
	config := executorkit.Config{Addr: h.GRPC, Token: h.AdminToken, Logger: h.Config.Logger, Ready: func(string) { close(ready) }}
	go func() { done <- executorkit.Serve(life, config, executor) }()
	stop = sync.OnceFunc(func() {
		end()
		if err := <-done; err != nil {
			h.t.Errorf("the executor failed: %v", err)
		}
	})
	h.t.Cleanup(stop)
	select {
	case <-ready:
	case err := <-done:
		done <- nil
		h.t.Fatalf("the executor did not start: %v", err)
	}
	ctx, cancel := context.WithTimeout(life, Patience)
	defer cancel()
	Must(h.t, h.Gateway.AwaitServed(ctx, slices.Collect(maps.Keys(executor.Handlers))...))
	return stop
}

// Response is an HTTP response, read whole.
type Response struct {
	Status int
	Header http.Header
	Body   string
}

// Fetch sends an HTTP request to the host. See the function Fetch.
func (h *Host) Fetch(method, path, token, body string, headers ...string) Response {
	h.t.Helper()
	return Fetch(h.t, method, "http://"+h.HTTP+path, token, body, headers...)
}

// Fetch sends an HTTP request, with a bearer token unless that is empty. The headers are names and values in turn.
func Fetch(t testing.TB, method, url, token, body string, headers ...string) Response {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	Must(t, err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	if host := request.Header.Get("Host"); host != "" {
		request.Host = host
	}
	// Without this, an idle connection would keep a stopping host waiting.
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	Must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	Must(t, err)
	return Response{response.StatusCode, response.Header, string(text)}
}

// Must ends the test if there is an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually waits until a condition holds, and ends the test if it never does.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
