package surface

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// Masked stands where the value of an "x-secret" field was.
const Masked = "[secret]"

// Mask returns value with every field that the schema marks "x-secret" replaced by Masked, and the values that it took out.
// It errs on the side of secrecy: a field is masked if any branch of the schema marks it, whether or not that branch applies.
// It does not change value.
func (s *Schema) Mask(value any) (masked any, secrets []any) {
	if len(s.secrets) == 0 {
		return value, nil
	}
	masked = s.mask(value, []*jsonschema.Schema{s.root}, &secrets)
	return masked, secrets
}

func (s *Schema) mask(value any, schemas []*jsonschema.Schema, secrets *[]any) any {
	if schemas = withBranches(schemas); len(schemas) == 0 {
		return value
	}
	if slices.ContainsFunc(schemas, s.isSecret) {
		*secrets = append(*secrets, value)
		return Masked
	}
	switch value := value.(type) {
	case map[string]any:
		masked := make(map[string]any, len(value))
		for key, member := range value {
			masked[key] = s.mask(member, memberSchemas(schemas, key), secrets)
		}
		return masked
	case []any:
		masked := make([]any, len(value))
		for i, item := range value {
			masked[i] = s.mask(item, itemSchemas(schemas, i), secrets)
		}
		return masked
	}
	return value
}

func (s *Schema) isSecret(schema *jsonschema.Schema) bool {
	_, fragment, _ := strings.Cut(schema.Location, "#")
	pointer, err := url.PathUnescape(fragment)
	return err != nil || s.secrets[pointer]
}

// withBranches returns the schemas that are not nil, and all that apply to the same value through references and conditions.
func withBranches(pending []*jsonschema.Schema) []*jsonschema.Schema {
	var all []*jsonschema.Schema
	for i := 0; i < len(pending); i++ {
		schema := pending[i]
		if schema == nil || slices.Contains(all, schema) {
			continue
		}
		all = append(all, schema)
		pending = branches(pending, schema)
	}
	return all
}

func memberSchemas(schemas []*jsonschema.Schema, key string) []*jsonschema.Schema {
	var found []*jsonschema.Schema
	for _, schema := range schemas {
		for pattern, member := range schema.PatternProperties {
			if pattern.MatchString(key) {
				found = append(found, member)
			}
		}
		if member, ok := schema.Properties[key]; ok {
			found = append(found, member)
		} else {
			found = append(found, asSchema(schema.AdditionalProperties), schema.UnevaluatedProperties)
		}
	}
	return found
}

func itemSchemas(schemas []*jsonschema.Schema, index int) []*jsonschema.Schema {
	var found []*jsonschema.Schema
	for _, schema := range schemas {
		found = append(found, schema.Contains)
		tuple, _ := schema.Items.([]*jsonschema.Schema)
		if tuple = slices.Concat(tuple, schema.PrefixItems); index < len(tuple) {
			found = append(found, tuple[index])
		} else {
			found = append(found, schema.Items2020, asSchema(schema.Items), asSchema(schema.AdditionalItems), schema.UnevaluatedItems)
		}
	}
	return found
}

// asSchema returns nil for the keywords' other forms, a boolean or a list.
func asSchema(keyword any) *jsonschema.Schema {
	schema, _ := keyword.(*jsonschema.Schema)
	return schema
}

func findSecrets(node any, at jsontext.Pointer, found map[string]bool) {
	switch node := node.(type) {
	case map[string]any:
		if node["x-secret"] == true {
			found[string(at)] = true
		}
		for key, child := range node {
			findSecrets(child, at.AppendToken(key), found)
		}
	case []any:
		for i, child := range node {
			findSecrets(child, at.AppendToken(strconv.Itoa(i)), found)
		}
	}
}
