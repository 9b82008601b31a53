package surface

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

func TestMatchAgreesWithARegularExpression(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func(alphabet string) string {
		text := make([]byte, random.IntN(7))
		for i := range text {
			text[i] = alphabet[random.IntN(len(alphabet))]
		}
		return string(text)
	}
	for range 5000 {
		glob, name := word("ab.**"), word("ab.")
		want := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(glob), `\*`, ".*") + "$").MatchString(name)
		if Match(glob, name) != want {
			t.Fatalf("Match(%q, %q) is %v", glob, name, !want)
		}
	}
}

func TestToolNamesAreShortSafeAndStable(t *testing.T) {
	long := "gitea.repository.branch_protection.update_priorities."
	for id, want := range map[string]string{
		"chrome.tab.list": "chrome_tab_list",
		"a-b.c/d é":       "a-b_c_d__",
	} {
		if got := ToolName(id); got != want {
			t.Errorf("%s is listed as %s", id, got)
		}
	}
	one, other := ToolName(long+"one"), ToolName(long+"other")
	if len(one) != 48 || one == other || !strings.HasPrefix(one, "gitea_repository_branch_protection_") {
		t.Errorf("long ids are listed as %s and %s", one, other)
	}
}
