package gateway_test

import (
	"context"
	"slices"
	"testing"

	"github.com/ahcp-mesh/ahcp/executorkit"
	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/auth"
	"github.com/ahcp-mesh/ahcp/services/mesh"
	"github.com/ahcp-mesh/ahcp/services/mesh/meshtest"
	"github.com/ahcp-mesh/ahcp/surface"
)

func TestAnAgentHasAtMost256CallsInFlightAndOthersGoOn(t *testing.T) {
	h, l := startLab(t, mesh.Config{})
	var held []<-chan surface.Envelope
	for range 256 {
		held = append(held, inBackground(t.Context(), h.Agent, request("lab.read", `{"hold":true}`, "")))
	}
	l.awaitRuns(t, 256)
	refused := h.Fetch("POST", "/ahcp/v1/commands/lab.read", h.AgentToken, "")
	if want(t, envelopeOf(t, refused), surface.RateLimited, "256 calls in flight", `"retryable":true`); refused.Header.Get("Retry-After") != "1" {
		t.Errorf("Retry-After is %q", refused.Header.Get("Retry-After"))
	}
	want(t, h.Client(h.Token("other", auth.Agent)).Call(t.Context(), request("lab.read", "", "")), surface.OK)
	close(l.release)
	for _, done := range held {
		want(t, <-done, surface.OK)
	}
	want(t, h.Call("lab.read", ""), surface.OK)
}

func TestAStoppingExecutorFinishesItsCallsWhileAnotherTakesTheNewOnes(t *testing.T) {
	h, old, fresh := meshtest.Start(t, mesh.Config{}), newLab(), newLab()
	stopOld := h.Serve(old.executor(t, "Do a job"))
	running := inBackground(t.Context(), h.Agent, request("lab.write", `{"hold":true}`, ""))
	old.awaitRuns(t, 1)
	h.Serve(fresh.executor(t, "Do a job"))
	eventually(t, "the less loaded executor is used", func() bool {
		want(t, h.Call("lab.read", ""), surface.OK)
		return len(fresh.ran()) > 0
	})

	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		stopOld()
	}()
	for range 50 {
		want(t, h.Call("lab.write", ""), surface.OK)
	}
	close(old.release)
	want(t, <-running, surface.OK)
	<-stopped
}

func TestAStoppingHostFinishesItsCalls(t *testing.T) {
	h, l := startLab(t, mesh.Config{})
	running := inBackground(t.Context(), h.Agent, request("lab.write", `{"hold":true}`, ""))
	l.awaitRuns(t, 1)
	closed := make(chan error)
	go func() { closed <- h.Close() }()
	eventually(t, "new calls are refused", func() bool { return h.Call("lab.read", "").Code == surface.Unavailable })
	want(t, envelopeOf(t, h.Fetch("GET", "/readyz", "", "")), surface.Unavailable)
	close(l.release)
	want(t, <-running, surface.OK)
	must(t, <-closed)
}

func TestAnExecutorHasEachChangeOfTheNetworkRulesBeforeTheNextCall(t *testing.T) {
	l, latest := newLab(), make(chan executorkit.NetworkRules, 100)
	executor := l.executor(t, "Do a job")
	executor.OnNetwork = func(rules executorkit.NetworkRules) { latest <- rules }
	config := mesh.Config{Executors: []executorkit.Executor{executor}}
	config.AllowHosts = []string{"fixed.test"}
	h := meshtest.Start(t, config)
	wantRules := func(allow ...string) {
		t.Helper()
		want(t, h.Call("lab.read", ""), surface.OK)
		rules := <-latest
		for len(latest) > 0 {
			rules = <-latest
		}
		if !slices.Equal(rules.Allow, allow) || !rules.OnlyAllowed || len(rules.Own) != 3 || rules.Own[0] != h.HTTP || rules.Own[1] != h.GRPC {
			t.Errorf("the executor has %+v", rules)
		}
	}
	change := func(ctx context.Context, host string, remove bool) error {
		_, err := ahcpv1.NewHostServiceClient(h.Admin.Conn()).AllowHost(ctx, &ahcpv1.AllowHostRequest{Host: host, Remove: remove})
		return h.Admin.Explain(err)
	}
	wantRules("fixed.test")
	must(t, change(t.Context(), "Dev.test:3000", false))
	wantRules("dev.test:3000", "fixed.test")
	h = h.Restart()
	wantRules("dev.test:3000", "fixed.test")
	must(t, change(t.Context(), "dev.test:3000", true))
	wantRules("fixed.test")
	for host, code := range map[string]surface.Code{"dev.test:3000": surface.NotFound, "fixed.test": surface.Conflict, "a b": surface.InvalidArgument} {
		if err := change(t.Context(), host, true); surface.CodeOf(err) != code {
			t.Errorf("removing %s gave %v", host, err)
		}
	}
}
