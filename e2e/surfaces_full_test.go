//go:build full

package e2e

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ahcp-mesh/ahcp/internal/install"
	"github.com/ahcp-mesh/ahcp/surface"
)

func (m *machine) withConda(packages ...string) *machine {
	return m.with("PATH=" + install.Conda(m.t, packages...) + string(filepath.ListSeparator) + os.Getenv("PATH"))
}

func TestTheGitSurfaceIsProven(t *testing.T) {
	m := newMachine(t)
	m.serve("--surface", "../surfaces/git/git.surface.yaml")
	if report := m.proves("git", surface.BadgePartial); report.ParityFeatureCoverage != 1 {
		t.Errorf("the tasks cover %v", report.ParityFeatureCoverage)
	}
}

func TestTheImageMagickSurfaceIsProven(t *testing.T) {
	m := newMachine(t).withConda("imagemagick=7.1.2")
	m.serve("--surface", "../surfaces/imagemagick/imagemagick.surface.yaml")
	if report := m.proves("magick", surface.BadgePartial); report.ParityFeatureCoverage != 1 {
		t.Errorf("the tasks cover %v", report.ParityFeatureCoverage)
	}
}

func TestTheNeovimSurfaceIsProvenAndReportsALostEditor(t *testing.T) {
	m, program := newMachine(t).withConda("nvim=0.12.2"), filepath.Join(t.TempDir(), "neovim")
	if output, err := exec.Command("go", "build", "-o", program, "../surfaces/neovim").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	m.serve("--mode", "open")
	m.as(m.token("admin")).start(program, "-dir", t.TempDir()).says("serving nvim")
	m.proves("nvim", surface.BadgeFull)

	m.ahcp("call", "nvim.buffer.open", "--args", `{"path": "../server.lua"}`).exits(1, "ahcp.invalid_argument")
	m.ahcp("call", "nvim.buffer.edit", "--args", `{"text": "mine"}`).ok()
	m.ahcp("call", "nvim.buffer.replace", "--args", `{"pattern": "m", "replacement": "\\=1+1"}`).exits(1, "may not be an expression")
	m.ahcp("call", "nvim.buffer.read", "--session", "other").ok(`"text":""`)
	m.ahcp("call", "nvim.command.run", "--args", `{"command": "qall!"}`).exits(1, "the editor ended")
	m.ahcp("call", "nvim.buffer.read").exits(1, "ahcp.session_lost")
	m.ahcp("call", "nvim.buffer.read").ok(`"text":""`)
	m.ahcp("executor", "test", "--quick", "nvim.buffer.read", "--", program, "-dir", t.TempDir()).ok()
}

func TestGiteaIsImportedFromItsSwaggerFileAndProven(t *testing.T) {
	gitea := install.StartGitea(t)
	edits, err := os.ReadFile("../surfaces/gitea/edits.yaml")
	must(t, err)
	m := newMachine(t).with("GITEA_TOKEN=" + gitea.Token)
	out := m.file("gitea.surface.json", string(edits))
	m.ahcp("surface", "import", "openapi", gitea.URL+"/swagger.v1.json", "--name", "gitea", "--out", out).ok(`"commands":467,"unsupported":[]`)
	m.serve("--surface", out)
	t.Logf("proven: %.3f", *m.proves("gitea", surface.BadgePartial).ProvenFeatureCoverage)
	m.ahcp("call", "gitea.repo_delete", "--args", `{"owner": "a", "repo": "b"}`).exits(1, "ahcp.approval_required")
}

func TestTheEverythingServerWorksThroughTheMCPAdapter(t *testing.T) {
	server := filepath.Join(install.NPM(t, "@modelcontextprotocol/server-everything@2026.8.31"), ".bin", "mcp-server-everything")
	m, out := newMachine(t).with("EVERYTHING_KEY=hush-hush"), filepath.Join(t.TempDir(), "everything.json")
	m.ahcp("surface", "import", "mcp", "--name", "all", "--out", out, "--env", "EVERYTHING_KEY", "--", server, "stdio").ok()
	m.serve("--surface", out)
	m.ahcp("call", "all.echo", "--args", `{"message": "hello"}`).ok("Echo: hello")
	m.ahcp("call", "all.get_sum", "--args", `{"a": 2, "b": "3"}`).exits(1, "/b must be number")
	m.ahcp("call", "all.get_structured_content", "--args", `{"location": "Chicago"}`).ok(`"data":{`)
	m.ahcp("call", "all.get_resource_links").ok(`"resources":[`)
	if env := m.ahcp("call", "all.get_env").ok("EVERYTHING_KEY", "[secret]").stdout; strings.Contains(env, "AHCP_") {
		t.Errorf("the server has the host's environment: %s", env)
	}
	for _, step := range [][2]string{{"a", "Started"}, {"b", "Started"}, {"a", "Stopped"}} {
		m.ahcp("call", "all.toggle_simulated_logging", "--session", step[0]).ok(step[1])
	}

	var reports atomic.Int32
	client := mcp.NewClient(&mcp.Implementation{Name: "test"}, &mcp.ClientOptions{
		ProgressNotificationHandler: func(context.Context, *mcp.ProgressNotificationClientRequest) { reports.Add(1) },
	})
	session, err := client.Connect(t.Context(), &mcp.CommandTransport{Command: m.command(t.Context(), "ahcp", "mcp")}, nil)
	must(t, err)
	defer session.Close()
	picture, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "all_get_tiny_image"})
	must(t, err)
	if image, ok := picture.Content[len(picture.Content)-1].(*mcp.ImageContent); !ok || !strings.HasPrefix(string(image.Data), "\x89PNG") {
		t.Errorf("no image came: %v", picture.Content)
	}
	long := &mcp.CallToolParams{Name: "all_trigger_long_running_operation", Arguments: map[string]int{"duration": 1, "steps": 4}}
	long.SetProgressToken("p")
	_, err = session.CallTool(t.Context(), long)
	must(t, err)
	eventually(t, "progress is passed on", func() bool { return reports.Load() > 0 })
}
