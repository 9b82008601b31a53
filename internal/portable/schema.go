// Package portable rewrites a vendor's JSON Schema into the subset that other programs accept: model APIs, MCP clients,
// OpenAPI tools. What cannot be said in that subset is left out. The host still checks every call against the original.
package portable

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/internal/strictjson"
)

type object = strictjson.Object

// Schema returns a schema that accepts whatever the original does, under any dialect from draft 7 on, and that stands at the
// JSON pointer base of some document. Formats and patterns are left out, since validators disagree on them.
func Schema(original jsontext.Value, base string) jsontext.Value {
	return newRewriter(original, base, false).schema(original)
}

type rewriter struct {
	base string
	// hints keeps the formats and patterns, for a schema that only a model reads.
	hints bool
	// old dialects ignore whatever stands beside a reference.
	old bool
	// rebased is true if some part has an $id, which changes what a reference means.
	rebased bool
}

func newRewriter(original jsontext.Value, base string, hints bool) rewriter {
	root := object(strictjson.Members(original))
	ids := bytes.Count(original, []byte(`"$id"`))
	if root.Get("$id") != nil {
		ids--
	}
	return rewriter{base: base, hints: hints, old: strings.Contains(strictjson.Unquote(root.Get("$schema")), "draft-0"), rebased: ids > 0}
}

func (r rewriter) schema(original jsontext.Value) jsontext.Value {
	if original.Kind() != '{' {
		// Some readers refuse a schema that is only true or false.
		return jsontext.Value("{}")
	}
	in := object(strictjson.Members(original))
	var out object
	for _, m := range in {
		if r.old && in.Get("$ref") != nil && !slices.Contains([]string{"$ref", "definitions", "description"}, m.Name) {
			continue
		}
		if name, value := r.keyword(in, m); value != nil {
			out.Set(name, value)
		}
	}
	if bytes.Contains(out.Get("type"), []byte(`"array"`)) && out.Get("items") == nil {
		out.Set("items", jsontext.Value("{}"))
	}
	return out.JSON()
}

// keyword returns what stands for one keyword of a schema, or a nil value.
func (r rewriter) keyword(in object, m strictjson.Member) (string, jsontext.Value) {
	switch m.Name {
	case "type", "description", "enum", "const", "default", "required", "minLength", "maxLength", "minItems", "maxItems",
		"minimum", "maximum", "contentEncoding":
		return m.Name, m.Value
	case "exclusiveMinimum", "exclusiveMaximum":
		// In draft 4 these are booleans.
		return m.Name, only(m.Value.Kind() == '0', m.Value)
	case "format":
		return m.Name, only(r.hints, m.Value)
	case "pattern":
		// RE2's flags and named groups are errors in other dialects.
		return m.Name, only(r.hints && !bytes.Contains(bytes.ReplaceAll(m.Value, []byte("(?:"), nil), []byte("(?")), m.Value)
	case "$ref":
		return m.Name, r.reference(strictjson.Unquote(m.Value))
	case "properties", "$defs", "definitions":
		members := object(strictjson.Members(m.Value))
		for i := range members {
			members[i].Value = r.schema(members[i].Value)
		}
		return m.Name, members.JSON()
	case "additionalProperties":
		if m.Value.Kind() == '{' {
			m.Value = r.schema(m.Value)
		}
		return m.Name, only(in.Get("patternProperties") == nil, m.Value)
	case "items":
		// The dialects spell a tuple in ways that clash.
		return m.Name, only(m.Value.Kind() == '{' && in.Get("prefixItems") == nil, r.schema(m.Value))
	case "allOf", "anyOf":
		return m.Name, r.list(m.Value)
	case "oneOf":
		// Forms that have been loosened may overlap.
		return "anyOf", only(in.Get("anyOf") == nil, r.list(m.Value))
	}
	return "", nil
}

func only(keep bool, value jsontext.Value) jsontext.Value {
	if keep {
		return value
	}
	return nil
}

func (r rewriter) list(schemas jsontext.Value) jsontext.Value {
	var items []jsontext.Value
	for _, m := range strictjson.Members(schemas) {
		items = append(items, r.schema(m.Value))
	}
	return strictjson.Array(items...)
}

// reference keeps a reference to the root or to one of its definitions. Any other target may not have been kept.
func (r rewriter) reference(target string) jsontext.Value {
	_, _, isDefinition := definition(target)
	return only(!r.rebased && (target == "#" || isDefinition), strictjson.Quote("#"+r.base+strings.TrimPrefix(target, "#")))
}

func definition(target string) (section, name string, ok bool) {
	parts := strings.Split(target, "/")
	if len(parts) != 3 || parts[0] != "#" || parts[1] != "$defs" && parts[1] != "definitions" {
		return "", "", false
	}
	return parts[1], parts[2], true
}
