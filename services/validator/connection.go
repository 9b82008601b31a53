package validator

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/surface"
)

// checkConnection checks that a package says where its upstream is, and holds none of its credentials.
func (c *check) checkConnection() {
	if c.Connection == nil {
		return
	}
	c.checkSpelling("/connection", "/$defs/connection")
	if _, err := surface.ParseURL(c.Connection.URL); err != nil && c.Connection.URL != "" {
		c.fail("/connection/url", err.Error(), `Write the address alone, and put credentials in "headers" as {env:NAME} or {file:PATH}.`)
	}
	for i, values := range []map[string]string{c.Connection.Headers, c.Connection.Query, c.Connection.Env} {
		for _, name := range slices.Sorted(maps.Keys(values)) {
			at := pointer("/connection/%s", []string{"headers", "query", "env"}[i]).AppendToken(name)
			secret := surface.MatchAny([]string{"*authorization", "*token", "*key", "*secret", "*password"}, strings.ToLower(name))
			if secret && !surface.HasCredential(values[name]) {
				c.fail(at, "a credential is written in the package, which every agent can read", "Write {env:NAME} or {file:PATH} in its place.")
			}
		}
	}
}

func (c *check) checkRemote(at jsontext.Pointer, command *surface.Command) {
	if c.Connection == nil {
		c.warn(at+"/implementation/kind", `the package has no "connection", so the command needs an executor of its own`,
			`"ahcp surface import" writes a package that an adapter runs.`)
		return
	}
	c.checkSpelling(at+"/implementation", "/$defs/remote")
	remote, err := command.Remote()
	if err != nil {
		c.fail(at+"/implementation", err.Error(), "Follow the description of the adapters.")
		return
	}
	if lacks := c.Connection.Lacks(remote.Kind); lacks != "" {
		c.fail(at+"/implementation/kind", fmt.Sprintf("the %s adapter needs %s", remote.Kind, lacks), `Add it to "connection".`)
	}
	for i, parameter := range remote.Parameters {
		name := cmp.Or(parameter.Arg, parameter.Name)
		if _, declared := surface.Lookup(c.value, (at + "/input_schema/properties").AppendToken(name)); !declared {
			c.warn(pointer("%s/implementation/parameters/%d", at, i), fmt.Sprintf("input_schema has no property %q", name),
				"Add it, or remove the parameter.")
		}
	}
}
