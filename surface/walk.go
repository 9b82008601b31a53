package surface

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// Walk calls visit for each part of value and each subschema that could apply to that part, with the JSON pointer of both.
// Like Mask, it follows every branch of the schema, whether or not the value takes it.
func (s *Schema) Walk(value any, visit func(part any, at, subschema jsontext.Pointer)) {
	walk(value, "", []*jsonschema.Schema{s.root}, visit)
}

func walk(value any, at jsontext.Pointer, schemas []*jsonschema.Schema, visit func(any, jsontext.Pointer, jsontext.Pointer)) {
	if schemas = withBranches(schemas); len(schemas) == 0 {
		return
	}
	for _, schema := range schemas {
		// The standard's own metaschemas are the only others that a schema can refer to.
		if fragment, own := strings.CutPrefix(schema.Location, schemaURL+"#"); own {
			pointer, _ := url.PathUnescape(fragment) // The compiler escaped it.
			visit(value, at, jsontext.Pointer(pointer))
		}
	}
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			walk(value[key], at.AppendToken(key), memberSchemas(schemas, key), visit)
		}
	case []any:
		for i, item := range value {
			walk(item, at.AppendToken(strconv.Itoa(i)), itemSchemas(schemas, i), visit)
		}
	}
}

// Lookup returns the part of a decoded JSON value that a pointer names, and whether there is one.
func Lookup(value any, at jsontext.Pointer) (any, bool) {
	for token := range at.Tokens() {
		found := false
		switch parent := value.(type) {
		case map[string]any:
			value, found = parent[token]
		case []any:
			if i, err := strconv.Atoi(token); err == nil && i >= 0 && i < len(parent) {
				value, found = parent[i], true
			}
		}
		if !found {
			return nil, false
		}
	}
	return value, true
}
