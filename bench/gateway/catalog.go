package main

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/ahcp-mesh/ahcp/surface"
)

// vocabulary gives seeded words, a few of them common and most rare, as in real text.
type vocabulary struct {
	random *rand.Rand
	rank   *rand.Zipf
	nouns  []string
}

func newVocabulary() *vocabulary {
	v := &vocabulary{random: rand.New(rand.NewPCG(7, 8))}
	v.nouns = strings.Fields("user file page item order project message account report comment invoice task event folder label team")
	syllables := strings.Fields("ba con da fer gi hol ka lum mo nex or pa qui ros sta ter ul vi wor zen")
	for len(v.nouns) < 20_000 {
		word := ""
		for range 2 + v.random.IntN(3) {
			word += syllables[v.random.IntN(len(syllables))]
		}
		v.nouns = append(v.nouns, word)
	}
	v.rank = rand.NewZipf(v.random, 1.1, 2, uint64(len(v.nouns)-1))
	return v
}

func (v *vocabulary) verb() string {
	verbs := strings.Fields("list get create update delete search move export import open close share")
	return verbs[v.random.IntN(len(verbs))]
}

func (v *vocabulary) words(n int) string {
	words := make([]string, n)
	for i := range words {
		words[i] = v.nouns[v.rank.Uint64()]
	}
	return strings.Join(words, " ")
}

// query is what a person might type. One in five has a slip in it.
func (v *vocabulary) query() string {
	query := v.verb() + " the " + v.words(1+v.random.IntN(3))
	if v.random.IntN(5) == 0 {
		query += "x"
	}
	return query
}

// surface writes a package whose commands are about as large as those of an imported API.
func (v *vocabulary) surface(name string, commands int) ([]byte, error) {
	p := surface.Package{
		AHCPVersion: surface.Version, Badge: surface.BadgePartial, Software: surface.Party{Name: name}, Vendor: surface.Party{Name: "Bench"},
		Conformance: []byte("{}"),
	}
	schema := func() []byte {
		var fields []string
		for n := range 5 {
			fields = append(fields, fmt.Sprintf(`"%s_%d":{"type":"string","description":%q}`, v.words(1), n, v.words(6)))
		}
		return []byte(`{"type":"object","properties":{` + strings.Join(fields, ",") + `}}`)
	}
	for n := range commands {
		verb, noun := v.verb(), v.words(1)
		id, title := fmt.Sprintf("%s.%s%d.%s", name, noun, n, verb), verb+" a "+noun
		p.Features = append(p.Features, surface.Feature{
			ID: id, Title: title, HumanPath: "Menu → " + v.words(2) + " → " + verb, Commands: []string{id}, Sensitivity: surface.Low,
		})
		p.Commands = append(p.Commands, surface.Command{
			ID: id, Title: title, Description: verb + " " + v.words(20), Runtime: surface.Shipped,
			Implementation: []byte(`"none"`), Transport: []byte(`"http"`), InputSchema: schema(), OutputSchema: schema(),
		})
	}
	return json.Marshal(p)
}
