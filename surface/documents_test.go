package surface_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/internal/strictjson"
	"github.com/ahcp-mesh/ahcp/surface"
)

func document(t *testing.T, path string, at jsontext.Pointer) map[string]any {
	t.Helper()
	documents, err := surface.Documents()
	if err != nil {
		t.Fatal(err)
	}
	root, err := strictjson.Decode(documents[path])
	part, found := surface.Lookup(root, at)
	if err != nil || !found {
		t.Fatalf("%s has no %s: %v", path, at, err)
	}
	return part.(map[string]any)
}

func TestThePublishedSchemasDescribeExactlyTheFieldsThatTheCodeReads(t *testing.T) {
	for _, c := range []struct {
		path  string
		at    jsontext.Pointer
		model any
	}{
		{surface.SchemaPath, "", surface.Package{}},
		{surface.SchemaPath, "/$defs/party", surface.Party{}},
		{surface.SchemaPath, "/$defs/feature", surface.Feature{}},
		{surface.SchemaPath, "/$defs/exclusion", surface.Exclusion{}},
		{surface.SchemaPath, "/$defs/command", surface.Command{}},
		{surface.SchemaPath, "/$defs/task", surface.ParityTask{}},
		{surface.SchemaPath, "/$defs/step", surface.Step{}},
		{surface.ErrorsPath, "/result_envelope", surface.Envelope{}},
	} {
		properties := document(t, c.path, c.at+"/properties")
		for field := range reflect.TypeOf(c.model).Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if property, _ := properties[name].(map[string]any); name != "" && property["description"] == nil && property["$ref"] == nil {
				t.Errorf("%s does not describe %T.%s", c.path, c.model, field.Name)
			}
			delete(properties, name)
		}
		if len(properties) > 0 {
			t.Errorf("%T does not read %v", c.model, properties)
		}
	}
}

func TestEnvelopesSatisfyThePublishedSchema(t *testing.T) {
	text, _ := strictjson.Encode(document(t, surface.ErrorsPath, "/result_envelope"))
	schema, err := surface.CompileSchema(text)
	if err != nil {
		t.Fatal(err)
	}
	envelopes := []surface.Envelope{surface.Success("a.b", "1", jsontext.Value("{}"))}
	for _, info := range surface.Codes()[1:] {
		envelopes = append(envelopes, surface.Failure("a.b", "1", surface.Errorf(info.Code, "no")))
	}
	for _, envelope := range envelopes {
		value, _ := strictjson.Decode(envelope.JSON())
		if violations := schema.Validate(value); len(violations) > 0 {
			t.Errorf("%s: %v", envelope.JSON(), violations)
		}
	}
}
