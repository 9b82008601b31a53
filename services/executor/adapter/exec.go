package adapter

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/internal/strictjson"
	"github.com/ahcp-mesh/ahcp/surface"
)

// execKind runs a program for each call.
type execKind struct {
	dir        string
	workspaces workspaces
}

// execCommand is one command of that kind.
type execCommand struct {
	*execKind
	*surface.Exec
	// program is an absolute path, and name is how the package spells it.
	program, name string
	input         *surface.Schema
	// inputDocument is the input schema as decoded JSON.
	inputDocument any
	// secretOutput is true if the output schema marks anything secret.
	secretOutput bool
}

func (k *execKind) handler(command *surface.Command) (executorkit.Handler, error) {
	c := &execCommand{execKind: k, secretOutput: bytes.Contains(command.OutputSchema, []byte(`"x-secret"`))}
	var err error
	if c.Exec, err = command.Exec(); err != nil {
		return nil, err
	}
	if c.input, err = surface.CompileSchema(command.InputSchema); err != nil {
		return nil, err
	}
	c.inputDocument, _ = strictjson.Decode(command.InputSchema) // It compiled.

	name, fixed := c.Argv[0].Literal()
	if !fixed {
		return nil, errors.New("its program is not fixed text")
	}
	// Never from the workspace, where callers write.
	if c.name = name; filepath.Base(name) != name && !filepath.IsAbs(name) {
		name = filepath.Join(k.dir, name)
	}
	if c.program, err = exec.LookPath(name); err != nil {
		return nil, fmt.Errorf("its program cannot be run: %w", err)
	}
	return c.run, nil
}

func (k *execKind) endSession(_ context.Context, session executorkit.Session, erase bool) error {
	if !erase {
		return nil
	}
	return k.workspaces.erase(session)
}

func (c *execCommand) run(ctx context.Context, call executorkit.Call, rawArgs jsontext.Value) (jsontext.Value, error) {
	p, args, err := c.prepare(call.Session, rawArgs)
	if err != nil {
		return nil, executorkit.Refuse(err)
	}
	result, err := p.run(ctx)
	switch {
	case err != nil:
		return nil, err
	case !result.state.Success():
		return nil, c.failure(result, args)
	case !c.StdoutJSON:
		return json.Marshal(map[string]string{"text": string(result.stdout)}, jsontext.AllowInvalidUTF8(true))
	}
	output := jsontext.Value(bytes.TrimSpace(result.stdout))
	if output.Compact() != nil {
		// What it printed may hold secrets, and no schema can say where.
		return nil, surface.Errorf(surface.CommandFailed, "%s ran, but what it printed is not one JSON value", c.name)
	}
	return output, nil
}

// prepare turns a call into a process, or refuses its arguments.
func (c *execCommand) prepare(session executorkit.Session, rawArgs jsontext.Value) (process, arguments, error) {
	args, err := readArguments(rawArgs, c.Parameters)
	if err != nil {
		return process{}, args, err
	}
	space, err := c.workspaces.open(session)
	if err != nil {
		return process{}, args, err
	}
	c.input.Walk(args.values, func(value any, at, subschema jsontext.Pointer) {
		path, isText := value.(string)
		if format, _ := surface.Lookup(c.inputDocument, subschema+"/format"); !isText || format != surface.WorkspacePath {
			return
		}
		if args.paths[at] = true; !space.holds(path) {
			args.refuse(at, "must be a relative path that stays inside the session's workspace")
		}
	})

	p := process{program: c.program, dir: space.work, argv: args.argv(c.Argv), env: c.environment(space)}
	for _, name := range slices.Sorted(maps.Keys(c.Env)) {
		if values := args.expand(c.Env[name], false); len(values) > 0 {
			p.env = append(p.env, name+"="+values[0])
		}
	}
	if c.StdinJSON {
		p.stdin = slices.Concat(args.line, []byte("\n"))
	}
	return p, args, args.err()
}

// environment is all that a program inherits. In particular it holds none of the executor's credentials.
func (c *execCommand) environment(space workspace) []string {
	// A relative entry would find programs in the workspace.
	path := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool { return !filepath.IsAbs(dir) })
	return []string{
		"PATH=" + strings.Join(path, string(filepath.ListSeparator)),
		"HOME=" + space.home,
		"TMPDIR=" + space.temp,
		"LANG=C.UTF-8",
	}
}

// failure reports a non-zero exit. A message reaches logs and the audit, so a command that handles secrets keeps what its
// program said out of it: that may hold a secret in any encoding.
func (c *execCommand) failure(result outcome, args arguments) error {
	said := strings.ToValidUTF8(string(result.stderr), "\uFFFD")
	if strings.TrimSpace(said) == "" && !c.secretOutput {
		said = strings.ToValidUTF8(string(result.stdout[max(0, len(result.stdout)-maxStderr):]), "\uFFFD")
	}
	// The executor's disk is not the caller's business.
	said = strings.ReplaceAll(said, string(c.workspaces), "…")

	failure := surface.Errorf(surface.CommandFailed, "%s failed with %s", c.name, result.state).With("exit_code", result.state.ExitCode())
	if _, secrets := c.input.Mask(args.values); len(secrets) > 0 || c.secretOutput {
		return failure.With("stderr", withoutSecrets(said, secrets))
	}
	if said = strings.TrimSpace(said); said != "" {
		lines := strings.Split(said, "\n")
		failure.Message += fmt.Sprintf(": %.500s", strings.Join(lines[max(0, len(lines)-3):], "\n"))
	}
	return failure.With("stderr", said)
}

func withoutSecrets(text string, secrets []any) string {
	for _, secret := range secrets {
		switch secret := secret.(type) {
		case map[string]any:
			text = withoutSecrets(text, slices.Collect(maps.Values(secret)))
		case []any:
			text = withoutSecrets(text, secret)
		default:
			encoded, _ := strictjson.Encode(secret) // What was decoded can be encoded.
			for _, form := range []string{strings.Trim(string(encoded), `"`), argumentText(secret)} {
				if form != "" {
					text = strings.ReplaceAll(text, form, surface.Masked)
				}
			}
		}
	}
	return text
}
