package validator

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/internal/strictjson"
	"github.com/ahcp-mesh/ahcp/surface"
)

type object = map[string]any

// shape is the surface schema, compiled to check against and decoded to quote from.
type shape struct {
	schema   *surface.Schema
	document any
}

var packageShape = sync.OnceValue(func() shape {
	schema, err := surface.CompileSchema([]byte(surface.PackageSchema))
	if err != nil {
		panic("the embedded surface schema does not compile: " + err.Error())
	}
	document, _ := strictjson.Decode([]byte(surface.PackageSchema)) // It compiled.
	return shape{schema, document}
})

// follow returns a subschema and those that it leads to through "$ref" and "then".
func (s shape) follow(subschema any) []object {
	keywords, ok := subschema.(object)
	if !ok {
		return nil
	}
	var referred any
	if ref, ok := keywords["$ref"].(string); ok {
		referred, _ = surface.Lookup(s.document, jsontext.Pointer(ref[1:]))
	}
	return slices.Concat([]object{keywords}, s.follow(referred), s.follow(keywords["then"]))
}

// describe returns the schema's description of the field at a pointer, or of the nearest one around it that has one.
func (s shape) describe(at jsontext.Pointer) string {
	schemas := s.follow(s.document)
	description := schemas[0]["description"]
	for token := range at.Tokens() {
		var inner []object
		for _, schema := range schemas {
			properties, _ := schema["properties"].(object)
			inner = slices.Concat(inner, s.follow(properties[token]), s.follow(schema["items"]))
		}
		if i := slices.IndexFunc(inner, func(schema object) bool { return schema["description"] != nil }); i >= 0 {
			description = inner[i]["description"]
		}
		schemas = inner
	}
	return fmt.Sprint(description)
}

// checkShape checks gate 5. The mend for a field is what the schema says of it.
func (c *check) checkShape() {
	s := packageShape()
	found := s.schema.Validate(c.value)
	own := map[surface.Violation]bool{}
	for _, violation := range found {
		own[violation] = true
	}
	if c.options.Schema != nil {
		found = append(found, slices.DeleteFunc(c.options.Schema.Validate(c.value), func(v surface.Violation) bool { return own[v] })...)
	}
	for _, violation := range found {
		at := jsontext.Pointer(violation.Pointer)
		problem := Problem{Gate: surface.GateSchemaValid, Pointer: violation.Pointer, Message: violation.Message}
		switch _, present := surface.Lookup(c.value, at); {
		case !own[violation]:
			problem.Mend = "The schema given with --schema asks for this."
		case at == "":
			problem.Message, problem.Mend = "the package "+violation.Message, "Write this: "+s.describe(at)
		case present:
			problem.Mend = "Write this: " + s.describe(at)
		default:
			problem.Message, problem.Mend = fmt.Sprintf("the required field %q is missing", at.LastToken()), "Add it: "+s.describe(at)
		}
		c.problems = append(c.problems, problem)
		c.failed[surface.GateSchemaValid] = true
	}
}

// checkSpelling warns of each unknown field of an object that looks like a slip for one that the object lacks.
// Unknown fields are kept, so nothing else would tell a vendor that "expects" asserts nothing.
func (c *check) checkSpelling(at jsontext.Pointer, definition string) {
	value, _ := surface.Lookup(c.value, at)
	fields, _ := value.(object)
	properties, _ := surface.Lookup(packageShape().document, pointer("%s/properties", definition))
	known, _ := properties.(object)
	var slips []string
	for name := range fields {
		if known[name] == nil {
			slips = append(slips, name)
		}
	}
	if len(slips) == 0 {
		return
	}
	absent := maps.Clone(known)
	maps.DeleteFunc(absent, func(name string, _ any) bool { return fields[name] != nil })
	for _, name := range slices.Sorted(slices.Values(slips)) {
		if meant := nearest(strings.ToLower(name), absent, 1+len(name)/10); meant != "" {
			c.warn(at.AppendToken(name), fmt.Sprintf("the field %q is not known, so it has no effect", name),
				fmt.Sprintf("Did you mean %q?", meant))
		}
	}
}
