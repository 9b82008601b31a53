package adapter

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/internal/procgroup"
	"github.com/ahcp-mesh/ahcp/internal/strictjson"
	"github.com/ahcp-mesh/ahcp/internal/upstream"
	"github.com/ahcp-mesh/ahcp/surface"
)

// execKind runs a program for each call.
type execKind struct {
	folder     string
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
	discretion
}

func (k *execKind) handler(command *surface.Command) (executorkit.Handler, error) {
	c := &execCommand{execKind: k, discretion: discretionOf(command)}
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
	if c.Dir != "" {
		c.Dir = upstream.From(k.folder, c.Dir)
	}
	// Never from the workspace, where callers write.
	if c.name = name; filepath.Base(name) != name && !filepath.IsAbs(name) {
		name = filepath.Join(cmp.Or(c.Dir, k.folder), name)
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
	args, err := readArguments(rawArgs, c.Parameters)
	if err != nil {
		return nil, executorkit.Refuse(err)
	}
	space, err := c.workspaces.open(call.Session)
	if err != nil {
		return nil, executorkit.Refuse(err)
	}
	files := &callFiles{call: call, parent: space.temp}
	defer files.remove()
	if err := files.stage(ctx, c.Exec, args); err != nil {
		return nil, executorkit.Refuse(err)
	}
	p := c.prepare(space, args)
	if err := args.err(); err != nil {
		return nil, executorkit.Refuse(err)
	}
	if p.stdin, err = c.stdin(files, args); err != nil {
		return nil, executorkit.Refuse(err)
	}
	result, err := p.run(ctx)
	switch {
	case err != nil:
		return nil, err
	case !result.state.Success():
		return nil, c.failure(result, args)
	}
	if c.StdoutJSON || c.StdoutAuto {
		printed := jsontext.Value(bytes.TrimSpace(result.stdout)).Clone()
		if printed.Compact() == nil && (c.StdoutJSON || printed.Kind() == '{') {
			return printed, nil
		} else if c.StdoutJSON {
			// What it printed may hold secrets, and no schema can say where.
			return nil, surface.Errorf(surface.CommandFailed, "%s ran, but what it printed is not one JSON value", c.name)
		}
	}
	output := map[string]any{"text": string(result.stdout)}
	if err := files.collect(ctx, output); err != nil {
		return nil, err
	}
	return json.Marshal(output, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
}

// stdin returns nil for a program that gets no input.
func (c *execCommand) stdin(files *callFiles, args arguments) (io.Reader, error) {
	value := args.values[c.Stdin]
	switch {
	case c.StdinJSON:
		return bytes.NewReader(slices.Concat(args.line, []byte("\n"))), nil
	case c.Stdin == "" || value == nil:
		return nil, nil
	case slices.Contains(c.Inputs, c.Stdin):
		return files.open(argumentText(value))
	}
	return strings.NewReader(argumentText(value)), nil
}

// prepare turns a call into a process. What it cannot use of the arguments, it marks as refused.
func (c *execCommand) prepare(space workspace, args arguments) process {
	c.input.Walk(args.values, func(value any, at, subschema jsontext.Pointer) {
		path, isText := value.(string)
		if format, _ := surface.Lookup(c.inputDocument, subschema+"/format"); !isText || format != surface.WorkspacePath {
			return
		}
		if args.paths[at] = true; !space.holds(path) {
			args.refuse(at, "must be a relative path that stays inside the session's workspace")
		}
	})

	p := process{program: c.program, dir: cmp.Or(c.Dir, space.work), argv: args.argv(c.Argv), env: c.environment(space)}
	for _, name := range slices.Sorted(maps.Keys(c.Env)) {
		if values := args.expand(c.Env[name], false); len(values) > 0 {
			p.env = append(p.env, name+"="+values[0])
		}
	}
	for _, name := range c.ArgsEnv {
		p.env = append(p.env, name+"="+string(args.line))
	}
	for _, name := range c.DirEnv {
		p.env = append(p.env, name+"="+p.dir)
	}
	return p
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

// failure reports a non-zero exit.
func (c *execCommand) failure(result outcome, args arguments) error {
	said := string(result.stderr)
	if strings.TrimSpace(said) == "" && !c.secretOutput {
		said = string(result.stdout[max(0, len(result.stdout)-procgroup.MaxTail):])
	}
	// The executor's disk is not the caller's business.
	said = strings.ReplaceAll(said, string(c.workspaces), "…")
	failure := surface.Errorf(surface.CommandFailed, "%s failed with %s", c.name, result.state).With("exit_code", result.state.ExitCode())
	return c.quote(failure, "stderr", said, args.line)
}
