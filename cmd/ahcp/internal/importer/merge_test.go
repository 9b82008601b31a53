package importer_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/ahcp-mesh/ahcp/cmd/ahcp/internal/importer"
	"github.com/ahcp-mesh/ahcp/surface"
)

func importOver(t *testing.T, previous []byte, paths string) (*importer.Result, *surface.Package) {
	t.Helper()
	var earlier *importer.Previous
	if previous != nil {
		earlier = must(importer.ReadPrevious(previous))(t)
	}
	result := must(importer.Write(openAPI(t, "openapi: 3.1.0\npaths: {"+paths+"}", "http://127.0.0.1:1"), earlier))(t)
	return result, must(surface.Parse(result.Document))(t)
}

func edit(t *testing.T, document []byte, pairs ...string) []byte {
	t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		if !bytes.Contains(document, []byte(pair[0])) {
			t.Fatalf("%s is not in %s", pair[0], document)
		}
		document = bytes.ReplaceAll(document, []byte(pair[0]), []byte(pair[1]))
	}
	return document
}

func TestImportingAgainKeepsEditsAndTakesTheRest(t *testing.T) {
	first, _ := importOver(t, nil, `/a: {get: {operationId: a, summary: Old, parameters: [{name: q, in: query, description: Words}]}},
		/b: {get: {operationId: b, summary: Bee}}`)
	edited := edit(t, first.Document, `"shop.a"`, `"shop.find"`, `"Words"`, `"Words", "x-secret": true`, `"low"`, `"high"`,
		`"Bee"`, `"My bee"`,
		`"parity_tasks": []`, `"x-own": 9007199254740993, "parity_tasks": [{"task_id": "t", "title": "T", "features": ["a"]}]`)
	const next = `/a: {get: {operationId: renamed, summary: New,
			parameters: [{name: q, in: query, description: Words}, {name: n, in: query}]}},
		/b: {get: {operationId: b, summary: Wasp}}, /c: {get: {operationId: b}}`
	second, p := importOver(t, edited, next)
	a, traits := p.Commands[0], p.Traits()
	if !slices.Equal(ids(p), []string{"shop.find", "shop.b", "shop.b_get"}) || a.Title != "New" || p.Commands[1].Title != "My bee" ||
		traits["shop.find"].Sensitivity != surface.High || traits["shop.b_get"].Sensitivity != surface.Low || len(p.ParityTasks) != 1 ||
		!bytes.Contains(a.InputSchema, []byte("x-secret")) || !bytes.Contains(a.InputSchema, []byte(`"n"`)) ||
		!bytes.Contains(second.Document, []byte("9007199254740993")) {
		t.Errorf("the merge gave %s", second.Document)
	}
	if !slices.Contains(second.Notes, "GET /b: the source has changed /title, and so have you; yours is kept") {
		t.Errorf("the notes are %q", second.Notes)
	}
	if third, _ := importOver(t, second.Document, next); !bytes.Equal(third.Document, second.Document) || len(third.Notes) > 0 {
		t.Errorf("importing the same again gave %q and %s", third.Notes, third.Document)
	}
}

func TestWhatGoesFromTheSourceIsKeptOnlyIfItIsEditedOrTested(t *testing.T) {
	const all = `/a: {get: {}}, /b: {get: {summary: Bee}}, /c: {get: {}}, /d: {get: {}}`
	first, _ := importOver(t, nil, all)
	edited := edit(t, first.Document, `"Bee"`, `"Mine"`,
		`"parity_tasks": []`, `"parity_tasks": [{"task_id": "t", "title": "T", "features": [], "steps": [{"command": "shop.get_c"}]}]`)
	second, p := importOver(t, edited, `/a: {get: {}}`)
	if !slices.Equal(ids(p), []string{"shop.get_a", "shop.get_b", "shop.get_c"}) || p.Commands[1].Runtime != "removed" ||
		len(second.Notes) != 3 {
		t.Errorf("%q: %s", second.Notes, second.Document)
	}
	if _, p = importOver(t, second.Document, all); len(p.Commands) != 4 || p.Commands[1].Runtime != surface.Shipped ||
		p.Commands[1].Title != "Mine" {
		t.Errorf("operations that came back gave %+v", p.Commands)
	}
}

func TestWhatTheVendorDeletedStaysDeletedAndAnOutdatedBadgeGoes(t *testing.T) {
	first, p := importOver(t, nil, `/a: {get: {}}, /b: {delete: {}}`)
	p.Commands, p.Features, p.Badge = p.Commands[:1], p.Features[:1], surface.BadgeFull
	p.ParityTasks = []surface.ParityTask{{ID: "t", Features: []string{"get_a"}}}
	first.Document = must(json.Marshal(p))(t)
	second, p := importOver(t, first.Document, `/a: {get: {}}, /b: {delete: {}}`)
	if len(p.Commands) != 1 || p.Badge != surface.BadgeFull {
		t.Errorf("the merge gave %s", second.Document)
	}
	third, p := importOver(t, second.Document, `/a: {get: {}}, /b: {delete: {}}, /c: {get: {}}`)
	if !slices.Equal(ids(p), []string{"shop.get_a", "shop.get_c"}) || p.Badge != surface.BadgePartial ||
		!strings.Contains(third.Notes[0], "partial") {
		t.Errorf("the merge gave %s", third.Document)
	}
}

func TestAFileOfEditsAloneIsFilledIn(t *testing.T) {
	_, p := importOver(t, []byte(`{"commands": [{"id": "shop.get_b", "core": true}]}`), `/a: {get: {}}, /b: {get: {summary: Bee}}`)
	if len(p.Commands) != 2 || !p.Commands[0].Core || p.Commands[0].Title != "Bee" {
		t.Errorf("the merge gave %+v", p.Commands)
	}
}

func TestAFileThatIsNotOursToReplaceIsRefused(t *testing.T) {
	for content, want := range map[string]string{
		`{"openapi": "3.1.0"}`: "not a surface package", `{"commands": [], "imported": {"version": 2}}`: "newer", `{"commands": [`: "line 1",
	} {
		if _, err := importer.ReadPrevious([]byte(content)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v; want %s", content, err, want)
		}
	}
}
