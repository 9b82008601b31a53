package executorkit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/big"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/surface"
)

// Spec is what a command's types cannot say about it.
type Spec struct {
	// ID begins with the surface's name: "notes.note.add".
	ID string
	// Title says what the command does, in a few words.
	Title string
	// Description tells a model what it needs to know to use the command.
	Description string
	// Feature is the id of the feature that the command belongs to. It defaults to ID without the surface's name.
	// A feature with several commands takes its title and human path from the first.
	Feature string
	// HumanPath is how a person does the same: "Menu → Notes → New".
	HumanPath string
	// SideEffects names what the command changes. A command that has any runs at most once for each call id.
	SideEffects []string
	Sensitivity surface.Sensitivity
	// Core puts the command in the default MCP tool list.
	Core bool
	// Errors lists the codes that the command itself may fail with.
	Errors []surface.Code
}

// Command is a command that Define made.
type Command struct {
	Spec
	input, output reflect.Type
	handler       Handler
}

// Define makes a command from a function. In and Out are structs, and their fields make the schemas:
//
//	type Args struct {
//		URL      string `json:"url" jsonschema:"minLength=1" jsonschema_description:"The page to open."`
//		Wait     string `json:"wait,omitzero" jsonschema:"enum=load,enum=commit"`
//		Password string `json:"password,omitzero" jsonschema_extras:"x-secret=true"`
//	}
//
// A field is required unless it is omitzero or omitempty. A jsontext.Value takes any JSON, and a surface.File a file.
// The tags are those of github.com/invopop/jsonschema.
func Define[In, Out any](spec Spec, run func(ctx context.Context, call Call, in In) (Out, error)) Command {
	handler := func(ctx context.Context, call Call, args jsontext.Value) (jsontext.Value, error) {
		var in In
		if err := decodeArgs(args, &in); err != nil {
			return nil, Refuse(err)
		}
		out, err := run(ctx, call, in)
		if err != nil {
			return nil, err
		}
		output, err := json.Marshal(out, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
		if err != nil {
			return nil, fmt.Errorf("encoding the output: %w", err)
		}
		return output, nil
	}
	return Command{Spec: spec, input: reflect.TypeFor[In](), output: reflect.TypeFor[Out](), handler: handler}
}

// decodeArgs can fail on arguments that satisfy the schema, which knows neither the range of a Go integer nor base64.
func decodeArgs(args jsontext.Value, in any) error {
	if len(args) == 0 {
		return nil
	}
	err := json.Unmarshal(args, in)
	if err != nil {
		// JSON Schema counts 1.0 and 1e3 as integers, and Go does not.
		err = json.Unmarshal(args, in, json.WithUnmarshalers(json.UnmarshalFromFunc(decodeWholeNumber)))
	}
	if mismatch, ok := errors.AsType[*json.SemanticError](err); ok {
		return surface.Errorf(surface.InvalidArgument, "%s cannot be read as %v", mismatch.JSONPointer, mismatch.GoType)
	}
	return err
}

func decodeWholeNumber(dec *jsontext.Decoder, target any) error {
	field := reflect.ValueOf(target).Elem()
	if dec.PeekKind() != '0' || !field.CanInt() && !field.CanUint() {
		return errors.ErrUnsupported
	}
	literal, err := dec.ReadValue()
	if err != nil {
		return err
	}
	if number, ok := new(big.Rat).SetString(string(literal)); ok && number.IsInt() {
		literal = jsontext.Value(number.Num().String())
	}
	return json.Unmarshal(literal, target)
}

func (s Spec) featureID() string {
	_, id, _ := strings.Cut(s.ID, ".")
	return cmp.Or(s.Feature, id, s.ID)
}
