//go:build unix

package importer_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/ahcp-mesh/ahcp/cmd/ahcp/internal/importer"
	"github.com/ahcp-mesh/ahcp/surface"
)

func TestAnAGPKPackageRunsItsCommandsAndNotItsInstaller(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{
		"INSTALL": "#!/bin/sh\ntouch \"$(dirname \"$0\")/installed\"",
		"run.sh": "#!/bin/sh\n" + `case $1 in args) echo "$AGPK_INVOKE_ARGS";;
			root) echo "$AGPK_INSTALL_ROOT $2";; *) echo no >&2; exit 3;; esac`,
		"agent-commands.json": "\uFEFF" + `{"package_id": "org.example.Clock", "version": "1.0", "commands": [
			{"id": "clock.time.set", "title": "Set", "risk": "operator", "entry": ["sh", "run.sh", "args"]},
			{"id": "clock.where", "risk": "low", "entry": ["run.sh", "root", "{x}"]},
			{"id": "clock.smash", "risk": "critical", "entry": ["./run.sh"]},
			{"id": "clock.out", "entry": ["sh", "../other.sh"]}, {"id": "clock.none"}]}`,
	} {
		must(0, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o700))(t)
	}
	l := serve(t, must(importer.AGPK("", dir, dir))(t))
	l.gives("clock.time.set", `{"n": 9007199254740993, "s": "$(id)"}`, `{"n":9007199254740993,"s":"$(id)"}`)
	l.gives("clock.where", `{"x": 1}`, `{"text":"`+dir+` {x}\n"}`)
	l.fails("clock.smash", `{}`, surface.CommandFailed, `"exit_code":3`)
	l.traits("clock.where", surface.Low, false)
	l.traits("clock.smash", surface.High, false)
	l.lists("clock.out", "outside the package")
	l.lists("clock.none", "entry")
	if _, err := os.Stat(filepath.Join(dir, "installed")); err == nil {
		t.Error("the installer ran")
	}
}
