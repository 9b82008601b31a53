package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/ahcp-mesh/ahcp/client"
	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/home"
	"github.com/ahcp-mesh/ahcp/internal/wire"
)

func (a *app) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "Show the running host and its surfaces",
		Args:  cobra.NoArgs,
		RunE: a.withHost(asAdmin, func(ctx context.Context, host *client.Client, _ []string) error {
			status, err := ahcpv1.NewHostServiceClient(host.Conn()).GetStatus(ctx, &ahcpv1.GetStatusRequest{})
			if err != nil {
				return err
			}
			surfaces, err := ahcpv1.NewRegistryServiceClient(host.Conn()).ListSurfaces(ctx, &ahcpv1.ListSurfacesRequest{})
			if err != nil {
				return err
			}
			statusJSON, statusErr := wire.JSON(status, nil)
			surfacesJSON, surfacesErr := wire.JSON(surfaces, nil)
			if err := errors.Join(statusErr, surfacesErr); err != nil {
				return err
			}
			both := jsontext.Value(fmt.Appendf(nil, `{"running":true,%s,%s`, statusJSON[1:len(statusJSON)-1], surfacesJSON[1:]))
			return a.showValue(both, func() {
				a.printStatus(status)
				a.printf("\n")
				a.printSurfaces(surfaces)
			})
		}),
	}
}

func (a *app) printStatus(status *ahcpv1.GetStatusResponse) {
	network := "public addresses"
	if status.GetOnlyAllowedHosts() {
		network = "the demo site"
	}
	a.table("", nil, [][]string{
		{"Host", fmt.Sprintf("%s, process %d, running since %s", status.GetVersion(), status.GetPid(), localTime(status.GetStartedAt()))},
		{"HTTP and MCP", status.GetHttp()},
		{"gRPC", status.GetGrpc()},
		{"Mode", status.GetMode()},
		{"Agents can reach", listOr(append([]string{network}, status.GetAllowedHosts()...), "")},
	})
}

func (a *app) stopCommand() *cobra.Command {
	stop := a.withHost(asAdmin, func(ctx context.Context, host *client.Client, _ []string) error {
		_, err := ahcpv1.NewHostServiceClient(host.Conn()).Stop(ctx, &ahcpv1.StopRequest{})
		return err
	})
	return &cobra.Command{
		Use:   "stop",
		Short: "Let the host finish its calls, close its browsers and exit",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, args []string) error {
			a.ran = true
			dir, err := home.Find()
			if err != nil {
				return err
			}
			local := os.Getenv("AHCP_ADDR") == ""
			if local && !dir.Occupied() {
				return a.showValue(map[string]bool{"stopped": false}, func() { a.printf("No host is running.\n") })
			}
			stopping, _ := dir.Running()
			if err := stop(command, args); err != nil {
				return err
			}
			if local {
				if err := awaitExit(command.Context(), dir, stopping.PID); err != nil {
					return err
				}
			}
			return a.showValue(map[string]bool{"stopped": true}, func() { a.printf("Stopped.\n") })
		},
	}
}

// awaitExit waits until a host has let go of its folder. A client may have started another at once.
func awaitExit(ctx context.Context, dir home.Dir, pid int) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for dir.Occupied() {
		if next, running := dir.Running(); running && next.PID != pid {
			break
		}
		select {
		case <-ctx.Done():
			return errors.New("the host, process " + strconv.Itoa(pid) + ", is still stopping")
		case <-time.After(startPoll):
		}
	}
	return nil
}

func (a *app) allowCommand() *cobra.Command {
	request := &ahcpv1.AllowHostRequest{}
	command := &cobra.Command{
		Use:     "allow HOST[:PORT]|CIDR",
		Short:   "Let agents reach a destination that the network guard refuses, from now on",
		Example: "  ahcp allow localhost:3000\n  ahcp allow localhost:3000 --remove",
		Args:    cobra.ExactArgs(1),
		RunE: a.withHost(asAdmin, func(ctx context.Context, host *client.Client, words []string) error {
			request.Host = words[0]
			response, err := ahcpv1.NewHostServiceClient(host.Conn()).AllowHost(ctx, request)
			if err != nil {
				return err
			}
			return a.show(response, func() { a.printf("Exceptions to the network guard: %s\n", listOr(response.GetAllowedHosts(), "none")) })
		}),
	}
	command.Flags().BoolVar(&request.Remove, "remove", false, "take the exception away")
	return command
}
