// Package importer writes a surface package from what a piece of software already says of itself.
//
// [OpenAPI], [GRPC], [MCP] and [AGPK] each read one kind of source into a [Description]. [Write] makes the package,
// and keeps the edits that its vendor has made to the one before.
package importer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/internal/strictjson"
	"github.com/ahcp-mesh/ahcp/services/validator"
	"github.com/ahcp-mesh/ahcp/surface"
)

// Description is what a source says of a piece of software.
type Description struct {
	// Name is the surface's.
	Name                      string
	Software, Version, Vendor string
	Connection                *surface.Connection
	Notes                     []string

	kind        string
	operations  []operation
	unsupported []Unsupported
}

// operation becomes one command, and one feature.
type operation struct {
	// source identifies the operation from one import to the next, such as "GET /pets".
	source string
	// ids lists what may follow the surface's name in the command's id, the best first.
	ids                []string
	title, description string
	sensitivity        surface.Sensitivity
	readOnly           bool
	implementation     any
	input, output      object
}

// Unsupported is an operation that has no command, and why.
type Unsupported struct {
	Source string `json:"source"`
	Reason string `json:"reason"`
}

// Result says what an import did.
type Result struct {
	Document    []byte        `json:"-"`
	Name        string        `json:"name"`
	Commands    int           `json:"commands"`
	Unsupported []Unsupported `json:"unsupported"`
	// Notes tell of what a person should look at, such as an edit that hides a change in the source.
	Notes []string `json:"notes"`
}

func (d *Description) skip(source string, reason any) {
	d.unsupported = append(d.unsupported, Unsupported{source, fmt.Sprint(reason)})
}

// Write returns a valid package. previous is the one that it replaces, or a file of edits alone, or nil.
func Write(d *Description, previous *Previous) (*Result, error) {
	if previous == nil {
		previous = &Previous{}
	}
	if err := checkName(d.Name); err != nil {
		return nil, err
	}
	fresh, err := d.soundPackage(previous)
	if err != nil {
		return nil, err
	}
	merged, notes := previous.merge(fresh)
	document, err := encode(merged, d.Connection)
	if err != nil {
		return nil, err
	}
	report, _ := validator.Validate(document, validator.Options{})
	if !report.OK && merged["badge"] == surface.BadgeFull {
		merged["badge"], notes = surface.BadgePartial, append(notes, `the badge is now "partial": the package no longer passes every gate`)
		document, _ = encode(merged, d.Connection) // It was encoded just now.
		report, _ = validator.Validate(document, validator.Options{})
	}
	if !report.OK {
		return nil, fmt.Errorf("the package would not be valid, so nothing is written:\n  %s", strings.Join(report.Errors, "\n  "))
	}
	if p, _ := surface.Parse(document); p != nil {
		if _, err := p.Name(); err != nil {
			return nil, fmt.Errorf("the file holds another surface, so nothing is written: %w", err)
		}
	}
	return &Result{document, d.Name, report.CommandCount, d.unsupported, append(d.Notes, notes...)}, nil
}

// soundPackage returns the package of the description alone. An operation that the validator refuses becomes an unsupported one.
func (d *Description) soundPackage(previous *Previous) (object, error) {
	fresh, document, err := d.generate(previous)
	if err != nil {
		return nil, err
	}
	report, _ := validator.Validate(document, validator.Options{})
	refused := map[int]bool{}
	for _, problem := range report.Problems {
		var i int
		if _, err := fmt.Sscanf(problem.Pointer, "/commands/%d/", &i); err == nil && !problem.Warning && !refused[i] {
			refused[i] = true
			d.skip(d.operations[i].source, problem.Message)
		}
	}
	if len(refused) == 0 {
		return fresh, nil
	}
	var sound []operation
	for i, op := range d.operations {
		if !refused[i] {
			sound = append(sound, op)
		}
	}
	d.operations = sound
	fresh, _, err = d.generate(previous)
	return fresh, err
}

func (d *Description) generate(previous *Previous) (fresh object, document []byte, err error) {
	slices.SortFunc(d.unsupported, func(a, b Unsupported) int { return strings.Compare(a.Source, b.Source) })
	if len(d.operations) == 0 {
		problems := []error{errors.New("there is no operation that can be imported")}
		for _, u := range d.unsupported[:min(len(d.unsupported), 20)] {
			problems = append(problems, fmt.Errorf("  %s: %s", u.Source, u.Reason))
		}
		return nil, nil, errors.Join(problems...)
	}
	var commands, features []object
	featureIDs := previous.ids("features", "feature_id")
	for i, id := range assignIDs(d.Name, d.operations, previous.ids("commands", "id")) {
		op := d.operations[i]
		title, sideEffects := cmp.Or(firstLine(op.title), firstLine(op.description), op.source), []string{"upstream"}
		if op.readOnly {
			sideEffects = nil
		}
		features = append(features, object{
			"feature_id": cmp.Or(featureIDs[op.source], strings.TrimPrefix(id, d.Name+".")), "title": title, "source": op.source,
			"human_path": "Not stated; imported from " + op.source, "commands": []string{id},
			"side_effects": sideEffects, "sensitivity": op.sensitivity,
		})
		command := object{
			"id": id, "title": title, "source": op.source, "runtime": surface.Shipped, "transport": d.kind, "errors": errorsOf(d.kind),
			"implementation": op.implementation, "input_schema": op.input, "output_schema": op.output,
		}
		if description := strings.TrimSpace(op.description); description != "" && description != title {
			command["description"] = shorten(description, 4000)
		}
		commands = append(commands, command)
	}
	software := object{"name": cmp.Or(d.Software, d.Name)}
	if d.Version != "" {
		software["version"] = d.Version
	}
	document, err = strictjson.Encode(object{
		"ahcp_version": surface.Version, "badge": surface.BadgePartial,
		"software": software, "vendor": object{"name": cmp.Or(d.Vendor, "Unknown")},
		"features": features, "commands": commands, "uncovered_features": d.unsupported, "parity_tasks": []any{}, "conformance": object{},
	})
	if err != nil {
		return nil, nil, err
	}
	decoded, err := strictjson.Decode(document)
	return obj(decoded), document, err
}

func errorsOf(kind string) []surface.Code {
	if kind == "cli" {
		return []surface.Code{surface.CommandFailed}
	}
	return []surface.Code{surface.InvalidArgument, surface.PermissionDenied, surface.NotFound, surface.CommandFailed, surface.Unavailable}
}

// encode writes a package for people: indented, and with its fields in the model's order.
func encode(merged object, connection *surface.Connection) ([]byte, error) {
	sorted, err := strictjson.Encode(merged)
	if err != nil {
		return nil, err
	}
	p, err := surface.Parse(sorted)
	if err != nil {
		return nil, err
	}
	p.Connection = cmp.Or(connection, p.Connection)
	document, err := json.Marshal(p, json.Deterministic(true), jsontext.WithIndent("  "))
	return append(document, '\n'), err
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	if sentence, _, more := strings.Cut(line, ". "); more && len(line) > 100 {
		line = sentence
	}
	return shorten(strings.TrimSpace(line), 120)
}

func shorten(text string, limit int) string {
	if letters := []rune(text); len(letters) > limit {
		return string(letters[:limit-1]) + "…"
	}
	return text
}

// Descriptions in the wild break their own standards, so they are read as plain JSON, and a value of the wrong type is an absent one.
type object = map[string]any

func obj(value any) object {
	o, _ := value.(object)
	return o
}

func list(value any) []any {
	l, _ := value.([]any)
	return l
}

// text also takes a number, as YAML makes of "version: 2.0".
func text(value any) string {
	if number, ok := value.(strictjson.Number); ok {
		return string(number)
	}
	s, _ := value.(string)
	return s
}

func texts(value any) (all []string) {
	for _, item := range list(value) {
		all = append(all, text(item))
	}
	return all
}
