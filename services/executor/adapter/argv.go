package adapter

import (
	"cmp"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/internal/strictjson"
	"github.com/ahcp-mesh/ahcp/surface"
)

// arguments is the arguments of one call, on their way into a command line.
type arguments struct {
	parameters map[string]surface.Parameter
	// line is what the caller sent, as one line. Only values has the schema's defaults too.
	line   jsontext.Value
	values map[string]any
	// paths marks the values that are workspace paths, and refused says why each bad value is bad.
	paths   map[jsontext.Pointer]bool
	refused map[jsontext.Pointer]string
}

func readArguments(raw jsontext.Value, parameters map[string]surface.Parameter) (arguments, error) {
	a := arguments{parameters: parameters, line: raw.Clone(), paths: map[jsontext.Pointer]bool{}, refused: map[jsontext.Pointer]string{}}
	if len(raw) == 0 {
		a.line = jsontext.Value("{}")
	}
	decoded, err := strictjson.Decode(a.line)
	if a.values, _ = decoded.(map[string]any); err != nil || a.values == nil || a.line.Compact() != nil {
		return a, surface.Errorf(surface.InvalidArgument, "the arguments must be a JSON object")
	}
	for name, parameter := range parameters {
		if _, given := a.values[name]; !given && parameter.Default != nil {
			a.values[name] = parameter.Default
		}
	}
	return a, nil
}

func (a arguments) refuse(at jsontext.Pointer, reason string) {
	a.refused[at] = cmp.Or(a.refused[at], reason)
}

// err names every refused value by its pointer, and quotes none.
func (a arguments) err() error {
	if len(a.refused) == 0 {
		return nil
	}
	var reasons []string
	for at, reason := range a.refused {
		reasons = append(reasons, surface.Violation{Pointer: string(at), Message: reason}.String())
	}
	slices.Sort(reasons)
	return surface.Errorf(surface.InvalidArgument, "%s", strings.Join(reasons[:min(len(reasons), 20)], "; "))
}

// argv fills in the placeholders of a command line.
func (a arguments) argv(elements []surface.Element) []string {
	var argv []string
	optionsEnded := false
	for _, element := range elements {
		if condition := a.values[element.When]; element.When != "" && (condition == nil || condition == false) {
			continue
		}
		argv = append(argv, a.expand(element.Template, !optionsEnded)...)
		literal, _ := element.Literal()
		optionsEnded = optionsEnded || literal == "--"
	}
	return argv
}

// expand returns no text if an argument of the template is absent, and one for each item if the first list among them is one.
// With amongOptions it refuses a text that the caller has made to begin like an option.
func (a arguments) expand(template surface.Template, amongOptions bool) []string {
	list, count := "", 1
	for _, part := range template {
		if part.Arg == "" {
			continue
		}
		value := a.values[part.Arg]
		if _, declared := a.parameters[part.Arg]; value == nil && !declared {
			a.refuse(pointerTo(part.Arg), "is required")
		}
		if items, isList := value.([]any); value == nil {
			return nil
		} else if isList && list == "" {
			list, count = part.Arg, len(items)
		}
	}
	texts := make([]string, count)
	for i := range texts {
		texts[i] = a.fill(template, list, i, amongOptions)
	}
	return texts
}

func (a arguments) fill(template surface.Template, list string, index int, amongOptions bool) string {
	text := ""
	// opener is the caller's first value, if nothing but dashes comes before it.
	var opener jsontext.Pointer
	for _, part := range template {
		if part.Arg == "" {
			text += part.Text
			continue
		}
		value, at := a.values[part.Arg], pointerTo(part.Arg)
		if part.Arg == list {
			value, at = value.([]any)[index], at.AppendToken(strconv.Itoa(index))
		}
		filled := argumentText(value)
		if a.paths[at] {
			filled = plainPath(filled)
		}
		if strings.ContainsRune(filled, 0) {
			a.refuse(at, "must not hold a NUL character")
		}
		if opener == "" && strings.Trim(text, "-") == "" && len(a.parameters[part.Arg].Choices) == 0 {
			opener = at
		}
		text += filled
	}
	if amongOptions && opener != "" && strings.HasPrefix(text, "-") {
		a.refuse(opener, `must not begin with "-", because the program would read it as an option`)
	}
	return text
}

func pointerTo(name string) jsontext.Pointer {
	return jsontext.Pointer("").AppendToken(name)
}

// argumentText writes a string as it is, and anything else as JSON.
func argumentText(value any) string {
	switch value := value.(type) {
	case string:
		return value
	case strictjson.Number:
		// JSON Schema counts 2.0 and 1e3 as integers, and programs do not.
		if number, ok := new(big.Rat).SetString(string(value)); ok && number.IsInt() {
			return number.Num().String()
		}
	}
	encoded, _ := strictjson.Encode(value) // What was decoded can be encoded.
	return string(encoded)
}
