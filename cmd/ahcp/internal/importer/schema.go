package importer

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/ahcp-mesh/ahcp/internal/strictjson"
	"github.com/ahcp-mesh/ahcp/surface"
)

const (
	// maxParts bounds the definitions of one input schema, the nearest first. What lies beyond is left to the upstream to check.
	maxParts = 1500
	// maxDepth keeps a schema, inside its package, within the nesting that JSON may have here.
	maxDepth = 40
)

// converter writes the input schema of one operation as JSON Schema 2020-12, from any dialect that OpenAPI or MCP servers use.
// A constraint that it cannot carry over is dropped: the upstream still checks it, whereas a wrong one would block good calls.
type converter struct {
	refs *references
	// names holds the name under "$defs" of each reference, and pending those whose schema is yet to be written.
	names   map[string]string
	defs    object
	pending []string
	parts   int
}

func newConverter(refs *references) *converter {
	return &converter{refs: refs, names: map[string]string{}, defs: object{}}
}

// inline converts the schema of an argument, which is easier to read in place than behind a reference.
func (c *converter) inline(schema any) object {
	resolved, err := c.refs.resolve(schema)
	if err != nil {
		return c.convert(schema, 0)
	}
	return c.convert(resolved, 0)
}

// finish adds the definitions that a schema needs.
func (c *converter) finish(root object) object {
	for i := 0; i < len(c.pending); i++ {
		name := c.names[c.pending[i]]
		if target, err := c.refs.lookup(c.pending[i]); err != nil || c.parts > maxParts {
			c.defs[name] = object{"description": "A " + name + ", which the upstream checks."}
		} else {
			c.defs[name] = c.convert(target, 0)
		}
	}
	state := map[string]int{}
	for _, name := range slices.Sorted(maps.Keys(c.defs)) {
		c.cutCycles(object{"$ref": "#/$defs/" + name}, state)
	}
	if len(c.defs) > 0 {
		root["$defs"] = c.defs
	}
	return root
}

// cutCycles drops the references that lead back to a schema without going into the value, which no value could satisfy.
// Inheritance is written so: a Pet is a Cat or a Dog, and a Cat is a Pet and more.
func (c *converter) cutCycles(schema object, state map[string]int) {
	const entered, left = 1, 2
	if name, refers := strings.CutPrefix(text(schema["$ref"]), "#/$defs/"); refers && state[name] == entered {
		delete(schema, "$ref")
	} else if refers && state[name] != left {
		state[name] = entered
		c.cutCycles(obj(c.defs[name]), state)
		state[name] = left
	}
	for _, branch := range slices.Concat(list(schema["allOf"]), list(schema["anyOf"])) {
		c.cutCycles(obj(branch), state)
	}
}

func (c *converter) define(ref string) string {
	if c.names[ref] == "" {
		stem := cmp.Or(strings.Trim(strings.Map(func(r rune) rune {
			if r < 128 && (r == '.' || r == '-' || r >= '0' && r <= '9' || r|0x20 >= 'a' && r|0x20 <= 'z') {
				return r
			}
			return '_'
		}, path.Base(ref)), "_."), "root")
		name := stem
		for n := 2; c.defs[name] != nil; n++ {
			name = fmt.Sprint(stem, "_", n)
		}
		c.names[ref], c.defs[name], c.pending = name, object{}, append(c.pending, ref)
	}
	return "#/$defs/" + c.names[ref]
}

func (c *converter) convert(schema any, depth int) object {
	from, to := obj(schema), object{}
	if c.parts++; schema == false {
		return object{"not": object{}}
	} else if depth > maxDepth {
		return to
	}
	if ref := text(from["$ref"]); ref != "" {
		to["$ref"] = c.define(ref)
	}
	copyAnnotations(from, to)
	copyLimits(from, to)
	copyType(from, to)
	c.convertMembers(from, to, depth+1)
	each := func(schemas any) (converted []any) {
		for _, branch := range list(schemas) {
			converted = append(converted, c.convert(branch, depth+1))
		}
		return converted
	}
	if tuple := each(firstPresent(from["prefixItems"], from["items"])); tuple != nil {
		to["prefixItems"] = tuple
	}
	if obj(from["items"]) != nil {
		to["items"] = c.convert(from["items"], depth+1)
	}
	// The forms of a oneOf often overlap, and are told apart by a discriminator that JSON Schema does not know.
	all, anyOf, oneOf := each(from["allOf"]), each(from["anyOf"]), each(from["oneOf"])
	if anyOf == nil {
		anyOf = oneOf
	} else if oneOf != nil {
		all = append(all, object{"anyOf": oneOf})
	}
	for keyword, branches := range map[string][]any{"allOf": all, "anyOf": anyOf} {
		if branches != nil {
			to[keyword] = branches
		}
	}
	if from["nullable"] == true || from["x-nullable"] == true {
		return orNull(to)
	}
	return to
}

func firstPresent(values ...any) any {
	if i := slices.IndexFunc(values, func(value any) bool { return value != nil }); i >= 0 {
		return values[i]
	}
	return nil
}

func (c *converter) convertMembers(from, to object, depth int) {
	properties, declared := object{}, obj(from["properties"])
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		properties[name] = withSecrecy(name, c.convert(declared[name], depth))
	}
	if len(properties) > 0 {
		to["properties"] = properties
	}
	var required []string
	for _, name := range texts(from["required"]) {
		// What the server fills in is required only of its replies.
		if property, _ := c.refs.resolve(declared[name]); property["readOnly"] != true && !slices.Contains(required, name) {
			required = append(required, name)
		}
	}
	if required != nil {
		to["required"] = required
	}
	switch rest := from["additionalProperties"]; {
	case from["patternProperties"] != nil:
	case obj(rest) != nil:
		to["additionalProperties"] = c.convert(rest, depth)
	case rest == false && from["allOf"] == nil && from["oneOf"] == nil && from["anyOf"] == nil:
		to["additionalProperties"] = false
	}
}

// withSecrecy keeps an argument that is named like a secret out of the audit.
func withSecrecy(name string, schema object) object {
	secret := surface.MatchAny([]string{
		"*password", "*passphrase", "*secret", "token", "*api_key", "*api_token", "*access_token", "*auth_token", "*refresh_token",
		"*private_key", "*secret_key", "authorization*",
	}, snake(name))
	if secret && schema["enum"] == nil && (schema["type"] == "string" || slices.Contains(texts(schema["type"]), "string")) {
		schema["x-secret"] = true
	}
	return schema
}

func copyAnnotations(from, to object) {
	if description := strings.TrimSpace(cmp.Or(text(from["description"]), text(from["title"]))); description != "" {
		to["description"] = shorten(description, 1000)
	}
	if format := text(from["format"]); format != "" {
		to["format"] = format
	}
	if from["format"] == "password" || from["x-secret"] == true {
		to["x-secret"] = true
	}
	for _, keyword := range []string{"default", "const"} {
		if value, has := from[keyword]; has {
			to[keyword] = value
		}
	}
	for _, keyword := range []string{"deprecated", "readOnly", "uniqueItems"} {
		if from[keyword] == true {
			to[keyword] = true
		}
	}
}

func copyLimits(from, to object) {
	for _, keyword := range []string{"minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"} {
		if number, ok := from[keyword].(strictjson.Number); ok && len(number) < 10 && strings.Trim(string(number), "0123456789") == "" {
			to[keyword] = number
		}
	}
	for inclusive, exclusive := range map[string]string{"minimum": "exclusiveMinimum", "maximum": "exclusiveMaximum"} {
		if number, ok := from[exclusive].(strictjson.Number); ok {
			to[exclusive] = number
		}
		if number, ok := from[inclusive].(strictjson.Number); ok && from[exclusive] == true {
			to[exclusive] = number
		} else if ok {
			to[inclusive] = number
		}
	}
	// One between slashes is a JavaScript literal, which as a pattern would match nothing.
	if pattern := text(from["pattern"]); pattern != "" && !strings.HasPrefix(pattern, "/^") {
		if _, err := regexp.Compile(pattern); err == nil {
			to["pattern"] = pattern
		}
	}
}

func copyType(from, to object) {
	var types []any
	for _, name := range append(texts(from["type"]), text(from["type"])) {
		if slices.Contains([]string{"object", "array", "string", "number", "integer", "boolean", "null"}, name) &&
			!slices.Contains(types, any(name)) {
			types = append(types, name)
		}
	}
	if len(types) == 1 {
		to["type"] = types[0]
	} else if types != nil {
		to["type"] = types
	}
	choices := slices.Clone(list(from["enum"]))
	for i, choice := range choices {
		// YAML turns an unquoted 1 or true into what a string can never equal.
		if _, isText := choice.(string); to["type"] == "string" && !isText && choice != nil {
			choices[i] = fmt.Sprint(choice)
		}
	}
	if len(choices) > 0 && (to["type"] != "array" || list(choices[0]) != nil) {
		to["enum"] = choices
	}
}

func orNull(schema object) object {
	name, simple := schema["type"].(string)
	if !simple || name == "null" || schema["$ref"] != nil || schema["allOf"] != nil || schema["anyOf"] != nil {
		return object{"anyOf": []any{schema, object{"type": "null"}}}
	}
	if schema["type"] = []any{name, "null"}; schema["enum"] != nil && !slices.Contains(list(schema["enum"]), nil) {
		schema["enum"] = append(list(schema["enum"]), nil)
	}
	return schema
}

const (
	// maxOutlined is how many fields of one object are described.
	maxOutlined = 400
	// maxWrapper is how many fields an output may have for their own fields to be described too, as those of a page of results are.
	maxWrapper = 6
)

// outline describes an output's fields, the nearest first, and constrains nothing. Servers stray from their own schemas,
// and a call that has taken effect must not then be reported as a failure.
func outline(refs *references, schema any) object {
	type place struct {
		from  any
		to    object
		depth int
	}
	root := object{}
	for pending, fields := []place{{schema, root, 0}}, 0; len(pending) > 0; pending = pending[1:] {
		from, to, depth := refs.flattened(pending[0].from), pending[0].to, pending[0].depth
		kind := strings.Join(append(texts(from["type"]), text(from["type"])), " ")
		if description := strings.Trim(strings.TrimSpace(kind)+": "+firstLine(text(from["description"])), ": "); description != "" {
			to["description"] = description
		}
		if obj(from["items"]) != nil && depth < 4 {
			to["items"] = object{}
			pending = append(pending, place{from["items"], obj(to["items"]), depth + 1})
		}
		properties := obj(from["properties"])
		if len(properties) == 0 || depth > 2 || fields > maxWrapper || len(properties) > maxOutlined {
			continue
		}
		outlined := object{}
		to["properties"], fields = outlined, fields+len(properties)
		for _, name := range slices.Sorted(maps.Keys(properties)) {
			outlined[name] = object{}
			pending = append(pending, place{properties[name], obj(outlined[name]), depth + 2})
		}
	}
	return root
}

func typed(name, description string) object { return object{"type": name, "description": description} }

func arguments(properties object, required []string) object {
	schema := object{"type": "object", "properties": properties, "additionalProperties": false}
	if len(required) > 0 {
		schema["required"] = required
	}
	return schema
}

func fileSchema(description string) object {
	schema := arguments(object{
		"name": object{"type": "string"}, "media_type": object{"type": "string"}, "size": object{"type": "integer"},
		"data": typed("string", "Base64, up to 1 MiB."), "artifact_id": typed("string", "Instead of data."),
	}, []string{"name"})
	schema["description"] = strings.TrimSpace("A file. " + description)
	return schema
}
