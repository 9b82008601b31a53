package e2e

import (
	"strings"
	"testing"

	"github.com/ahcp-mesh/ahcp/surface"
)

func TestMCPOnAPipeAnswersEveryLineBeforeItEnds(t *testing.T) {
	m := newMachine(t)
	m.serve()
	m.echo()
	lines := []string{
		"\uFEFF" + `{"jsonrpc":"2.0","id":"first","method":"initialize",` +
			`"params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"pipe","version":"1"}}}`,
		`{"jsonrpc":"2.0","method":"notifications/initialized"}`,
		"", "{bad", "[]", "{}", `{"jsonrpc":"2.0","id":{},"method":"ping"}`,
		mcpCall(surface.Request{CommandID: "echo.write", Args: []byte(`{"text":"last words"}`)}),
	}
	got := m.pipe(strings.Join(lines, "\r\n"), "mcp").ok(`"id":"first"`, `"text":"last words"`).stdout
	if strings.Count(got, `"code":-32700`) != 1 || strings.Count(got, `"code":-32600`) != 3 {
		t.Errorf("got %s", got)
	}
}
