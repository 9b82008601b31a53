package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/ahcp-mesh/ahcp/client"
	"github.com/ahcp-mesh/ahcp/internal/portable"
	"github.com/ahcp-mesh/ahcp/internal/strictjson"
	"github.com/ahcp-mesh/ahcp/surface"
)

// description is the output of ahcp.describe.
type description struct {
	ID           string         `json:"id"`
	Title        string         `json:"title"`
	Description  string         `json:"description"`
	HumanPaths   []string       `json:"human_paths"`
	SideEffects  []string       `json:"side_effects"`
	Sensitivity  string         `json:"sensitivity"`
	InputSchema  jsontext.Value `json:"input_schema"`
	OutputSchema jsontext.Value `json:"output_schema"`
	Example      jsontext.Value `json:"example"`
}

func (a *app) describeCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "describe ID",
		Short:             "Show what a command does, takes and gives. With --json, its exact schemas",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeCall,
		RunE: a.withHost(asAgent, func(ctx context.Context, host *client.Client, words []string) error {
			args := strictjson.Object{{Name: "command_id", Value: strictjson.Quote(words[0])}}
			envelope := host.Call(ctx, surface.Request{CommandID: surface.Reserved + ".describe", Args: args.JSON()})
			var d description
			if err := envelope.Decode(&d); err != nil {
				return err
			}
			return a.showValue(envelope.Output, func() { a.printDescription(d) })
		}),
	}
}

func (a *app) printDescription(d description) {
	a.printf("%s\n\n", strings.TrimSpace(d.ID+": "+d.Title+"\n"+d.Description))
	a.table("", nil, [][]string{
		{"By hand", strings.Join(d.HumanPaths, "; ")},
		{"Side effects", listOr(d.SideEffects, "none")},
		{"Sensitivity", d.Sensitivity},
	})
	a.printf("\nArguments\n")
	a.table("  none that are named", nil, fieldRows(d.InputSchema, true))
	a.printf("\nOutput\n")
	a.table("  no fields that are named", nil, fieldRows(d.OutputSchema, false))
	a.printf("\nExample\n  %s\n", oneLine(commandLine(d.ID, d.Example)))
}

func fieldRows(schema jsontext.Value, markRequired bool) (rows [][]string) {
	for _, field := range portable.Arguments(schema).Fields() {
		kind := typeName(field)
		if field.Required && markRequired {
			kind += ", required"
		} else if field.Default != nil {
			kind += ", default " + string(field.Default)
		}
		rows = append(rows, []string{"  " + field.Name, kind, field.Description})
	}
	return rows
}

func typeName(field portable.Argument) string {
	var choices []string
	for _, choice := range field.Choices {
		choices = append(choices, cmp.Or(strictjson.Unquote(choice), string(choice)))
	}
	if item := field.Item(); len(choices) == 0 && field.Takes("array") && !item.Takes("array") {
		return "list of " + typeName(item)
	}
	return cmp.Or(strings.Join(choices, "|"), strings.Join(field.Types, " or "), "any")
}
