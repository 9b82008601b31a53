//go:build unix

package adapter_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/services/executor/adapter"
	"github.com/ahcp-mesh/ahcp/surface"
)

const properties = `{
	"a": {"type": "string"}, "b": {"type": "string"}, "n": {"type": "integer"}, "all": {"type": "boolean"},
	"list": {"type": "array"}, "mode": {"enum": ["-x", "y"]}, "unit": {"type": "string", "default": "kg"},
	"token": {"type": "string", "x-secret": true},
	"path": {"$ref": "#/$defs/path"},
	"copies": {"type": "array", "items": {"properties": {"to": {"$ref": "#/$defs/path"}}}}
}`

// tool is a surface whose commands are t.0, t.1 and so on.
type tool struct {
	executorkit.Executor
	config  adapter.Config
	session executorkit.Session
}

func configOf(t testing.TB, implementations ...string) adapter.Config {
	var commands []string
	for i, implementation := range implementations {
		commands = append(commands, fmt.Sprintf(`{"id": "t.%d", "runtime": "shipped", "implementation": {"kind": "exec", %s},
			"input_schema": {"properties": %s, "$defs": {"path": {"type": "string", "format": "workspace-path"}}}}`, i, implementation, properties))
	}
	document := `{"commands": [` + strings.Join(commands, ",") + `]}`
	return adapter.Config{Document: []byte(document), Dir: t.TempDir(), Workspaces: t.TempDir(), Logger: slog.New(slog.DiscardHandler)}
}

func start(t testing.TB, config adapter.Config) tool {
	t.Helper()
	executor, err := adapter.New(config)
	if err != nil {
		t.Fatal(err)
	}
	return tool{executor, config, executorkit.Session{Agent: "agent", Name: "default"}}
}

func newTool(t testing.TB, implementations ...string) tool {
	t.Helper()
	return start(t, configOf(t, implementations...))
}

func (o tool) call(ctx context.Context, command int, args string) (jsontext.Value, error) {
	return o.Run(ctx, executorkit.Call{CommandID: fmt.Sprint("t.", command), Session: o.session}, jsontext.Value(args))
}

func (o tool) text(t rapid.TB, command int, args string) string {
	t.Helper()
	output, err := o.call(context.Background(), command, args)
	var printed struct {
		Text string `json:"text"`
	}
	if err = errors.Join(err, json.Unmarshal(output, &printed)); err != nil {
		t.Fatalf("%s: %v", args, err)
	}
	return printed.Text
}

func (o tool) failure(t *testing.T, command int, args string, code surface.Code) surface.Error {
	t.Helper()
	output, err := o.call(t.Context(), command, args)
	failure, _ := errors.AsType[*surface.Error](err)
	if failure == nil || failure.Code != code {
		t.Fatalf("%.200s gave %.200s, %v; want %s", args, output, err, code)
	}
	if code == surface.InvalidArgument && !executorkit.NothingRan(err) {
		t.Errorf("the refusal of %s uses up the call's id", args)
	}
	return *failure
}

// show prints each element that follows it in brackets.
const show = `"argv": ["printf", "[%s]", `

func TestPlaceholdersAreFilledIn(t *testing.T) {
	for _, c := range []struct{ name, argv, args, want string }{
		{"no shell reads a value", `"{a}"`, `{"a": "$(id); * 'x' \"y\"\n{b}", "b": "no"}`, "[$(id); * 'x' \"y\"\n{b}]"},
		{"inside an element", `"--from={a}..{b}"`, `{"a": "-1", "b": ""}`, "[--from=-1..]"},
		{"every digit stays", `"{n}"`, `{"n": 9007199254740993}`, "[9007199254740993]"},
		{"an integer is written as one", `"{n}"`, `{"n": 1.2e3}`, "[1200]"},
		{"an absent argument drops its element", `"x", "--n={n}", "{a}"`, `{}`, "[x]"},
		{"a default stands in", `"{unit}"`, `{}`, "[kg]"},
		{"a list repeats its element", `"-t{list}"`, `{"list": ["p q", 2, {"k": true}]}`, `[-tp q][-t2][-t{"k":true}]`},
		{"a group is added", `{"when": "n", "argv": ["-n", "{n}"]}, {"when": "all", "argv": ["-a"]}`, `{"n": 0, "all": true}`, "[-n][0][-a]"},
		{"a group is left out", `{"when": "n", "argv": ["-n", "{n}"]}, {"when": "all", "argv": ["-a"]}, "x"`, `{"all": false}`, "[x]"},
		{"other braces stay", `"{}", "v^{commit}", "${a}", "x{{end}}"`, `{"commit": 1}`, "[{}][v^{commit}][${a}][x{{end}}]"},
		{"doubled braces are literal", `"x{{a}}", "{{print}}"`, `{"a": "no"}`, "[x{a}][{print}]"},
		{"a dash may follow the end of options", `"--", "{a}"`, `{"a": "-rf"}`, "[--][-rf]"},
		{"the vendor's own choices may be options", `"{mode}"`, `{"mode": "-x"}`, "[-x]"},
		{"a path is never an option", `"{path}"`, `{"path": "-rf"}`, "[./-rf]"},
		{"a path is never a URL", `"{path}"`, `{"path": "host:file"}`, "[./host:file]"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := newTool(t, show+c.argv+"]").text(t, 0, c.args); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestAValueCannotBecomeAnOption(t *testing.T) {
	for _, c := range []struct{ argv, args, pointer string }{
		{`"{a}"`, `{"a": "--version"}`, "/a"},
		{`"{n}"`, `{"n": -1}`, "/n"},
		{`"{a}{b}"`, `{"a": "", "b": "-x"}`, "/a"},
		{`"{a}-x"`, `{"a": ""}`, "/a"},
		{`"--{a}"`, `{"a": "help"}`, "/a"},
		{`"{list}"`, `{"list": ["fine", "-x"]}`, "/list/1"},
		{`{"when": "all", "argv": ["--"]}, "{a}"`, `{"a": "-x"}`, "/a"},
		{`"x{a}"`, `{"a": "\u0000"}`, "/a"},
	} {
		failure := newTool(t, show+c.argv+"]").failure(t, 0, c.args, surface.InvalidArgument)
		if !strings.HasPrefix(failure.Message, c.pointer+" ") {
			t.Errorf("%s with %s: %q does not name %s", c.argv, c.args, failure.Message, c.pointer)
		}
	}
}

func TestAnyTextArrivesAsOneArgument(t *testing.T) {
	o := newTool(t, show+`"--", "{a}"]`)
	rapid.Check(t, func(t *rapid.T) {
		text := strings.ReplaceAll(rapid.String().Draw(t, "text"), "\x00", "")
		args, _ := json.Marshal(map[string]string{"a": text})
		if got := o.text(t, 0, string(args)); got != "[--]["+text+"]" {
			t.Fatalf("got %q", got)
		}
	})
}

func TestJSONPassesThroughAsOneLine(t *testing.T) {
	o := newTool(t, `"argv": ["cat"], "stdin": "json", "stdout": "json"`, `"argv": ["wc", "-l"], "stdin": "json"`, `"argv": ["cat"]`)
	args := "{\n\"n\": 9007199254740993,\n\"a\": \"x\\ny\"\n}"
	if output, err := o.call(t.Context(), 0, args); err != nil || string(output) != `{"n":9007199254740993,"a":"x\ny"}` {
		t.Errorf("got %s, %v", output, err)
	}
	if lines := strings.TrimSpace(o.text(t, 1, args)); lines != "1" {
		t.Errorf("the input had %s lines", lines)
	}
	if input := o.text(t, 2, args); input != "" {
		t.Errorf("without stdin, the input was %q", input)
	}
}

func TestAPathCannotLeaveTheWorkspace(t *testing.T) {
	outside := t.TempDir()
	o := newTool(
		t,
		`"argv": ["touch", "{path}"]`,
		`"argv": ["ln", "-s", "{a}", "{path}"]`,
		`"argv": ["cat"], "stdin": "json"`,
		`"argv": ["ls"]`,
	)
	o.text(t, 1, fmt.Sprintf(`{"a": %q, "path": "out"}`, outside))
	o.text(t, 1, `{"a": "../dangling", "path": "up"}`)
	o.text(t, 1, `{"a": ".", "path": "here"}`)
	for _, path := range []string{"../x", "a/../../x", filepath.Join(outside, "x"), "out/x", "up", "here/../x", "missing/../out/x", ""} {
		o.failure(t, 0, fmt.Sprintf(`{"path": %q}`, path), surface.InvalidArgument)
	}
	failure := o.failure(t, 2, `{"copies": [{"to": "x"}, {"to": "../x"}]}`, surface.InvalidArgument)
	if !strings.HasPrefix(failure.Message, "/copies/1/to ") {
		t.Errorf("%q does not name the nested path", failure.Message)
	}
	o.text(t, 0, `{"path": "here/inside"}`)
	if files := o.text(t, 3, `{}`); files != "here\ninside\nout\nup\n" {
		t.Errorf("the workspace holds %q", files)
	}
}

func TestAWorkspaceBelongsToOneSessionAndOutlastsTheExecutor(t *testing.T) {
	o := newTool(t, `"argv": ["touch", "{path}"]`, `"argv": ["ls"]`)
	o.text(t, 0, `{"path": "mine"}`)
	for agent, name := range map[string]string{"other": "default", "agent": "../default", "agentd": "efault"} {
		other := o
		if other.session = (executorkit.Session{Agent: agent, Name: name}); other.text(t, 1, `{}`) != "" {
			t.Errorf("%v sees another session's file", other.session)
		}
	}
	for _, c := range []struct {
		erase bool
		want  string
	}{{false, "mine\n"}, {true, ""}} {
		if err := o.EndSession(t.Context(), o.session, c.erase); err != nil {
			t.Fatal(err)
		}
		if got := start(t, o.config).text(t, 1, `{}`); got != c.want {
			t.Errorf("after ending the session with erase=%v, it holds %q", c.erase, got)
		}
	}
}

func TestTheEnvironmentIsClean(t *testing.T) {
	t.Setenv("AHCP_TOKEN", "the executor's own")
	t.Setenv("PATH", os.Getenv("PATH")+":.")
	o := newTool(t, `"argv": ["env"], "env": {"KEY": "k-{token}", "ABSENT": "{a}"}`, `"argv": ["pwd"]`)
	env := map[string]string{}
	for line := range strings.Lines(o.text(t, 0, `{"token": "s"}`)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		env[name] = value
	}
	if len(env) != 5 || env["KEY"] != "k-s" || env["LANG"] == "" || env["TMPDIR"] == "" || strings.HasSuffix(env["PATH"], ":.") {
		t.Errorf("the environment is %v", env)
	}
	if work := strings.TrimSpace(o.text(t, 1, `{}`)); env["HOME"] == "" || strings.HasPrefix(env["HOME"], work) {
		t.Errorf("callers can write to HOME, %q", env["HOME"])
	}
}

func TestFailuresSayWhatHappened(t *testing.T) {
	o := newTool(t,
		`"argv": ["sh", "-c", "yes noise | head -n 99999 >&2; echo \"cannot use $1$KEY\" >&2; exit 3", "sh", "{a}"], "env": {"KEY": "{token}"}`,
		`"argv": ["echo", "not JSON"], "stdout": "json"`,
		`"argv": ["yes"]`,
		`"argv": ["echo", "{a}"]`)

	plain := o.failure(t, 0, `{"a": "that"}`, surface.CommandFailed)
	if !strings.HasSuffix(plain.Message, "cannot use that") || plain.Details["exit_code"] != 3 || len(plain.EncodeDetails()) > 16<<10 {
		t.Errorf("got %q with %d bytes of details", plain.Message, len(plain.EncodeDetails()))
	}
	secret := o.failure(t, 0, `{"token": "hunter2"}`, surface.CommandFailed)
	all := secret.Message + string(secret.EncodeDetails())
	if strings.Contains(all, "hunter2") || !strings.Contains(all, "cannot use [secret]") {
		t.Errorf("the failure of a call with a secret ends %q", all[len(all)-100:])
	}
	o.failure(t, 1, `{}`, surface.CommandFailed)
	o.failure(t, 2, `{}`, surface.TooLarge)
	o.failure(t, 3, `{"a": "`+strings.Repeat("x", 4<<20)+`"}`, surface.TooLarge)
}

func TestNoProcessOutlivesItsCall(t *testing.T) {
	// The child holds a named pipe open for as long as it lives, so reading the pipe to its end waits for its death.
	for name, script := range map[string]string{"cancelled": "wait", "finished": "read -r _ < \\\"$2\\\""} {
		t.Run(name, func(t *testing.T) {
			held, release := filepath.Join(t.TempDir(), "held"), filepath.Join(t.TempDir(), "release")
			if err := errors.Join(syscall.Mkfifo(held, 0o600), syscall.Mkfifo(release, 0o600)); err != nil {
				t.Fatal(err)
			}
			o := newTool(t, `"argv": ["sh", "-c", "sleep 600 > \"$1\" 2>&1 & `+script+`", "sh", "{a}", "{b}"]`)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			ended := make(chan error, 1)
			go func() {
				_, err := o.call(ctx, 0, fmt.Sprintf(`{"a": %q, "b": %q}`, held, release))
				ended <- err
			}()
			pipe, err := os.Open(held)
			if err != nil {
				t.Fatal(err)
			}
			defer pipe.Close()
			var want error
			if name == "cancelled" {
				want = context.Canceled
				cancel()
			} else if err := os.WriteFile(release, []byte("\n"), 0o600); err != nil {
				t.Fatal(err)
			}
			if err := <-ended; !errors.Is(err, want) {
				t.Errorf("the call ended with %v, want %v", err, want)
			}
			_ = pipe.SetReadDeadline(time.Now().Add(time.Minute))
			if _, err := pipe.Read(make([]byte, 1)); os.IsTimeout(err) {
				t.Error("the program's child is still running")
			}
		})
	}
}

func TestOnlyCommandsThatCanRunAreServed(t *testing.T) {
	config := configOf(t, `"argv": ["./hello"]`, `"argv": ["no-such-program"]`, `"argv": ["{a}"]`)
	if _, err := adapter.New(config); err == nil || !strings.Contains(err.Error(), "no-such-program") {
		t.Errorf("with nothing to serve, got %v", err)
	}
	if err := os.WriteFile(filepath.Join(config.Dir, "hello"), []byte("#!/bin/sh\necho beside the package\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	if o := start(t, config); len(o.Handlers) != 1 || o.text(t, 0, `{}`) != "beside the package\n" {
		t.Errorf("it serves %v", o.Handlers)
	}
}
