package portable

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ahcp-mesh/ahcp/internal/strictjson"
	"github.com/ahcp-mesh/ahcp/surface"
)

type generator struct{ *rand.Rand }

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

// expand replaces each S in a pattern by a schema, and each V by a value.
func (g generator) expand(pattern string, depth int) string {
	var text strings.Builder
	for _, r := range pattern {
		switch r {
		case 'S':
			text.WriteString(g.schema(depth - 1))
		case 'V':
			text.WriteString(g.value(depth - 1))
		default:
			text.WriteRune(r)
		}
	}
	return text.String()
}

func (g generator) schema(depth int) string {
	if depth <= 0 {
		return g.pick(`true`, `false`, `{"type":"integer"}`, `{"type":"string","pattern":"(?i)^A","format":"date"}`, `{"enum":[1,"a"]}`)
	}
	return g.expand(g.pick(
		`{"properties":{"a":S,"$ref":S},"additionalProperties":S}`, `{"patternProperties":{"^a":S},"additionalProperties":false}`,
		`{"prefixItems":[S],"items":S}`, `{"type":"array","contains":S}`, `{"oneOf":[S,S]}`, `{"anyOf":[S,S],"oneOf":[S,S]}`,
		`{"allOf":[S,S],"unevaluatedProperties":false}`, `{"not":S}`, `{"if":S,"then":S,"else":S}`, `{"required":["a"]}`,
		`{"$ref":"#/$defs/d"}`, `{"items":{"$ref":"#"}}`, `{"$ref":"#/$defs/e/not"}`, `{"$ref":"#anchor"}`,
	), depth)
}

func (g generator) value(depth int) string {
	if depth <= 0 {
		return g.pick(`1`, `2.5`, `"a"`, `"b"`, `null`)
	}
	return g.expand(g.pick(`V`, `[V]`, `[V,V]`, `{"a":V}`, `{"ab":V,"$ref":V}`, `{}`), depth)
}

func compile(t *testing.T, text []byte) *surface.Schema {
	t.Helper()
	schema, err := surface.CompileSchema(text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return schema
}

func TestAnEnvelopeSatisfiesItsSchemaWheneverItsOutputSatisfiesTheVendors(t *testing.T) {
	g, valid := generator{rand.New(rand.NewPCG(5, 6))}, 0
	for range 400 {
		original := []byte(`{"$defs":{"d":` + g.schema(0) + `,"e":{"$anchor":"anchor","not":` + g.schema(0) + `}},"allOf":[` + g.schema(3) + `]}`)
		listed := Envelope(Schema(original, "/properties/output"))
		vendors, ours := compile(t, original), compile(t, listed)
		input, _ := Input(original)
		compile(t, input)
		for range 20 {
			output := []byte(g.value(3))
			value, _ := strictjson.Decode(output)
			if vendors.Validate(value) != nil {
				continue
			}
			valid++
			for _, e := range []surface.Envelope{surface.Success("a.b", "c", output), surface.Failure("a.b", "c", surface.Errorf(surface.Timeout, "late"))} {
				if envelope, _ := strictjson.Decode(e.JSON()); ours.Validate(envelope) != nil {
					t.Fatalf("%s satisfies %s,\nbut %s fails %s", output, original, e.JSON(), listed)
				}
			}
		}
	}
	if valid < 1000 {
		t.Errorf("only %d outputs were valid", valid)
	}
}

func TestOtherDialectsAreRewrittenToMeanNoMoreThanTheyDid(t *testing.T) {
	const draft7 = `{"$schema":"http://json-schema.org/draft-07/schema#",`
	for original, want := range map[string]string{
		draft7 + `"type":"array","items":[{"type":"string"}]}`:                       `{"type":"array","items":{}}`,
		draft7 + `"$ref":"#/definitions/a","type":"null","definitions":{"a":true}}`:  `{"$ref":"#/x/definitions/a","definitions":{"a":{}}}`,
		`{"minimum":0,"exclusiveMinimum":true}`:                                      `{"minimum":0}`,
		`{"properties":{"a":{"$id":"urn:a","items":{"$ref":"#"}}},"x-secret":false}`: `{"properties":{"a":{"items":{}}}}`,
	} {
		if got := Schema([]byte(original), "/x"); string(got) != want {
			t.Errorf("%s gave %s", original, got)
		}
	}
}

func TestAnInputSchemaIsAPlainObjectAtTheTop(t *testing.T) {
	for original, want := range map[string]string{
		`true`: `{"type":"object","properties":{}}`,
		`{"properties":{"z":{"type":"array","x-mcp-header":"Z"},"a":{"pattern":"^(?:a)$"}},"required":["z"],"additionalProperties":false}`: `` +
			`{"type":"object","properties":{"z":{"type":"array","items":{}},"a":{"pattern":"^(?:a)$"}},"required":["z"],"additionalProperties":false}`,
		`{"$ref":"#/$defs/n","$defs":{"n":{"properties":{"next":{"$ref":"#/$defs/n"}}}}}`: `` +
			`{"type":"object","properties":{"next":{"$ref":"#/$defs/n"}},"$defs":{"n":{"properties":{"next":{"$ref":"#/$defs/n"}}}}}`,
		`{"allOf":[{"properties":{"id":{}},"required":["id"]}],` +
			`"oneOf":[{"properties":{"k":{"const":1}},"required":["k"]},{"properties":{"k":{"const":2}}}]}`: `` +
			`{"type":"object","properties":{"id":{},"k":{"anyOf":[{"const":1},{"const":2}]}},"required":["id"]}`,
	} {
		if got, unlisted := Input([]byte(original)); string(got) != want || unlisted != nil {
			t.Errorf("%s gave %s", original, got)
		}
	}
	got, unlisted := Input([]byte(`{"properties":{"ids[]":{},"ok":{}},"required":["ids[]"],"additionalProperties":false}`))
	if string(got) != `{"type":"object","properties":{"ok":{}}}` || !slices.Equal(unlisted, []string{"ids[]"}) {
		t.Errorf("got %s, without %v", got, unlisted)
	}
}

func TestAnExampleHasWhatIsRequiredAndEndsInARecursiveSchema(t *testing.T) {
	got := Arguments([]byte(`{"required":["mode","n","tags","node"],"properties":{"optional":{"type":"string"},"mode":{"enum":["fast"]},
		"n":{"type":"integer","minimum":3},"tags":{"type":"array","items":{"type":"string"}},"node":{"$ref":"#/$defs/n"}},
		"$defs":{"n":{"type":"object","required":["n"],"properties":{"n":{"$ref":"#/$defs/n"}}}}}`)).Example()
	if want := `{"mode":"fast","n":3,"tags":["…"],"node":{"n":{"n":{"n":{}}}}}`; fmt.Sprint(got) != want {
		t.Errorf("got %s", got)
	}
}
