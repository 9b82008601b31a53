package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ahcp-mesh/ahcp/executorkit/executortest"
)

func (a *app) executorTest() *cobra.Command {
	var quick, slow string
	callOf := func(flag string) executortest.Call {
		id, args, _ := strings.Cut(flag, "=")
		return executortest.Call{Command: id, Args: args}
	}
	command := &cobra.Command{
		Use:   "test --quick ID[=ARGS] -- COMMAND…",
		Short: "Hold an executor, in any language, to the executor protocol. It needs no host",
		Args:  cobra.MinimumNArgs(1),
		RunE: a.action(func(ctx context.Context, argv []string) error {
			subject := executortest.Subject{Serve: executortest.Program(a.stderr, argv...), Quick: callOf(quick), Slow: callOf(slow)}
			results := executortest.Check(ctx, subject)
			ok := !slices.ContainsFunc(results, func(r executortest.Result) bool { return r.Outcome == executortest.Failed })
			err := a.showValue(map[string]any{"ok": ok, "rules": results}, func() {
				for _, result := range results {
					a.printf("%-12s %s\n", result.Outcome, result.Rule)
					if result.Reason != "" {
						a.printf("%12s   %s\n", "", oneLine(result.Reason))
					}
				}
			})
			if err == nil && !ok {
				return exit(exitFailure)
			}
			return err
		}),
	}
	command.Flags().StringVar(&quick, "quick", "", "a call that succeeds however often it is made, as ID or ID=JSON")
	command.Flags().StringVar(&slow, "slow", "", "a call that runs for over 30 s unless it is stopped, to check cancellation and deadlines")
	_ = command.MarkFlagRequired("quick") // The flag is there.
	return command
}
