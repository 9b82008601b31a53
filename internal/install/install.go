// Package install gives the tests that carry the build tag "full" their outside programs, under .tools/ at the top of the
// repository. Each is installed once, and test binaries that run at the same time wait for one another.
package install

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gofrs/flock"
)

// Conda installs conda-forge packages such as "nodejs=22" with micromamba, and returns the folder of their programs.
func Conda(t testing.TB, packages ...string) (bin string) {
	t.Helper()
	return filepath.Join(once(t, "conda", packages, func(dir string) *exec.Cmd {
		flags := []string{"create", "--yes", "--quiet", "--prefix", dir, "--channel", "conda-forge"}
		return exec.Command("micromamba", append(flags, packages...)...)
	}), "bin")
}

// NPM installs npm packages such as "is-number@7.0.0" without running their scripts, and returns their node_modules folder.
func NPM(t testing.TB, packages ...string) (modules string) {
	t.Helper()
	return filepath.Join(once(t, "npm", packages, func(dir string) *exec.Cmd {
		flags := []string{"install", "--prefix", dir, "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"}
		return exec.Command("npm", append(flags, packages...)...)
	}), "node_modules")
}

// once returns the folder of some packages, which installer has filled. What an interrupted installation left is discarded.
func once(t testing.TB, source string, packages []string, installer func(dir string) *exec.Cmd) string {
	t.Helper()
	module, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/ahcp-mesh/ahcp").Output()
	must(t, err)
	tools := filepath.Join(strings.TrimSpace(string(module)), ".tools")
	must(t, os.MkdirAll(tools, 0o755))
	dir := filepath.Join(tools, regexp.MustCompile(`[^\w.]+`).ReplaceAllString(source+" "+strings.Join(packages, " "), "-"))

	lock := flock.New(dir + ".lock")
	must(t, lock.Lock())
	defer lock.Close()
	done := filepath.Join(dir, ".installed")
	if _, err := os.Stat(done); err == nil {
		return dir
	}
	must(t, os.RemoveAll(dir))
	run(t, installer(dir))
	must(t, os.WriteFile(done, nil, 0o644))
	return dir
}

func run(t testing.TB, command *exec.Cmd) string {
	t.Helper()
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, output)
	}
	return strings.TrimSpace(string(output))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
