package cli

import (
	"cmp"
	"context"
	"io"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/ahcp-mesh/ahcp/client"
	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/mcpserver"
	"github.com/ahcp-mesh/ahcp/internal/toolcall"
	"github.com/ahcp-mesh/ahcp/surface"
)

func (a *app) mcpCommand() *cobra.Command {
	var tools []string
	var names string
	host := &lastingHost{}
	host.Remote = host.call
	command := &cobra.Command{
		Use:   "mcp",
		Short: "Serve the host's commands as MCP tools on standard input and output",
		Args:  cobra.NoArgs,
		RunE: a.action(func(ctx context.Context, _ []string) error {
			selection, err := mcpserver.ParseSelection(tools, names)
			if err != nil {
				return usageError{err}
			}
			// Standard output belongs to the protocol, so a failure is reported on standard error alone.
			a.json = false
			if _, err := host.reconnect(ctx); err != nil {
				return err
			}
			defer func() { host.current().Close() }()
			server := mcpserver.New(func(*mcp.RequestExtra) mcpserver.Host { return host }, selection)
			return untilStopped(ctx, server.Run(ctx, &mcp.StdioTransport{MaxLineLength: maxText}))
		}),
	}
	command.Flags().StringSliceVar(&tools, "tools", nil, `list each command that matches a glob as a tool, or "all"`)
	command.Flags().StringVar(&names, "names", "", `"dotted" lists commands under their ids`)
	command.Flags().StringVar(&host.session, "session", "", `the session of a call that names none (default "default")`)
	return command
}

// untilStopped returns nil for work that was meant to go on until the user stopped it, and was.
func untilStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil //nolint:nilerr // the error is that of being stopped
	}
	return err
}

// lastingHost outlasts the local host: an MCP client keeps this process for days, in which the host may stop or move.
type lastingHost struct {
	toolcall.Remote
	session string

	mu     sync.Mutex
	client *client.Client
	target target
}

func (h *lastingHost) current() *client.Client {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.client
}

// reconnect finds the host again, starting it if need be, and returns the connection to it.
func (h *lastingHost) reconnect(ctx context.Context) (*client.Client, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	found, err := locate(ctx, asAgent)
	if err != nil || found == h.target {
		return h.client, err
	}
	fresh, err := client.New(found.addr, found.token)
	if err != nil {
		return nil, err
	}
	if h.client != nil {
		h.client.Close()
	}
	h.client, h.target = fresh, found
	return fresh, nil
}

// moved returns a new connection if a failure says that nothing ran and the host is no longer where it was.
func (h *lastingHost) moved(ctx context.Context, from *client.Client, failure error) *client.Client {
	if surface.CodeOf(failure) != surface.Unavailable {
		return nil
	}
	if fresh, err := h.reconnect(ctx); err == nil && fresh != from {
		return fresh
	}
	return nil
}

func (h *lastingHost) call(ctx context.Context, request surface.Request) surface.Envelope {
	request.Session = cmp.Or(request.Session, h.session)
	c := h.current()
	envelope := c.Call(ctx, request)
	if c = h.moved(ctx, c, envelope.Err()); c != nil {
		return c.Call(ctx, request)
	}
	return envelope
}

func (h *lastingHost) ListCommands(ctx context.Context, request *ahcpv1.ListCommandsRequest) (*ahcpv1.ListCommandsResponse, error) {
	c := h.current()
	response, err := c.ListCommands(ctx, request)
	if c = h.moved(ctx, c, err); c != nil {
		return c.ListCommands(ctx, request)
	}
	return response, err
}

func (h *lastingHost) Download(ctx context.Context, artifactID string) (surface.File, io.ReadCloser, error) {
	return h.current().Download(ctx, artifactID)
}
