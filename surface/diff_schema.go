package surface

import (
	"fmt"
	"maps"
	"math/big"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/internal/strictjson"
)

// schemaDiff compares two revisions of one schema. Arguments break when the schema takes less than it did,
// and output breaks when it promises less than it did.
type schemaDiff struct {
	output            bool
	oldRoot, nextRoot any
	// seen holds the pairs of references that have been followed, so that recursive and shared schemas are compared once.
	seen map[[2]string]bool
}

// keywordsOf returns the keywords of a subschema, with those of what it refers to within root.
// The schema true has none, and false has only "not".
func keywordsOf(schema, root any) object {
	if schema == false {
		return object{"not": object{}}
	}
	keywords, _ := schema.(object)
	for range 16 {
		ref, _ := keywords["$ref"].(string)
		pointer, err := url.PathUnescape(strings.TrimPrefix(ref, "#"))
		if err != nil || ref != "#" && !strings.HasPrefix(ref, "#/") {
			break
		}
		target, _ := Lookup(root, jsontext.Pointer(pointer))
		referred, ok := target.(object)
		if !ok {
			break
		}
		merged := maps.Clone(referred)
		for keyword, value := range keywords {
			if keyword != "$ref" {
				merged[keyword] = value
			}
		}
		keywords = merged
	}
	return keywords
}

func (d *schemaDiff) compare(oldSchema, nextSchema any, at string) []Change {
	if oldSchema == nil && nextSchema == nil {
		return nil
	}
	_, oldRefers := Lookup(oldSchema, "/$ref")
	_, nextRefers := Lookup(nextSchema, "/$ref")
	if oldRefers || nextRefers {
		pair := [2]string{encode(oldSchema), encode(nextSchema)}
		if d.seen[pair] {
			return nil
		}
		d.seen[pair] = true
	}
	old, next := keywordsOf(oldSchema, d.oldRoot), keywordsOf(nextSchema, d.nextRoot)

	var changes []Change
	note := func(impact Impact, format string, args ...any) {
		changes = append(changes, Change{Impact: impact, Message: at + " " + fmt.Sprintf(format, args...)})
	}
	if old["x-secret"] == true && next["x-secret"] != true {
		note(Weakening, "is no longer secret")
	}
	if !d.output && old["format"] == WorkspacePath && next["format"] != WorkspacePath {
		note(Weakening, "is no longer kept inside the workspace")
	}
	// Whatever satisfies given must satisfy wanted.
	given, wanted, inGiven := old, next, "no longer takes"
	if d.output {
		given, wanted, inGiven = next, old, "may now be"
	}
	if values := outside(given, wanted); values != "" {
		note(Breaking, "%s %s", inGiven, values)
	}
	for _, keyword := range tightened(given, wanted) {
		note(Breaking, "changes its %s from %s to %s", keyword, shown(old[keyword]), shown(next[keyword]))
	}
	for _, name := range without(texts(wanted["required"]), texts(given["required"])) {
		if !d.output {
			changes = append(changes, Change{Impact: Breaking, Message: at + "." + name + " is now required"})
		} else if _, removed := d.removed(old, next, name); !removed {
			changes = append(changes, Change{Impact: Breaking, Message: at + "." + name + " may now be missing"})
		}
	}
	return slices.Concat(changes, d.members(old, next, at), d.branches(old, next, at), d.compare(old["items"], next["items"], at+"[]"))
}

// removed returns the schema that next has for a property, or reports that old had one and next has none.
func (*schemaDiff) removed(old, next object, name string) (schema any, removed bool) {
	at := jsontext.Pointer("/properties").AppendToken(name)
	_, had := Lookup(old, at)
	schema, has := Lookup(next, at)
	return schema, had && !has
}

func (d *schemaDiff) members(old, next object, at string) []Change {
	var changes []Change
	oldProperties, _ := old["properties"].(object)
	nextProperties, _ := next["properties"].(object)
	for _, name := range slices.Sorted(maps.Keys(oldProperties)) {
		if schema, removed := d.removed(old, next, name); removed {
			changes = append(changes, Change{Impact: Breaking, Message: at + "." + name + " is removed"})
		} else {
			changes = append(changes, d.compare(oldProperties[name], schema, at+"."+name)...)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(nextProperties)) {
		if _, had := oldProperties[name]; !had {
			changes = append(changes, Change{Impact: Compatible, Message: at + "." + name + " is added"})
		}
	}
	oldRest, nextRest := old["additionalProperties"], next["additionalProperties"]
	switch {
	case nextRest == false && oldRest != false && !d.output:
		changes = append(changes, Change{Impact: Breaking, Message: at + " no longer takes fields that it does not name"})
	case nextRest != false && oldRest != false:
		changes = append(changes, d.compare(oldRest, nextRest, at+".*")...)
	}
	return changes
}

// branches compares the lists of subschemas by position. Only alternatives may come (in arguments) or go (in output) at the end.
func (d *schemaDiff) branches(old, next object, at string) []Change {
	var changes []Change
	for _, keyword := range []string{"anyOf", "oneOf", "allOf", "prefixItems"} {
		oldList, _ := old[keyword].([]any)
		nextList, _ := next[keyword].([]any)
		for i := range min(len(oldList), len(nextList)) {
			changes = append(changes, d.compare(oldList[i], nextList[i], at)...)
		}
		given, wanted := len(oldList), len(nextList)
		if d.output {
			given, wanted = wanted, given
		}
		narrower := wanted > given
		if keyword == "anyOf" || keyword == "oneOf" {
			narrower = wanted > 0 && (given == 0 || wanted < given)
		}
		if narrower {
			changes = append(changes, Change{Impact: Breaking, Message: fmt.Sprintf("%s changes its %s", at, keyword)})
		} else if dropped := oldList[min(len(oldList), len(nextList)):]; guarded(dropped) {
			changes = append(changes, Change{Impact: Weakening, Message: fmt.Sprintf("%s drops a protected part of its %s", at, keyword)})
		}
	}
	for _, keyword := range opaqueKeywords() {
		if guarded(old[keyword]) && encode(old[keyword]) != encode(next[keyword]) {
			changes = append(changes, Change{Impact: Weakening, Message: fmt.Sprintf("%s changes a protected part of its %s", at, keyword)})
		}
	}
	return changes
}

// guarded reports whether subschemas mark a secret or a workspace path, or refer to something that might.
func guarded(schemas any) bool {
	text := encode(schemas)
	return strings.Contains(text, `"x-secret":true`) || strings.Contains(text, WorkspacePath) || strings.Contains(text, `"$ref"`)
}

// outside words the types or values that given allows and wanted does not, or returns "".
func outside(given, wanted object) string {
	givenTypes, wantedTypes := texts(given["type"]), texts(wanted["type"])
	if slices.Contains(wantedTypes, "number") {
		wantedTypes = append(wantedTypes, "integer")
	}
	switch extra := without(givenTypes, wantedTypes); {
	case len(wantedTypes) > 0 && len(givenTypes) == 0:
		return "any type"
	case len(wantedTypes) > 0 && len(extra) > 0:
		return "the type " + strings.Join(extra, ", ")
	}
	givenValues, wantedValues := encodeEach(choices(given)), encodeEach(choices(wanted))
	switch {
	case len(wantedValues) == 0:
		return ""
	case len(givenValues) == 0:
		return "values other than " + strings.Join(wantedValues, ", ")
	}
	return strings.Join(without(givenValues, wantedValues), ", ")
}

// opaqueKeywords lists the constraints whose meaning is not compared: any new value of one counts as tighter.
func opaqueKeywords() []string {
	return []string{
		"pattern", "format", "multipleOf", "uniqueItems", "contains", "not", "if", "then", "else", "patternProperties", "propertyNames",
		"dependentRequired", "dependentSchemas", "dependencies", "unevaluatedProperties", "unevaluatedItems", "$ref", "$dynamicRef",
	}
}

// tightened lists the constraints of wanted that do not follow from those of given.
func tightened(given, wanted object) []string {
	var keywords []string
	for _, keyword := range opaqueKeywords() {
		if value, ok := wanted[keyword]; ok && encode(value) != encode(given[keyword]) {
			keywords = append(keywords, keyword)
		}
	}
	for sign, bounds := range map[int][]string{
		+1: {"minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties", "minContains"},
		-1: {"maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties", "maxContains"},
	} {
		for _, keyword := range bounds {
			if want, have := rational(wanted[keyword]), rational(given[keyword]); want != nil && (have == nil || want.Cmp(have) == sign) {
				keywords = append(keywords, keyword)
			}
		}
	}
	slices.Sort(keywords)
	return keywords
}

func rational(value any) *big.Rat {
	literal, _ := value.(strictjson.Number)
	number, _ := new(big.Rat).SetString(string(literal))
	return number
}

// texts returns the strings of a keyword that holds one or a list.
func texts(keyword any) []string {
	list, isList := keyword.([]any)
	if !isList {
		list = []any{keyword}
	}
	var all []string
	for _, item := range list {
		if text, ok := item.(string); ok {
			all = append(all, text)
		}
	}
	return all
}

func encodeEach(values []any) []string {
	encoded := make([]string, len(values))
	for i, value := range values {
		encoded[i] = encode(value)
	}
	return encoded
}

func shown(keyword any) string {
	if keyword == nil {
		return "none"
	}
	return fmt.Sprintf("%.60s", encode(keyword))
}
