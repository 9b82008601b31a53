package gateway_test

import (
	"bytes"
	"context"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/auth"
	"github.com/ahcp-mesh/ahcp/services/mesh"
	"github.com/ahcp-mesh/ahcp/services/mesh/meshtest"
	"github.com/ahcp-mesh/ahcp/surface"
)

// fiftyAtOnce repeats a held call, and wants one execution and one answer.
func fiftyAtOnce(t *testing.T, h *meshtest.Host, l *lab, r surface.Request) {
	t.Helper()
	var repeats []<-chan surface.Envelope
	for range 50 {
		repeats = append(repeats, inBackground(t.Context(), h.Agent, r))
	}
	l.awaitRuns(t, 1)
	close(l.release)
	originals := 0
	for _, done := range repeats {
		if got := want(t, <-done, surface.OK, `"run":1`); !got.Replayed {
			originals++
		}
	}
	if l.wantRuns(t, 1); originals != 1 {
		t.Errorf("%d answers are not marked as replayed", originals)
	}
}

func TestFiftyConcurrentRepeatsGiveOneExecutionAndOneAnswer(t *testing.T) {
	h, l := startLab(t, mesh.Config{})
	fiftyAtOnce(t, h, l, request("lab.write", `{"hold":true}`, "one"))
	if audited := events(t, h.Admin, "call"); len(audited) != 50 {
		t.Errorf("%d of the 50 calls were audited", len(audited))
	}
}

func TestACallIDNamesOneCallOfOneAgent(t *testing.T) {
	h, l := startLab(t, mesh.Config{})
	call := func(r surface.Request) surface.Envelope { return h.Agent.Call(t.Context(), r) }
	first := request("lab.write", `{"value":{"a":9007199254740993,"b":"x"}}`, "agent:ops/1.>")
	want(t, call(first), surface.OK)
	want(t, call(request("lab_write", `{ "value": {"b":"\u0078", "a":9007199254740993} }`, first.CallID)), surface.OK, `"replayed":true`)

	otherSession := first
	otherSession.Session = "other"
	want(t, call(otherSession), surface.Conflict)
	want(t, call(request("lab.write", `{"value":{"a":9007199254740992,"b":"x"}}`, first.CallID)), surface.Conflict)
	want(t, call(request("lab.erase", string(first.Args), first.CallID)), surface.Conflict)
	l.wantRuns(t, 1)
	want(t, h.Client(h.Token("other", auth.Agent)).Call(t.Context(), first), surface.OK, `"run":2`)

	// A call without an id is given one, and recorded under it.
	unnamed := envelopeOf(t, h.Fetch("POST", "/ahcp/v1/commands/lab.write", h.AgentToken, ""))
	want(t, call(request("lab.write", "{}", unnamed.CallID)), surface.OK, `"run":3`, `"replayed":true`)
}

func TestEveryKindOfResultIsReplayedAfterARestartWithNoExecutor(t *testing.T) {
	h, l := startLab(t, mesh.Config{})
	calls := []surface.Request{
		request("lab.write", `{"value":1}`, "small"),
		request("lab.write", `{"value":"`+strings.Repeat("large", 600_000)+`"}`, "large"),
		request("lab.write", `{"fail":"ahcp.rate_limited"}`, "failed"),
	}
	var firsts []surface.Envelope
	for _, r := range calls {
		firsts = append(firsts, h.Agent.Call(t.Context(), r))
	}
	want(t, firsts[2], surface.RateLimited, `"retryable":false`)
	h.Config.Executors = nil
	h = h.Restart()
	for i, r := range calls {
		firsts[i].Replayed = true
		if again := h.Agent.Call(t.Context(), r); !bytes.Equal(again.JSON(), firsts[i].JSON()) {
			t.Errorf("%s was replayed as %.300s", r.CallID, again.JSON())
		}
	}
	l.wantRuns(t, 3)
}

func TestARefusalDoesNotUseUpAnID(t *testing.T) {
	h, l := meshtest.Start(t, mesh.Config{}), newLab()
	h.Serve(l.executor(t, "Do a job"))()
	call := func(args string) surface.Envelope {
		return h.Agent.Call(t.Context(), request("lab.write", args, "kept"))
	}
	want(t, call(`{}`), surface.Unavailable, `"retryable":true`)
	h.Serve(l.executor(t, "Do a job"))
	want(t, call(`{"nope":1}`), surface.InvalidArgument)
	want(t, call(`{"fail":"refuse"}`), surface.SSRFBlocked)
	setPolicy(t, h, "mode: read-only")
	want(t, call(`{}`), surface.PermissionDenied, "read-only")
	setPolicy(t, h, "mode: guarded")
	if got := want(t, call(`{}`), surface.OK); got.Replayed {
		t.Error("the first execution is marked as replayed")
	}
}

func TestACallerWhoLeavesDoesNotMakeACallRunAgain(t *testing.T) {
	h, l := startLab(t, mesh.Config{})
	held := request("lab.write", `{"hold":true}`, "left")
	ctx, leave := context.WithCancel(t.Context())
	done := inBackground(ctx, h.Agent, held)
	l.awaitRuns(t, 1)
	leave()
	want(t, <-done, surface.Timeout, `"retryable":false`)
	want(t, h.Agent.Call(t.Context(), held), surface.Timeout, "cancelled", "may have taken effect", `"replayed":true`)
	l.wantRuns(t, 1)
}

// auditCutter sends audit messages to a subject that no stream takes, while it is cut.
type auditCutter struct {
	net.Conn
	cut *atomic.Bool
}

func (c auditCutter) Write(p []byte) (int, error) {
	if c.cut.Load() {
		p = bytes.ReplaceAll(p, []byte("PUB ahcp.audit."), []byte("PUB ahcp.void_."))
	}
	return c.Conn.Write(p)
}

func TestWhileAuditCannotBeWrittenNothingWithSideEffectsRunsAndNothingIsLost(t *testing.T) {
	var cut atomic.Bool
	h, l := startLab(t, mesh.Config{TapStore: func(conn net.Conn) net.Conn { return auditCutter{conn, &cut} }})
	want(t, h.Agent.Call(t.Context(), request("lab.write", "", "before")), surface.OK)
	cut.Store(true)
	want(t, h.Call("lab.read", ""), surface.OK)
	eventually(t, "the host is not ready", func() bool { return h.Fetch("GET", "/readyz", "", "").Status == 503 })

	want(t, h.Agent.Call(t.Context(), request("lab.write", "", "during")), surface.Unavailable, "audit trail cannot be written")
	want(t, h.Agent.Call(t.Context(), request("lab.write", "", "before")), surface.OK, `"replayed":true`)
	want(t, h.Call("lab.read", ""), surface.OK)
	_, err := ahcpv1.NewPolicyServiceClient(h.Admin.Conn()).SetPolicy(t.Context(), &ahcpv1.SetPolicyRequest{Document: "mode: open"})
	if surface.CodeOf(h.Admin.Explain(err)) != surface.Unavailable {
		t.Errorf("a change that could not be audited gave %v", err)
	}
	l.wantRuns(t, 3)

	cut.Store(false)
	eventually(t, "the host is ready again", func() bool { return h.Fetch("GET", "/readyz", "", "").Status == 200 })
	want(t, h.Agent.Call(t.Context(), request("lab.write", "", "during")), surface.OK)
	if audited := events(t, h.Admin, "call"); len(audited) != 6 {
		t.Errorf("%d of the 6 calls were audited", len(audited))
	}
}

func TestARepeatGetsItsResultWhateverWouldNowRefuseIt(t *testing.T) {
	h, l := startLab(t, mesh.Config{})
	call := func(id string) surface.Envelope {
		return h.Agent.Call(t.Context(), request("lab.write", `{"value":1}`, id))
	}
	setPolicy(t, h, "limits: [{command: lab.write, calls: 1, per: 1h}]")
	want(t, call("once"), surface.OK)
	want(t, call("once"), surface.OK, `"replayed":true`)
	want(t, call("new"), surface.RateLimited)
	setPolicy(t, h, "mode: read-only")
	want(t, call("once"), surface.OK, `"replayed":true`)
	want(t, call("new"), surface.PermissionDenied)
	l.wantRuns(t, 1)
}
