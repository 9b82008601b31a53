package validator_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/executorkit"
	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/auth"
	"github.com/ahcp-mesh/ahcp/internal/wire"
	"github.com/ahcp-mesh/ahcp/services/executor/adapter"
	"github.com/ahcp-mesh/ahcp/services/mesh"
	"github.com/ahcp-mesh/ahcp/services/mesh/meshtest"
	"github.com/ahcp-mesh/ahcp/services/validator"
	"github.com/ahcp-mesh/ahcp/surface"
)

func notesExecutor(t *testing.T, document []byte) (executor executorkit.Executor, workspaces string) {
	workspaces = t.TempDir()
	return must(adapter.New(adapter.Config{Document: document, Workspaces: workspaces})), workspaces
}

func decodeReport(t *testing.T, text []byte) (report validator.Report) {
	t.Helper()
	meshtest.Must(t, json.Unmarshal(text, &report))
	return report
}

// verifyHosted returns the report on a surface, and how many tasks were announced before it.
func verifyHosted(t *testing.T, h *meshtest.Host, name string) (report validator.Report, announced int) {
	t.Helper()
	stream := must(ahcpv1.NewValidatorServiceClient(h.Admin.Conn()).Verify(t.Context(), &ahcpv1.VerifyRequest{Name: name}))
	for ; ; announced++ {
		news, err := stream.Recv()
		if meshtest.Must(t, err); news.GetReport() != nil {
			return decodeReport(t, news.GetReport()), announced
		}
	}
}

func TestTheExampleEarnsAProvenFullBadgeAndLeavesNothingBehind(t *testing.T) {
	executor, workspaces := notesExecutor(t, notes())
	h := meshtest.Start(t, mesh.Config{Executors: []executorkit.Executor{executor}})
	h.Call("notes.note.add", `{"text": "the agent's own"}`)

	report, announced := verifyHosted(t, h, "notes")
	if !report.OK || report.Badge != surface.BadgeFull || *report.ProvenFeatureCoverage != 1 || announced != 2 {
		t.Errorf("after %d tasks: %s", announced, report.Text())
	}
	if sessions := must(os.ReadDir(filepath.Join(workspaces, "notes"))); len(sessions) != 1 {
		t.Errorf("the workspaces are %v", sessions)
	}
	if list := h.Call("notes.note.list", `{}`); !strings.Contains(string(list.Output), "the agent's own") {
		t.Errorf("the agent's notes are %s", list.JSON())
	}
	if code := h.Call("notes.note.clear", `{}`).Code; code != surface.ApprovalRequired {
		t.Errorf("afterwards, a high command gives %s", code)
	}
	meshtest.Eventually(t, "the audit has the approval and the call that used it", func() bool {
		events := h.Fetch("GET", "/ahcp/v1/audit/events", h.AdminToken, "").Body
		return strings.Contains(events, "approved the commands of notes") && strings.Contains(events, `"preapproved":true`)
	})
}

func TestABrokenExecutorFailsVerification(t *testing.T) {
	answer := func(output string, err error) executorkit.Handler {
		return func(context.Context, executorkit.Call, jsontext.Value) (jsontext.Value, error) {
			return jsontext.Value(output), err
		}
	}
	for name, handler := range map[string]executorkit.Handler{
		"says that it worked":      answer(`{}`, nil),
		"breaks its output schema": answer(`[]`, nil),
		"fails":                    answer(``, surface.Errorf(surface.CommandFailed, "no")),
		"lacks the command":        nil,
	} {
		t.Run(name, func(t *testing.T) {
			executor, _ := notesExecutor(t, notes())
			if executor.Handlers["notes.note.clear"] = handler; handler == nil {
				delete(executor.Handlers, "notes.note.clear")
			}
			report, _ := verifyHosted(t, meshtest.Start(t, mesh.Config{Executors: []executorkit.Executor{executor}}), "notes")
			if report.OK || report.ParityFeatureCoverage != 1 || strings.Join(report.UnprovenFeatures, " ") != "note.clear" {
				t.Errorf("got %s", report.Text())
			}
		})
	}
}

func TestDenyRulesApplyToAVerification(t *testing.T) {
	executor, _ := notesExecutor(t, notes())
	h := meshtest.Start(t, mesh.Config{Executors: []executorkit.Executor{executor}})
	policy := `{"rules": [{"name": "keep-notes", "when": "command == 'notes.note.clear'", "effect": "deny"}]}`
	must(ahcpv1.NewPolicyServiceClient(h.Admin.Conn()).SetPolicy(t.Context(), &ahcpv1.SetPolicyRequest{Document: policy}))
	if report, _ := verifyHosted(t, h, "notes"); report.OK || !strings.Contains(report.Tasks[1].Failure, string(surface.PermissionDenied)) {
		t.Errorf("got %s", report.Text())
	}
}

func TestTheSamplesReportIsLiveUntilItsRevisionIsVerified(t *testing.T) {
	h := meshtest.Start(t, mesh.Config{})
	last := func() validator.Report {
		return decodeReport(t, []byte(h.Fetch("GET", "/ahcp/v1/"+surface.LastReportPath, "", "").Body))
	}
	standIn := func(edits ...string) executorkit.Executor {
		executor, _ := notesExecutor(t, []byte(strings.ReplaceAll(string(notes(edits...)), "notes.note.", "chrome.note.")))
		return executor
	}
	stop := h.Serve(standIn())
	if live := last(); !live.OK || live.ProvenFeatureCoverage != nil || !*live.DispatchAligned {
		t.Errorf("before a verification: %s", live.Text())
	}
	stop()
	if live := last(); live.OK || *live.DispatchAligned {
		t.Errorf("with no executor: %s", live.Text())
	}

	stop = h.Serve(standIn())
	verified, _ := verifyHosted(t, h, "chrome")
	stop()
	h = h.Restart()
	if kept := last(); !kept.VerifiedAt.Equal(verified.VerifiedAt) || *kept.ProvenFeatureCoverage != 1 {
		t.Errorf("after a verification and a restart: %s", kept.Text())
	}
	h.Serve(standIn("/software", `"Next"`))
	if next := last(); next.ProvenFeatureCoverage != nil || next.Software != "Next" {
		t.Errorf("after a new revision: %s", next.Text())
	}
	meshtest.Eventually(t, "the sample is the new revision", func() bool {
		return validate([]byte(h.Fetch("GET", "/ahcp/v1/"+surface.SamplePath, "", "").Body)).Software == "Next"
	})
}

func TestTheServiceValidatesAsTheLibraryDoes(t *testing.T) {
	h := meshtest.Start(t, mesh.Config{})
	service := ahcpv1.NewValidatorServiceClient(h.Admin.Conn())
	document := notes("/badge", `"partial"`, "/parity_tasks", "[]")
	request := &ahcpv1.ValidateRequest{Document: document, File: "n.json", HostCatalog: []byte(`[]`), RequireFullParityCoverage: true}
	want, _ := validator.Validate(document, validator.Options{File: "n.json", Catalog: map[string]bool{}, RequireFullCoverage: true})
	if got := must(service.Validate(t.Context(), request)); got.GetOk() || string(got.GetReport()) != string(must(want.JSON())) {
		t.Errorf("got %s", got.GetReport())
	}
	request.Schema = []byte(`{"type": 1}`)
	if _, err := service.Validate(t.Context(), request); err == nil || wire.FromStatus(err).Code != surface.InvalidArgument {
		t.Errorf("with a bad schema, got %v", err)
	}
	_, err := must(service.Verify(t.Context(), &ahcpv1.VerifyRequest{Name: "absent"})).Recv()
	if errors.Is(err, io.EOF) || wire.FromStatus(err).Code != surface.NotFound {
		t.Errorf("verifying no surface gave %v", err)
	}
}

func TestWhatDiscoveryShowsIsValidWhateverTheGrants(t *testing.T) {
	executor, _ := notesExecutor(t, notes())
	h := meshtest.Start(t, mesh.Config{Executors: []executorkit.Executor{executor}})
	for name, grant := range map[string]string{"all": "*", "add": "notes.note.add", "list": "notes.note.list", "none": "other.*"} {
		token := h.Token(name, auth.Agent, grant)
		if report := validate([]byte(h.Fetch("GET", "/ahcp/v1/surface.json", token, "").Body)); !report.OK {
			t.Errorf("for %s: %s", grant, report.Text())
		}
	}
	if denied := h.Fetch(
		"GET",
		"/ahcp/v1/surfaces/notes/report.json",
		h.Token("limited", auth.Publisher, "other.*"),
		"",
	); denied.Status != 403 {
		t.Errorf("a token without the grant reads %s", denied.Body)
	}
}
