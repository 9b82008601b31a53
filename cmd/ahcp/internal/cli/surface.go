package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ahcp-mesh/ahcp/client"
	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
)

func (a *app) surfaceCommand() *cobra.Command {
	return group("surface", "Publish and inspect surfaces", a.surfacePublish(), a.surfaceList())
}

func (a *app) surfacePublish() *cobra.Command {
	return &cobra.Command{
		Use:   "publish FILE",
		Short: "Validate a package and make it the active revision of its surface",
		Args:  cobra.ExactArgs(1),
		RunE: a.withHost(asAdmin, func(ctx context.Context, host *client.Client, words []string) error {
			document, err := a.readText(words[0])
			if err != nil {
				return err
			}
			published, err := ahcpv1.NewRegistryServiceClient(host.Conn()).PublishSurface(ctx, &ahcpv1.PublishSurfaceRequest{Document: document})
			if err != nil {
				return err
			}
			return a.show(published, func() { a.printf("%s is at %s\n", published.GetName(), published.GetRevision()) })
		}),
	}
}

func (a *app) surfaceList() *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the published surfaces",
		Args:  cobra.NoArgs,
		RunE: a.withHost(asAdmin, func(ctx context.Context, host *client.Client, _ []string) error {
			surfaces, err := ahcpv1.NewRegistryServiceClient(host.Conn()).ListSurfaces(ctx, &ahcpv1.ListSurfacesRequest{})
			if err != nil {
				return err
			}
			return a.show(surfaces, func() { a.printSurfaces(surfaces) })
		}),
	}
}

func (a *app) printSurfaces(surfaces *ahcpv1.ListSurfacesResponse) {
	var rows [][]string
	for _, s := range surfaces.GetSurfaces() {
		rows = append(rows, []string{s.GetName(), s.GetSoftware(), fmt.Sprint(s.GetCommands()), fmt.Sprint(s.GetExecutors())})
	}
	a.table("No surface is published.", []string{"SURFACE", "SOFTWARE", "COMMANDS", "EXECUTORS"}, rows)
}
