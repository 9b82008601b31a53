//go:build unix

package adapter_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/ahcp-mesh/ahcp/surface"
)

func TestFilesGoInAndOutOfAProgramAndLeaveNothingBehind(t *testing.T) {
	o := newTool(t,
		`"argv": ["sort", "-o", "{file}", "{list}"], "inputs": ["list"], "outputs": {"file": "sorted.{unit}.json"}`,
		`"argv": ["basename", "{a}"], "inputs": ["a"]`,
		`"argv": ["cat"], "inputs": ["a"], "stdin": "{a}"`,
		`"argv": ["cat"], "stdin": "{a}"`,
		`"argv": ["true", "{file}"], "outputs": {"file": "out"}`)
	output, err := o.call(t.Context(), 0, `{"list": [{"name": "x", "data": "Ygo="}, {"name": "x", "data": "YQo="}], "file": "/elsewhere"}`)
	want := `{"file":{"name":"sorted.kg.json","media_type":"application/json","size":4,"data":"YQpiCg=="},"text":""}`
	if string(output) != want {
		t.Errorf("got %s, %v; want %s", output, err, want)
	}
	if name := o.text(t, 1, `{"a": {"name": "../../-a b[0].png", "data": ""}}`); name != "_a_b_0_.png\n" {
		t.Errorf("the file is named %q", name)
	}
	if piped := o.text(t, 2, `{"a": {"name": "x", "data": "aGk="}}`) + o.text(t, 3, `{"a": " there"}`); piped != "hi there" {
		t.Errorf("the input was %q", piped)
	}
	o.failure(t, 1, `{"a": "/a/path"}`, surface.InvalidArgument)
	if failure := o.failure(t, 4, `{}`, surface.CommandFailed); !strings.Contains(failure.Message, "did not write") {
		t.Error(failure.Message)
	}
	if left, _ := filepath.Glob(filepath.Join(o.config.Workspaces, "*/*/tmp/*")); left != nil {
		t.Errorf("%v is left", left)
	}
}
