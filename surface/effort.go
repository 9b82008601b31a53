package surface

import (
	"fmt"
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// References let a small schema stand for a vast one, and the library checks a value once for each way that leads to a subschema.
const (
	// maxFanOut bounds how many subschemas apply to any one value.
	maxFanOut = 10_000
	// A recursive schema can also double the work at each level of a value. So checking one may take baseEffort steps,
	// and effortPerPart more for each of its parts.
	baseEffort    = 200_000
	effortPerPart = 200
)

// branches appends the subschemas that apply to the same value as schema does. Some are nil.
func branches(list []*jsonschema.Schema, schema *jsonschema.Schema) []*jsonschema.Schema {
	list = append(list, schema.Ref, schema.RecursiveRef, schema.If, schema.Then, schema.Else, schema.Not)
	list = append(append(append(list, schema.AllOf...), schema.AnyOf...), schema.OneOf...)
	if schema.DynamicRef != nil {
		list = append(list, schema.DynamicRef.Ref)
	}
	for _, dependent := range schema.DependentSchemas {
		list = append(list, dependent)
	}
	for _, dependent := range schema.Dependencies {
		list = append(list, asSchema(dependent))
	}
	return list
}

// inner returns the subschemas that apply to the parts of a value. Some are nil.
func inner(schema *jsonschema.Schema) []*jsonschema.Schema {
	tuple, _ := schema.Items.([]*jsonschema.Schema)
	list := slices.Concat(tuple, schema.PrefixItems, []*jsonschema.Schema{
		asSchema(schema.AdditionalProperties), schema.UnevaluatedProperties, schema.PropertyNames,
		schema.Contains, schema.Items2020, asSchema(schema.Items), asSchema(schema.AdditionalItems), schema.UnevaluatedItems,
	})
	return slices.AppendSeq(slices.AppendSeq(list, maps.Values(schema.Properties)), maps.Values(schema.PatternProperties))
}

// checkFanOut refuses a schema of which too many subschemas apply to one value. It also reports whether any subschema
// is reached in two ways, without which no value can cost more than its size times the schema's.
func checkFanOut(root *jsonschema.Schema) (shares bool, err error) {
	counts, pending := map[*jsonschema.Schema]int{}, []*jsonschema.Schema{root}
	var count func(*jsonschema.Schema) int
	count = func(schema *jsonschema.Schema) int {
		if known, seen := counts[schema]; seen || schema == nil {
			shares = shares || seen
			return known
		}
		counts[schema], pending = 1, append(pending, inner(schema)...)
		total := 1
		for _, branch := range branches(nil, schema) {
			total = min(total+count(branch), maxFanOut+1)
		}
		counts[schema] = total
		return total
	}
	for i := 0; i < len(pending); i++ {
		if count(pending[i]) > maxFanOut {
			return true, fmt.Errorf("through its references, more than %d of its parts apply to one value", maxFanOut)
		}
	}
	return shares, nil
}

// affordable reports whether checking a value stays within the effort allowed. It goes the ways that checking would, and only counts.
func (s *Schema) affordable(value any) bool {
	if !s.shares {
		return true
	}
	e := effort{left: baseEffort + effortPerPart*parts(value)}
	return e.spend(s.root, value, 0)
}

type effort struct {
	left int
	// path holds the schemas that are being applied, and scratch the branches that each has yet to apply.
	path, scratch []*jsonschema.Schema
}

// spend applies a schema to a value, to which those from path[first] on are being applied already.
func (e *effort) spend(schema *jsonschema.Schema, value any, first int) bool {
	if schema == nil || slices.Contains(e.path[first:], schema) {
		return true
	}
	if e.left -= 1 + (len(e.path)-first)/64; e.left < 0 {
		return false
	}
	depth, start := len(e.path), len(e.scratch)
	e.path, e.scratch = append(e.path, schema), branches(e.scratch, schema)
	defer func() { e.path, e.scratch = e.path[:depth], e.scratch[:start] }()
	for _, branch := range e.scratch[start:] {
		if !e.spend(branch, value, first) {
			return false
		}
	}
	within := func(schemas []*jsonschema.Schema, part any) bool {
		e.left--
		return !slices.ContainsFunc(schemas, func(sub *jsonschema.Schema) bool { return !e.spend(sub, part, depth+1) })
	}
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			if !within(memberSchemas(e.path[depth:depth+1], key), member) {
				return false
			}
		}
	case []any:
		for i, item := range value {
			if !within(itemSchemas(e.path[depth:depth+1], i), item) {
				return false
			}
		}
	}
	return true
}

func parts(value any) int {
	count := 1
	switch value := value.(type) {
	case map[string]any:
		for _, member := range value {
			count += parts(member)
		}
	case []any:
		for _, item := range value {
			count += parts(item)
		}
	}
	return count
}
