package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ahcp-mesh/ahcp/internal/strictjson"
)

// mcpClient is how one MCP client is told of a server.
type mcpClient struct {
	name, where string
	// write gives the text from a command line and its variables.
	write func(argv []string, env strictjson.Object) string
}

func mcpClients() []mcpClient {
	return []mcpClient{
		{"claude-desktop", "claude_desktop_config.json, under Settings → Developer", jsonSetup("mcpServers")},
		{"claude-code", "a shell", shellSetup("claude mcp add ahcp")},
		{"codex", "a shell", shellSetup("codex mcp add ahcp")},
		{"cursor", "~/.cursor/mcp.json", jsonSetup("mcpServers")},
		{"gemini", "~/.gemini/settings.json", jsonSetup("mcpServers")},
		{"vscode", ".vscode/mcp.json", jsonSetup("servers")},
	}
}

// setup passes on the variables that say which host to use, since a client does not start its servers from this shell.
// A token is left for the user to fill in, so that it is not printed.
func (c mcpClient) setup(program string, flags []string) string {
	var env strictjson.Object
	for _, name := range []string{"AGENTX_HOME", "AHCP_ADDR"} {
		if value := os.Getenv(name); value != "" {
			env.Set(name, strictjson.Quote(value))
		}
	}
	if os.Getenv("AHCP_ADDR")+os.Getenv("AHCP_TOKEN") != "" {
		env.Set("AHCP_TOKEN", strictjson.Quote("<an agent's token>"))
	}
	return c.write(append([]string{program, "mcp"}, flags...), env)
}

func jsonSetup(section string) func([]string, strictjson.Object) string {
	return func(argv []string, env strictjson.Object) string {
		var args []string
		for _, arg := range argv[1:] {
			args = append(args, string(strictjson.Quote(arg)))
		}
		server := fmt.Sprintf(`"command": %s, "args": [%s]`, strictjson.Quote(argv[0]), strings.Join(args, ", "))
		if variables := env.JSON(); len(env) > 0 && variables.Format(jsontext.SpaceAfterColon(true), jsontext.SpaceAfterComma(true)) == nil {
			server += `, "env": ` + string(variables)
		}
		return fmt.Sprintf(`{%q: {"ahcp": {%s}}}`, section, server)
	}
}

func shellSetup(command string) func([]string, strictjson.Object) string {
	return func(argv []string, env strictjson.Object) string {
		words := []string{command}
		for _, variable := range env {
			words = append(words, "--env", shellWord(variable.Name+"="+strictjson.Unquote(variable.Value)))
		}
		words = append(words, "--")
		for _, arg := range argv {
			words = append(words, shellWord(arg))
		}
		return strings.Join(words, " ")
	}
}

// mcpConfigCommand repeats, in what it prints, the flags of `ahcp mcp` that it was given.
func (a *app) mcpConfigCommand(mcpFlags *pflag.FlagSet) *cobra.Command {
	clients := mcpClients()
	return &cobra.Command{
		Use:       "config [" + strings.Join(namesOf(clients), "|") + "]",
		ValidArgs: namesOf(clients),
		Short:     "Print the set-up for the common MCP clients, or for one",
		Example:   "  ahcp mcp config\n  ahcp mcp config cursor --tools 'chrome.page.*' > ~/.cursor/mcp.json",
		Args:      cobra.MatchAll(cobra.MaximumNArgs(1), cobra.OnlyValidArgs),
		RunE: a.action(func(_ context.Context, words []string) error {
			self, err := os.Executable()
			if err != nil {
				return err
			}
			var flags []string
			mcpFlags.VisitAll(func(flag *pflag.Flag) {
				value := flag.Value.String()
				if list, ok := flag.Value.(pflag.SliceValue); ok {
					value = strings.Join(list.GetSlice(), ",")
				}
				if flag.Changed {
					flags = append(flags, "--"+flag.Name, value)
				}
			})
			if len(words) > 0 {
				a.printf("%s\n", clients[slices.Index(namesOf(clients), words[0])].setup(self, flags))
				return nil
			}
			all := map[string]map[string]string{}
			for _, c := range clients {
				all[c.name] = map[string]string{"where": c.where, "setup": c.setup(self, flags)}
			}
			return a.showValue(all, func() {
				for _, c := range clients {
					a.printf("# %s, in %s\n%s\n\n", c.name, c.where, c.setup(self, flags))
				}
			})
		}),
	}
}

func namesOf(clients []mcpClient) (names []string) {
	for _, c := range clients {
		names = append(names, c.name)
	}
	return names
}
