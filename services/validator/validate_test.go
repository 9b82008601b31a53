package validator_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/internal/strictjson"
	"github.com/ahcp-mesh/ahcp/services/validator"
	"github.com/ahcp-mesh/ahcp/surface"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// notes returns the example package after some edits, each a pointer and the JSON to put there.
// Empty JSON removes a member, and the token "-" appends to a list.
func notes(edits ...string) []byte {
	document := must(os.ReadFile("../../examples/notes/notes.surface.json"))
	if len(edits) == 0 {
		return document
	}
	root := must(strictjson.Decode(document))
	for edit := range slices.Chunk(edits, 2) {
		put(root, jsontext.Pointer(edit[0]), edit[1])
	}
	text := must(strictjson.Encode(root))
	return must([]byte(text), text.Indent())
}

func put(root any, at jsontext.Pointer, text string) {
	parent, _ := surface.Lookup(root, at.Parent())
	value, _ := strictjson.Decode([]byte(text))
	switch parent := parent.(type) {
	case map[string]any:
		if parent[at.LastToken()] = value; text == "" {
			delete(parent, at.LastToken())
		}
	case []any:
		if i, err := strconv.Atoi(at.LastToken()); err == nil {
			parent[i] = value
		} else {
			put(root, at.Parent(), string(must(strictjson.Encode(append(parent, value)))))
		}
	}
}

func notesCatalog() map[string]bool {
	return map[string]bool{"notes.note.add": true, "notes.note.list": true, "notes.note.clear": true}
}

func validate(document []byte) *validator.Report {
	report, _ := validator.Validate(document, validator.Options{})
	return report
}

func failedGates(report *validator.Report) (failed []surface.Gate) {
	for _, gate := range report.Gates {
		if gate.Passed != nil && !*gate.Passed {
			failed = append(failed, gate.Gate)
		}
	}
	return failed
}

func TestTheExampleEarnsTheFullBadgeOnlyWithACatalog(t *testing.T) {
	offline := validate(notes())
	if !offline.OK || len(offline.Problems) > 0 || offline.ParityFeatureCoverage != 1 {
		t.Errorf("got %+v", offline)
	}
	if offline.DispatchAligned != nil || offline.ProvenFeatureCoverage != nil || offline.Badge != validator.BadgePending {
		t.Errorf("it claims what was not checked: %+v", offline)
	}
	hosted, _ := validator.Validate(notes(), validator.Options{Catalog: notesCatalog()})
	if hosted.Badge != "full" || !*hosted.DispatchAligned {
		t.Errorf("got %+v", hosted)
	}
}

func TestEachGateHasAPackageThatFailsItAlone(t *testing.T) {
	for gate, edit := range map[surface.Gate][]string{
		surface.GateNothingUncovered: {"/uncovered_features/-", `"note.print"`},
		surface.GateAllShipped:       {"/commands/1/runtime", `"planned"`},
		surface.GateParityCoverage:   {"/parity_tasks/1/features", `[]`},
		surface.GateDispatchAligned:  nil,
		surface.GateSchemaValid:      {"/vendor", ""},
	} {
		options := validator.Options{Catalog: notesCatalog()}
		options.Catalog["notes.note.clear"] = gate != surface.GateDispatchAligned

		full, _ := validator.Validate(notes(edit...), options)
		if full.OK || full.Badge != validator.BadgeNone || !slices.Equal(failedGates(full), []surface.Gate{gate}) {
			t.Errorf("gate %d under the full badge: %+v", gate, full)
		}
		edit = append(edit, "/badge", `"partial"`)
		partial, _ := validator.Validate(notes(edit...), options)
		if partial.OK != (gate != surface.GateSchemaValid) || !slices.Equal(failedGates(partial), []surface.Gate{gate}) {
			t.Errorf("gate %d under the partial badge: %+v", gate, partial)
		}
		options.RequireFullCoverage = true
		if strict, _ := validator.Validate(notes(edit...), options); strict.OK != (partial.OK && gate != surface.GateParityCoverage) {
			t.Errorf("gate %d with full coverage required: %+v", gate, strict)
		}
	}
}

func TestProblemsAreNamedWithTheirPlaceAndMend(t *testing.T) {
	const argv, steps = "/commands/0/implementation/argv", "/parity_tasks/0/steps"
	type fault struct{ at, put, want string }
	for warning, faults := range map[bool][]fault{false: {
		{"/ahcp_version", `"2.0"`, `/ahcp_version: must match`},
		{"/badge", `"Full"`, `/badge: must be one of`},
		{"/uncovered_features/-", `"x"`, `/badge: the full badge is claimed but not earned`},
		{"/features/0/commands", `[]`, `the feature "note.add" has no command`},
		{"/features/1/feature_id", `"note.add"`, `/features/1/feature_id: duplicate id "note.add", first used at /features/0/feature_id`},
		{"/commands/1/id", `"notes.note.add"`, `/commands/1/id: duplicate id`},
		{"/parity_tasks/1/task_id", `"add-and-read"`, `/parity_tasks/1/task_id: duplicate id`},
		{"/features/0/commands/0", `"notes.note.ad"`, `no command "notes.note.ad" in this package. Did you mean "notes.note.add"?`},
		{"/features/0/commands/0", `"notes.note.list"`, `/commands/0/id: the command "notes.note.add" is in no feature`},
		{"/parity_tasks/0/features/-", `"print"`, `/parity_tasks/0/features/2: there is no feature "print"`},
		{"/commands/1/id", `"notes.note_add"`, `both have the MCP tool name "notes_note_add"`},
		{"/commands/1/id", `"notes/../x"`, `/commands/1/id: must match`},
		{"/commands/0/errors/0", `"not_found"`, `/commands/0/errors/0: unknown error code "not_found". Write "ahcp.not_found".`},
		{"/commands/0/input_schema/properties/text/type", `"text"`, `/properties/text/type: the schema does not compile`},
		{"/commands/0/input_schema/properties/text/pattern", `"(?=a)"`, `Patterns are RE2`},
		{"/commands/0/input_schema/properties/text/x-secret", `"true"`, `x-secret is not a boolean`},
		{"/commands/0/input_schema/type", `"string"`, `arguments are always an object`},
		{"/commands/0/output_schema/$ref", `"https://schemas.test/note.json"`, `/commands/0/output_schema/$ref: the remote reference`},
		{"/commands/0/output_schema/$ref", `"file:///note.json"`, `the remote reference`},
		{"/commands/0/output_schema/$ref", `"#/$defs/note"`, `leads nowhere`},
		{"/commands/0/output_schema/$schema", `"https://schemas.test/draft"`, `/commands/0/output_schema: the schema does not compile`},
		{"/commands/0/output_schema/anyOf", "[" + strings.Repeat("{},", 10_000) + "{}]", `more than 10000 parts`},
		{steps + "/1/expect", `"output.text =="`, steps + `/1/expect: expect does not compile`},
		{steps + "/1/expect", `"result.text == ''"`, `undeclared reference to 'result'`},
		{steps + "/1/expect", `"size(output)"`, `not true or false`},
		{steps + "/0/save_as", `"adder"`, `saves its output as "added". Did you mean "adder"?`},
		{steps + "/0/args/text", `"${steps.added.text}"`, steps + `/0/args: no earlier step`},
		{steps + "/0/command", `"chrome.tab.list"`, `there is no command "chrome.tab.list"`},
		{steps + "/0/expect_code", `"ahcp.nope"`, `unknown error code`},
		{argv, "", `the required field "argv" is missing`},
		{argv + "/0", `"{text}"`, `the program must be fixed text`},
		{argv + "/-", `"{txet}"`, argv + `/3: input_schema has no property "txet". Did you mean "text"?`},
		{argv + "/-", `{"when": "all", "argv": ["-a"]}`, argv + `/3/when: input_schema has no property "all"`},
		{argv + "/-", `"--{text}"`, `would choose an option`},
		{argv, `["env", "/bin/sh", "-ec", "echo {text}"]`, `the value of "text" would be run as code`},
	}, true: {
		{"/features/0/sensitivity", `"medium"`, `counts as "high"`},
		{steps + "/0/expects", `"false"`, `the field "expects" is not known, so it has no effect. Did you mean "expect"?`},
		{steps + "/1/expect", `"true"`, `the task "add-and-read" asserts nothing`},
		{steps + "/0/args/text", `7`, steps + `/0/args/text: must be string, not number, so the step will fail`},
		{argv + "/-", `"--title={txt}"`, `Did you mean {text}?`},
		{"/commands/0/implementation/kind", `"wasm"`, `no adapter has the kind "wasm"`},
	}} {
		for _, f := range faults {
			report := validate(notes(f.at, f.put))
			lines := map[bool][]string{false: report.Errors, true: report.Warnings}[warning]
			if report.OK != warning || !strings.Contains(strings.Join(lines, "\n"), f.want) {
				t.Errorf("%.40s at %s: want %q in\n%s", f.put, f.at, f.want, report.Text())
			}
			for _, problem := range report.Problems {
				if problem.Line == 0 || problem.Mend == "" {
					t.Errorf("%+v lacks a line or a mend", problem)
				}
			}
		}
	}
}

func TestShapesThatAHCPLeavesOpenAreTaken(t *testing.T) {
	report, normalized := validator.Validate(notes(
		"/software", `"Notes"`,
		"/badge", `"partial"`,
		"/x-vendor", `{"big": 9007199254740993}`,
		"/uncovered_features", `["print", {"feature_id": "share"}]`,
		"/out_of_scope", `["Sync needs an account.", {"feature": "cast", "reason": "No device."}]`,
		"/conformance", `"self-declared"`,
		"/commands/0/implementation", `"NoteService.add"`,
		"/commands/0/transport", `["http", "mcp"]`,
		"/commands/1/implementation", `{"kind": "exec", "argv": ["sh", "-c", "echo ${HOME} | awk '{print}'"]}`,
	), validator.Options{})
	if !report.OK || len(must(surface.Parse(normalized)).OutOfScope) != 2 || !bytes.Contains(normalized, []byte("9007199254740993")) {
		t.Errorf("got %s", report.Text())
	}
	empty := notes("/features", "[]", "/commands", "[]", "/parity_tasks", "[]")
	if report := validate(empty); !report.OK || report.Badge != surface.BadgePartial {
		t.Errorf("the merge of no surfaces: %s", report.Text())
	}
}

func TestALoosePackageHasEveryMissingFieldNamed(t *testing.T) {
	report := validate([]byte(`{"ahcp_version": "1.0", "software": "Paint", "commands": [{"id": "paint.fill", "title": "Fill"}]}`))
	var got []string
	for _, problem := range report.Problems {
		got = append(got, problem.Pointer)
	}
	want := "/badge /commands/0/errors /commands/0/implementation /commands/0/input_schema /commands/0/output_schema /commands/0/runtime " +
		"/commands/0/transport /conformance /features /parity_tasks /uncovered_features /vendor"
	if report.OK || strings.Join(got, " ") != want || report.ParityFeatureCoverage != 0 {
		t.Errorf("got %s", report.Text())
	}
}

func TestAFieldOfTheWrongTypeHidesNoOtherProblem(t *testing.T) {
	report := validate(
		notes("/commands/0/errors", `7`, "/software", `[]`, "/commands/2/errors/0", `"x"`, "/parity_tasks/1/features/-", `"y"`),
	)
	if len(report.Errors) != 4 {
		t.Errorf("got %s", report.Text())
	}
}

func TestAnExtraSchemaAddsToGateFive(t *testing.T) {
	schema := must(validator.ReadSchema([]byte(`{"required": ["licence", "vendor"]}`)))
	report, _ := validator.Validate(notes("/vendor", ""), validator.Options{Schema: schema})
	if len(report.Errors) != 2 || !slices.Equal(failedGates(report), []surface.Gate{surface.GateSchemaValid}) {
		t.Errorf("got %s", report.Text())
	}
}

func TestCatalogsAreReadInEachForm(t *testing.T) {
	for text, size := range map[string]int{
		`["a.b"]`: 1, `{"commands": ["a.b", {"id": "a.c"}]}`: 2, `[]`: 0, `{"ids": []}`: -1, `[1]`: -1, `[`: -1,
	} {
		catalog, err := validator.ReadCatalog([]byte(text))
		if size < 0 && err == nil || size >= 0 && (catalog == nil || len(catalog) != size) {
			t.Errorf("%s gave %v, %v", text, catalog, err)
		}
	}
}

func TestWhatTheSDKWritesPasses(t *testing.T) {
	type node struct {
		File     surface.File `json:"file"`
		Password string       `json:"password" jsonschema_extras:"x-secret=true"`
		Children []node       `json:"children,omitzero"`
	}
	echo := func(_ context.Context, _ executorkit.Call, in node) (node, error) { return in, nil }
	executor := must(
		executorkit.New(executorkit.Surface{Commands: []executorkit.Command{executorkit.Define(executorkit.Spec{ID: "sdk.echo"}, echo)}}),
	)
	if report := validate(executor.Document); !report.OK {
		t.Errorf("got %s", report.Text())
	}
}

func pointersOf(value any, at jsontext.Pointer) []string {
	all := []string{string(at)}
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			all = append(all, pointersOf(member, at.AppendToken(key))...)
		}
	case []any:
		for i, item := range value {
			all = append(all, pointersOf(item, at.AppendToken(strconv.Itoa(i)))...)
		}
	}
	return all
}

func TestWhateverPassesCanBeHosted(t *testing.T) {
	optional := []string{
		"/out_of_scope",
		"/commands/0/core",
		"/commands/0/side_effects",
		"/commands/0/implementation/env",
		"/parity_tasks/0/steps/0/expect_code",
	}
	places := rapid.SampledFrom(slices.Sorted(slices.Values(append(pointersOf(must(strictjson.Decode(notes())), "")[1:], optional...))))
	values := rapid.SampledFrom([]string{"", "null", "true", "0", `""`, `"x"`, `"{text}"`, "[]", "[null]", "[{}]", `["x"]`, "{}", `{"x": 1}`})
	rapid.Check(t, func(t *rapid.T) {
		for range 5 {
			report, normalized := validator.Validate(notes(places.Draw(t, "at"), values.Draw(t, "value")), validator.Options{})
			if report.OK != (len(report.Errors) == 0) {
				t.Fatalf("got %+v", report)
			}
			if !report.OK {
				continue
			}
			for _, command := range must(surface.Parse(normalized)).Commands {
				must(surface.CompileSchema(command.InputSchema))
				must(surface.CompileSchema(command.OutputSchema))
				if command.Kind() == surface.KindExec {
					must(command.Exec())
				}
			}
		}
	})
}

// large writes a surface in which no two commands share a schema and no two tasks an expectation.
func large(commands int) []byte {
	var features, declared, tasks []string
	for i := range commands {
		schema := func(field string) string {
			return fmt.Sprintf(`{"type": "object", "additionalProperties": false, "required": ["%s%d"], "properties": {
				"%[1]s%[2]d": {"type": "string", "minLength": 1, "pattern": "^[a-z]+$"}, "limit": {"type": "integer", "maximum": 100},
				"order": {"enum": ["asc", "desc"]}, "tags": {"type": "array", "items": {"type": "string"}},
				"owner": {"type": "object", "properties": {"id": {"type": "integer"}, "name": {"type": "string"}}}}}`, field, i)
		}
		features = append(features, fmt.Sprintf(`{"feature_id": "f%d", "title": "F", "human_path": "Menu", "commands": ["big.c%[1]d"],
			"side_effects": [], "sensitivity": "low"}`, i))
		declared = append(declared, fmt.Sprintf(`{"id": "big.c%d", "runtime": "shipped", "transport": "cli", "errors": ["ahcp.not_found"],
			"implementation": {"kind": "exec", "argv": ["echo", "{in%[1]d}"]},
			"input_schema": %s, "output_schema": %s}`, i, schema("in"), schema("out")))
		tasks = append(tasks, fmt.Sprintf(`{"task_id": "t%d", "title": "T", "features": ["f%[1]d"], "steps": [
			{"command": "big.c%[1]d", "args": {"in%[1]d": "a"}, "expect": "output.out%[1]d == 'a' && output.tags.all(t, t != '')"}]}`, i))
	}
	list := func(items []string) string { return "[" + strings.Join(items, ",") + "]" }
	return notes("/features", list(features), "/commands", list(declared), "/parity_tasks", list(tasks))
}

func BenchmarkValidate(b *testing.B) {
	for _, commands := range []int{500, 5000} {
		document := large(commands)
		b.Run(fmt.Sprint("commands=", commands), func(b *testing.B) {
			for b.Loop() {
				if report := validate(document); !report.OK || report.CommandCount != commands {
					b.Fatal(report.Errors)
				}
			}
		})
	}
}
