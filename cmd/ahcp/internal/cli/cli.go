// Package cli is the command line of ahcp. Each file holds one command, or one group of them.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/ahcp-mesh/ahcp/internal/version"
	"github.com/ahcp-mesh/ahcp/surface"
)

// The exit codes.
const (
	exitFailure = 1
	exitUsage   = 2
)

// app is what every command shares.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	// json is set by --json, or when the output is not a terminal.
	json bool
	// ran is set once the command line has been accepted. Any error before that is one of usage.
	ran bool
}

// exit ends the program with a code. Whatever there was to say has been said.
type exit int

func (e exit) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// usageError is a mistake on the command line that only the command itself can see.
type usageError struct{ error }

// Main runs the command line, and returns the exit code.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal then ends the program at once.
	context.AfterFunc(ctx, stop)

	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	command, err := a.root().ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if code, said := errors.AsType[exit](err); said {
		return int(code)
	}
	if _, misused := errors.AsType[usageError](err); misused || !a.ran {
		fmt.Fprintf(a.stderr, "ahcp: %s\nUsage: %s\nSee `%s --help`.\n", harmless(err.Error()), command.UseLine(), command.CommandPath())
		return exitUsage
	}
	a.report(err)
	return exitFailure
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:           "ahcp",
		Short:         "Whatever a person can do in a piece of software, an agent can do by commands",
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().BoolVar(&a.json, "json", !term.IsTerminal(int(os.Stdout.Fd())), "print JSON, as is done when the output is a pipe")
	root.PersistentFlags().Lookup("json").DefValue = "false"
	section := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	section("For agents", a.callCommand(), a.runCommand(), a.mcpCommand(), a.searchCommand(), a.describeCommand())
	section("For operators", a.serveCommand(), a.statusCommand(), a.stopCommand(), a.allowCommand(), a.doctorCommand(),
		a.tokenCommand(), a.policyCommand(), a.approvalCommand(), a.auditCommand())
	section("For vendors", a.validateCommand(), a.verifyCommand(), a.surfaceCommand(), a.executorCommand())
	root.AddCommand(a.demoCommand(), a.versionCommand())
	return root
}

// action makes a command's RunE.
func (a *app) action(run func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		a.ran = true
		return run(command.Context(), args)
	}
}

// group makes a command that only holds others. Naming none of them is a mistake of usage.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	g := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(command *cobra.Command, _ []string) error {
		return errors.Join(command.Usage(), exit(exitUsage))
	}}
	g.AddCommand(commands...)
	return g
}

// report says why a command failed. A program that asked for JSON also gets the host's refusal as an envelope.
func (a *app) report(err error) {
	if failure, ok := errors.AsType[*surface.Error](err); ok && a.json {
		a.printJSON(surface.Failure("", surface.NewCallID(), failure).JSON())
	}
	fmt.Fprintln(a.stderr, "ahcp:", harmless(plainly(err)))
}

// plainly is an error's text without the AHCP code that it may hold.
func plainly(err error) string {
	if failure, ok := errors.AsType[*surface.Error](err); ok {
		return strings.Replace(err.Error(), failure.Error(), failure.Message, 1)
	}
	return err.Error()
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: a.action(func(context.Context, []string) error {
			return a.showValue(map[string]string{"version": version.String(), "ahcp_version": surface.Version}, func() {
				a.printf("ahcp %s, for AHCP %s\n", version.String(), surface.Version)
			})
		}),
	}
}
