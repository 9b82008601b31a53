package validator_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"

	"github.com/ahcp-mesh/ahcp/services/validator"
)

const notesYAML = `# A comment.
ahcp_version: 1.0
badge: partial
software: Notes
vendor: {name: Example Vendor, since: 2020-01-31}
features:
  - &feature
    feature_id: note.add
    title: yes
    human_path: Menu → New
    commands: [notes.add]
    side_effects: []
    sensitivity: low
  - <<: *feature
    feature_id: note.jot
uncovered_features: []
commands:
  - id: notes.add
    implementation: Notes.add
    transport: cli
    runtime: shipped
    input_schema: {maximum: 123456789012345678901234567890, minimum: 0x10, default: ~}
    output_schema: {}
    errors: []
parity_tasks: []
conformance: {}
`

func TestYAMLBecomesTheSameJSON(t *testing.T) {
	report, normalized := validator.Validate([]byte(notesYAML), validator.Options{})
	if !report.OK {
		t.Fatal(report.Errors)
	}
	for _, want := range []string{
		`{"ahcp_version":"1.0","badge":"partial",`,
		`"since":"2020-01-31"`,
		`{"feature_id":"note.jot","title":"yes","human_path":"Menu → New",`,
		`{"maximum":123456789012345678901234567890,"minimum":16,"default":null}`,
	} {
		if !strings.Contains(string(normalized), want) {
			t.Errorf("%s lacks %s", normalized, want)
		}
	}
}

func TestHowAFileWasSavedChangesNothing(t *testing.T) {
	for _, clean := range [][]byte{notes(), []byte(notesYAML)} {
		_, want := validator.Validate(clean, validator.Options{})
		for name, saved := range map[string][]byte{
			"BOM":         append([]byte("\uFEFF"), clean...),
			"CRLF":        bytes.ReplaceAll(clean, []byte("\n"), []byte("\r\n")),
			"blank lines": fmt.Appendf(nil, "\n\n%s\n\n", clean),
			"UTF-16":      must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(clean)),
		} {
			if report, got := validator.Validate(saved, validator.Options{}); !bytes.Equal(got, want) {
				t.Errorf("%s: %v", name, report.Errors)
			}
		}
	}
}

func TestAProblemHasItsFileAndLine(t *testing.T) {
	for name, document := range map[string]string{"a.json": string(notes()), "a.yaml": notesYAML} {
		document = strings.Replace(document, "shipped", "planned", 1)
		before, _, _ := strings.Cut(document, "planned")
		line := 1 + strings.Count(before, "\n")
		report, _ := validator.Validate([]byte(document), validator.Options{File: name})
		if want := fmt.Sprintf("%s:%d: /commands/0/runtime: ", name, line); !strings.Contains(report.Text(), want) {
			t.Errorf("want %q in\n%s", want, report.Text())
		}
	}
}

func TestAFileThatCannotBeReadHasItsCauseNamed(t *testing.T) {
	laughs, merges := "a0: &a0 [x, x]\n", "a0: &a0 {}\n"
	for i := 1; i < 60; i++ {
		laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
		merges += fmt.Sprintf("a%d: &a%[1]d {<<: [*a%d, *a%[2]d]}\n", i, i-1)
	}
	for _, c := range []struct{ text, want string }{
		{"", "line 1: the file is empty"},
		{"# only this\n", "the file is empty"},
		{"{\n\"a\": \"caf\xe9\"}", "line 2: the file is not UTF-8"},
		{"{\n\"a\": 1,\n\"a\": 2}", "line 3: /a: duplicate key"},
		{"{\n// why\n}", "line 2: JSON has no comments"},
		{"{\n\"a\": [1,\n]}", "no comma after the last item"},
		{"{\n“a”: 1}", "line 2: JSON does not quote with “"},
		{"{\n\"a\": ", "line 2: /a: the JSON text ends too early"},
		{"{}\n{}", "more text follows"},
		{strings.Repeat("[", 200), "nested more than 128 levels"},
		{"[]", "the package must be object, not array"},
		{"a: 1\nb: 2\na: 3\n", `line 3: duplicate key "a"`},
		{"a: 1\n\tb: 2\n", "line 2: invalid YAML: the line is indented with a tab"},
		{"a:\u00a01\nb: 2\n", "line 1: invalid YAML: the line has a no-break space"},
		{"a: b: c\n", "line 1: invalid YAML: mapping values"},
		{"```json\n{}\n```\n", "Markdown code fence"},
		{"{\r\"a\":\rNaN}", "line 3: /a: JSON has no bare words"},
		{"a: 1\n---\nb: 2\n", "second YAML document"},
		{"a: 0755\n", "octal"},
		{"a: .inf\n", "JSON cannot hold .inf"},
		{"a: !include b.yaml\n", "the tag !include"},
		{"a: &a [*a]\n", "nested more than"},
		{"a: &a {<<: *a}\n", "nested more than"},
		{laughs, "aliases add more than"},
		{merges, "aliases add more than"},
		{strings.Repeat(" ", 49<<20), "over 48 MiB"},
	} {
		if report := validate([]byte(c.text)); report.OK || !strings.Contains(report.Errors[0], c.want) {
			t.Errorf("%.40q: want %q in %q", c.text, c.want, report.Errors)
		}
	}
}

func FuzzValidate(f *testing.F) {
	f.Add(notes())
	f.Add([]byte(notesYAML))
	f.Fuzz(func(t *testing.T, content []byte) {
		if report := validate(content); !jsontext.Value(must(report.JSON())).IsValid() || report.OK != (len(report.Errors) == 0) {
			t.Errorf("got %+v", report)
		}
	})
}
