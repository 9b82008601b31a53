package cli

import (
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/ahcp-mesh/ahcp/client"
	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/services/mesh"
)

func (a *app) policyCommand() *cobra.Command {
	return group("policy", "Say which calls run, which are refused and which need approval", a.policySet(), a.policyShow(), a.policyTest())
}

func (a *app) readPolicy(path string) (string, error) {
	text, err := a.readText(path)
	if err == nil && !utf8.Valid(text) {
		err = fmt.Errorf("%s is not UTF-8: save it as that", path)
	}
	return string(text), err
}

func (a *app) policySet() *cobra.Command {
	return &cobra.Command{
		Use:   "set FILE",
		Short: "Replace the policy with a YAML or JSON file, without a restart",
		Args:  cobra.ExactArgs(1),
		RunE: a.withHost(asAdmin, func(ctx context.Context, host *client.Client, words []string) error {
			document, err := a.readPolicy(words[0])
			if err != nil {
				return err
			}
			set, err := ahcpv1.NewPolicyServiceClient(host.Conn()).SetPolicy(ctx, &ahcpv1.SetPolicyRequest{Document: document})
			if err != nil {
				return err
			}
			return a.show(set, func() { a.printf("The policy is in force. Mode: %s. Rules: %d.\n", set.GetMode(), set.GetRules()) })
		}),
	}
}

func (a *app) policyShow() *cobra.Command {
	return &cobra.Command{
		Use:   "show",
		Short: "Print the policy in force",
		Args:  cobra.NoArgs,
		RunE: a.withHost(asAdmin, func(ctx context.Context, host *client.Client, _ []string) error {
			policy, err := ahcpv1.NewPolicyServiceClient(host.Conn()).GetPolicy(ctx, &ahcpv1.GetPolicyRequest{})
			if err != nil {
				return err
			}
			return a.show(policy, func() {
				if policy.GetSetAt() == nil {
					a.printf("No policy is set. The mode is %s.\n", policy.GetMode())
					return
				}
				a.notef("Set by %s at %s. The mode in force is %s.", policy.GetSetBy(), localTime(policy.GetSetAt()), policy.GetMode())
				a.printf("%s\n", strings.TrimSpace(strings.ReplaceAll(policy.GetDocument(), "\r\n", "\n")))
			})
		}),
	}
}

func (a *app) policyTest() *cobra.Command {
	request := &ahcpv1.TestPolicyRequest{}
	var args, file string
	command := &cobra.Command{
		Use:     "test ID",
		Short:   "Explain what would be decided for a call, and run nothing",
		Example: `  ahcp policy test chrome.nav.open_url --args '{"url":"https://example.com/"}' --policy draft.yaml`,
		Args:    cobra.ExactArgs(1),
		RunE: a.withHost(asAdmin, func(ctx context.Context, host *client.Client, words []string) (err error) {
			request.CommandId = words[0]
			if request.Args, err = a.readArgs(args); err != nil {
				return err
			}
			if file != "" {
				request.Document = new(string)
				if *request.Document, err = a.readPolicy(file); err != nil {
					return err
				}
			}
			decision, err := ahcpv1.NewPolicyServiceClient(host.Conn()).TestPolicy(ctx, request)
			if err != nil {
				return err
			}
			return a.show(decision, func() {
				for _, step := range decision.GetSteps() {
					a.printf("  %s\n", step)
				}
				a.printf("%s\n", strings.TrimSuffix(decision.GetEffect()+": "+decision.GetReason(), ": "))
			})
		}),
	}
	command.Flags().StringVar(&args, "args", "", "the arguments: JSON, @FILE, or - for standard input")
	command.Flags().StringVar(&request.Agent, "agent", mesh.ExampleAGIN, "the caller's AGIN")
	command.Flags().StringVar(&request.Session, "session", "", `the caller's session (default "default")`)
	command.Flags().StringVar(&file, "policy", "", "try this file instead of the policy in force")
	return command
}
