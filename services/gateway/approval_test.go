package gateway_test

import (
	"encoding/base64"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/ahcp-mesh/ahcp/client"
	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/auth"
	"github.com/ahcp-mesh/ahcp/internal/home"
	"github.com/ahcp-mesh/ahcp/services/mesh"
	"github.com/ahcp-mesh/ahcp/services/mesh/meshtest"
	"github.com/ahcp-mesh/ahcp/surface"
)

// held makes a call that must need approval, and returns the approval's id.
func held(t *testing.T, c *client.Client, r surface.Request) string {
	t.Helper()
	var approval client.Approval
	must(t, json.Unmarshal(want(t, c.Call(t.Context(), r), surface.ApprovalRequired, "expires_at").Details, &approval))
	return approval.ID
}

func approve(t *testing.T, by *client.Client, id string) error {
	_, err := ahcpv1.NewApprovalServiceClient(by.Conn()).Approve(t.Context(), &ahcpv1.ApproveRequest{Id: id})
	return by.Explain(err)
}

func deny(t *testing.T, by *client.Client, id, reason string) error {
	_, err := ahcpv1.NewApprovalServiceClient(by.Conn()).Deny(t.Context(), &ahcpv1.DenyRequest{Id: id, Reason: reason})
	return by.Explain(err)
}

func wantCode(t *testing.T, err error, code surface.Code) {
	t.Helper()
	if surface.CodeOf(err) != code {
		t.Fatalf("got %v, want %s", err, code)
	}
}

func TestAnApprovalIsForOneExactCallOnce(t *testing.T) {
	for _, command := range []string{"lab.erase", "lab.reveal"} {
		t.Run(command, func(t *testing.T) {
			h, l := startLab(t, mesh.Config{})
			const args = `{"password":"one","value":[9007199254740993]}`
			id := held(t, h.Agent, request(command, args, "first"))
			for _, callID := range []string{"first", "second", ""} {
				if again := held(t, h.Agent, request(command, `{"value": [9007199254740993], "password":"one"}`, callID)); again != id {
					t.Errorf("the same call waits under %s and %s", id, again)
				}
			}
			must(t, approve(t, h.Client(h.Token("person", auth.Approver)), id))

			otherSession := request(command, args, "")
			otherSession.Session = "other"
			others := []string{
				held(t, h.Agent, request(command, `{"password":"one","value":[9007199254740992]}`, "")),
				held(t, h.Agent, request(command, `{"password":"two","value":[9007199254740993]}`, "")),
				held(t, h.Agent, otherSession),
				held(t, h.Client(h.Token("other", auth.Agent)), request(command, args, "")),
			}
			l.wantRuns(t, 0)

			want(t, h.Agent.Call(t.Context(), request(command, args, "third")), surface.OK)
			want(t, h.Agent.Call(t.Context(), request(command, args, "third")), surface.OK, `"replayed":true`)
			wantCode(t, approve(t, h.Admin, id), surface.Conflict)
			others = append(others, held(t, h.Agent, request(command, args, "first")))
			// The old id must not decide the new request for the same call.
			wantCode(t, approve(t, h.Admin, id), surface.NotFound)
			if l.wantRuns(t, 1); slices.Contains(others, id) {
				t.Errorf("another call was given the id %s", id)
			}
		})
	}
}

func TestCallsThatRaceForOneApprovalRunOnce(t *testing.T) {
	h, l := startLab(t, mesh.Config{})
	r := request("lab.erase", `{"hold":true}`, "same")
	must(t, approve(t, h.Admin, held(t, h.Agent, r)))
	fiftyAtOnce(t, h, l, r)

	r.CallID = ""
	must(t, approve(t, h.Admin, held(t, h.Agent, r)))
	var racers []<-chan surface.Envelope
	for range 50 {
		racers = append(racers, inBackground(t.Context(), h.Agent, r))
	}
	codes := map[surface.Code]int{}
	for _, done := range racers {
		codes[(<-done).Code]++
	}
	if l.wantRuns(t, 2); codes[surface.OK] != 1 || codes[surface.ApprovalRequired] != 49 {
		t.Errorf("got %v", codes)
	}
}

func TestAnApprovalDoesNotOutliveItsSurfaceOrThePolicy(t *testing.T) {
	h, l := meshtest.Start(t, mesh.Config{}), newLab()
	stop := h.Serve(l.executor(t, "Do a job"))
	r := request("lab.erase", "", "")
	id := held(t, h.Agent, r)
	must(t, approve(t, h.Admin, id))

	setPolicy(t, h, `rules: [{when: 'command == "lab.erase"', effect: deny, reason: frozen}]`)
	want(t, h.Agent.Call(t.Context(), r), surface.PermissionDenied, "frozen")
	setPolicy(t, h, "rules: []")

	stop()
	h.Serve(l.executor(t, "Do another job"))
	eventually(t, "the gateway has the new revision", func() bool {
		return strings.Contains(string(h.Call("ahcp.describe", `{"command_id":"lab.erase"}`).Output), "another")
	})
	if held(t, h.Agent, r) == id {
		t.Error("the approval is still in use")
	}
	l.wantRuns(t, 0)
}

func TestTheRequesterCannotApprove(t *testing.T) {
	h, _ := startLab(t, mesh.Config{})
	wantCode(t, approve(t, h.Admin, held(t, h.Admin, request("lab.erase", "", ""))), surface.PermissionDenied)

	id := held(t, h.Agent, request("lab.erase", "", ""))
	twin, err := ahcpv1.NewTokenServiceClient(h.Admin.Conn()).CreateToken(t.Context(),
		&ahcpv1.CreateTokenRequest{Name: "twin", Role: "approver", AginId: mesh.ExampleAGIN})
	must(t, err)
	wantCode(t, approve(t, h.Client(twin.GetToken()), id), surface.PermissionDenied)
	wantCode(t, approve(t, h.Agent, id), surface.PermissionDenied)
	if refused := events(t, h.Admin, "refused"); len(refused) != 3 {
		t.Errorf("%d of the 3 attempts were audited", len(refused))
	}
}

func TestDecisionsSurviveARestartAndADenialCarriesItsReason(t *testing.T) {
	h, l := startLab(t, mesh.Config{})
	waits, approved, denied := request("lab.erase", `{"value":1}`, ""), request("lab.erase", `{"value":2}`, ""), request("lab.erase", `{"value":3}`, "")
	id, withdrawn := held(t, h.Agent, waits), held(t, h.Agent, denied)
	must(t, approve(t, h.Admin, held(t, h.Agent, approved)))
	must(t, approve(t, h.Admin, withdrawn))
	must(t, deny(t, h.Admin, withdrawn, "not on a Friday"))

	h = h.Restart()
	if again := held(t, h.Agent, waits); again != id {
		t.Errorf("%s became %s", id, again)
	}
	want(t, h.Agent.Call(t.Context(), approved), surface.OK)
	want(t, h.Agent.Call(t.Context(), denied), surface.PermissionDenied, "a person denied this call: not on a Friday")
	wantCode(t, approve(t, h.Admin, withdrawn), surface.Conflict)
	l.wantRuns(t, 1)
}

func TestACallThatNeverStartedKeepsItsApproval(t *testing.T) {
	h, l := meshtest.Start(t, mesh.Config{}), newLab()
	h.Serve(l.executor(t, "Do a job"))()
	must(t, approve(t, h.Admin, held(t, h.Agent, request("lab.erase", "", ""))))
	want(t, h.Call("lab.erase", ""), surface.Unavailable)
	h.Serve(l.executor(t, "Do a job"))
	want(t, h.Call("lab.erase", ""), surface.OK)
	var story []string
	for _, event := range events(t, h.Admin, "approval.*") {
		story = append(story, strings.TrimPrefix(event.Type, "approval.")+" by "+event.Token)
	}
	if got := strings.Join(story, ", "); got != "requested by agent, approved by admin, spent by agent, refunded by agent, spent by agent" {
		t.Errorf("the audit says: %s", got)
	}
}

func TestAnApprovalExpires(t *testing.T) {
	config := mesh.Config{}
	config.ApprovalTTL = 2 * time.Second
	h, l := startLab(t, config)
	unused := request("lab.erase", `{"value":1}`, "")
	must(t, approve(t, h.Admin, held(t, h.Agent, unused)))

	var ignored client.Approval
	got := h.Agent.CallAndWait(t.Context(), request("lab.erase", "", ""), func(a client.Approval) { ignored = a })
	want(t, got, surface.Timeout, "nobody decided", `"retryable":true`)
	wantCode(t, approve(t, h.Admin, ignored.ID), surface.Conflict)
	held(t, h.Agent, unused)
	eventually(t, "both expiries are audited", func() bool { return len(events(t, h.Admin, "approval.expired")) >= 2 })
	l.wantRuns(t, 0)
}

func TestWhatAnApproverCannotReadOrKeepUpWithIsRefused(t *testing.T) {
	h, _ := startLab(t, mesh.Config{})
	want(t, h.Call("lab.erase", `{"value":"`+strings.Repeat("x", 300<<10)+`"}`), surface.TooLarge, "an approver is shown")
	held(t, h.Agent, request("lab.erase", `{"copy":{"name":"a.zip","data":"`+base64.StdEncoding.EncodeToString(make([]byte, 1<<20))+`"}}`, ""))
	if list := h.Fetch("GET", "/ahcp/v1/approvals", h.AdminToken, ""); !strings.Contains(list.Body, `"data":"[1048576 bytes, sha256:30e14955`) {
		t.Errorf("the approver sees %.500s", list.Body)
	}
	for n := range 99 {
		held(t, h.Agent, request("lab.erase", `{"value":`+strconv.Itoa(n)+`}`, ""))
	}
	want(t, h.Call("lab.erase", ""), surface.RateLimited, "100 calls waiting")
}

func TestEveryWatcherHearsOfAnApproval(t *testing.T) {
	var attempts atomic.Int32
	var verifier atomic.Pointer[webhooks.Webhook]
	posted := make(chan string, 10)
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if err := verifier.Load().Verify(body, r.Header); err != nil {
			t.Errorf("the webhook's signature: %v", err)
		}
		if attempts.Add(1) == 1 {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		posted <- string(body)
	}))
	t.Cleanup(hook.Close)
	config := mesh.Config{}
	config.Webhook.URL, config.NATS = hook.URL, "127.0.0.1:0"
	h, _ := startLab(t, config)
	secret, err := home.Read(h.Config.Home.Key("webhook"))
	must(t, err)
	signer, err := webhooks.NewWebhook(secret)
	must(t, err)
	verifier.Store(signer)

	password, err := home.Read(h.Config.Home.Token("nats"))
	must(t, err)
	bus, err := nats.Connect(h.NATS, nats.UserInfo("watcher", password))
	must(t, err)
	defer bus.Close()
	approvals, err := bus.SubscribeSync("ahcp.approvals.>")
	must(t, err)
	must(t, bus.Flush())

	id := held(t, h.Agent, request("lab.erase", `{"password":"hunter2","value":"shown"}`, ""))
	var streams []ahcpv1.ApprovalService_WatchApprovalsClient
	for range 3 {
		stream, err := ahcpv1.NewApprovalServiceClient(h.Admin.Conn()).WatchApprovals(t.Context(), &ahcpv1.WatchApprovalsRequest{})
		must(t, err)
		streams = append(streams, stream)
	}
	for _, state := range []string{"pending", "denied"} {
		message, err := approvals.NextMsg(meshtest.Patience)
		must(t, err)
		heard := []string{string(message.Data), <-posted}
		for _, stream := range streams {
			change, err := stream.Recv()
			must(t, err)
			a := change.GetApproval()
			heard = append(heard, a.GetId()+`"state":"`+a.GetState()+string(a.GetArgs()))
		}
		for _, text := range heard {
			const args = `{"password":"[secret]","value":"shown"}`
			if !strings.Contains(text, id) || !strings.Contains(text, `"state":"`+state) || !strings.Contains(text, args) {
				t.Errorf("a watcher heard %s", text)
			}
		}
		must(t, deny(t, h.Admin, id, "no"))
	}
}

func TestAnApproverWithGrantsSeesAndDecidesOnlyThoseCommands(t *testing.T) {
	h, _ := startLab(t, mesh.Config{})
	token := h.Token("lead", auth.Approver, "lab.erase")
	other, own := held(t, h.Agent, request("lab.reveal", "", "")), held(t, h.Agent, request("lab.erase", "", ""))
	if list := h.Fetch("GET", "/ahcp/v1/approvals", token, "").Body; strings.Contains(list, other) || !strings.Contains(list, own) {
		t.Errorf("the list is %s", list)
	}
	lead := h.Client(token)
	watch, err := ahcpv1.NewApprovalServiceClient(lead.Conn()).WatchApprovals(t.Context(), &ahcpv1.WatchApprovalsRequest{})
	must(t, err)
	if first, err := watch.Recv(); err != nil || first.GetApproval().GetId() != own {
		t.Errorf("the watch began with %v, %v", first, err)
	}
	wantCode(t, approve(t, lead, other), surface.PermissionDenied)
	wantCode(t, deny(t, lead, other, ""), surface.PermissionDenied)
	must(t, approve(t, lead, own))

	for _, role := range []string{"admin", "auditor"} {
		request := &ahcpv1.CreateTokenRequest{Name: "narrow", Role: role, Allow: []string{"lab.*"}}
		_, err := ahcpv1.NewTokenServiceClient(h.Admin.Conn()).CreateToken(t.Context(), request)
		if err == nil || !strings.Contains(err.Error(), "grants cannot limit") {
			t.Errorf("a limited %s: %v", role, err)
		}
	}
}

func TestLargeApprovalsAreBoundedAndShrinkOnceTheyEnd(t *testing.T) {
	h, _ := startLab(t, mesh.Config{})
	large := func(n int) string { return `{"value":"` + strconv.Itoa(n) + strings.Repeat("x", 250<<10) + `"}` }
	var ids []string
	for n := range 8 {
		ids = append(ids, held(t, h.Agent, request("lab.erase", large(n), "")))
	}
	want(t, h.Call("lab.erase", large(8)), surface.RateLimited, "2 MiB")
	for _, id := range ids {
		must(t, deny(t, h.Admin, id, ""))
	}
	if list := h.Fetch("GET", "/ahcp/v1/approvals?all=true", h.AdminToken, "").Body; len(list) > 32<<10 || !strings.Contains(list, ids[7]) {
		t.Errorf("the list has %d bytes", len(list))
	}
	held(t, h.Agent, request("lab.erase", large(8), ""))
}
