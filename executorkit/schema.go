package executorkit

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/invopop/jsonschema"

	"github.com/ahcp-mesh/ahcp/surface"
)

// schemaOf writes the JSON Schema of a struct. It is written out in place, which every model API accepts,
// unless the type contains itself.
func schemaOf(t reflect.Type) (text jsontext.Value, err error) {
	// The reflector panics on a type that JSON cannot hold.
	defer func() {
		if cause := recover(); cause != nil {
			text, err = nil, fmt.Errorf("%v has no JSON Schema: %v", t, cause)
		}
	}()
	recursive, err := inspect(t, nil)
	if err != nil {
		return nil, err
	}
	reflector := jsonschema.Reflector{Anonymous: true, DoNotReference: !recursive, Mapper: knownSchema}
	schema := reflector.ReflectFromType(t)
	schema.Version = ""
	if recursive {
		schema.Type = "object"
	}
	return schema.MarshalJSON()
}

func knownSchema(t reflect.Type) *jsonschema.Schema {
	switch t {
	case reflect.TypeFor[jsontext.Value]():
		return &jsonschema.Schema{Extras: map[string]any{}}
	case reflect.TypeFor[surface.File]():
		return fileSchema()
	}
	return nil
}

func fileSchema() *jsonschema.Schema {
	properties := jsonschema.NewProperties()
	properties.Set("name", &jsonschema.Schema{Type: "string"})
	properties.Set("media_type", &jsonschema.Schema{Type: "string"})
	properties.Set("size", &jsonschema.Schema{Type: "integer"})
	properties.Set("data", &jsonschema.Schema{Type: "string", ContentEncoding: "base64", Description: "Base64, up to 1 MiB."})
	properties.Set("artifact_id", &jsonschema.Schema{Type: "string", Description: "Instead of data."})
	return &jsonschema.Schema{Type: "object", Properties: properties, Required: []string{"name"}, AdditionalProperties: jsonschema.FalseSchema}
}

// inspect reports whether a type contains itself, and refuses a field whose value could break its own schema.
func inspect(t reflect.Type, enclosing []reflect.Type) (recursive bool, err error) {
	if slices.Contains(enclosing, t) {
		return true, nil
	}
	enclosing = append(enclosing, t)
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return inspect(t.Elem(), enclosing)
	case reflect.Struct:
		for field := range t.Fields() {
			tag := field.Tag.Get("json")
			if !field.IsExported() && !field.Anonymous || tag == "-" {
				continue
			}
			mayBeNil := strings.Contains(tag, ",omit") || strings.Contains(field.Tag.Get("jsonschema"), "nullable")
			if field.Type.Kind() == reflect.Pointer && !field.Anonymous && !mayBeNil {
				return false, fmt.Errorf(`the pointer %v.%s needs the tag json:",omitzero" or jsonschema:"nullable"`, t, field.Name)
			}
			inner, err := inspect(field.Type, enclosing)
			if err != nil {
				return false, err
			}
			recursive = recursive || inner
		}
	}
	return recursive, nil
}
