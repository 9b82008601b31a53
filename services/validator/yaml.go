package validator

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v4"

	"github.com/ahcp-mesh/ahcp/internal/strictjson"
	"github.com/ahcp-mesh/ahcp/surface"
)

// readYAML converts from the node tree and not through Go values, to keep the order of keys, every digit, and the lines.
func readYAML(text []byte, lenient bool) (*source, *Problem) {
	var documents []yaml.Node
	if err := yaml.Load(text, &documents, yaml.WithAllDocuments()); err != nil {
		problem := &Problem{Line: 1, Message: err.Error(), Mend: `Indent with spaces, and quote text that holds ": " or begins with a sign.`}
		if syntax, ok := errors.AsType[*yaml.LoadError](err); ok {
			problem.Line, problem.Message = max(1, syntax.Mark.Line), "invalid YAML: "+syntax.Message
			explainWhiteSpace(text, problem)
		}
		return nil, problem
	}
	documents = slices.DeleteFunc(documents, func(d yaml.Node) bool { return len(d.Content) == 0 || d.Content[0].ShortTag() == "!!null" })
	switch {
	case len(documents) == 0:
		return readSource(nil)
	case len(documents) > 1:
		return nil, &Problem{Line: documents[1].Line, Message: "the file holds a second YAML document", Mend: "Keep one package in a file."}
	}

	c := converter{budget: len(text) + maxAliased, lenient: lenient}
	c.enc = jsontext.NewEncoder(&c.out)
	root, problem := c.value(documents[0].Content[0])
	if problem != nil {
		return nil, problem
	}
	compact := bytes.TrimSpace(c.out.Bytes())
	value, err := strictjson.Decode(compact)
	if err != nil {
		problem := refusedJSON(err)
		problem.Line = root.lineOf(jsontext.Pointer(problem.Pointer))
		return nil, problem
	}
	return &source{json: compact, value: value, outline: func() *place { return root }}, nil
}

// explainWhiteSpace names the causes of a syntax error that a person cannot see, on its line or the one before.
func explainWhiteSpace(text []byte, problem *Problem) {
	lines := bytes.SplitN(text, []byte("\n"), problem.Line+1)
	for i := max(0, problem.Line-2); i < min(problem.Line, len(lines)); i++ {
		if bytes.HasPrefix(bytes.TrimLeft(lines[i], " "), []byte("\t")) {
			*problem = Problem{Line: i + 1, Message: "invalid YAML: the line is indented with a tab", Mend: "Indent with spaces."}
		} else if bytes.ContainsRune(lines[i], '\u00a0') {
			*problem = Problem{Line: i + 1, Message: "invalid YAML: the line has a no-break space", Mend: "Replace it with a plain space."}
		}
	}
}

// maxAliased is how many values aliases may add to a file.
const maxAliased = 500_000

type converter struct {
	out bytes.Buffer
	enc *jsontext.Encoder
	// budget is how many more nodes may be visited. Aliases can make a small file stand for a vast or endless one.
	budget int
	// lenient reads a scalar that JSON cannot hold as text.
	lenient bool
}

func (c *converter) spend(node *yaml.Node, depth int) *Problem {
	switch c.budget--; {
	case depth > strictjson.MaxDepth:
		return c.problem(node, fmt.Sprintf("nested more than %d levels deep", strictjson.MaxDepth), "An alias may not be inside its own anchor.")
	case c.budget < 0:
		return c.problem(node, fmt.Sprintf("aliases add more than %d values", maxAliased), "Use fewer aliases of aliases.")
	case c.enc.OutputOffset() > surface.MaxPackage:
		return tooLarge()
	}
	return nil
}

func (*converter) problem(node *yaml.Node, message, mend string) *Problem {
	return &Problem{Line: node.Line, Message: message, Mend: mend}
}

func (c *converter) write(node *yaml.Node, token jsontext.Token) *Problem {
	if err := c.enc.WriteToken(token); errors.Is(err, jsontext.ErrDuplicateName) {
		return c.problem(node, fmt.Sprintf("duplicate key %q", node.Value), "Keep one of the two.")
	} else if err != nil {
		return c.problem(node, err.Error(), "Write only what JSON can hold.")
	}
	return nil
}

func (c *converter) value(node *yaml.Node) (*place, *Problem) {
	p := &place{line: node.Line}
	node = aliased(node)
	if problem := c.spend(node, c.enc.StackDepth()); problem != nil {
		return nil, problem
	}
	switch node.Kind {
	case yaml.MappingNode:
		return p, c.mapping(node, p)
	case yaml.SequenceNode:
		return p, c.sequence(node, p)
	}
	problem := c.scalar(node)
	if problem != nil && c.lenient {
		problem = c.write(node, jsontext.String(node.Value))
	}
	return p, problem
}

func aliased(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func (c *converter) sequence(node *yaml.Node, p *place) *Problem {
	p.inside = make(map[string]*place, len(node.Content))
	problem := c.write(node, jsontext.BeginArray)
	for i := 0; problem == nil && i < len(node.Content); i++ {
		p.inside[strconv.Itoa(i)], problem = c.value(node.Content[i])
	}
	if problem != nil {
		return problem
	}
	return c.write(node, jsontext.EndArray)
}

func (c *converter) mapping(node *yaml.Node, p *place) *Problem {
	p.inside = make(map[string]*place, len(node.Content)/2)
	if problem := c.write(node, jsontext.BeginObject); problem != nil {
		return problem
	}
	if problem := c.members(node, p, 0); problem != nil {
		return problem
	}
	return c.write(node, jsontext.EndObject)
}

// members writes a mapping's own members, then those of the mappings that it merges with "<<", which override nothing.
func (c *converter) members(node *yaml.Node, p *place, merges int) *Problem {
	var merged []*yaml.Node
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := aliased(pair[0]), pair[1]
		if problem := c.spend(key, merges); problem != nil {
			return problem
		}
		switch {
		case key.ShortTag() == "!!merge" && aliased(value).Kind == yaml.SequenceNode:
			merged = append(merged, aliased(value).Content...)
		case key.ShortTag() == "!!merge":
			merged = append(merged, value)
		case key.Kind != yaml.ScalarNode:
			return c.problem(key, "a key is not text", "Quote text that begins with a brace or a bracket.")
		case merges == 0 || p.inside[key.Value] == nil:
			if problem := c.member(key, value, p); problem != nil {
				return problem
			}
		}
	}
	for _, other := range merged {
		problem := c.spend(other, merges)
		if aliased(other).Kind != yaml.MappingNode {
			problem = c.problem(other, `"<<" merges something that is not a mapping`, "Merge a mapping, or quote the key.")
		} else if problem == nil {
			problem = c.members(aliased(other), p, merges+1)
		}
		if problem != nil {
			return problem
		}
	}
	return nil
}

func (c *converter) member(key, value *yaml.Node, p *place) *Problem {
	if problem := c.write(key, jsontext.String(key.Value)); problem != nil {
		return problem
	}
	// Nobody who writes "ahcp_version: 1.0" means a number.
	if key.Value == "ahcp_version" && c.enc.StackDepth() == 1 && value.Kind == yaml.ScalarNode {
		value.Tag = "!!str"
	}
	inner, problem := c.value(value)
	if problem == nil {
		inner.line, p.inside[key.Value] = key.Line, inner
	}
	return problem
}

var leadingZero = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[-+]?0[0-9_]+$`) })

func (c *converter) scalar(node *yaml.Node) *Problem {
	switch tag := node.ShortTag(); {
	case tag == "!!str" || tag == "!!timestamp" || tag == "!!merge":
		return c.write(node, jsontext.String(node.Value))
	case tag != "!!int" && tag != "!!float" && tag != "!!bool" && tag != "!!null":
		return c.problem(node, "JSON has nothing like the tag "+tag, `Quote text that begins with "!".`)
	case leadingZero().MatchString(node.Value):
		return c.problem(node, node.Value+" is octal to some readers of YAML and decimal to others", "Quote it, or drop the leading zero.")
	}
	literal := jsontext.Value(node.Value)
	var err error
	if !literal.IsValid() {
		var decoded any
		if err = node.Decode(&decoded); err == nil {
			literal, err = json.Marshal(decoded)
		}
	}
	if err != nil || c.enc.WriteValue(literal) != nil {
		return c.problem(node, "JSON cannot hold "+node.Value, "Quote it if it is text.")
	}
	return nil
}
