package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ahcp-mesh/ahcp/client"
	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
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

func listOr(items []string, none string) string {
	if len(items) == 0 {
		return none
	}
	return strings.Join(items, ", ")
}
