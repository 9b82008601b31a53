package gateway

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/ahcp-mesh/ahcp/internal/toolcall"
	"github.com/ahcp-mesh/ahcp/internal/wire"
	"github.com/ahcp-mesh/ahcp/surface"
)

// httpCaller runs calls for the sender of one HTTP request. Its headers give the session and principal of a call that has none.
type httpCaller struct {
	*Gateway
	transport string
	header    http.Header
}

func (h httpCaller) token() string { return wire.BearerToken(h.header.Get("Authorization")) }

func (h httpCaller) serve(ctx context.Context, request surface.Request, read func(*surface.Request) error) surface.Envelope {
	request.Session = cmp.Or(request.Session, h.header.Get(wire.HeaderSession))
	request.Principal = cmp.Or(request.Principal, h.header.Get(wire.HeaderPrincipal))
	return h.Gateway.serve(ctx, &call{origin: origin{h.transport, h.token(), h.header.Get(wire.HeaderAGIN)}, Request: request, read: read})
}

func (h httpCaller) Call(ctx context.Context, request surface.Request) surface.Envelope {
	return h.serve(ctx, request, nil)
}

func (h httpCaller) Refuse(ctx context.Context, request surface.Request, cause error) surface.Envelope {
	return h.serve(ctx, request, func(*surface.Request) error { return cause })
}

// postCommand is the HTTP transport.
func (g *Gateway) postCommand(w http.ResponseWriter, r *http.Request) {
	request := surface.Request{CommandID: r.PathValue("command_id"), CallID: r.Header.Get(wire.HeaderCallID)}
	envelope := httpCaller{g, "http", r.Header}.serve(r.Context(), request, func(request *surface.Request) error {
		body, err := readBody(w, r, toolcall.MaxText)
		if err != nil || len(bytes.TrimSpace(body)) == 0 {
			return err
		}
		return toolcall.Read(body, "", request)
	})
	g.writeResult(w, r, envelope, envelope.JSON())
}

// postToolCalls is the builtin binding over HTTP. The status is that of the envelope that ended the run.
func (g *Gateway) postToolCalls(w http.ResponseWriter, r *http.Request) {
	caller := httpCaller{g, "builtin", r.Header}
	defaults := surface.Request{CallID: r.Header.Get(wire.HeaderCallID)}
	limit := int64(toolcall.MaxText)
	_, stranger := g.config.Authenticator.Authenticate(r.Context(), caller.token())
	if stranger != nil {
		limit = strangerLimit
	}
	var result toolcall.Result
	if body, err := readBody(w, r, limit); err != nil {
		result.Envelopes = []surface.Envelope{caller.Refuse(r.Context(), defaults, err)}
	} else if result = toolcall.Run(r.Context(), caller, body, defaults); stranger != nil && len(result.Envelopes) == 0 {
		result = toolcall.Result{Envelopes: []surface.Envelope{caller.Refuse(r.Context(), defaults, stranger)}}
	}
	g.writeResult(w, r, result.Last(), result.JSON())
}

// strangerLimit is how much of an unauthenticated request is read, so that its refusal can name the command.
const strangerLimit = 64 << 10

// readBody skips a byte order mark, which Windows tools put before JSON.
func readBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	if r.ContentLength > limit {
		return nil, tooLargeArguments()
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if _, past := errors.AsType[*http.MaxBytesError](err); past {
		return nil, tooLargeArguments()
	} else if err != nil {
		return nil, surface.Errorf(surface.InvalidArgument, "the request's body did not arrive whole")
	}
	return bytes.TrimPrefix(body, []byte("\uFEFF")), nil
}
