package surface_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ahcp-mesh/ahcp/surface"
)

// revision makes a package of commands whose fields are given without their braces.
func revision(t *testing.T, feature string, commands ...string) *surface.Package {
	t.Helper()
	p, err := surface.Parse(
		fmt.Appendf(nil, `{"features": [{"commands": ["a.x", "a.y"], %s}], "commands": [{%s}]}`, feature, strings.Join(commands, "},{")),
	)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func needingConsent(before, after *surface.Package) string {
	var lines []string
	for _, change := range surface.Diff(before, after) {
		if change.NeedsConsent() {
			lines = append(lines, change.String())
		}
	}
	return strings.Join(lines, "; ")
}

func TestDiffNamesWhatChangesForCommands(t *testing.T) {
	const high, x, y = `"sensitivity": "high", "side_effects": ["disk"]`, `"id": "a.x", "runtime": "shipped"`, `"id": "a.y"`
	before := revision(t, high, x)
	for want, after := range map[string]*surface.Package{
		"":                                    revision(t, `"sensitivity": "grave", "side_effects": ["disk", "mail"]`, x+`, "title": "X"`, y),
		"breaking: a.x: is removed":           revision(t, high, y),
		"breaking: a.x: is no longer shipped": revision(t, high, `"id": "a.x", "runtime": "planned"`),
		"weakening: a.x: its sensitivity is lowered from high to low":      revision(t, `"sensitivity": "low", "side_effects": ["disk"]`, x),
		"weakening: a.x: its sensitivity is lowered from high to operator": revision(t, high, x+`, "sensitivity": "operator"`),
		"weakening: a.x: no longer declares the side effect disk":          revision(t, high, x+`, "side_effects": []`),
	} {
		if got := needingConsent(before, after); got != want || len(surface.Diff(before, after)) == 0 {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if changes := surface.Diff(before, before); len(changes) > 0 {
		t.Errorf("a package differs from itself: %v", changes)
	}
}

func TestDiffKnowsThatArgumentsMayWidenAndOutputMayNarrow(t *testing.T) {
	field := func(schema string) string { return `{"properties": {"f": ` + schema + `}}` }
	tree := func(leaf string) string {
		return `{"$ref": "#/$defs/n", "$defs": {"n": {"properties": {"v": ` + leaf + `, "kids": {"items": {"$ref": "#/$defs/n"}}}}}}`
	}
	for _, c := range []struct{ old, next, asArgs, asOutput string }{
		{field(`{"description": "a"}`), field(`{"description": "b"}`), "", ""},
		{`{"additionalProperties": false}`, `{"additionalProperties": false, "properties": {"f": {}}}`, "", ""},
		{field(`{}`), `{}`, "args.f is removed", "output.f is removed"},
		{`{}`, `{"required": ["f"]}`, "args.f is now required", ""},
		{`{"required": ["f"]}`, `{}`, "", "output.f may now be missing"},
		{`{}`, `{"additionalProperties": false}`, "no longer takes fields", ""},
		{field(`{"type": "number"}`), field(`{"type": "integer"}`), "args.f no longer takes the type number", ""},
		{field(`{"type": "string"}`), field(`{"type": ["string", "null"]}`), "", "output.f may now be the type null"},
		{field(`{"enum": [1, 2]}`), field(`{"enum": [2, 3]}`), "no longer takes 1", "may now be 3"},
		{field(`{"maximum": 9007199254740993}`), field(`{"maximum": 9007199254740992}`), "changes its maximum", ""},
		{field(`{"minLength": 2}`), field(`{}`), "", "changes its minLength from 2 to none"},
		{field(`{"items": {}}`), field(`{"items": {"pattern": "a"}}`), "args.f[] changes its pattern", ""},
		{field(`true`), field(`false`), "changes its not", ""},
		{`{"anyOf": [{}, {}]}`, `{"anyOf": [{}]}`, "changes its anyOf", ""},
		{tree(`{"type": "string"}`), tree(`{"type": "integer"}`), "args.v no longer takes", "output.v may now be"},
		{field(`{"type": "string"}`), `{"properties": {"f": {"$ref": "#/$defs/s"}}, "$defs": {"s": {"type": "string"}}}`, "", ""},
		{field(`{"x-secret": true}`), field(`{}`), "weakening: a.x: args.f is no longer secret", "output.f is no longer secret"},
		{`{"patternProperties": {"k": {"x-secret": true}}}`, `{}`, "weakening", "weakening"},
		{field(`{"format": "workspace-path"}`), field(`{}`), "no longer kept inside the workspace", "changes its format"},
	} {
		for side, want := range map[string]string{"input_schema": c.asArgs, "output_schema": c.asOutput} {
			with := func(schema string) *surface.Package {
				return revision(t, `"title": ""`, fmt.Sprintf(`"id": "a.x", %q: %s`, side, schema))
			}
			if got := needingConsent(with(c.old), with(c.next)); !strings.Contains(got, want) || want == "" && got != "" {
				t.Errorf("%s from %s to %s: got %q, want %q", side, c.old, c.next, got, want)
			}
		}
	}
}
