package surface

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ahcp-mesh/ahcp/internal/strictjson"
)

func compileAndDecode(t *testing.T, schema, value string) (*Schema, any) {
	t.Helper()
	compiled, err := CompileSchema([]byte(schema))
	if err != nil {
		t.Fatal(err)
	}
	decoded, err := strictjson.Decode([]byte(value))
	if err != nil {
		t.Fatal(err)
	}
	return compiled, decoded
}

func TestEveryBadFieldIsNamedAndNoValueIsQuoted(t *testing.T) {
	schema, value := compileAndDecode(t, `{"type":"object","required":["id"],"additionalProperties":false,"properties":{
		"id":{"type":"string"},
		"a/b":{"pattern":"^x"},
		"pin":{"maximum":9007199254740992},
		"half":{"multipleOf":0.5},
		"mode":{"enum":["on","off"]},
		"list":{"items":{"type":"integer"}},
		"either":{"anyOf":[{"type":"integer"},{"maxLength":2}]}}}`,
		`{"a/b":"hunter2","pin":9007199254740993,"half":7777.7,"mode":"hunter2","list":[1,"hunter2"],"either":"hunter2","extra":"hunter2"}`)
	want := []string{
		`/a~1b must match the pattern "^x"`,
		"/either fits none of its forms: /either must be integer, not string, or /either must have a length of at most 2",
		"/extra is not a known field",
		"/half must be a multiple of 0.5",
		"/id is required",
		"/list/1 must be integer, not string",
		"/mode must be one of 'on', 'off'",
		"/pin must be at most 9007199254740992",
	}
	if got := schema.Validate(value); fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func TestASchemaCannotReadAFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(path, []byte(`{"type":"object"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := CompileSchema(fmt.Appendf(nil, `{"$ref":%q}`, "file://"+filepath.ToSlash(path))); err == nil {
		t.Error("the reference was followed")
	}
}

func TestASecretIsMaskedWhereverTheSchemaPutsIt(t *testing.T) {
	const draft7 = `"$schema":"http://json-schema.org/draft-07/schema#",`
	for _, c := range []struct{ schema, value string }{
		{`{"properties":{"p":SECRET}}`, `{"p":"hunter2","open":"seen"}`},
		{`{"properties":{"a b/c%é":SECRET}}`, `{"a b/c%é":{"deep":["hunter2"]},"open":"seen"}`},
		{`{"properties":{"l":{"items":{"properties":{"p":SECRET}}}}}`, `{"l":[{"p":"hunter2","open":"seen"}]}`},
		{`{"properties":{"l":{"prefixItems":[{},SECRET]}}}`, `{"l":["seen","hunter2"]}`},
		{`{"properties":{"p":{"$ref":"#/$defs/s"}},"$defs":{"s":SECRET}}`, `{"p":"hunter2","open":"seen"}`},
		{`{"properties":{"p":{"$ref":"urn:s"}},"$defs":{"s":{"$id":"urn:s","x-secret":true}}}`, `{"p":"hunter2","open":"seen"}`},
		{`{"properties":{"next":{"$ref":"#"},"p":SECRET}}`, `{"next":{"next":{"p":"hunter2"}},"open":"seen"}`},
		{`{"oneOf":[{"required":["x"]},{"properties":{"p":SECRET}}]}`, `{"p":"hunter2","open":"seen"}`},
		{`{"if":{"required":["x"]},"else":{"properties":{"p":SECRET}}}`, `{"p":"hunter2","open":"seen"}`},
		{`{"properties":{"open":{}},"additionalProperties":SECRET}`, `{"any":"hunter2","open":"seen"}`},
		{`{"patternProperties":{"^key_":SECRET}}`, `{"key_1":"hunter2","open":"seen"}`},
		{`{` + draft7 + `"properties":{"p":{"$ref":"#/definitions/s","x-secret":true}},"definitions":{"s":{}}}`, `{"p":"hunter2","open":"seen"}`},
		{`{` + draft7 + `"properties":{"l":{"items":[{}],"additionalItems":SECRET}}}`, `{"l":["seen","hunter2"]}`},
	} {
		schema, value := compileAndDecode(t, strings.ReplaceAll(c.schema, "SECRET", `{"x-secret":true}`), c.value)
		masked, _ := schema.Mask(value)
		if text := fmt.Sprint(masked); strings.Contains(text, "hunter2") || !strings.Contains(text, "seen") || !strings.Contains(text, Masked) {
			t.Errorf("%s gave %s", c.schema, text)
		}
		if !strings.Contains(fmt.Sprint(value), "hunter2") {
			t.Errorf("%s: masking changed the caller's value", c.schema)
		}
	}
}
