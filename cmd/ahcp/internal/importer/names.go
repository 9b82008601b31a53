package importer

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/ahcp-mesh/ahcp/surface"
)

func checkName(name string) error {
	if !regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,39}$`).MatchString(name) || name == surface.Reserved {
		return fmt.Errorf(`%q cannot name a surface: use up to 40 letters, digits, "_" and "-", other than %q`, name, surface.Reserved)
	}
	return nil
}

var (
	// word is a plural acronym, an acronym, or a word with at most one capital.
	word = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[A-Z]{2,}s\b|[A-Z]+[0-9]*\b|[A-Z]?[a-z0-9]+`) })
	// capital begins a word that follows another without a break.
	capital = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[A-Z](?:s[a-z]|[a-rt-z])`) })
	rising  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`([a-z])([A-Z])`) })
)

// snake joins the words of a name with "_", in lower case: "listUserIDs" is "list_user_ids". Accents and other scripts are dropped.
func snake(name string) string {
	name = strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Mn, r) {
			return -1
		}
		return r
	}, norm.NFD.String(name))
	name = strings.NewReplacer("_", " ", "OAuth", "Oauth").Replace(name)
	name = capital().ReplaceAllString(rising().ReplaceAllString(name, "$1 $2"), " $0")
	return strings.ToLower(strings.Join(word().FindAllString(name, -1), "_"))
}

// dotted is snake for a name whose dots and slashes set groups apart: "repos/list-tags" is "repos.list_tags".
func dotted(name string) string {
	var segments []string
	for segment := range strings.FieldsFuncSeq(name, func(r rune) bool { return r == '.' || r == '/' }) {
		if segment = snake(segment); segment != "" {
			segments = append(segments, segment)
		}
	}
	return strings.Join(segments, ".")
}

// assignIDs gives each operation the id that it had, or else the best that no other wants. When two want one, neither gets it,
// so that the order of the source does not matter. Ids count as equal if their MCP tool names are.
func assignIDs(name string, operations []operation, earlier map[string]string) []string {
	taken := map[string]bool{}
	for _, id := range earlier {
		taken[surface.ToolName(id)] = true
	}
	ids, wishes := make([]string, len(operations)), make([][]string, len(operations))
	for i, op := range operations {
		for _, wish := range slices.Compact(slices.DeleteFunc(slices.Clone(op.ids), func(id string) bool { return id == "" })) {
			wishes[i] = append(wishes[i], strings.TrimRight(fmt.Sprintf("%s.%.180s", name, wish), "._"))
		}
		digest := sha256.Sum256([]byte(op.source))
		ids[i], wishes[i] = earlier[op.source], append(wishes[i], fmt.Sprintf("%s_%x", append(wishes[i], name+".op")[0], digest[:4]))
	}
	for slices.Contains(ids, "") {
		wanted := map[string]int{}
		for i := range ids {
			if ids[i] == "" {
				wanted[surface.ToolName(wishes[i][0])]++
			}
		}
		for i := range ids {
			switch tool := surface.ToolName(wishes[i][0]); {
			case ids[i] != "":
			case len(wishes[i]) == 1 || wanted[tool] == 1 && !taken[tool]:
				ids[i], taken[tool] = wishes[i][0], true
			default:
				wishes[i] = wishes[i][1:]
			}
		}
	}
	return ids
}
