package surface_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ahcp-mesh/ahcp/internal/strictjson"
	"github.com/ahcp-mesh/ahcp/surface"
)

func TestASchemaWhoseReferencesMultiplyIsRefused(t *testing.T) {
	defs := `"d40": {}`
	for i := range 40 {
		defs += fmt.Sprintf(`, "d%d": {"allOf": [{"$ref": "#/$defs/d%d"}, {"$ref": "#/$defs/d%[2]d"}]}`, i, i+1)
	}
	for start, refused := range map[int]bool{0: true, 32: false} {
		_, err := surface.CompileSchema(fmt.Appendf(nil, `{"properties": {"a": {"items": {"$ref": "#/$defs/d%d"}}}, "$defs": {%s}}`, start, defs))
		if (err != nil) != refused {
			t.Errorf("%d doublings gave %v", 40-start, err)
		}
	}
}

func TestAValueThatMakesARecursiveSchemaMultiplyIsRefused(t *testing.T) {
	schema, err := surface.CompileSchema([]byte(`{"allOf": [{"items": {"$ref": "#"}}, {"items": {"$ref": "#"}}]}`))
	if err != nil {
		t.Fatal(err)
	}
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	for text, refused := range map[string]bool{nested(10): false, nested(100): true, "[" + strings.Repeat("[[]],", 30_000) + "[]]": false} {
		value, _ := strictjson.Decode([]byte(text))
		if found := schema.Validate(value); (found != nil) != refused {
			t.Errorf("%.20s gave %v", text, found)
		}
	}
}
