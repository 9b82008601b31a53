package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/ahcp-mesh/ahcp/services/validator"
	"github.com/ahcp-mesh/ahcp/surface"
)

const notesPackage = "../examples/notes/notes.surface.json"

// notesWith writes the example package with some of its text replaced.
func (m *machine) notesWith(oldnew ...string) string {
	m.t.Helper()
	text, err := os.ReadFile(notesPackage)
	must(m.t, err)
	return m.file("notes.surface.json", strings.NewReplacer(oldnew...).Replace(string(text)))
}

func TestValidateTakesTheReferenceFlagsAndNeedsNoHost(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	catalog := m.file("catalog.json", `{"commands": ["notes.note.add", "notes.note.list", "notes.note.clear"]}`)
	written := filepath.Join(t.TempDir(), "new", "report.json")
	m.ahcp("validate", "--surface", notesPackage, "--schema", "../surface/package.schema.json", "--host-catalog", catalog,
		"--require-full-parity-coverage", "--write-report", written).ok(`"dispatch_aligned":true`, `"badge":"full"`)
	text, err := os.ReadFile(written)
	var report validator.Report
	if must(t, err); json.Unmarshal(text, &report) != nil || !report.OK || report.ParityFeatureCoverage != 1 {
		t.Errorf("it wrote %s", text)
	}

	m.ahcp("validate", notesPackage).ok(`"dispatch_aligned":null`)
	m.ahcp("validate", notesPackage, "--host-catalog", m.file("few.json", `["notes.note.add"]`)).exits(1, `"dispatch_aligned":false`)
	m.ahcp("validate", m.file("broken.json", "{\n,}"), "--json=false").exits(1, "broken.json:2: ")
	m.ahcp("validate", "absent.json").exits(2, "absent.json")
	m.ahcp("validate", notesPackage, "--host-catalog", m.file("odd.json", `{"ids": []}`)).exits(2, "a host catalog is")
	m.ahcp("validate", notesPackage, "--schema", m.file("odd.json", `{"type": 1}`)).exits(2, "schema cannot be used")
	m.ahcp("validate", notesPackage, "--write-report", t.TempDir()).exits(2, "is a directory")
	m.ahcp("validate").exits(2, "name one package")

	m.ahcp("surface", "diff", notesPackage, m.notesWith(`"List the notes"`, `"List"`)).ok(`"breaking":false`)
	m.ahcp("surface", "diff", notesPackage, m.notesWith(`"minLength": 1`, `"minLength": 2`)).exits(1, "args.text changes its minLength")
	if _, err := os.Stat(string(m.home)); err == nil {
		t.Error("a host's folder was made")
	}
}

func TestAHostServesAdapterSurfacesAndProvesThem(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	scaffold := filepath.Join(t.TempDir(), "My Tool")
	m.ahcp("surface", "init", scaffold).ok(`"name":"my-tool"`)
	m.ahcp("surface", "init", scaffold).exits(1, "exists already")
	flags := []string{"--surface", notesPackage, "--surface", filepath.Join(scaffold, "my-tool.surface.json")}
	host := m.serve(flags...)
	for _, name := range []string{"notes", "my-tool"} {
		m.ahcp("verify", name, "--last").ok(`"proven_feature_coverage":null`)
		m.ahcp("verify", name).ok(`"proven_feature_coverage":1,`, `"badge":"full"`, `"problems":[]`)
	}
	m.as(m.token("agent")).ahcp("verify", "notes").exits(1, string(surface.PermissionDenied))

	m.ahcp("call", "notes.note.add", "--args", `{"text": "kept", "number": 9007199254740993}`).ok("9007199254740993")
	host.end(syscall.SIGKILL)
	m.serve(flags...)
	m.ahcp("call", "notes.note.list").ok("kept")
	m.ahcp("verify", "notes", "--last").ok(`"proven_feature_coverage":1,`)

	var protocol struct {
		Documents map[string]string `json:"documents"`
		Rules     []string          `json:"full_badge_rules"`
	}
	must(t, json.Unmarshal([]byte(m.fetch("GET", "/ahcp/v1/protocol.json", "", "").Body), &protocol))
	for name, says := range map[string]string{"schema": "parity_tasks", "errors": "result_envelope", "transports": "bindings"} {
		if response := m.fetch(
			"GET",
			protocol.Documents[name],
			"",
			"",
		); response.Status != http.StatusOK ||
			!strings.Contains(response.Body, says) {
			t.Errorf("%s: %+v", name, response)
		}
	}
	m.pipe(m.fetch("GET", "/ahcp/v1/surface.json", m.token("agent"), "").Body, "validate", "-").ok()
}

func TestAnAdapterRunsAsItsOwnProcess(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.ahcp("serve", "--surface", m.notesWith(`"vendor"`, `"maker"`)).exits(1, `the required field "vendor" is missing`)
	m.ahcp("serve", "--surface", notesPackage, "--surface", m.notesWith()).exits(1, `both the surface "notes"`)
	m.serve()
	m.ahcp("surface", "publish", notesPackage).ok(`"changed":true`)
	m.ahcp("surface", "publish", notesPackage).ok(`"changed":false`)
	m.ahcp("surface", "show", "notes").ok(`"badge":"partial"`, `"served":0`)

	// This clear does nothing, and says that it worked.
	broken := m.start("ahcp", "executor", "run", m.notesWith(`["rm", "-f", "notes.jsonl"]`, `["true"]`))
	broken.says("serving notes")
	m.ahcp("verify", "notes").exits(1, "[2/2] failed clear", `"unproven_features":["note.clear"]`)
	if code := broken.end(syscall.SIGTERM); code != 0 {
		t.Errorf("the executor exited with %d", code)
	}

	m.ahcp("executor", "run", m.notesWith(`"high"`, `"low"`)).exits(1, "lowered from high to low", "--allow-breaking")
	executor := m.start("ahcp", "executor", "run", notesPackage)
	executor.says("another revision has replaced this package")
	m.ahcp("surface", "rollback", "notes").ok()
	m.ahcp("surface", "diff", notesPackage).ok(`"changes":[]`)
	executor.says("serving notes")
	m.ahcp("verify", "notes").ok()

	m.ahcp("surface", "remove", "notes").ok()
	executor.says("was removed from the host")
	m.ahcp("call", "notes.note.list").exits(1, string(surface.NotFound))
}

func TestAnAdaptersSecretsReachNoLog(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	host := m.serve("--log-level", "debug", "--surface", m.notesWith(
		`"minLength": 1`, `"x-secret": true`,
		`["tee", "-a", "notes.jsonl"]`, `["sh", "-c", "cat >&2; exit 1"]`))
	m.ahcp("call", "notes.note.add", "--args", `{"text": "planted-secret"}`).exits(1, string(surface.CommandFailed), surface.Masked)
	var trail string
	eventually(t, "the call is audited", func() bool {
		trail = m.ahcp("audit", "export").ok().stdout
		return strings.Contains(trail, string(surface.CommandFailed))
	})
	if strings.Contains(trail+host.output.String(), "planted-secret") {
		t.Errorf("the secret shows:\n%s\n%s", trail, host.output)
	}
}
