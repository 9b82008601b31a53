package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/ahcp-mesh/ahcp/client"
	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/audit"
	"github.com/ahcp-mesh/ahcp/internal/wire"
)

func (a *app) auditCommand() *cobra.Command {
	return group("audit", "Read and check the record of what happened",
		a.auditList(), a.auditTail(), a.auditExport(), a.auditCheckpoint(), a.auditVerify())
}

func filterFlags(flags *pflag.FlagSet) *ahcpv1.EventFilter {
	filter := &ahcpv1.EventFilter{}
	flags.StringVar(&filter.Agent, "agent", "", "only this AGIN's events")
	flags.StringVar(&filter.Command, "command", "", "only commands that match this glob")
	flags.StringVar(&filter.Type, "type", "", `only event types that match this glob, such as "call" or "approval.*"`)
	flags.StringVar(&filter.CallId, "call-id", "", "only this call's events")
	flags.StringVar(&filter.Code, "code", "", "only this result code")
	flags.Func("since", "only from this `time`: a duration such as 2h, a date, or an RFC 3339 time", func(text string) error {
		since, err := parseSince(text)
		filter.Since = timestamppb.New(since)
		return err
	})
	return filter
}

func parseSince(text string) (time.Time, error) {
	if ago, err := time.ParseDuration(text); err == nil {
		return time.Now().Add(-ago), nil
	}
	for _, layout := range []string{time.RFC3339Nano, time.DateTime, time.DateOnly} {
		if t, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			return t, nil
		}
	}
	return time.Time{}, errors.New("give a duration such as 2h, a date such as 2027-01-31, or an RFC 3339 time")
}

func (a *app) auditList() *cobra.Command {
	request := &ahcpv1.ListEventsRequest{}
	command := &cobra.Command{
		Use:   "list",
		Short: "List the latest events",
		Args:  cobra.NoArgs,
		RunE: a.withHost(asAdmin, func(ctx context.Context, host *client.Client, _ []string) error {
			page, err := ahcpv1.NewAuditServiceClient(host.Conn()).ListEvents(ctx, request)
			if err != nil {
				return err
			}
			return a.show(page, func() {
				var rows [][]string
				for _, text := range slices.Backward(page.GetEvents()) {
					rows = append(rows, eventRow(text))
				}
				if a.table("No event matches.", []string{"TIME", "TYPE", "WHO", "WHAT", "RESULT"}, rows); page.GetNextCursor() != "" {
					a.notef("For older events, add --cursor %s", page.GetNextCursor())
				}
			})
		}),
	}
	request.Filter = filterFlags(command.Flags())
	command.Flags().Int32Var(&request.PageSize, "limit", 100, "how many to show, 1000 at most")
	command.Flags().StringVar(&request.Cursor, "cursor", "", "go on from an earlier next_cursor")
	return command
}

func eventRow(text []byte) []string {
	e, err := audit.ParseLine(text)
	if err != nil {
		return []string{"", "unreadable", "", err.Error(), ""}
	}
	what := e.CommandID
	if e.Method != "" {
		what = path.Base(e.Method)
	}
	what = strings.TrimSpace(what + " " + audit.Cut(string(e.Args), 80))
	result := string(e.Code)
	if e.Replayed {
		result += " (replayed)"
	}
	return []string{e.Time.Local().Format(time.DateTime), e.Type, cmp.Or(e.Token, "-"), cmp.Or(what, e.Message), cmp.Or(result, e.ApprovalID)}
}

// openEvents opens matching events as JSON Lines.
func openEvents(ctx context.Context, host *client.Client, request *ahcpv1.StreamEventsRequest) (next func() ([]byte, error), err error) {
	stream, err := ahcpv1.NewAuditServiceClient(host.Conn()).StreamEvents(ctx, request)
	return func() ([]byte, error) {
		response, err := stream.Recv()
		return response.GetLines(), err
	}, err
}

func (a *app) auditTail() *cobra.Command {
	request := &ahcpv1.StreamEventsRequest{Follow: true}
	command := &cobra.Command{
		Use:   "tail",
		Short: "Print events as they happen",
		Args:  cobra.NoArgs,
		RunE: a.withHost(asAdmin, func(ctx context.Context, host *client.Client, _ []string) error {
			next, err := openEvents(ctx, host, request)
			for err == nil {
				var lines []byte
				lines, err = next()
				for text := range bytes.Lines(lines) {
					if a.json {
						a.printJSON(bytes.TrimSpace(text))
					} else {
						a.table("", nil, [][]string{eventRow(text)})
					}
				}
			}
			return untilStopped(ctx, err)
		}),
	}
	request.Filter = filterFlags(command.Flags())
	return command
}

func (a *app) auditExport() *cobra.Command {
	request := &ahcpv1.StreamEventsRequest{}
	command := &cobra.Command{
		Use:   "export",
		Short: "Print the trail as JSON Lines. Unfiltered, it can be verified anywhere",
		Args:  cobra.NoArgs,
		RunE: a.withHost(asAdmin, func(ctx context.Context, host *client.Client, _ []string) error {
			// An envelope among the events would spoil the export.
			a.json = false
			next, err := openEvents(ctx, host, request)
			if err == nil {
				_, err = io.Copy(a.stdout, wire.ReadChunks(nil, next))
			}
			if err != nil {
				return fmt.Errorf("the export is not whole: %w", err)
			}
			return nil
		}),
	}
	request.Filter = filterFlags(command.Flags())
	return command
}
