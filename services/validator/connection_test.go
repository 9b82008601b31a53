package validator_test

import (
	"strings"
	"testing"

	"github.com/ahcp-mesh/ahcp/services/validator"
)

func TestAConnectionHoldsNoCredentialAndFitsItsCommands(t *testing.T) {
	const url, get = `"url": "http://127.0.0.1:1"`, `"kind": "http", "method": "GET", `
	for want, parts := range map[string][2]string{
		"":                           {url + `, "headers": {"Authorization": "Bearer {env:KEY}", "X-Version": "2"}`, get + `"path": "/a"`},
		"credential is written":      {url + `, "headers": {"Authorization": "Bearer hush"}`, get + `"path": "/a"`},
		"user name or password":      {`"url": "http://me:hush@127.0.0.1:1"`, get + `"path": "/a"`},
		`needs a "url"`:              {`"address": "127.0.0.1:1"`, get + `"path": "/a"`},
		"no parameter fills {id}":    {url, get + `"path": "/a/{id}"`},
		`must begin with "/"`:        {url, get + `"path": "@other.example/a"`},
		"may not set the header":     {url, get + `"path": "/a", "parameters": [{"name": "host", "in": "header", "arg": "text"}]`},
		`names no "tool"`:            {url, `"kind": "mcp"`},
		"argument and an output":     {url, `"kind": "exec", "argv": ["true"], "outputs": {"text": "a"}`},
		`has no property "pictures"`: {url, `"kind": "exec", "argv": ["true"], "inputs": ["pictures"]`},
	} {
		document := notes("/connection", "{"+parts[0]+"}", "/commands/0/implementation", "{"+parts[1]+"}")
		report, _ := validator.Validate(document, validator.Options{})
		if said := strings.Join(report.Errors, "\n"); report.OK != (want == "") || !strings.Contains(said, want) ||
			strings.Contains(said, "hush") {
			t.Errorf("%s gave %q; want %q", parts, said, want)
		}
	}
}
