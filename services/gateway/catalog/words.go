package catalog

import (
	"strings"
	"sync"
	"unicode"

	"github.com/kljensen/snowball/english"
)

// split returns the words of a text in lower case. "getUserRepos" is three words, as imported ids need.
func split(text string) []string {
	var words []string
	var word []rune
	afterLower := false
	for _, r := range text + " " {
		inWord := unicode.IsLetter(r) || unicode.IsDigit(r)
		if len(word) > 0 && (!inWord || afterLower && unicode.IsUpper(r)) {
			words, word = append(words, string(word)), word[:0]
		}
		if afterLower = unicode.IsLower(r); inWord {
			word = append(word, unicode.ToLower(r))
		}
	}
	return words
}

// stemmer remembers the stems that it has found, since a surface uses the same words again and again.
type stemmer map[string]string

func (s stemmer) stem(word string) string {
	stem, known := s[word]
	if !known {
		stem = english.Stem(word, true)
		s[word] = stem
	}
	return stem
}

// fillers say nothing of what a person wants.
const fillers = ` a about all am an and any are as at be by can could do does for from how i if in into is it its let like make me my need of
 one or our please should so some something that the their them then there these this those to want was we were when with would you your `

func isFiller(word string) bool {
	return strings.Contains(fillers, " "+word+" ") || strings.Contains(fillers, " "+word+"\n")
}

// thesaurus lists, a line each, the words that people use for one thing in software of any kind.
const thesaurus = `add create new insert
remove delete erase discard forget drop trash uninstall
clear wipe purge erase empty reset flush
update edit change modify rename alter set
list show see view display which what available
get read fetch view see retrieve what
search find look lookup locate query google
open go visit load navigate launch browse
open new
close quit exit dismiss
stop cancel abort halt
start begin launch
resume continue unpause
reopen restore undo recover
back previous
forward next
reload refresh
enable activate allow on
disable deactivate block off
activate switch focus
duplicate clone copy
move reorder rearrange
save store keep remember
export backup dump
import restore
upload attach
run execute evaluate
choose select pick
check tick toggle
click press tap push
press hit
type enter write input fill
mute silence quiet
zoom bigger smaller larger enlarge magnify
size resize bounds maximize minimize
emulate simulate pretend fake spoof
screenshot picture image capture snapshot photo
url link address website site
page website site webpage
screen viewport view
field box input
dropdown menu combobox
dialog popup alert prompt
bookmark favorite favourite star
password login credential
setting preference option configuration
extension addon plugin
permission access
incognito private anonymous
history visited
error log warning
script javascript js code
html source markup
device phone mobile tablet
request xhr traffic
folder directory
repository repo
user account member`

// synonyms maps each stem to those of the words that may stand for it.
var synonyms = sync.OnceValue(func() map[string][]string {
	all, stems := map[string][]string{}, stemmer{}
	for line := range strings.Lines(thesaurus) {
		words := strings.Fields(line)
		for _, word := range words {
			for _, other := range words {
				if other != word {
					all[stems.stem(word)] = append(all[stems.stem(word)], stems.stem(other))
				}
			}
		}
	}
	return all
})
