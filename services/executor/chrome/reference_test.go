package chrome_test

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/invopop/jsonschema"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome"
	"github.com/ahcp-mesh/ahcp/surface"
)

//go:generate go test -run TestTheCommandReferenceIsCurrent . -update

var update = flag.Bool("update", false, "rewrite the command reference")

const referencePath = "../../../docs/chrome-commands.md"

func TestTheCommandReferenceIsCurrent(t *testing.T) {
	executor, err := chrome.New(chrome.Config{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer executor.Close()
	p, err := surface.Parse(executor.Kit().Document)
	if err != nil {
		t.Fatal(err)
	}
	want := reference(t, p)
	if *update {
		if err := os.WriteFile(referencePath, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(referencePath); err != nil || string(got) != want {
		t.Errorf("docs/chrome-commands.md is out of date (%v): run go generate ./services/executor/chrome", err)
	}
}

const referenceHead = `# Chrome commands

<!-- Generated from the command definitions by "go generate ./services/executor/chrome". Do not edit. -->

The Chrome surface has %d commands. In guarded mode, those of **high** sensitivity need approval. Required arguments are in bold.
A secret never shows in the audit trail or in an approval. ` + "`ahcp describe ID`" + ` prints a command's full schemas.

| Area | Commands |
|---|---|
`

func reference(t *testing.T, p *surface.Package) string {
	var index, body strings.Builder
	var areas []string
	byArea := map[string][]surface.Command{}
	for _, c := range p.Commands {
		area := strings.Split(c.ID, ".")[1]
		if byArea[area] == nil {
			areas = append(areas, area)
		}
		byArea[area] = append(byArea[area], c)
	}
	for _, area := range areas {
		var links []string
		fmt.Fprintf(&body, "\n## %s\n", area)
		for _, c := range byArea[area] {
			links = append(links, fmt.Sprintf("[%s](#%s)", strings.Split(c.ID, ".")[2], strings.ReplaceAll(c.ID, ".", "")))
			feature := p.Features[slices.IndexFunc(p.Features, func(f surface.Feature) bool { return slices.Contains(f.Commands, c.ID) })]
			describe(t, &body, c, feature)
		}
		fmt.Fprintf(&index, "| `%s` | %s |\n", area, strings.Join(links, ", "))
	}
	body.WriteString("\n## Out of scope\n\n| What has no command | Why |\n|---|---|\n")
	for _, e := range p.OutOfScope {
		fmt.Fprintf(&body, "| %s | %s |\n", e.Title, e.Reason)
	}
	return fmt.Sprintf(referenceHead, len(p.Commands)) + index.String() + body.String()
}

func describe(t *testing.T, out *strings.Builder, c surface.Command, feature surface.Feature) {
	var input, output jsonschema.Schema
	if err := errors.Join(input.UnmarshalJSON(c.InputSchema), output.UnmarshalJSON(c.OutputSchema)); err != nil {
		t.Fatalf("%s: %v", c.ID, err)
	}
	fmt.Fprintf(out, "\n### %s\n\n%s\n\n", c.ID, strings.TrimSpace(c.Title+". "+c.Description))
	fmt.Fprintf(out, "- By hand: %s\n- Sensitivity: %s. Changes: %s.\n", feature.HumanPath, c.Sensitivity,
		cmp.Or(strings.Join(c.SideEffects, ", "), "nothing"))
	if fields := fieldsOf(&output, 1); fields != "" {
		fmt.Fprintf(out, "- Output: %s\n", fields)
	}
	if input.Properties.Len() == 0 {
		return
	}
	var marks struct {
		Properties map[string]struct {
			Secret bool `json:"x-secret"`
		} `json:"properties"`
	}
	if err := json.Unmarshal(c.InputSchema, &marks); err != nil {
		t.Fatalf("%s: %v", c.ID, err)
	}
	out.WriteString("\n| Argument | Type | Notes |\n|---|---|---|\n")
	for name, s := range input.Properties.FromOldest() {
		label, notes := "`"+name+"`", s.Description
		if slices.Contains(input.Required, name) {
			label = "**" + label + "**"
		}
		if s.Default != nil {
			notes += fmt.Sprintf(" Default: %v.", s.Default)
		}
		if marks.Properties[name].Secret {
			notes += " Secret."
		}
		fmt.Fprintf(out, "| %s | %s | %s |\n", label, typeOf(s), strings.ReplaceAll(strings.TrimSpace(notes), "|", `\|`))
	}
}

func isFile(s *jsonschema.Schema) bool {
	return s.Properties.Len() > 0 && s.Properties.Value("artifact_id") != nil
}

func typeOf(s *jsonschema.Schema) string {
	switch {
	case len(s.Enum) > 0:
		var words []string
		for _, word := range s.Enum {
			words = append(words, fmt.Sprintf("`%v`", word))
		}
		return strings.Join(words, ", ")
	case isFile(s):
		return "file"
	case s.Items != nil:
		return "list of " + typeOf(s.Items)
	case s.Properties.Len() > 0:
		return "{" + fieldsOf(s, 0) + "}"
	}
	return cmp.Or(s.Format, s.Type, "any")
}

// fieldsOf names an object's fields and, to some depth, those of the objects in its lists.
func fieldsOf(s *jsonschema.Schema, depth int) string {
	var names []string
	for name, field := range s.Properties.FromOldest() {
		name = "`" + name + "`"
		if depth > 0 && field.Items != nil && field.Items.Properties.Len() > 0 && !isFile(field.Items) {
			name += " [" + fieldsOf(field.Items, depth-1) + "]"
		}
		names = append(names, name)
	}
	return strings.Join(names, ", ")
}
