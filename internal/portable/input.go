package portable

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/internal/strictjson"
)

// Input returns the schema of a tool's arguments as model APIs want it: an object with properties, and no reference, allOf,
// anyOf or oneOf at the top. One tool that breaks their rules fails a model's whole request. So an argument whose name
// they would refuse is taken out too, and its name is returned, to be told to the model in words.
func Input(original jsontext.Value) (schema jsontext.Value, unlisted []string) {
	root := object(strictjson.Members(newRewriter(original, "", true).schema(original)))
	f := flattened{root: root, seen: map[string]bool{}}
	f.add(root, true)

	var properties object
	for _, p := range f.properties {
		if validName(p.Name) {
			properties = append(properties, p)
		} else {
			unlisted = append(unlisted, p.Name)
		}
	}
	out := object{{Name: "type", Value: jsontext.Value(`"object"`)}, {Name: "properties", Value: properties.JSON()}}
	var required []jsontext.Value
	for _, name := range f.required {
		if properties.Get(name) != nil {
			required = append(required, strictjson.Quote(name))
		}
	}
	if len(required) > 0 {
		out.Set("required", strictjson.Array(required...))
	}
	for _, name := range []string{"additionalProperties", "$defs", "definitions"} {
		if value := root.Get(name); value != nil && (name != "additionalProperties" || len(unlisted) == 0) {
			out.Set(name, value)
		}
	}
	return out.JSON(), unlisted
}

func validName(name string) bool {
	return name != "" && len(name) <= 64 && strings.Trim(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-") == ""
}

// flattened gathers the properties of a schema and of all its branches.
type flattened struct {
	root       object
	properties object
	required   []string
	// seen holds the references that have been followed.
	seen map[string]bool
}

// add adds a branch. What an optional branch requires is not required of every call.
func (f *flattened) add(branch object, always bool) {
	for _, p := range strictjson.Members(branch.Get("properties")) {
		if known := f.properties.Get(p.Name); known == nil {
			f.properties = append(f.properties, p)
		} else if !always && !bytes.Contains(known, p.Value) {
			f.properties.Set(p.Name, object{{Name: "anyOf", Value: strictjson.Array(known, p.Value)}}.JSON())
		}
	}
	for _, item := range strictjson.Members(branch.Get("required")) {
		if name := strictjson.Unquote(item.Value); always && !slices.Contains(f.required, name) {
			f.required = append(f.required, name)
		}
	}
	target := strictjson.Unquote(branch.Get("$ref"))
	if section, name, ok := definition(target); ok && !f.seen[target] {
		f.seen[target] = true
		f.add(strictjson.Members(object(strictjson.Members(f.root.Get(section))).Get(name)), always)
	}
	for _, keyword := range []string{"allOf", "anyOf"} {
		for _, item := range strictjson.Members(branch.Get(keyword)) {
			f.add(strictjson.Members(item.Value), always && keyword == "allOf")
		}
	}
}

// Envelope returns the schema of a result envelope, failures included, whose output has a schema. That may be nil.
func Envelope(output jsontext.Value) jsontext.Value {
	properties := object(strictjson.Members(jsontext.Value(`{"command_id":{"type":"string"},"ok":{"type":"boolean"},"code":{"type":"string"},` +
		`"message":{"type":"string"},"retryable":{"type":"boolean"},"details":{"type":"object"},` +
		`"call_id":{"type":"string"},"replayed":{"type":"boolean"}}`)))
	if output != nil {
		properties = slices.Insert(properties, 3, strictjson.Member{Name: "output", Value: output})
	}
	return jsontext.Value(`{"type":"object","properties":` + string(properties.JSON()) + `,"required":["command_id","ok","code","call_id"]}`)
}
