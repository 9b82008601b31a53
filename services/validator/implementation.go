package validator

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/surface"
)

// checkImplementation checks what the schema cannot say of the kinds that have an adapter.
func (c *check) checkImplementation(at jsontext.Pointer, command *surface.Command) {
	switch kind := command.Kind(); kind {
	case surface.KindExec:
		if exec, err := command.Exec(); err == nil {
			c.checkExec(at, exec)
		} else if !c.failed[surface.GateSchemaValid] {
			c.fail(at+"/implementation", err.Error(), "Give each argument and each output file a name of its own.")
		}
	case surface.KindHTTP, surface.KindGRPC, surface.KindMCP:
		c.checkRemote(at, command)
	case "":
	default:
		c.warn(at+"/implementation/kind", fmt.Sprintf("no adapter has the kind %q, so the command needs an executor of its own", kind),
			`Write "exec", "http", "grpc" or "mcp" if an adapter is to run it.`)
	}
}

// execCheck checks that a caller's values reach the program as data: never as the program, an option or code.
type execCheck struct {
	*check
	*surface.Exec
	// closed is true when the input schema takes no arguments but those that it names.
	closed bool
}

func (c *check) checkExec(command jsontext.Pointer, exec *surface.Exec) {
	rest, _ := surface.Lookup(c.value, command+"/input_schema/additionalProperties")
	e, at := execCheck{c, exec, rest == false}, command+"/implementation"
	c.checkSpelling(at, "/$defs/exec")

	program, fixed := exec.Argv[0].Literal()
	if !fixed || program == "" || exec.Argv[0].When != "" {
		c.fail(at+exec.Argv[0].At, "the program must be fixed text", "Name the program here, and put placeholders in later elements.")
	}
	// runsCode holds once an interpreter has been named, which a wrapper such as env or timeout may come before.
	runsCode, previous := interpreter().MatchString(path.Base(program)), ""
	for _, element := range exec.Argv[1:] {
		e.checkElement(at+element.At, element, runsCode && codeFlag().MatchString(previous))
		previous, _ = element.Literal()
		runsCode = runsCode || interpreter().MatchString(path.Base(previous))
	}
	for _, name := range slices.Sorted(maps.Keys(exec.Env)) {
		e.checkTemplate((at + "/env").AppendToken(name), exec.Env[name])
	}
	for _, field := range slices.Sorted(maps.Keys(exec.Outputs)) {
		e.checkTemplate((at + "/outputs").AppendToken(field), exec.Outputs[field])
	}
	for i, name := range exec.Inputs {
		e.checkDeclared(pointer("%s/inputs/%d", at, i), name)
	}
	if exec.Stdin != "" {
		e.checkDeclared(at+"/stdin", exec.Stdin)
	}
	if len(exec.Outputs) > 0 && (exec.StdoutJSON || exec.StdoutAuto) {
		c.fail(at+"/stdout", `with "outputs", what the program prints can only be text`, `Remove "stdout".`)
	}
	for _, name := range slices.Sorted(maps.Keys(exec.Parameters)) {
		if exec.Dir != "" && exec.Parameters[name].Path {
			c.fail(at+"/dir", fmt.Sprintf("the workspace path %q would be read from this folder", name), `Remove "dir".`)
		}
	}
}

var (
	interpreter = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^((ba|da|z|k|fi)?sh|python[0-9.]*|node|perl|ruby)$`) })
	codeFlag    = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(-[a-z]*[ce]|--eval)$`) })
	nearMiss    = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?:^|[^$])\{(\pL[\pL\d_-]*)\}`) })
)

func (e execCheck) checkElement(at jsontext.Pointer, element surface.Element, isCode bool) {
	e.checkTemplate(at, element.Template)
	if element.When != "" {
		e.checkDeclared(at.Parent().Parent()+"/when", element.When)
	}
	for i, part := range element.Template {
		parameter := e.Parameters[part.Arg]
		if part.Arg == "" || len(parameter.Choices) > 0 {
			continue
		}
		switch {
		case isCode && !parameter.Numeric:
			e.fail(at, fmt.Sprintf("the value of %q would be run as code", part.Arg),
				`Pass it as a later element, which the script reads as an argument, or through "env" or "stdin".`)
		case i == 1 && (element.Template[0].Text == "-" || element.Template[0].Text == "--"):
			e.fail(at, fmt.Sprintf("the value of %q would choose an option", part.Arg), `Give the argument an "enum" of the options that are safe.`)
		case parameter.Secret:
			e.warn(at, fmt.Sprintf("the secret %q would show in the list of processes", part.Arg), `Pass it through "env" or "stdin".`)
		}
	}
}

func (e execCheck) checkTemplate(at jsontext.Pointer, template surface.Template) {
	for _, part := range template {
		if part.Arg != "" {
			e.checkDeclared(at, part.Arg)
			continue
		}
		for _, match := range nearMiss().FindAllStringSubmatch(part.Text, maxGuesses) {
			if meant := nearest(strings.ToLower(match[1]), e.Parameters, 2); meant != "" && meant != match[1] {
				e.warn(at, fmt.Sprintf("{%s} names no argument, so it is passed as it stands", match[1]), fmt.Sprintf("Did you mean {%s}?", meant))
			}
		}
	}
}

func (e execCheck) checkDeclared(at jsontext.Pointer, name string) {
	if _, declared := e.Parameters[name]; declared {
		return
	}
	report := e.warn
	if e.closed {
		report = e.fail
	}
	report(at, fmt.Sprintf("input_schema has no property %q", name),
		orNearest(e.check, name, e.Parameters, fmt.Sprintf("Add it, or write {{%s}} to pass the braces as they stand.", name)))
}
