//go:build full

package e2e

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/ahcp-mesh/ahcp/executorkit"
	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/install"
	"github.com/ahcp-mesh/ahcp/services/mesh"
	"github.com/ahcp-mesh/ahcp/services/mesh/meshtest"
	"github.com/ahcp-mesh/ahcp/surface"
)

// node runs a script on a Node.js that is new enough for the MCP tools, and returns what it printed.
func (m *machine) node(script string, args ...string) (string, error) {
	node := filepath.Join(install.Conda(m.t, "nodejs=22"), "node")
	output, err := m.command(m.t.Context(), node, append([]string{script}, args...)...).CombinedOutput()
	return string(output), err
}

type fixtureOutput struct {
	Text  string         `json:"text"`
	Files []surface.File `json:"files,omitempty"`
}

// conformanceFixture has the tools that the official suite calls: "test.simple_text" is listed as test_simple_text.
func conformanceFixture(t *testing.T, changeTools func(context.Context) error) executorkit.Executor {
	file := func(name, mediaType string) surface.File {
		return surface.File{Name: name, MediaType: mediaType, Size: 2, Data: []byte("{}")}
	}
	command := func(name string, run func(context.Context, executorkit.Call) error, files ...surface.File) executorkit.Command {
		spec := executorkit.Spec{ID: "test." + name, Title: "The suite's " + name, HumanPath: "None", Sensitivity: surface.Low}
		return executorkit.Define(spec, func(ctx context.Context, call executorkit.Call, _ struct{}) (fixtureOutput, error) {
			return fixtureOutput{"A reply for the suite.", files}, run(ctx, call)
		})
	}
	nothing := func(context.Context, executorkit.Call) error { return nil }
	executor, err := executorkit.New(executorkit.Surface{Software: "Fixture", Vendor: "ahcp", Commands: []executorkit.Command{
		command("simple_text", nothing),
		command("image_content", nothing, file("a.png", "image/png")),
		command("audio_content", nothing, file("a.wav", "audio/wav")),
		command("embedded_resource", nothing, file("a.txt", "text/plain")),
		command("multiple_content_types", nothing, file("a.png", "image/png"), file("a.json", "application/json")),
		command("error_handling", func(context.Context, executorkit.Call) error {
			return surface.Errorf(surface.CommandFailed, "as asked")
		}),
		command("trigger_tool_change", func(ctx context.Context, _ executorkit.Call) error { return changeTools(ctx) }),
		command("tool_with_progress", func(_ context.Context, call executorkit.Call) error {
			for _, done := range []float64{0, 50, 100} {
				call.Progress(executorkit.Progress{Done: done, Total: 100})
			}
			return nil
		}),
	}})
	must(t, err)
	return executor
}

// notApplicable matches the scenarios, and the single checks, that are not for a tools server. docs/mcp.md gives the reasons.
var notApplicable = regexp.MustCompile(strings.Join([]string{
	`^(resources|prompts|completion)-|^sep-2164-|^caching/sep-2549-(prompts|resources)-`,
	`^tools-call-(sampling|elicitation|with-logging)$|^elicitation-`,
	`^input-required-result-`,
	`^server-stateless/sep-2575-(server-rejects-undeclared-capability|missing-capability-http-400)$`,
	`^http-custom-header-|^tasks-`,
}, "|"))

// schemaFixture has the tool json_schema_2020_12_tool, whose schema uses what only a client of the whole dialect can read.
func schemaFixture(t *testing.T) executorkit.Executor {
	spec := executorkit.Spec{ID: "json.schema_2020_12_tool", Title: "Take a contact", HumanPath: "None", Sensitivity: surface.Low}
	executor, err := executorkit.New(executorkit.Surface{Software: "Fixture", Vendor: "ahcp", Commands: []executorkit.Command{
		executorkit.Define(spec, func(context.Context, executorkit.Call, struct{}) (struct{}, error) { return struct{}{}, nil }),
	}})
	must(t, err)
	p, err := surface.Parse(executor.Document)
	must(t, err)
	p.Commands[0].InputSchema = []byte(`{"$schema":"https://json-schema.org/draft/2020-12/schema","type":"object","additionalProperties":false,
		"$defs":{"address":{"$anchor":"addressDef","type":"object"}},
		"properties":{"address":{"$ref":"#/$defs/address"},"phone":{"type":"string"},"email":{"type":"string"}},
		"allOf":[{"anyOf":[{"required":["phone"]},{"required":["email"]}]}],
		"if":{"required":["address"]},"then":{"required":["phone"]},"else":{"required":["email"]}}`)
	executor.Document, err = json.Marshal(p)
	must(t, err)
	return executor
}

func TestTheOfficialMCPSuitePassesWhereverItAppliesToAToolsServer(t *testing.T) {
	h := meshtest.Start(t, mesh.Config{Executors: []executorkit.Executor{schemaFixture(t)}})
	var changes atomic.Int32
	h.Serve(conformanceFixture(t, func(ctx context.Context) error {
		document := strings.ReplaceAll(string(shop(t).Document), "shop.", fmt.Sprintf("shop%d.", changes.Add(1)))
		_, err := ahcpv1.NewRegistryServiceClient(h.Admin.Conn()).PublishSurface(ctx, &ahcpv1.PublishSurfaceRequest{Document: []byte(document)})
		return err
	}))
	// The suite cannot send a token. This adds one, and passes the Host and the Origin on as they are.
	signed := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme, r.Out.URL.Host, r.Out.Host = "http", h.HTTP, r.In.Host
		r.Out.Header.Set("Authorization", "Bearer "+h.AgentToken)
	}})
	defer signed.Close()

	suite := filepath.Join(install.NPM(t, "@modelcontextprotocol/conformance@0.2.0-alpha.12"), "@modelcontextprotocol/conformance/dist/index.js")
	for revision, selection := range map[string]string{"2025-06-18": "--spec-version", "2025-11-25": "--requirements", "2026-07-28": "--requirements"} {
		results := t.TempDir()
		// It exits with 1 for the scenarios that do not apply, so its verdict is read from its files.
		output, _ := newMachine(t).node(suite, "server", "--url", signed.URL+"/mcp?tools=all&schemas=exact", selection, revision, "--output-dir", results)
		passed, excused := judge(t, revision, results)
		if len(passed) < 8 {
			t.Fatalf("%s: only %v passed:\n%s", revision, passed, output)
		}
		t.Logf("%s: %d scenarios pass, %v; %d do not apply, %v", revision, len(passed), passed, len(excused), excused)
	}
}

// judge fails the test for each failed check that has no reason, and sorts the scenarios.
func judge(t *testing.T, revision, results string) (passed, excused []string) {
	files, err := filepath.Glob(filepath.Join(results, "*", "checks.json"))
	must(t, err)
	for _, path := range files {
		scenario := regexp.MustCompile(`^server-|-\d{4}-\d\d-\d\dT.*$`).ReplaceAllString(filepath.Base(filepath.Dir(path)), "")
		if notApplicable.MatchString(scenario) {
			excused = append(excused, scenario)
			continue
		}
		var checks []struct {
			ID     string `json:"id"`
			Status string `json:"status"`
			Error  string `json:"errorMessage"`
		}
		text, err := os.ReadFile(path)
		must(t, err)
		must(t, json.Unmarshal(text, &checks))
		succeeded := false
		for _, check := range checks {
			succeeded = succeeded || check.Status == "SUCCESS"
			if (check.Status == "FAILURE" || check.Status == "WARNING") && !notApplicable.MatchString(scenario+"/"+check.ID) {
				t.Errorf("%s %s/%s: %s", revision, scenario, check.ID, check.Error)
			}
		}
		if succeeded {
			passed = append(passed, scenario)
		} else {
			excused = append(excused, scenario+" (skipped by the suite)")
		}
	}
	return passed, excused
}

func TestTheOfficialTypeScriptSDKDrivesChrome(t *testing.T) {
	m := newMachine(t)
	m.serve()
	modules := install.NPM(t, "@modelcontextprotocol/sdk@1.32.3", "@apidevtools/swagger-parser@13.1.0")
	output, err := m.node("testdata/sdk-client.js", modules, "http://"+m.host().HTTP, m.token("agent"), filepath.Join(bin, "ahcp"))
	if err != nil || strings.Count(output, "passed") != 3 {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestGrpcurlCallsACommandByReflection(t *testing.T) {
	h := meshtest.Start(t, mesh.Config{Executors: []executorkit.Executor{shop(t)}})
	request := `{"command_id":"shop.order.place","args":"` + base64.StdEncoding.EncodeToString([]byte(`{"name":"grpcurl"}`)) + `"}`
	output, err := newMachine(t).command(t.Context(), filepath.Join(install.Conda(t, "grpcurl"), "grpcurl"),
		"-plaintext", "-H", "authorization: Bearer "+h.AgentToken, "-d", request, h.GRPC, "ahcp.v1.CommandService/Call").CombinedOutput()
	var reply struct {
		OK     bool   `json:"ok"`
		Output []byte `json:"output"`
	}
	if err != nil || json.Unmarshal(output, &reply) != nil || !reply.OK || string(reply.Output) != `{"name":"grpcurl"}` {
		t.Errorf("%v\n%s", err, output)
	}
}
