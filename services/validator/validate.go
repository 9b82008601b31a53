// Package validator holds a surface package to what it claims. [Validate] checks what the package declares and needs no
// host. [Verify] runs its parity tasks. [Service] offers both to the mesh.
package validator

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/agnivade/levenshtein"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/ahcp-mesh/ahcp/surface"
)

// Options say what a package is checked against. The zero value checks it against the surface schema alone.
type Options struct {
	// File is the name by which problems refer to the package.
	File string
	// Schema is one more schema that the package must satisfy to pass gate 5.
	Schema *surface.Schema
	// Catalog holds the ids that the host dispatches. If it is nil, gate 4 is not checked.
	Catalog map[string]bool
	// RequireFullCoverage makes gate 3 fail a package whatever badge it claims.
	RequireFullCoverage bool
}

// The bounds on the work that a package's faults can cause.
const (
	maxProblems = 10_000
	maxGuesses  = 50
)

// Validate checks a package in JSON or YAML, and reports all its problems at once.
// It also returns the package as compact JSON, if it could be read at all.
func Validate(content []byte, options Options) (*Report, jsontext.Value) {
	c := &check{options: options, failed: map[surface.Gate]bool{}}
	src, unreadable := readSource(content)
	if unreadable != nil {
		unreadable.File, unreadable.Gate = options.File, surface.GateSchemaValid
		c.failed[surface.GateSchemaValid] = true
		report := &Report{Gates: c.gateResults()}
		report.add(*unreadable)
		return report, nil
	}
	c.value = src.value
	// This reading goes on past a field of the wrong type, which checkShape reports, so that the other checks still run.
	_ = json.Unmarshal(src.json, &c.Package, jsonv1.ReportErrorsWithLegacySemantics(true))

	c.checkShape()
	c.checkReferences()
	c.checkConnection()
	c.checkCommands()
	c.checkTasks()
	coverage := c.checkGates()

	report := &Report{
		OK:                    true,
		Software:              c.Software.Name,
		ClaimedBadge:          c.Badge,
		Badge:                 c.earnedBadge(),
		FeatureCount:          len(c.Features),
		CommandCount:          len(c.Commands),
		ParityFeatureCoverage: coverage,
		DispatchAligned:       c.holds(surface.GateDispatchAligned),
		Gates:                 c.gateResults(),
		OutOfScope:            c.OutOfScope,
	}
	report.add(c.placed(src)...)
	return report, src.json
}

// check is the state of one validation.
type check struct {
	surface.Package
	options Options
	// value is the package as decoded JSON.
	value any
	// commands and features hold the index of the first with each id.
	commands, features map[string]int
	// inputs holds each command's input schema, or nil if it does not compile.
	inputs []*surface.Schema

	problems []Problem
	failed   map[surface.Gate]bool
	guesses  int
}

func (c *check) fail(at jsontext.Pointer, message, mend string) {
	c.problems = append(c.problems, Problem{Pointer: string(at), Message: message, Mend: mend})
}

func (c *check) warn(at jsontext.Pointer, message, mend string) {
	c.problems = append(c.problems, Problem{Warning: true, Pointer: string(at), Message: message, Mend: mend})
}

// pointer formats a JSON pointer whose tokens need no escaping.
func pointer(format string, args ...any) jsontext.Pointer {
	return jsontext.Pointer(fmt.Sprintf(format, args...))
}

// placed returns the problems with their lines, in the file's order, errors first.
func (c *check) placed(src *source) []Problem {
	if len(c.problems) == 0 {
		return nil
	}
	outline := src.outline()
	for i := range c.problems {
		problem := &c.problems[i]
		problem.File, problem.Line = c.options.File, outline.lineOf(jsontext.Pointer(problem.Pointer))
	}
	slices.SortStableFunc(c.problems, func(a, b Problem) int { return cmp.Or(rank(a)-rank(b), a.Line-b.Line) })
	if more := len(c.problems) - maxProblems; more > 0 {
		rest := Problem{Warning: c.problems[maxProblems].Warning, Message: fmt.Sprintf("%d more problems", more), Mend: "Mend these first."}
		return append(c.problems[:maxProblems], rest)
	}
	return c.problems
}

// rank puts the unearned badge after the errors that cause it.
func rank(p Problem) int {
	if p.Warning {
		return 2
	} else if p.Message == unearnedBadge {
		return 1
	}
	return 0
}

// orNearest returns a mend that names the known word nearest to a wrong one, if one is near, and otherwise the given mend.
func orNearest[V any](c *check, wrong string, known map[string]V, mend string) string {
	if c.guesses++; c.guesses > maxGuesses {
		return mend
	}
	if word := nearest(wrong, known, max(2, len(wrong)/4)); word != "" {
		return fmt.Sprintf("Did you mean %q?", word)
	}
	return mend
}

// nearest returns the known word that the fewest edits make of wrong, or "" if each takes more than limit.
func nearest[V any](wrong string, known map[string]V, limit int) string {
	best, least := "", limit+1
	for word := range known {
		if len(wrong) > surface.MaxName || max(len(word)-len(wrong), len(wrong)-len(word)) > limit {
			continue
		}
		if edits := levenshtein.ComputeDistance(wrong, word); edits < least || edits == least && word < best {
			best, least = word, edits
		}
	}
	return best
}

// ReadDocument reads any JSON or YAML file, such as a description to import. A YAML scalar that JSON cannot hold is read as text.
func ReadDocument(content []byte) (any, error) {
	src, problem := readText(content, true)
	if problem != nil {
		return nil, fmt.Errorf("line %d: %s. %s", problem.Line, problem.Message, problem.Mend)
	}
	return src.value, nil
}

// ReadSchema reads a JSON Schema, in JSON or YAML, for Options.Schema.
func ReadSchema(content []byte) (*surface.Schema, error) {
	src, problem := readSource(content)
	if problem != nil {
		return nil, fmt.Errorf("the schema cannot be read: %s", problem.heading())
	}
	compiled := compileSchema(string(src.json))
	if len(compiled.problems) > 0 {
		return nil, fmt.Errorf("the schema cannot be used: %s", compiled.problems[0])
	} else if compiled.schema == nil {
		return nil, errors.New("the schema is not an object")
	}
	return compiled.schema, nil
}

// ReadCatalog reads a host catalog, which is {"commands": [ids]} or a bare array. An id may also be an object with an "id".
func ReadCatalog(content []byte) (map[string]bool, error) {
	src, problem := readSource(content)
	if problem != nil {
		return nil, fmt.Errorf("the host catalog cannot be read: %s", problem.heading())
	}
	listed := src.value
	if inner, ok := surface.Lookup(listed, "/commands"); ok {
		listed = inner
	}
	entries, ok := listed.([]any)
	catalog := make(map[string]bool, len(entries))
	for i := 0; ok && i < len(entries); i++ {
		entry := entries[i]
		if inner, has := surface.Lookup(entry, "/id"); has {
			entry = inner
		}
		var id string
		id, ok = entry.(string)
		catalog[id] = true
	}
	if !ok {
		return nil, errors.New(`a host catalog is {"commands": [ids]}, or an array of ids`)
	}
	return catalog, nil
}
