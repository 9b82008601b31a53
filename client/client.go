// Package client calls the commands of an AHCP host from Go, and gives agent runtimes the builtin binding.
//
//	c, err := client.New("127.0.0.1:7421", token)
//	…
//	var tabs struct{ Count int `json:"count"` }
//	err = c.Call(ctx, surface.Request{CommandID: "chrome.tab.list"}).Decode(&tabs)
package client

import (
	"cmp"
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"

	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/wire"
	"github.com/ahcp-mesh/ahcp/surface"
)

// Client is a connection to a host. It is safe for concurrent use. Its errors are of type *surface.Error.
type Client struct {
	addr string
	conn *grpc.ClientConn
}

// New returns a client of the host with a gRPC address. It connects on first use, with TLS unless the address is on
// loopback. The prefix "http://" or "https://" makes that choice instead.
func New(addr, token string, options ...grpc.DialOption) (*Client, error) {
	conn, err := wire.Dial(addr, token, options...)
	if err != nil {
		return nil, surface.Errorf(surface.InvalidArgument, "%v", err)
	}
	return &Client{addr: addr, conn: conn}, nil
}

// Close ends the connection.
func (c *Client) Close() error { return c.conn.Close() }

// Conn is the connection, with its credential, for the host's other services in the package gen/ahcp/v1.
func (c *Client) Conn() grpc.ClientConnInterface { return c.conn }

// connectionLost is the detail that tells the client's own outcome_unknown, which a repeat can settle, from the host's.
const connectionLost = "connection_lost"

// Call runs a command. A host that cannot be reached gives an envelope like any other failure.
// A request without a call id is given one here, so that even a call whose reply is lost can be repeated safely.
func (c *Client) Call(ctx context.Context, request surface.Request) surface.Envelope {
	request.CallID = cmp.Or(request.CallID, surface.NewCallID())
	// The host refuses what is past the limit by its size alone, so there is no need to send it all.
	request.Args = request.Args[:min(len(request.Args), surface.MaxArgs+1)]
	var reached peer.Peer
	response, err := c.send(ctx, request, grpc.Peer(&reached))
	if err == nil {
		return wire.EnvelopeFromProto(response)
	}
	failure := c.explain(err)
	if sent := reached.Addr != nil; sent && failure.Code != surface.Timeout {
		failure = surface.Errorf(surface.OutcomeUnknown,
			"the connection to the host ended during the call; repeat it with the call id %q, which never runs it twice", request.CallID).
			With(connectionLost, true)
	} else if !sent {
		failure.Retryable = true
	}
	return surface.Failure(request.CommandID, request.CallID, failure)
}

func (c *Client) send(ctx context.Context, request surface.Request, option grpc.CallOption) (*ahcpv1.CallResponse, error) {
	commands, call := ahcpv1.NewCommandServiceClient(c.conn), wire.RequestToProto(request)
	if request.OnProgress == nil {
		return commands.Call(ctx, call, option)
	}
	stream, err := commands.CallWithProgress(ctx, &ahcpv1.CallWithProgressRequest{Call: call}, option)
	var envelope *ahcpv1.CallResponse
	// The stream is read to its end, which is when gRPC lets go of it and of the option.
	for err == nil {
		var news *ahcpv1.CallWithProgressResponse
		if news, err = stream.Recv(); news.GetProgress() != nil {
			request.OnProgress(wire.ProgressFromProto(news.GetProgress()))
		}
		envelope = cmp.Or(news.GetEnvelope(), envelope)
	}
	if envelope != nil {
		return envelope, nil
	}
	return nil, err
}

// Explain turns the error of an RPC on Conn into a *surface.Error. It returns nil for nil.
func (c *Client) Explain(err error) error {
	if err == nil {
		return nil
	}
	return c.explain(err)
}

func (c *Client) explain(err error) *surface.Error {
	if failure, ok := errors.AsType[*surface.Error](err); ok {
		return failure
	}
	failure := wire.FromStatus(err)
	if failure.Code == surface.Unavailable && !wire.FromHost(err) {
		failure.Message = "the host at " + c.addr + " cannot be reached: " + failure.Message
	}
	return failure
}

// Surface returns the package that merges every surface that the token may use.
func (c *Client) Surface(ctx context.Context) (*surface.Package, error) {
	response, err := ahcpv1.NewDiscoveryServiceClient(c.conn).GetSurface(ctx, &ahcpv1.GetSurfaceRequest{})
	if err != nil {
		return nil, c.explain(err)
	}
	return surface.Parse(response.GetDocument())
}

// ListCommands searches or lists the commands that the token may call, a page at a time.
func (c *Client) ListCommands(ctx context.Context, request *ahcpv1.ListCommandsRequest) (*ahcpv1.ListCommandsResponse, error) {
	response, err := ahcpv1.NewDiscoveryServiceClient(c.conn).ListCommands(ctx, request)
	return response, c.Explain(err)
}

// Upload stores content as an artifact, and returns the file to put in a call's arguments.
// An empty media type means the one that the name suggests.
func (c *Client) Upload(ctx context.Context, name, mediaType string, content io.Reader) (surface.File, error) {
	return wire.Upload(ctx, c.conn, "", name, mediaType, content)
}

// Download describes one of the agent's artifacts and opens its content.
func (c *Client) Download(ctx context.Context, artifactID string) (surface.File, io.ReadCloser, error) {
	return wire.Download(ctx, c.conn, "", artifactID)
}
