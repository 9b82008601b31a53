package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"

	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/services/mesh"
	"github.com/ahcp-mesh/ahcp/services/mesh/meshtest"
)

// With -v this prints the figures in docs/mcp.md, and each query whose answer is not first.
func TestSearchFindsChromesCommandsByWhatAPersonWouldType(t *testing.T) {
	h := meshtest.Start(t, mesh.Config{Chrome: &mesh.Chrome{}})
	search := func(query string) (ids []string) {
		found, err := h.Agent.ListCommands(t.Context(), &ahcpv1.ListCommandsRequest{Query: query, PageSize: 10})
		must(t, err)
		for _, c := range found.GetCommands() {
			ids = append(ids, strings.TrimPrefix(c.GetId(), "chrome."))
		}
		return ids
	}
	for file, floor := range map[string]float64{"queries-tuning.tsv": 0.9, "queries-held-out.tsv": 0.7} {
		text, err := os.ReadFile("testdata/" + file)
		must(t, err)
		var queries, first, top5, top10 float64
		for line := range strings.Lines(string(text)) {
			query, answers, ok := strings.Cut(strings.TrimSpace(line), "\t")
			if !ok {
				continue
			}
			found := search(query)
			rank := slices.IndexFunc(found, func(id string) bool { return slices.Contains(strings.Fields(answers), id) })
			for within, count := range map[int]*float64{1: &first, 5: &top5, 10: &top10} {
				if rank >= 0 && rank < within {
					*count++
				}
			}
			if queries++; rank != 0 {
				t.Logf("%q wants %s, at %d of %v", query, answers, rank+1, found[:min(len(found), 4)])
			}
		}
		t.Logf("%s: %.0f queries; first %.2f, in the first five %.2f, in the first ten %.2f", file, queries, first/queries, top5/queries, top10/queries)
		if !(top5/queries >= floor) {
			t.Errorf("%s: only %.2f are in the first five", file, top5/queries)
		}
	}
	for query, want := range map[string]string{"chrome.tab.list": "tab.list", "chrome_tab_list": "tab.list", "undo closing a tab": "tab.reopen"} {
		if found := search(query); len(found) == 0 || found[0] != want {
			t.Errorf("%q gives %v", query, found)
		}
	}
}
