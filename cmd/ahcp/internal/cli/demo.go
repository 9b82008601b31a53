package cli

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ahcp-mesh/ahcp/client"
	"github.com/ahcp-mesh/ahcp/internal/home"
	"github.com/ahcp-mesh/ahcp/internal/render"
	"github.com/ahcp-mesh/ahcp/services/mesh"
	"github.com/ahcp-mesh/ahcp/surface"
)

func (a *app) demoCommand() *cobra.Command {
	browser := mesh.Chrome{Headless: true}
	command := &cobra.Command{
		Use:     "demo",
		Short:   "Open, read and bookmark a page in real Chrome, offline, on a throw-away host",
		Args:    cobra.NoArgs,
		PreRunE: func(command *cobra.Command, _ []string) error { return fromEnvironment(command.LocalFlags()) },
		RunE: a.action(func(ctx context.Context, _ []string) error {
			// The demo is for reading, wherever its output goes.
			a.json = false
			if err := a.withDemoHost(ctx, browser, a.tour); err != nil {
				return err
			}
			return a.printNextSteps()
		}),
	}
	chromeFlag(command.Flags(), &browser)
	return command
}

func (a *app) withDemoHost(ctx context.Context, browser mesh.Chrome, use func(context.Context, *client.Client) error) (err error) {
	dir, err := os.MkdirTemp("", "ahcp-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	config := mesh.Config{Home: home.Dir(dir), Listen: mesh.Listen{HTTP: "127.0.0.1:0", GRPC: "127.0.0.1:0"}, Chrome: &browser}
	config.OnlyAllowedHosts, config.Logger = true, slog.New(slog.NewTextHandler(a.stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	host, err := mesh.Start(ctx, config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, host.Close()) }()
	token, err := home.Read(config.Home.Token(string(asAgent)))
	if err != nil {
		return err
	}
	agent, err := client.New(host.GRPC, token)
	if err != nil {
		return err
	}
	defer agent.Close()
	return use(ctx, agent)
}

func (a *app) tour(ctx context.Context, agent *client.Client) error {
	for _, step := range []struct{ story, command, args string }{
		{"Start Chrome, and open the demo site that is built into ahcp", "chrome.nav.open_url", `{"url":"http://demo.ahcp.test/"}`},
		{"Read the page as an agent does. Each @ref can be acted on", "chrome.page.read_structure", ""},
		{"Bookmark it", "chrome.bookmark.add", `{"title":"Demo","url":"http://demo.ahcp.test/"}`},
		{"The bookmark is in Chrome's own profile", "chrome.bookmark.list", ""},
	} {
		a.printf("# %s\n$ %s\n", step.story, commandLine(step.command, []byte(step.args)))
		started := time.Now()
		envelope := agent.Call(ctx, surface.Request{CommandID: step.command, Args: []byte(step.args)})
		if !envelope.OK {
			return envelope.Err()
		}
		text, _ := render.Envelope(envelope)
		a.printf("%s\n(%d ms)\n\n", strings.TrimSpace(text), time.Since(started).Milliseconds())
	}
	return nil
}

func (a *app) printNextSteps() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	a.printf("That host was a throw-away. The commands above also run as printed, and start a host that keeps its state.\n\nNext:\n")
	if _, err := exec.LookPath("ahcp"); err != nil {
		a.printf("  export PATH=%s:\"$PATH\"\n", shellWord(filepath.Dir(self)))
	}
	a.printf(`  ahcp search bookmark        find commands by what they do
  ahcp allow localhost:3000   let agents reach your development server
  ahcp audit list             see what they did
  ahcp stop                   stop the host

To give an agent the browser, add this to its MCP client's configuration ("ahcp mcp config" has it for each client):

%s
`, mcpClients()[0].setup(self, nil))
	return nil
}
