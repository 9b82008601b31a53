package surface

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/ahcp-mesh/ahcp/internal/strictjson"
)

// schemaURL is the base of every compiled schema. It shows in the compiler's errors.
const schemaURL = "ahcp:///schema"

// Schema is a compiled JSON Schema. Its values are those of encoding/json with UseNumber.
type Schema struct {
	root *jsonschema.Schema
	// secrets holds the JSON pointers of the subschemas marked "x-secret".
	secrets map[string]bool
	// shares is true if references lead to some subschema in more than one way.
	shares bool
}

// CompileSchema compiles a JSON Schema, of draft 2020-12 unless it says otherwise. It may refer only to itself,
// and its patterns are RE2.
func CompileSchema(text jsontext.Value) (*Schema, error) {
	document, err := strictjson.Decode(text)
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft2020)
	// The default loader reads file:// references.
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	if err := compiler.AddResource(schemaURL, document); err != nil {
		return nil, err
	}
	root, err := compiler.Compile(schemaURL)
	if err != nil {
		return nil, err
	}
	schema := &Schema{root: root, secrets: map[string]bool{}}
	if schema.shares, err = checkFanOut(root); err != nil {
		return nil, err
	}
	findSecrets(document, "", schema.secrets)
	return schema, nil
}

// Violation is one way in which a value fails a schema.
type Violation struct {
	// Pointer is the JSON pointer of the field.
	Pointer string `json:"pointer"`
	// Message never quotes the field's value, which might be a secret.
	Message string `json:"message"`
}

func (v Violation) String() string {
	return cmp.Or(v.Pointer, "the value") + " " + v.Message
}

// Validate returns every way in which value fails the schema, in order of pointer.
func (s *Schema) Validate(value any) []Violation {
	if !s.affordable(value) {
		return []Violation{{Message: "is nested too deeply to be checked against this schema, whose branches multiply at each level"}}
	}
	failure, failed := errors.AsType[*jsonschema.ValidationError](s.root.Validate(value))
	if !failed {
		return nil
	}
	found := violations(failure)
	slices.SortFunc(found, func(a, b Violation) int {
		return cmp.Or(cmp.Compare(a.Pointer, b.Pointer), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(found)
}

func violations(failure *jsonschema.ValidationError) []Violation {
	var at jsontext.Pointer
	for _, token := range failure.InstanceLocation {
		at = at.AppendToken(token)
	}
	var found []Violation
	each := func(fields []string, message string) []Violation {
		for _, field := range fields {
			found = append(found, Violation{string(at.AppendToken(field)), message})
		}
		return found
	}
	switch k := failure.ErrorKind.(type) {
	case *kind.Required:
		return each(k.Missing, "is required")
	case *kind.AdditionalProperties:
		return each(k.Properties, "is not a known field")
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf:
		for _, cause := range failure.Causes {
			found = append(found, violations(cause)...)
		}
		return found
	case *kind.AnyOf, *kind.OneOf:
		if len(failure.Causes) > 0 {
			return []Violation{{string(at), "fits none of its forms: " + alternatives(failure.Causes)}}
		}
	}
	return []Violation{{string(at), requirement(failure.ErrorKind)}}
}

func alternatives(causes []*jsonschema.ValidationError) string {
	var forms []string
	for _, cause := range causes {
		if found := violations(cause); len(found) > 0 {
			forms = append(forms, slices.MinFunc(found, func(a, b Violation) int { return cmp.Compare(a.String(), b.String()) }).String())
		}
	}
	return strings.Join(forms, ", or ")
}

// requirement words what a keyword wants. The library's own wording is used where it does not quote the value.
func requirement(failed jsonschema.ErrorKind) string {
	switch k := failed.(type) {
	case *kind.Type:
		return fmt.Sprintf("must be %s, not %s", strings.Join(k.Want, " or "), k.Got)
	case *kind.Pattern:
		return fmt.Sprintf("must match the pattern %q", k.Want)
	case *kind.Format:
		return "must be a valid " + k.Want
	case *kind.ContentEncoding:
		return "must be encoded as " + k.Want
	case *kind.ContentMediaType:
		return "must be of the media type " + k.Want
	case *kind.Minimum:
		return "must be at least " + decimal(k.Want)
	case *kind.Maximum:
		return "must be at most " + decimal(k.Want)
	case *kind.ExclusiveMinimum:
		return "must be more than " + decimal(k.Want)
	case *kind.ExclusiveMaximum:
		return "must be less than " + decimal(k.Want)
	case *kind.MultipleOf:
		return "must be a multiple of " + decimal(k.Want)
	case *kind.MinLength:
		return fmt.Sprintf("must have a length of at least %d", k.Want)
	case *kind.MaxLength:
		return fmt.Sprintf("must have a length of at most %d", k.Want)
	case *kind.FalseSchema:
		return "is not allowed"
	}
	text := failed.LocalizedString(message.NewPrinter(language.English))
	if rest, ok := strings.CutPrefix(text, "value "); ok {
		return rest
	}
	return "fails " + text
}

func decimal(r *big.Rat) string {
	digits, _ := r.FloatPrec()
	return r.FloatString(digits)
}
