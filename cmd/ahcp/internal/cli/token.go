package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/ahcp-mesh/ahcp/client"
	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
)

func (a *app) tokenCommand() *cobra.Command {
	return group("token", "Give out and take back credentials", a.tokenCreate(), a.tokenList(), a.tokenRevoke())
}

func (a *app) tokenCreate() *cobra.Command {
	request := &ahcpv1.CreateTokenRequest{}
	var ttl time.Duration
	command := &cobra.Command{
		Use:     "create NAME --role ROLE",
		Short:   "Make a token, and show it this once",
		Example: "  ahcp token create researcher --role agent --allow 'chrome.nav.*' --allow 'chrome.page.*' --ttl 720h",
		Args:    cobra.ExactArgs(1),
	}
	command.RunE = a.withHost(asAdmin, func(ctx context.Context, host *client.Client, words []string) error {
		if request.Name = words[0]; command.Flags().Changed("ttl") {
			request.Ttl = durationpb.New(ttl)
		}
		created, err := ahcpv1.NewTokenServiceClient(host.Conn()).CreateToken(ctx, request)
		if err != nil {
			return err
		}
		return a.show(created, func() {
			a.notef("The token of %s, whose AGIN is %s. It is not shown again.", words[0], created.GetInfo().GetAginId())
			a.printf("%s\n", created.GetToken())
		})
	})
	flags := command.Flags()
	flags.StringVar(&request.Role, "role", "", "agent, approver, publisher, executor, auditor or admin")
	flags.StringVar(&request.AginId, "agin-id", "", "its identity (default agin_NAME)")
	// Not a StringSlice, which would turn --allow '' into no limit at all.
	flags.StringArrayVar(&request.Allow, "allow", nil, "limit it to the commands that match a glob; repeat for more")
	flags.DurationVar(&ttl, "ttl", 0, "how long it lasts (default: until it is revoked)")
	cobra.CheckErr(command.MarkFlagRequired("role"))
	return command
}

func (a *app) tokenList() *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the tokens",
		Args:  cobra.NoArgs,
		RunE: a.withHost(asAdmin, func(ctx context.Context, host *client.Client, _ []string) error {
			list, err := ahcpv1.NewTokenServiceClient(host.Conn()).ListTokens(ctx, &ahcpv1.ListTokensRequest{})
			if err != nil {
				return err
			}
			return a.show(list, func() {
				var rows [][]string
				for _, t := range list.GetTokens() {
					rows = append(rows, []string{
						t.GetName(), t.GetRole(), t.GetAginId(), listOr(t.GetAllow(), "*"), localTime(t.GetExpiresAt()), localTime(t.GetRevokedAt()),
					})
				}
				a.table("There are no tokens.", []string{"NAME", "ROLE", "AGIN", "GRANTS", "EXPIRES", "REVOKED"}, rows)
			})
		}),
	}
}

func (a *app) tokenRevoke() *cobra.Command {
	return &cobra.Command{
		Use:   "revoke NAME",
		Short: "End a token, at once and on every gateway",
		Args:  cobra.ExactArgs(1),
		RunE: a.withHost(asAdmin, func(ctx context.Context, host *client.Client, words []string) error {
			revoked, err := ahcpv1.NewTokenServiceClient(host.Conn()).RevokeToken(ctx, &ahcpv1.RevokeTokenRequest{Name: words[0]})
			if err != nil {
				return err
			}
			return a.show(revoked, func() { a.printf("Revoked %s.\n", words[0]) })
		}),
	}
}
