package cli

import (
	"cmp"
	"context"
	"os"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"
	"google.golang.org/grpc"

	"github.com/ahcp-mesh/ahcp/client"
	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/mcpserver"
	"github.com/ahcp-mesh/ahcp/internal/toolcall"
	"github.com/ahcp-mesh/ahcp/internal/tools"
	"github.com/ahcp-mesh/ahcp/internal/wire"
	"github.com/ahcp-mesh/ahcp/surface"
)

func (a *app) mcpCommand() *cobra.Command {
	var globs []string
	var names, schemas string
	host := &lastingHost{}
	command := &cobra.Command{
		Use:   "mcp",
		Short: "Serve the host's commands as MCP tools on standard input and output",
		Args:  cobra.NoArgs,
		RunE: a.action(func(ctx context.Context, _ []string) error {
			selection, err := tools.ParseSelection(globs, names, schemas)
			if err != nil {
				return usageError{err}
			}
			// Standard output belongs to the protocol, so a failure is reported on standard error alone.
			a.json = false
			return untilStopped(ctx, host.serveMCP(ctx, selection))
		}),
	}
	flags := command.PersistentFlags()
	flags.StringSliceVar(&globs, "tools", nil, `list each command that matches a glob as a tool, or "all"`)
	flags.StringVar(&names, "names", "", `"dotted" lists commands under their ids`)
	flags.StringVar(&schemas, "schemas", "", `"exact" lists input schemas as their vendors wrote them`)
	flags.StringVar(&host.session, "session", "", `the session of a call that names none (default "default")`)
	command.AddCommand(a.mcpConfigCommand(flags))
	return command
}

// untilStopped returns nil for work that was meant to go on until the user stopped it, and was.
func untilStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil //nolint:nilerr // the error is that of being stopped
	}
	return err
}

// lastingHost outlasts the local host: an MCP client keeps this process for days, in which the host may stop.
type lastingHost struct {
	session string

	mu     sync.Mutex
	client *client.Client
	target target
}

func (h *lastingHost) serveMCP(ctx context.Context, selection tools.Selection) error {
	if _, err := h.reconnect(ctx); err != nil {
		return err
	}
	defer func() { h.current().Close() }()
	server := mcpserver.New(mcpserver.Config{HostFor: func(*mcp.RequestExtra) mcpserver.Host {
		return mcpserver.Host{Caller: toolcall.Remote(h.call), Conn: h, Selection: selection}
	}})
	ctx, stop := context.WithCancel(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer stop()
	// The watch is open before the first list is given, so that no change falls between them.
	stream := h.openWatch(ctx)
	watching.Go(func() { h.followChanges(ctx, stream, server.ToolsChanged) })
	return server.Run(ctx, mcpserver.Stdio(os.Stdin, os.Stdout, maxText))
}

// openWatch returns nil if the host does not take the watch.
func (h *lastingHost) openWatch(ctx context.Context) ahcpv1.DiscoveryService_WatchCommandsClient {
	stream, err := ahcpv1.NewDiscoveryServiceClient(h).WatchCommands(ctx, &ahcpv1.WatchCommandsRequest{})
	if err != nil {
		return nil
	}
	if header, _ := stream.Header(); header == nil {
		return nil
	}
	return stream
}

// followChanges calls changed for each change of the commands, and after each gap in the watch. It never starts the host.
func (h *lastingHost) followChanges(ctx context.Context, stream ahcpv1.DiscoveryService_WatchCommandsClient, changed func()) {
	for {
		for stream != nil {
			if _, err := stream.Recv(); err != nil {
				break
			}
			changed()
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(5 * time.Second):
		}
		if stream = h.openWatch(ctx); stream != nil {
			changed()
		}
	}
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
	fresh, err := found.dial()
	if err != nil {
		return nil, err
	}
	if old := h.client; old != nil {
		// It follows the host too, so calls may be running on it.
		time.AfterFunc(surface.MaxTimeout, func() { old.Close() })
	}
	h.client, h.target = fresh, found
	return fresh, nil
}

// restarted returns a new connection if a code says that nothing ran, and the host is not the one that it was.
func (h *lastingHost) restarted(ctx context.Context, tried *client.Client, code surface.Code) *client.Client {
	if code != surface.Unavailable {
		return nil
	}
	if fresh, err := h.reconnect(ctx); err == nil && fresh != tried {
		return fresh
	}
	return nil
}

func (h *lastingHost) call(ctx context.Context, request surface.Request) surface.Envelope {
	request.Session = cmp.Or(request.Session, h.session)
	c := h.current()
	envelope := c.Call(ctx, request)
	if c = h.restarted(ctx, c, envelope.Code); c != nil {
		return c.Call(ctx, request)
	}
	return envelope
}

// Invoke is for RPCs that only read, so any of them can be sent again.
func (h *lastingHost) Invoke(ctx context.Context, method string, request, response any, options ...grpc.CallOption) error {
	c := h.current()
	err := c.Conn().Invoke(ctx, method, request, response, options...)
	if err != nil {
		if c = h.restarted(ctx, c, wire.FromStatus(err).Code); c != nil {
			return c.Conn().Invoke(ctx, method, request, response, options...)
		}
	}
	return err
}

func (h *lastingHost) NewStream(ctx context.Context, stream *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	return h.current().Conn().NewStream(ctx, stream, method, options...)
}
