package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/ahcp-mesh/ahcp/client"
	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/surface"
)

func (a *app) searchCommand() *cobra.Command {
	request := &ahcpv1.ListCommandsRequest{}
	command := &cobra.Command{
		Use:   "search [WORDS]",
		Short: "Find commands by what they do",
		RunE: a.withHost(asAgent, func(ctx context.Context, host *client.Client, words []string) error {
			request.Query = strings.Join(words, " ")
			found, err := host.ListCommands(ctx, request)
			if err != nil {
				return err
			}
			return a.show(found, func() {
				var rows [][]string
				for _, c := range found.GetCommands() {
					rows = append(rows, []string{c.GetId(), c.GetTitle()})
				}
				if a.table("No command matches.", nil, rows); found.GetNextCursor() != "" {
					a.notef("There are more: raise --limit.")
				}
			})
		}),
	}
	command.Flags().Int32Var(&request.PageSize, "limit", 20, "how many to show, 1000 at most")
	command.Flags().StringVar(&request.Cursor, "cursor", "", "go on from an earlier next_cursor")
	return command
}

func describe(ctx context.Context, host *client.Client, commandID string) surface.Envelope {
	// A map of strings always encodes.
	args, _ := json.Marshal(map[string]string{"command_id": commandID}, jsontext.AllowInvalidUTF8(true))
	return host.Call(ctx, surface.Request{CommandID: surface.Reserved + ".describe", Args: args})
}

func (a *app) describeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "describe ID",
		Short: "Show what a command does, takes and gives",
		Args:  cobra.ExactArgs(1),
		RunE: a.withHost(asAgent, func(ctx context.Context, host *client.Client, words []string) error {
			envelope := describe(ctx, host, words[0])
			var c struct {
				ID           string         `json:"id"`
				Title        string         `json:"title"`
				Description  string         `json:"description"`
				HumanPaths   []string       `json:"human_paths"`
				SideEffects  []string       `json:"side_effects"`
				Sensitivity  string         `json:"sensitivity"`
				InputSchema  jsontext.Value `json:"input_schema"`
				OutputSchema jsontext.Value `json:"output_schema"`
			}
			if err := envelope.Decode(&c); err != nil {
				return err
			}
			if err := errors.Join(c.InputSchema.Indent(jsontext.WithIndent("  ")), c.OutputSchema.Indent(jsontext.WithIndent("  "))); err != nil {
				return err
			}
			return a.showValue(envelope.Output, func() {
				a.printf("%s: %s\n%s\n\n", c.ID, c.Title, c.Description)
				a.table("", nil, [][]string{
					{"By hand", strings.Join(c.HumanPaths, "; ")},
					{"Side effects", listOr(c.SideEffects, "none")},
					{"Sensitivity", c.Sensitivity},
				})
				a.printf("\nArguments:\n%s\n\nOutput:\n%s\n", c.InputSchema, c.OutputSchema)
			})
		}),
	}
}

func listOr(items []string, none string) string {
	if len(items) == 0 {
		return none
	}
	return strings.Join(items, ", ")
}
