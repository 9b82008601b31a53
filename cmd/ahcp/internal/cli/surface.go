package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/ahcp-mesh/ahcp/client"
	"github.com/ahcp-mesh/ahcp/cmd/ahcp/internal/scaffold"
	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/surface"
)

const allowBreakingUsage = "publish it even if it breaks callers or takes away a protection"

func (a *app) surfaceCommand() *cobra.Command {
	return group("surface", "Write, publish and inspect surfaces",
		a.surfaceInit(), a.surfaceImport(), a.surfacePublish(), a.surfaceList(),
		a.surfaceShow(), a.surfaceDiff(), a.surfaceRollback(), a.surfaceRemove())
}

// withRegistry is withHost for the commands that need only the registry.
func (a *app) withRegistry(run func(context.Context, ahcpv1.RegistryServiceClient, []string) error) func(*cobra.Command, []string) error {
	return a.withHost(asAdmin, func(ctx context.Context, host *client.Client, words []string) error {
		return run(ctx, ahcpv1.NewRegistryServiceClient(host.Conn()), words)
	})
}

func (a *app) surfaceInit() *cobra.Command {
	var options scaffold.Options
	command := &cobra.Command{
		Use:   "init DIR",
		Short: "Write a first surface that validates, runs and verifies as it is",
		Args:  cobra.ExactArgs(1),
		RunE: a.action(func(_ context.Context, words []string) error {
			name, files, err := scaffold.Write(words[0], options)
			if err != nil {
				return err
			}
			return a.showValue(map[string]any{"name": name, "files": files}, func() {
				a.printf("Wrote the surface %s. Its README.md says how to run it.\n  %s\n", name, strings.Join(files, "\n  "))
			})
		}),
	}
	command.Flags().StringVar(&options.Kind, "kind", surface.KindExec, "exec, to run command-line programs, or go, for the Go SDK")
	command.Flags().StringVar(&options.Name, "name", "", "the surface's name (default: the folder's)")
	return command
}

func (a *app) surfacePublish() *cobra.Command {
	request := &ahcpv1.PublishSurfaceRequest{Activate: true}
	command := &cobra.Command{
		Use:   "publish FILE",
		Short: "Validate a package and make it the active revision of its surface",
		Args:  cobra.ExactArgs(1),
		RunE: a.withRegistry(func(ctx context.Context, registry ahcpv1.RegistryServiceClient, words []string) (err error) {
			if request.Document, err = a.readPackage(words[0]); err != nil {
				return err
			}
			published, err := registry.PublishSurface(ctx, request)
			if err != nil {
				return err
			}
			return a.show(published, func() {
				state := map[bool]string{true: "now", false: "already"}[published.GetChanged()]
				a.printActivation(published.GetName(), state, published.GetRevision(), published.GetChanges())
			})
		}),
	}
	command.Flags().BoolVar(&request.AllowBreaking, "allow-breaking", false, allowBreakingUsage)
	return command
}

func (a *app) printActivation(name, state, revision string, changes []*ahcpv1.SurfaceChange) {
	for _, c := range changes {
		change := surface.Change{Impact: surface.Impact(c.GetImpact()), Command: c.GetCommand(), Message: c.GetMessage()}
		a.printf("%s\n", oneLine(change.String()))
	}
	a.printf("%s is %s at the revision %s.\n", name, state, shortDigest(revision))
}

func shortDigest(digest string) string {
	return fmt.Sprintf("%.12s", strings.TrimPrefix(digest, "sha256:"))
}

func (a *app) surfaceList() *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the published surfaces",
		Args:  cobra.NoArgs,
		RunE: a.withRegistry(func(ctx context.Context, registry ahcpv1.RegistryServiceClient, _ []string) error {
			surfaces, err := registry.ListSurfaces(ctx, &ahcpv1.ListSurfacesRequest{})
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
		served, executors := fmt.Sprintf("%d of %d", s.GetServed(), s.GetCommands()), fmt.Sprint(s.GetExecutors())
		rows = append(rows, []string{s.GetName(), s.GetSoftware(), shortDigest(s.GetRevision()), s.GetBadge(), served, executors})
	}
	a.table("No surface is published.", []string{"SURFACE", "SOFTWARE", "REVISION", "BADGE", "COMMANDS SERVED", "EXECUTORS"}, rows)
}

// describeSurface takes NAME or NAME@REVISION.
func describeSurface(ctx context.Context, registry ahcpv1.RegistryServiceClient, word string) (*ahcpv1.DescribeSurfaceResponse, error) {
	name, revision, _ := strings.Cut(word, "@")
	return registry.DescribeSurface(ctx, &ahcpv1.DescribeSurfaceRequest{Name: name, Revision: revision})
}

func (a *app) surfaceShow() *cobra.Command {
	var onlyPackage bool
	command := &cobra.Command{
		Use:   "show NAME[@REVISION]",
		Short: "Show a surface's revisions, and what its executors serve",
		Args:  cobra.ExactArgs(1),
		RunE: a.withRegistry(func(ctx context.Context, registry ahcpv1.RegistryServiceClient, words []string) error {
			described, err := describeSurface(ctx, registry, words[0])
			if err != nil {
				return err
			}
			if !onlyPackage {
				return a.show(described, func() { a.printSurface(described) })
			}
			document := jsontext.Value(described.GetDocument())
			if err := document.Indent(jsontext.WithIndent("  ")); err != nil {
				return err
			}
			return a.showValue(document, func() { a.printf("%s\n", document) })
		}),
	}
	command.Flags().BoolVar(&onlyPackage, "package", false, "print only the package, as it was published")
	return command
}

func (a *app) printSurface(described *ahcpv1.DescribeSurfaceResponse) {
	a.printSurfaces(&ahcpv1.ListSurfacesResponse{Surfaces: []*ahcpv1.SurfaceSummary{described.GetSurface()}})
	a.printf("\nOwner: %s\nNot served: %s\n\n", described.GetSurface().GetOwner(), listOr(described.GetUnserved(), "none"))
	var rows [][]string
	for _, r := range described.GetRevisions() {
		state := map[bool]string{true: "active"}[r.GetRevision() == described.GetSurface().GetRevision()]
		rows = append(rows, []string{shortDigest(r.GetRevision()), localTime(r.GetPublishedAt()), r.GetPublishedBy(), state})
	}
	a.table("", []string{"REVISION", "PUBLISHED", "BY", ""}, rows)
}

func (a *app) surfaceRollback() *cobra.Command {
	return &cobra.Command{
		Use:   "rollback NAME[@REVISION]",
		Short: "Go back to the revision that the active one replaced, or to another",
		Args:  cobra.ExactArgs(1),
		RunE: a.withRegistry(func(ctx context.Context, registry ahcpv1.RegistryServiceClient, words []string) error {
			name, revision, _ := strings.Cut(words[0], "@")
			back, err := registry.RollBackSurface(ctx, &ahcpv1.RollBackSurfaceRequest{Name: name, Revision: revision})
			if err != nil {
				return err
			}
			return a.show(back, func() { a.printActivation(name, "back", back.GetRevision(), back.GetChanges()) })
		}),
	}
}

func (a *app) surfaceRemove() *cobra.Command {
	return &cobra.Command{
		Use:   "remove NAME",
		Short: "Delete a surface with all its revisions, and stop its executors",
		Args:  cobra.ExactArgs(1),
		RunE: a.withRegistry(func(ctx context.Context, registry ahcpv1.RegistryServiceClient, words []string) error {
			removed, err := registry.RemoveSurface(ctx, &ahcpv1.RemoveSurfaceRequest{Name: words[0]})
			if err != nil {
				return err
			}
			return a.show(removed, func() { a.printf("Removed %s. The workspaces of its sessions are kept.\n", words[0]) })
		}),
	}
}
