package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ahcp-mesh/ahcp/client"
	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
)

func (a *app) approvalCommand() *cobra.Command {
	approve := func(ctx context.Context, desk ahcpv1.ApprovalServiceClient, id, reason string) (*ahcpv1.Approval, error) {
		response, err := desk.Approve(ctx, &ahcpv1.ApproveRequest{Id: id, Reason: reason})
		return response.GetApproval(), err
	}
	deny := func(ctx context.Context, desk ahcpv1.ApprovalServiceClient, id, reason string) (*ahcpv1.Approval, error) {
		response, err := desk.Deny(ctx, &ahcpv1.DenyRequest{Id: id, Reason: reason})
		return response.GetApproval(), err
	}
	return group("approval", "Decide the calls that wait for a person", a.approvalList(), a.approvalWatch(),
		a.approvalDecide("approve ID", "Let a call run once", "a note for the audit", approve),
		a.approvalDecide("deny ID", "Refuse a call", "what the agent is told", deny))
}

func (a *app) approvalList() *cobra.Command {
	request := &ahcpv1.ListApprovalsRequest{}
	command := &cobra.Command{
		Use:   "list",
		Short: "List the calls that wait",
		Args:  cobra.NoArgs,
		RunE: a.withHost(asAdmin, func(ctx context.Context, host *client.Client, _ []string) error {
			list, err := ahcpv1.NewApprovalServiceClient(host.Conn()).ListApprovals(ctx, request)
			if err != nil {
				return err
			}
			return a.show(list, func() {
				if len(list.GetApprovals()) == 0 {
					a.printf("No call waits for approval.\n")
				}
				for _, approval := range list.GetApprovals() {
					a.printApproval(approval)
				}
			})
		}),
	}
	command.Flags().BoolVar(&request.All, "all", false, "also list those of the last day that no longer wait")
	return command
}

func (a *app) approvalWatch() *cobra.Command {
	return &cobra.Command{
		Use:   "watch",
		Short: "Print the calls that wait, and then each new one and each decision",
		Args:  cobra.NoArgs,
		RunE: a.withHost(asAdmin, func(ctx context.Context, host *client.Client, _ []string) error {
			stream, err := ahcpv1.NewApprovalServiceClient(host.Conn()).WatchApprovals(ctx, &ahcpv1.WatchApprovalsRequest{})
			for err == nil {
				var change *ahcpv1.WatchApprovalsResponse
				if change, err = stream.Recv(); err == nil {
					err = a.show(change.GetApproval(), func() { a.printApproval(change.GetApproval()) })
				}
			}
			return untilStopped(ctx, err)
		}),
	}
}

type decider func(ctx context.Context, desk ahcpv1.ApprovalServiceClient, id, reason string) (*ahcpv1.Approval, error)

func (a *app) approvalDecide(use, short, reasonUsage string, decide decider) *cobra.Command {
	var reason string
	command := &cobra.Command{
		Use:   use,
		Short: short,
		Args:  cobra.ExactArgs(1),
		RunE: a.withHost(asAdmin, func(ctx context.Context, host *client.Client, words []string) error {
			approval, err := decide(ctx, ahcpv1.NewApprovalServiceClient(host.Conn()), words[0], reason)
			if err != nil {
				return err
			}
			return a.show(approval, func() { a.printApproval(approval) })
		}),
	}
	command.Flags().StringVar(&reason, "reason", "", reasonUsage)
	return command
}

func (a *app) printApproval(approval *ahcpv1.Approval) {
	a.printf("%s  %s\n", approval.GetId(), approval.GetState())
	rows := [][]string{
		{"  Agent", approval.GetAgent() + ", in the session " + approval.GetSession()},
		{"  Command", approval.GetCommandId() + ": " + approval.GetTitle()},
		{"  Arguments", string(approval.GetArgs())},
		{"  By hand", strings.Join(approval.GetHumanPaths(), "; ")},
		{"  Side effects", listOr(approval.GetSideEffects(), "none")},
		{"  Held because", approval.GetReason()},
	}
	if principal := approval.GetAgentPrincipal(); principal != "" {
		rows = append(rows, []string{"  Claims to act for", principal})
	}
	if approval.GetDecidedBy() == "" {
		rows = append(rows, []string{"  Expires", localTime(approval.GetExpiresAt())})
	} else {
		rows = append(rows, []string{"  Decided by", strings.TrimSuffix(approval.GetDecidedBy()+": "+approval.GetNote(), ": ")})
	}
	a.table("", nil, rows)
	a.printf("\n")
}
