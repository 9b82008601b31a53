package cli

import (
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/ahcp-mesh/ahcp/client"
	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/portable"
	"github.com/ahcp-mesh/ahcp/internal/strictjson"
	"github.com/ahcp-mesh/ahcp/surface"
)

func checkAssignments(_ *cobra.Command, words []string) error {
	for i, word := range words[1:] {
		// The word is not quoted back, since it may be a password that has lost its name.
		if name, _, ok := strings.Cut(word, "="); !ok || name == "" || strings.ContainsAny(name[:1], "{[") {
			return fmt.Errorf("argument %d is not NAME=VALUE; a JSON object goes after --args", i+1)
		}
	}
	return nil
}

// argumentsOf returns what a command takes. For a command that the host does not show, that is nothing known, and calling it says why.
// The same goes for a token that the host refuses.
func argumentsOf(ctx context.Context, host *client.Client, commandID string) (portable.Argument, error) {
	request := &ahcpv1.ListCommandsRequest{Query: commandID, PageSize: 1, Schemas: true}
	if strings.HasPrefix(surface.ToolName(commandID), surface.Reserved+"_") {
		request = &ahcpv1.ListCommandsRequest{Core: true, PageSize: 2, Schemas: true}
	}
	found, err := host.ListCommands(ctx, request)
	if surface.CodeOf(err) == surface.Unauthenticated {
		return portable.Argument{}, nil
	}
	for _, c := range found.GetCommands() {
		if c.GetId() == commandID || surface.ToolName(c.GetId()) == commandID {
			return portable.Arguments(c.GetInputSchema()), nil
		}
	}
	return portable.Argument{}, err
}

// assemble returns a request's arguments with those of the command line added: NAME=VALUE, NAME:=JSON, and files as NAME=PATH.
func assemble(ctx context.Context, host *client.Client, request surface.Request, assignments, files []string) (jsontext.Value, error) {
	if len(assignments)+len(files) == 0 {
		return request.Args, nil
	}
	args := map[string]any{}
	if text := strings.TrimSpace(string(request.Args)); text != "" && text != "null" {
		given, _ := strictjson.Decode(request.Args)
		if args, _ = given.(map[string]any); args == nil {
			// The host says what is wrong with them.
			return request.Args, nil
		}
	}
	schema, err := argumentsOf(ctx, host, request.CommandID)
	if err != nil {
		return nil, err
	}
	for _, assignment := range assignments {
		name, text, _ := strings.Cut(assignment, "=")
		name, isJSON := strings.CutSuffix(name, ":")
		err := assign(args, schema, name, !isJSON, func(argument portable.Argument) (any, error) { return typed(argument, name, text, isJSON) })
		if err != nil {
			return nil, err
		}
	}
	room := int64(surface.MaxArgs / 2)
	for _, pair := range files {
		name, path, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, usageError{fmt.Errorf("--file %s is not NAME=PATH", pair)}
		}
		err := assign(args, schema, name, true, func(portable.Argument) (any, error) {
			file, err := localFile(ctx, host, path, min(room, surface.MaxInlineFile))
			room -= int64(len(file.Data))
			return file, err
		})
		if err != nil {
			return nil, err
		}
	}
	return strictjson.Encode(args)
}

// assign sets the field that a dotted name leads to, or with asItem adds to it if it is a list.
func assign(object map[string]any, schema portable.Argument, name string, asItem bool, value func(portable.Argument) (any, error)) error {
	// An argument's own name may hold a dot.
	if outer, inner, nested := strings.Cut(name, "."); nested && !schema.Has(name) {
		if _, present := object[outer]; !present {
			object[outer] = map[string]any{}
		}
		if field, ok := object[outer].(map[string]any); ok {
			return assign(field, schema.Field(outer), inner, asItem, value)
		}
		return usageError{fmt.Errorf("%s has a value, so it cannot also have the field %s", outer, inner)}
	}
	field := schema.Field(name)
	earlier, present := object[name]
	list, isList := earlier.([]any)
	var err error
	switch {
	case asItem && field.Takes("array") && (isList || !present):
		var item any
		item, err = value(field.Item())
		object[name] = append(list, item)
	case present:
		err = usageError{fmt.Errorf("%s is given twice", name)}
	default:
		object[name], err = value(field)
	}
	return err
}

// typed reads text as the schema wants it. Where it may be a string it stays one, so that "007" keeps its zeros.
func typed(argument portable.Argument, name, text string, isJSON bool) (any, error) {
	if !utf8.ValidString(text) {
		return nil, usageError{fmt.Errorf("the value of %s is not UTF-8", name)}
	}
	if !isJSON && argument.Takes("string") {
		return text, nil
	}
	value, err := strictjson.Decode([]byte(text))
	if err != nil && isJSON {
		return nil, usageError{fmt.Errorf("%s:= is not followed by JSON: %w", name, err)}
	} else if err != nil {
		return text, nil //nolint:nilerr // if a string is wrong there, the host says what is wanted
	}
	return value, nil
}

// commandLine is the inverse of assemble, for a shell.
func commandLine(commandID string, args jsontext.Value) string {
	words := []string{"ahcp", "call", shellWord(commandID)}
	for _, m := range strictjson.Members(args) {
		if text := strictjson.Unquote(m.Value); m.Value.Kind() == '"' && !jsontext.Value(text).IsValid() && surface.IsName(text) {
			words = append(words, shellWord(m.Name)+"="+shellWord(text))
		} else if kind := m.Value.Kind(); kind == '0' || kind == 't' || kind == 'f' {
			words = append(words, shellWord(m.Name)+"="+string(m.Value))
		} else {
			words = append(words, shellWord(m.Name)+":="+shellWord(string(m.Value)))
		}
	}
	return strings.Join(words, " ")
}

// shellWord quotes text for a POSIX shell, if it needs it.
func shellWord(text string) string {
	if text != "" && strings.Trim(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,:/@=%") == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
