package catalog

import (
	"math"
	"slices"
	"sort"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/ahcp-mesh/ahcp/surface"
)

// How much a word counts in each place, and a synonym or a respelling beside the word that was typed.
const (
	weightID = 3.0
	// The last segment of an id is usually the verb, and counts twice.
	weightAction      = 2.0
	weightTitle       = 3.0
	weightHumanPath   = 0.7
	weightDescription = 1.2
	weightSynonym     = 0.7
	weightRespelling  = 0.6
	// maxQueryWords bounds the cost of a search.
	maxQueryWords = 12
)

// index finds a surface's commands by the stems of their words.
type index map[string][]posting

type posting struct {
	// command is a place in Surface.Commands.
	command int32
	weight  float32
}

func newIndex(commands []*Command) index {
	all, stems := index{}, stemmer{}
	weights := map[string]float64{}
	for i, c := range commands {
		clear(weights)
		add := func(text string, weight float64, usual int) {
			words := slices.DeleteFunc(split(text), isFiller)
			// A word says less of a long text than of a short one.
			weight /= 0.7 + 0.3*float64(len(words))/float64(usual)
			var seen []string
			for _, word := range words[:min(len(words), 100)] {
				if stem := stems.stem(word); !slices.Contains(seen, stem) {
					seen, weights[stem] = append(seen, stem), weights[stem]+weight
				}
			}
		}
		add(c.ID, weightID, 3)
		add(c.ID[strings.LastIndexByte(c.ID, '.')+1:], weightAction, 1)
		add(c.Title, weightTitle, 3)
		add(strings.Join(c.HumanPaths, " "), weightHumanPath, 6)
		add(c.Description, weightDescription, 12)
		for stem, weight := range weights {
			// As in BM25, finding a word again adds less and less, so that matching one more word of a query counts for more.
			all[stem] = append(all[stem], posting{int32(i), float32(weight / (weight + 3))})
		}
	}
	return all
}

// reading is one way to read a word of a query, and what a match on it is worth.
type reading struct {
	stem  string
	worth float32
}

// Search returns the best limit of the commands that keep accepts, best first. It ranks by the words that they share with
// the query, rare ones counting for more, and takes synonyms and slips of spelling for a word at a discount.
func (c *Catalog) Search(query string, limit int, keep func(*Command) bool) []*Command {
	surfaces := c.published()
	var words [][]reading
	for _, word := range queryWords(query) {
		words = append(words, readings(word, surfaces))
	}
	type hit struct {
		command *Command
		score   float32
	}
	var best []hit
	var totals, ofWord []float32
	for _, s := range surfaces {
		totals, ofWord = zeros(totals, len(s.Commands)), zeros(ofWord, len(s.Commands))
		for _, word := range words {
			s.index.score(word, ofWord, totals)
		}
		for i, score := range totals {
			if score > 0 && (len(best) < limit || score > best[limit-1].score) && keep(s.Commands[i]) {
				at := sort.Search(len(best), func(j int) bool { return best[j].score < score })
				best = slices.Insert(best[:min(len(best), limit-1)], at, hit{s.Commands[i], score})
			}
		}
	}
	var found []*Command
	// Whoever types a command's id wants that command.
	if named, err := c.find(strings.TrimSpace(query)); err == nil && named != nil && keep(named) && named.Surface.Name != surface.Reserved {
		found = append(found, named)
	}
	for _, h := range best {
		if len(found) == 0 || found[0] != h.command {
			found = append(found, h.command)
		}
	}
	return found[:min(len(found), limit)]
}

func zeros(reuse []float32, n int) []float32 {
	reuse = slices.Grow(reuse[:0], n)[:n]
	clear(reuse)
	return reuse
}

// score adds to each command's total the worth of its best reading of a word. It leaves scratch as it found it: zeros.
func (x index) score(word []reading, scratch, totals []float32) {
	for _, r := range word {
		for _, p := range x[r.stem] {
			scratch[p.command] = max(scratch[p.command], p.weight*r.worth)
		}
	}
	for i, worth := range scratch {
		totals[i] += worth
	}
	clear(scratch)
}

func queryWords(query string) []string {
	words := split(query[:min(len(query), 1000)])
	if telling := slices.DeleteFunc(slices.Clone(words), isFiller); len(telling) > 0 {
		words = telling
	}
	return words[:min(len(words), maxQueryWords)]
}

func readings(word string, surfaces []*Surface) []reading {
	total := 0
	for _, s := range surfaces {
		total += len(s.Commands)
	}
	frequency := func(stem string) (n int) {
		for _, s := range surfaces {
			n += len(s.index[stem])
		}
		return n
	}
	rarity := func(n int) float64 { return math.Log(1 + (float64(total-n)+0.5)/(float64(n)+0.5)) }

	stem := stemmer{}.stem(word)
	own := frequency(stem)
	all := []reading{{stem, float32(rarity(own))}}
	others, weight := synonyms()[stem], weightSynonym
	if own == 0 && len(others) == 0 {
		others, weight = respellings(stem, surfaces), weightRespelling
	}
	for _, other := range others {
		// A rare synonym must not count for more than the common word that was typed.
		all = append(all, reading{other, float32(weight * rarity(max(own, frequency(other))))})
	}
	return all
}

// respellings returns a few stems that an unknown one may be a slip for, or the start of.
func respellings(stem string, surfaces []*Surface) []string {
	var found []string
	if len(stem) < 4 {
		return nil
	}
	slips := 1 + min(1, len(stem)/6)
	tried := map[string]bool{}
	for _, s := range surfaces {
		// Few slips are in the first two letters.
		start, _ := slices.BinarySearch(s.stems, stem[:2])
		for _, other := range s.stems[start:] {
			if !strings.HasPrefix(other, stem[:2]) {
				break
			} else if len(found) == 8 {
				return found
			}
			near := len(other) >= len(stem)-slips && len(other) <= len(stem)+slips
			if begins := strings.HasPrefix(other, stem); (begins || near) && !tried[other] {
				if tried[other] = true; begins || levenshtein.ComputeDistance(stem, other) <= slips {
					found = append(found, other)
				}
			}
		}
	}
	return found
}
