package cli

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/surface"
)

func (a *app) surfaceDiff() *cobra.Command {
	return &cobra.Command{
		Use:   "diff [OLD] NEW",
		Short: "Name what a revision breaks, and the protections that it takes away",
		Long: `Name what a revision breaks, and the protections that it takes away. It exits with 1 if there are any.

OLD and NEW are each a file, or a published NAME[@REVISION]. OLD defaults to the active revision of NEW's surface.
Two files need no host.`,
		Args: cobra.RangeArgs(1, 2),
		RunE: func(command *cobra.Command, words []string) error {
			a.ran = true
			after, err := a.findPackage(command, words[len(words)-1], true)
			if err != nil {
				return err
			}
			old := words[0]
			if len(words) == 1 {
				if old, err = after.Name(); err != nil {
					return err
				}
			}
			before, err := a.findPackage(command, old, len(words) == 2)
			if err != nil {
				return err
			}
			return a.showChanges(surface.Diff(before, after))
		},
	}
}

// findPackage reads a file, or else asks the host. A surface's name has no dot or slash.
func (a *app) findPackage(command *cobra.Command, word string, mayBeFile bool) (*surface.Package, error) {
	var document []byte
	info, err := os.Stat(word)
	if mayBeFile && (word == "-" || strings.ContainsAny(word, `./\`) || err == nil && !info.IsDir()) {
		document, err = a.readPackage(word)
	} else {
		err = a.withRegistry(func(ctx context.Context, registry ahcpv1.RegistryServiceClient, _ []string) error {
			described, err := describeSurface(ctx, registry, word)
			document = described.GetDocument()
			return err
		})(command, nil)
	}
	if err != nil {
		return nil, err
	}
	return surface.Parse(document)
}

func (a *app) showChanges(changes []surface.Change) error {
	breaking := slices.ContainsFunc(changes, surface.Change.NeedsConsent)
	err := a.showValue(map[string]any{"breaking": breaking, "changes": changes}, func() {
		for _, change := range changes {
			a.printf("%s\n", oneLine(change.String()))
		}
		if breaking {
			a.printf("Publishing it needs --allow-breaking.\n")
		} else if len(changes) == 0 {
			a.printf("Nothing changes for callers.\n")
		}
	})
	if err != nil {
		return err
	}
	return failedIf(breaking)
}
