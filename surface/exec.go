package surface

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/internal/strictjson"
)

// The kinds of implementation that name an adapter.
const (
	KindExec = "exec"
	KindHTTP = "http"
	KindGRPC = "grpc"
	KindMCP  = "mcp"
)

// WorkspacePath is the "format" of an argument that names a file in the session's workspace.
const WorkspacePath = "workspace-path"

// Kind returns the kind of the command's implementation, or "" if that is free text.
func (c *Command) Kind() string {
	var implementation struct {
		Kind string `json:"kind"`
	}
	if json.Unmarshal(c.Implementation, &implementation) != nil {
		return ""
	}
	return implementation.Kind
}

// Exec is the implementation of a command that runs a program.
type Exec struct {
	// Argv begins with the program.
	Argv []Element
	Env  map[string]Template
	// StdinJSON pipes the arguments in, and StdoutJSON takes what the program prints as the output itself.
	StdinJSON, StdoutJSON bool
	// StdoutAuto is StdoutJSON for a program that prints a JSON object, and otherwise text.
	StdoutAuto bool
	// Stdin, if set, names the one argument to pipe in.
	Stdin string
	// Inputs names the arguments that are files, or lists of them. Their placeholders become paths.
	Inputs []string
	// Outputs holds the names of the files that the program writes, by their field in the output, which is their placeholder too.
	Outputs map[string]Template
	// Dir, if set, is where the program runs instead of the workspace. It is read from the package's folder.
	Dir string
	// ArgsEnv and DirEnv name the variables that get all the arguments as JSON, and the folder that the program runs in.
	ArgsEnv, DirEnv []string
	// Parameters holds the properties of the input schema, and the Outputs, by name.
	Parameters map[string]Parameter
}

// Element is one element of an argv.
type Element struct {
	Template
	// When, if set, names the argument without which the element is left out.
	When string
	// At is the element's place in the implementation.
	At jsontext.Pointer
}

// Parameter is what an input schema says of one argument.
type Parameter struct {
	// Default is nil if there is none.
	Default any
	// Choices, if there are any, are the only values that the argument can have. So they are the vendor's words, not the caller's.
	Choices []any
	// Numeric is true for an argument that can only be a number or a boolean.
	Numeric bool
	Path    bool
	Secret  bool
}

// Template is text with placeholders for arguments.
type Template []Part

// Part is a piece of a Template: literal text, or the name of an argument.
type Part struct{ Text, Arg string }

// Literal returns the text of a template, and whether it has no placeholder.
func (t Template) Literal() (string, bool) {
	if len(t) == 1 && t[0].Arg == "" {
		return t[0].Text, true
	}
	return "", len(t) == 0
}

// Exec reads an implementation of the kind KindExec.
func (c *Command) Exec() (*Exec, error) {
	var written struct {
		Argv    []jsontext.Value  `json:"argv"`
		Env     map[string]string `json:"env"`
		Stdin   string            `json:"stdin"`
		Stdout  string            `json:"stdout"`
		Inputs  []string          `json:"inputs"`
		Outputs map[string]string `json:"outputs"`
		Dir     string            `json:"dir"`
		ArgsEnv []string          `json:"args_env"`
		DirEnv  []string          `json:"dir_env"`
	}
	if err := json.Unmarshal(c.Implementation, &written); err != nil {
		return nil, fmt.Errorf("reading the implementation of %s: %w", c.ID, err)
	}
	e := &Exec{
		Env:        map[string]Template{},
		StdinJSON:  written.Stdin == "json",
		StdoutJSON: written.Stdout == "json",
		StdoutAuto: written.Stdout == "auto",
		Inputs:     written.Inputs,
		Outputs:    map[string]Template{},
		Dir:        written.Dir,
		ArgsEnv:    written.ArgsEnv,
		DirEnv:     written.DirEnv,
		Parameters: parameters(c.InputSchema),
	}
	if !e.StdinJSON {
		e.Stdin = strings.Trim(written.Stdin, "{}")
	}
	for field, name := range written.Outputs {
		e.Outputs[field] = e.template(name)
	}
	for field := range written.Outputs {
		if _, taken := e.Parameters[field]; taken {
			return nil, fmt.Errorf("%q is both an argument and an output file of %s", field, c.ID)
		}
		e.Parameters[field] = Parameter{}
	}
	for name, value := range written.Env {
		e.Env[name] = e.template(value)
	}
	for i, element := range written.Argv {
		if err := e.addElement(element, jsontext.Pointer(fmt.Sprintf("/argv/%d", i))); err != nil {
			return nil, fmt.Errorf("reading the argv of %s: %w", c.ID, err)
		}
	}
	if len(e.Argv) == 0 {
		return nil, fmt.Errorf("the argv of %s names no program", c.ID)
	}
	return e, nil
}

func (e *Exec) addElement(element jsontext.Value, at jsontext.Pointer) error {
	if element.Kind() == '"' {
		var text string
		err := json.Unmarshal(element, &text)
		e.Argv = append(e.Argv, Element{Template: e.template(text), At: at})
		return err
	}
	var group struct {
		When string   `json:"when"`
		Argv []string `json:"argv"`
	}
	err := json.Unmarshal(element, &group)
	for i, text := range group.Argv {
		e.Argv = append(e.Argv, Element{e.template(text), group.When, at + jsontext.Pointer(fmt.Sprintf("/argv/%d", i))})
	}
	return err
}

var braces = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\{\{[\pL_][\pL\d_.-]*\}\}|\$?\{[\pL_][\pL\d_.-]*\}`) })

// template finds the placeholders in text. Programs have uses of their own for braces, so {name} is one only if it names a
// parameter or is the whole text. Doubling its braces makes it literal, and ${name} always is.
func (e *Exec) template(text string) Template {
	var t Template
	var literal strings.Builder
	end := 0
	for _, span := range braces().FindAllStringIndex(text, -1) {
		match := text[span[0]:span[1]]
		name := strings.Trim(match, "{}")
		if _, declared := e.Parameters[name]; match[0] == '$' || !declared && match != text {
			continue
		}
		literal.WriteString(text[end:span[0]])
		if end = span[1]; match[1] == '{' {
			literal.WriteString("{" + name + "}")
			continue
		}
		t = append(t, Part{Text: literal.String()}, Part{Arg: name})
		literal.Reset()
	}
	t = append(t, Part{Text: literal.String() + text[end:]})
	return slices.DeleteFunc(t, func(p Part) bool { return p == Part{} })
}

func parameters(inputSchema jsontext.Value) map[string]Parameter {
	root, _ := strictjson.Decode(inputSchema) // A schema that cannot be read declares nothing.
	properties, _ := keywordsOf(root, root)["properties"].(object)
	all := make(map[string]Parameter, len(properties))
	for name, property := range properties {
		keywords := keywordsOf(property, root)
		items := keywordsOf(keywords["items"], root)
		kind := keywords["type"]
		all[name] = Parameter{
			Default: keywords["default"],
			Choices: slices.Concat(choices(keywords), choices(items)),
			Numeric: kind == "integer" || kind == "number" || kind == "boolean",
			Path:    keywords["format"] == WorkspacePath || items["format"] == WorkspacePath,
			Secret:  keywords["x-secret"] == true,
		}
	}
	return all
}

func choices(keywords object) []any {
	if only, ok := keywords["const"]; ok {
		return []any{only}
	}
	enum, _ := keywords["enum"].([]any)
	return enum
}
