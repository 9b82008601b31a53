package catalog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/ahcp-mesh/ahcp/surface"
)

const maxSuggestions = 3

// unknown is the failure of a name that resolves to nothing.
func (c *Catalog) unknown(name string, visible Visible) error {
	near := c.near(strings.ToLower(surface.ToolName(name)), visible)
	if len(near) == 0 {
		return surface.Errorf(surface.NotFound, "there is no command %q; ahcp.search finds commands by what they do", name)
	}
	return surface.Errorf(surface.NotFound, "there is no command %q; did you mean %s?", name, strings.Join(near, " or ")).With("suggestions", near)
}

// near returns the ids that are a slip away from a tool name, or that end with it.
func (c *Catalog) near(name string, visible Visible) []string {
	limit := max(2, len(name)/4)
	distances := map[string]int{}
	var ids []string
	for _, s := range c.Surfaces() {
		// Spelling is compared only within the surfaces that the name might mean, so that a miss stays cheap in a large catalog.
		prefix := strings.ToLower(surface.ToolName(s.Name))
		meant := levenshtein.ComputeDistance(prefix, name[:min(len(name), len(prefix))]) <= 2
		for _, command := range s.Commands {
			distance := limit + 1
			if len(command.ID) > len(name) && command.ID[len(command.ID)-len(name)-1] == '.' &&
				strings.EqualFold(surface.ToolName(command.ID[len(command.ID)-len(name):]), name) {
				distance = 1
			} else if meant {
				distance = levenshtein.ComputeDistance(strings.ToLower(surface.ToolName(command.ID)), name)
			}
			if distance <= limit && visible(command.ID) {
				ids, distances[command.ID] = append(ids, command.ID), distance
			}
		}
	}
	slices.SortStableFunc(ids, func(a, b string) int { return cmp.Compare(distances[a], distances[b]) })
	return ids[:min(len(ids), maxSuggestions)]
}
