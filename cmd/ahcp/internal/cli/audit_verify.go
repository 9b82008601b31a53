package cli

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/ahcp-mesh/ahcp/client"
	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/audit"
	"github.com/ahcp-mesh/ahcp/internal/home"
	"github.com/ahcp-mesh/ahcp/internal/wire"
)

func (a *app) auditCheckpoint() *cobra.Command {
	return &cobra.Command{
		Use:   "checkpoint",
		Short: "Print how far the trail reaches now. Keep it elsewhere, to show later that no tail was cut",
		Args:  cobra.NoArgs,
		RunE: a.withHost(asAdmin, func(ctx context.Context, host *client.Client, _ []string) error {
			response, err := ahcpv1.NewAuditServiceClient(host.Conn()).GetCheckpoint(ctx, &ahcpv1.GetCheckpointRequest{})
			if err == nil {
				a.printJSON(response.GetDocument())
			}
			return err
		}),
	}
}

// verification is what a trail is checked against: the key that is trusted, and the heads that must be there.
type verification struct {
	audit.Checkpoint
	keyText, checkpointFile string
}

func (a *app) auditVerify() *cobra.Command {
	var v verification
	live := a.withHost(asAdmin, func(ctx context.Context, host *client.Client, _ []string) error {
		if err := v.ask(ctx, host, true); err != nil {
			return err
		}
		next, err := openEvents(ctx, host, &ahcpv1.StreamEventsRequest{})
		if err != nil {
			return err
		}
		return a.verifyTrail(wire.ReadChunks(nil, next), v.Checkpoint)
	})
	askKey := a.withHost(asAdmin, func(ctx context.Context, host *client.Client, _ []string) error { return v.ask(ctx, host, false) })
	command := &cobra.Command{
		Use:   "verify [FILE]",
		Short: "Check that no event was edited, removed or moved, in the host's trail or in an export",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, words []string) error {
			a.ran = true
			if err := v.load(a, len(words) > 0); err != nil {
				return err
			}
			if len(words) == 0 {
				return live(command, words)
			}
			if v.PublicKey == nil {
				if err := askKey(command, words); err != nil {
					return fmt.Errorf("the host's public key is needed, from --key or --checkpoint: %w", err)
				}
			}
			trail, err := a.openText(words[0])
			if err != nil {
				return err
			}
			defer trail.Close()
			return a.verifyTrail(trail, v.Checkpoint)
		},
	}
	command.Flags().StringVar(&v.checkpointFile, "checkpoint", "", "the `file` of an earlier checkpoint, whose events must still be there")
	command.Flags().StringVar(&v.keyText, "key", "", "the host's public key in base64, as in keys/audit.pub (default: the checkpoint's, or the host's)")
	return command
}

// load reads what the flags name. An export is checked against the local host's key file if they name no key.
func (v *verification) load(a *app, export bool) (err error) {
	if v.checkpointFile != "" {
		text, err := a.readText(v.checkpointFile)
		if err != nil {
			return err
		}
		if v.Checkpoint, err = audit.ParseCheckpoint(text); err != nil {
			return fmt.Errorf("%s: %w", v.checkpointFile, err)
		}
	}
	if dir, err := home.Find(); err == nil && export && v.keyText == "" && v.PublicKey == nil && os.Getenv("AHCP_ADDR") == "" {
		// Without the file, the host is asked.
		v.keyText, _ = home.Read(dir.Key("audit.pub"))
	}
	if v.keyText != "" {
		if v.PublicKey, err = base64.StdEncoding.DecodeString(v.keyText); err != nil {
			return usageError{fmt.Errorf("the key is not base64: %w", err)}
		}
	}
	return nil
}

// ask takes the host's key unless one is trusted already, and with heads also the places that the host says that its chains reach.
func (v *verification) ask(ctx context.Context, host *client.Client, heads bool) error {
	response, err := ahcpv1.NewAuditServiceClient(host.Conn()).GetCheckpoint(ctx, &ahcpv1.GetCheckpointRequest{})
	if err != nil {
		return err
	}
	now, err := audit.ParseCheckpoint(response.GetDocument())
	if v.PublicKey == nil {
		v.PublicKey = now.PublicKey
	}
	if heads {
		v.Heads = append(v.Heads, now.Heads...)
	}
	return err
}

func (a *app) verifyTrail(trail io.Reader, against audit.Checkpoint) error {
	report, err := audit.Verify(trail, against.PublicKey, against.Heads)
	if err != nil {
		return err
	}
	err = a.showValue(report, func() {
		for _, problem := range report.Problems {
			a.printf("%s\n", problem)
		}
		if !report.OK {
			a.printf("The trail is NOT intact.\n")
			return
		}
		a.printf("The trail is intact. Events: %d. Chains: %d.\n", report.Events, report.Chains)
		if !report.RetainedSince.IsZero() {
			a.printf("Retention removed what was stored before %s.\n", report.RetainedSince.Local().Format(time.DateTime))
		}
	})
	if err != nil {
		return err
	}
	return failedIf(!report.OK)
}
