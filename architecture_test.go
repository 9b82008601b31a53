package ahcp_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const module = "github.com/ahcp-mesh/ahcp/"

// goPackage is a package of this module. Its tests' imports are not among its Imports.
type goPackage struct {
	ImportPath, Doc        string
	GoFiles, Imports, Deps []string
}

func packages(t *testing.T) (all []goPackage) {
	t.Helper()
	output, err := exec.Command("go", "list", "-json", module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for dec := jsontext.NewDecoder(bytes.NewReader(output)); ; {
		var p goPackage
		if err := json.UnmarshalDecode(dec, &p); errors.Is(err, io.EOF) {
			return all
		} else if err != nil {
			t.Fatal(err)
		}
		all = append(all, p)
	}
}

// under reports whether an import path is one of the folders or inside one. A folder without a dot is this module's.
func under(path string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool {
		if !strings.Contains(folder, ".") {
			folder = module + folder
		}
		return path == folder || strings.HasPrefix(path, folder+"/")
	})
}

// serviceOf returns the folder of the service that a package belongs to, or "". Each executor is a service of its own.
func serviceOf(path string) string {
	parts := strings.Split(strings.TrimPrefix(path, module), "/")
	switch {
	case !under(path, "services") || under(path, "services/mesh"):
		return ""
	case parts[1] == "executor":
		return strings.Join(parts[:3], "/")
	}
	return strings.Join(parts[:2], "/")
}

func TestImportRules(t *testing.T) {
	const nats = "github.com/nats-io"
	rules := []struct {
		reason string
		// indirect rules also hold for what a package's imports import.
		indirect bool
		broken   func(from, to string) bool
	}{
		{"services talk gRPC, so that each can run on its own", true, func(from, to string) bool {
			return serviceOf(from) != "" && under(to, "services") && serviceOf(to) != serviceOf(from)
		}},
		{"the ground floor knows nothing of what is built on it", true, func(from, to string) bool {
			return under(from, "internal") && under(to, "services", "cmd")
		}},
		{"a vendor's or an agent's program must not have to link the host", true, func(from, to string) bool {
			return under(from, "surface", "client", "executorkit", "gen", "examples") && under(to, "services", nats)
		}},
		{"executors get no NATS access, and use executorkit as a vendor would", true, func(from, to string) bool {
			return under(from, "services/executor") && under(to, nats)
		}},
		{"executors use executorkit as a vendor would, and not the protocol beneath it", false, func(from, to string) bool {
			return under(from, "services/executor") && under(to, "gen")
		}},
		{"only the wiring starts a NATS server", false, func(from, to string) bool {
			return under(to, nats+"/nats-server") && !under(from, "services/mesh")
		}},
		{"JetStream's traps are handled in one place", false, func(from, to string) bool {
			return under(to, nats+"/nats.go") && !under(from, "internal/store")
		}},
		{"only the Chrome executor drives a browser", false, func(from, to string) bool {
			return under(to, "github.com/chromedp") && !under(from, "services/executor/chrome", "bench")
		}},
		{"only the wiring puts the gateway and the registry together", false, func(from, to string) bool {
			return under(to, "services/gateway", "services/registry") && serviceOf(from) == "" && !under(from, "services/mesh")
		}},
	}
	all := packages(t)
	if len(all) < 20 {
		t.Fatalf("only %d packages were found", len(all))
	}
	for _, p := range all {
		for _, rule := range rules {
			imports := p.Imports
			if rule.indirect {
				imports = p.Deps
			}
			if i := slices.IndexFunc(imports, func(to string) bool { return rule.broken(p.ImportPath, to) }); i >= 0 {
				t.Errorf("%s must not import %s: %s", p.ImportPath, imports[i], rule.reason)
			}
		}
	}
}

func TestEveryPackageSaysWhatItIsFor(t *testing.T) {
	for _, p := range packages(t) {
		if p.Doc == "" && len(p.GoFiles) > 0 && !under(p.ImportPath, "gen") && !strings.Contains(p.ImportPath, "/node_modules/") {
			t.Errorf("%s has no package comment", p.ImportPath)
		}
	}
}

func TestTheModuleHasNoReplaceDirectiveWhichWouldBreakGoInstall(t *testing.T) {
	text, err := os.ReadFile("go.mod")
	if err != nil || bytes.Contains(text, []byte("\nreplace")) {
		t.Errorf("go.mod has one, or cannot be read: %v", err)
	}
}
