package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ahcp-mesh/ahcp/client"
	"github.com/ahcp-mesh/ahcp/internal/toolcall"
	"github.com/ahcp-mesh/ahcp/surface"
)

// callFlags are the flags of the commands that make calls.
type callFlags struct {
	surface.Request
	wait bool
}

func (f *callFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&f.CallID, "call-id", "", "name the call, so that repeating it never runs it twice")
	flags.StringVar(&f.Session, "session", "", `the agent's session (default "default")`)
	flags.DurationVar(&f.Timeout, "timeout", 0, "how long a call may take (default 1m)")
	flags.StringVar(&f.AGIN, "agin-id", "", "the identity that the token must have")
	flags.StringVar(&f.Principal, "agent-principal", "", "for whom the agent acts, for the audit")
	flags.BoolVar(&f.wait, "wait", false, "if a person must approve a call, wait for the decision")
}

func (a *app) caller(host *client.Client, wait bool) toolcall.Remote {
	return func(ctx context.Context, request surface.Request) surface.Envelope {
		status := a.startStatus(request.CommandID)
		defer status.stop()
		if request.OnProgress = status.listener(); !wait {
			return host.Call(ctx, request)
		}
		return host.CallAndWait(ctx, request, func(approval client.Approval) {
			status.notef("Waiting for a person to run: ahcp approval approve %s", approval.ID)
		})
	}
}

// readArgs reads the value of --args: JSON, @FILE, or - for standard input.
func (a *app) readArgs(value string) ([]byte, error) {
	if path, isFile := strings.CutPrefix(value, "@"); isFile || value == "-" {
		return a.readText(path)
	}
	return []byte(value), nil
}

func (a *app) callCommand() *cobra.Command {
	var flags callFlags
	var args, save string
	var files []string
	command := &cobra.Command{
		Use:   "call ID [NAME=VALUE]...",
		Short: "Call a command",
		Long: `Call a command.

NAME=VALUE gives an argument the type that its schema wants, and NAME:=JSON gives it any JSON. Repeat a name for a list,
and write OUTER.INNER for a field of an object.`,
		Example: `  ahcp call chrome.nav.open_url url=http://demo.ahcp.test/
  ahcp call chrome.nav.open_url --args '{"url":"http://demo.ahcp.test/"}'
  ahcp call chrome.page.screenshot --save page.png
  ahcp call chrome.page.upload ref=@e7 --file files=report.pdf`,
		Args:              cobra.MatchAll(cobra.MinimumNArgs(1), checkAssignments),
		ValidArgsFunction: completeCall,
		RunE: a.withHost(asAgent, func(ctx context.Context, host *client.Client, words []string) (err error) {
			request := flags.Request
			request.CommandID = words[0]
			if request.Args, err = a.readArgs(args); err != nil {
				return err
			}
			if request.Args, err = assemble(ctx, host, request, words[1:], files); err != nil {
				return err
			}
			envelope := a.caller(host, flags.wait)(ctx, request)
			if err := a.showEnvelope(envelope); err != nil || save == "" {
				return err
			}
			return a.saveFiles(ctx, host, envelope, save)
		}),
	}
	flags.add(command.Flags())
	command.Flags().StringVar(&args, "args", "", "the arguments: JSON, @FILE, or - for standard input")
	command.Flags().StringArrayVar(&files, "file", nil, "send a local file as an argument: NAME=PATH; repeat it for a list")
	command.Flags().StringVar(&save, "save", "", "write the output's file to this path, or its files into this folder")
	return command
}

func (a *app) runCommand() *cobra.Command {
	var flags callFlags
	command := &cobra.Command{
		Use:     "run FILE",
		Short:   "Run tool calls from a file in order, until one fails",
		Example: `  echo '[{"tool_name":"chrome.tab.list","args":{}}]' | ahcp run -`,
		Args:    cobra.ExactArgs(1),
		RunE: a.withHost(asAgent, func(ctx context.Context, host *client.Client, words []string) error {
			text, err := a.readText(words[0])
			if err != nil {
				return err
			}
			result := toolcall.Run(ctx, a.caller(host, flags.wait), text, flags.Request)
			if a.json {
				a.printJSON(result.JSON())
				return failedIf(!result.Last().OK)
			}
			for i, envelope := range result.Envelopes {
				a.printf("%d. %s\n", i+1, envelope.CommandID)
				a.printEnvelope(envelope)
			}
			return failedIf(!result.Last().OK)
		}),
	}
	flags.add(command.Flags())
	return command
}
