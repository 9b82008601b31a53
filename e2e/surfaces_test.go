package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ahcp-mesh/ahcp/services/validator"
)

// proves verifies a surface, which must earn a badge, and have each feature that it says a task exercises proven.
func (m *machine) proves(name, badge string) (report validator.Report) {
	m.t.Helper()
	eventually(m.t, name+" is served", func() bool { return strings.Contains(m.ahcp("surface", "show", name).stdout, `"executors":1`) })
	m.ahcp("verify", name).ok().into(&report)
	if proven := *report.ProvenFeatureCoverage; report.Badge != badge || proven == 0 || proven != report.ParityFeatureCoverage {
		m.t.Errorf("%s has the badge %s, and proves %v of %v", name, report.Badge, proven, report.ParityFeatureCoverage)
	}
	return report
}

func TestAnImportedServiceIsCalledWithACredentialThatShowsNowhere(t *testing.T) {
	t.Parallel()
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/openapi.yaml" {
			_, _ = io.WriteString(w, "openapi: 3.1.0\nservers: [{url: /v1}]\npaths: {/who: {get: {operationId: whoAmI}}, /fail: {post: {}}}")
		} else if r.Method == http.MethodGet {
			_, _ = io.WriteString(w, r.URL.Path+" "+r.Header.Get("Authorization"))
		} else {
			http.Error(w, "not with "+r.Header.Get("Authorization"), http.StatusForbidden)
		}
	}))
	defer service.Close()
	m, out := newMachine(t).with("PETS_KEY=hush-hush"), filepath.Join(t.TempDir(), "pets.json")
	importing := []string{"surface", "import", "openapi", service.URL + "/openapi.yaml", "--name", "pets", "--out", out}
	m.ahcp(append(importing, "--header", "Authorization: Bearer hush-hush")...).exits(2, "{env:VARIABLE}")
	m.ahcp(append(importing, "--header", "Authorization: Bearer {env:PETS_KEY}")...).ok(`"commands":2`)
	m.ahcp(importing...).ok()
	m.ahcp("validate", out).ok()
	m.serve("--surface", out)

	written, err := os.ReadFile(out)
	must(t, err)
	seen := string(written) + m.ahcp("call", "pets.who_am_i").ok("/v1/who Bearer [secret]").stdout +
		m.ahcp("call", "pets.post_fail").exits(1, "ahcp.permission_denied").stdout
	service.Close()
	seen += m.ahcp("call", "pets.who_am_i").exits(1, "ahcp.unavailable").stdout
	m.ahcp("call", "ahcp.search", "--args", `{"query": "who"}`).ok("pets.who_am_i")
	if seen += m.ahcp("audit", "export").ok("pets.post_fail").stdout; strings.Contains(seen, "hush") {
		t.Errorf("the credential shows in %s", seen)
	}
}

func TestTheHostsOwnAPIIsImportedByReflection(t *testing.T) {
	t.Parallel()
	m, out := newMachine(t), filepath.Join(t.TempDir(), "inner.json")
	m.serve()
	m.ahcp("surface", "import", "grpc", m.host().GRPC, "--plaintext", "--name", "inner", "--out", out,
		"--header", "authorization: Bearer {file:"+m.home.Token("admin")+"}").ok("it streams")
	m.start("ahcp", "executor", "run", out).says("serving inner")
	eventually(t, "the call is served", func() bool {
		return strings.Contains(m.ahcp("call", "inner.registry_service.list_surfaces").stdout, `"name":"inner"`)
	})
}

func TestTheShippedProgramsKeepTheExecutorProtocol(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.ahcp("executor", "test", "--quick", `echo.say={"text":"a"}`, "--", filepath.Join(bin, "echo")).ok(`"ok":true`, "no slow call")
	m.ahcp("executor", "test", "--quick", "echo.say", "--", "true").exits(1, "the executor has ended")

	dir := filepath.Dir(m.file("agent-commands.json", `{"package_id": "org.example.Clock", "commands": [
		{"id": "clock.now", "entry": ["date"]}, {"id": "clock.wait", "entry": ["sleep", "600"]}]}`))
	out := filepath.Join(dir, "clock.json")
	m.ahcp("surface", "import", "agpk", dir, "--out", out).ok()
	tested := m.ahcp("executor", "test", "--quick", "clock.now", "--slow", "clock.wait", "--", filepath.Join(bin, "ahcp"), "executor", "run",
		out)
	if strings.Contains(tested.ok(`"ok":true`).stdout, "not checked") {
		t.Error(tested.stdout)
	}
}
