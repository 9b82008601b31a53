package catalog

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"

	"github.com/ahcp-mesh/ahcp/surface"
)

type weightedWord struct {
	text   string
	weight float64
}

// weighWords lists a command's words, each with the weight of the most telling field that has it.
func (c *Command) weighWords() []weightedWord {
	var words []weightedWord
	for _, field := range []weightedWord{{c.ID, 4}, {c.Title, 3}, {strings.Join(c.HumanPaths, " "), 2}, {c.Description, 1}} {
		for _, text := range split(field.text) {
			if !slices.ContainsFunc(words, func(w weightedWord) bool { return w.text == text }) {
				words = append(words, weightedWord{text, field.weight})
			}
		}
	}
	return words
}

func split(text string) []string {
	return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// maxQueryWords bounds the cost of a search.
const maxQueryWords = 32

// Search returns the commands that keep accepts and that share a word with the query, best first.
// With an empty query it returns all that keep accepts, in order of id.
func (c *Catalog) Search(query string, keep func(*Command) bool) []*Command {
	terms := split(query)
	terms = terms[:min(len(terms), maxQueryWords)]
	var found []*Command
	scores := map[*Command]float64{}
	for _, s := range c.Surfaces() {
		if s.Name == surface.Reserved {
			continue
		}
		for _, command := range s.Commands {
			if !keep(command) {
				continue
			}
			if query == "" {
				found = append(found, command)
			} else if score := command.score(terms); score > 0 {
				found, scores[command] = append(found, command), score
			}
		}
	}
	if query != "" {
		slices.SortStableFunc(found, func(a, b *Command) int { return cmp.Compare(scores[b], scores[a]) })
	}
	return found
}

func (c *Command) score(terms []string) float64 {
	total := 0.0
	for _, term := range terms {
		best := 0.0
		for _, word := range c.words() {
			if word.text == term {
				best = max(best, word.weight)
			} else if min(len(term), len(word.text)) >= 4 && (strings.HasPrefix(word.text, term) || strings.HasPrefix(term, word.text)) {
				best = max(best, word.weight*0.75)
			}
		}
		total += best
	}
	return total
}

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
