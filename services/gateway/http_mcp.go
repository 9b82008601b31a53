package gateway

import (
	"bytes"
	"context"
	"crypto/rand"
	"io"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	lru "github.com/hashicorp/golang-lru/v2"
	mcpauth "github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/grpc"

	"github.com/ahcp-mesh/ahcp/internal/mcpserver"
	"github.com/ahcp-mesh/ahcp/internal/toolcall"
	"github.com/ahcp-mesh/ahcp/internal/tools"
	"github.com/ahcp-mesh/ahcp/internal/wire"
	"github.com/ahcp-mesh/ahcp/surface"
)

const (
	firstRevisionWithoutArrays = "2025-06-18"
	// maxMCPSessions bounds the memory that clients which never say goodbye can take.
	maxMCPSessions = 1024
	// maxMCPBody is above the limit on arguments, so that a call which passes that limit is told so by an envelope.
	maxMCPBody = 2 * toolcall.MaxText
	// mcpSessionPrefix begins the id of every gateway's sessions.
	mcpSessionPrefix = "ahcp_"
)

// mcpEndpoint is the MCP transport, Streamable HTTP, for every revision.
type mcpEndpoint struct {
	*Gateway
	mesh grpc.ClientConnInterface
	// known holds the ids of this gateway's most recently used sessions. One that drops out is closed, and is foreign from then on.
	known               *lru.Cache[string, struct{}]
	sessions, stateless http.Handler
}

type senderKey struct{}

func (g *Gateway) mcpHandler(mesh grpc.ClientConnInterface) (_ http.Handler, err error) {
	e := &mcpEndpoint{Gateway: g, mesh: mesh}
	if e.known, err = lru.NewWithEvict(maxMCPSessions, e.evict); err != nil {
		return nil, err
	}
	g.mcp = mcpserver.New(mcpserver.Config{
		HostFor:      func(extra *mcp.RequestExtra) mcpserver.Host { return extra.TokenInfo.Extra["host"].(mcpserver.Host) },
		NewSessionID: e.newSessionID,
	})
	// The SDK's token check is its one way to carry a value to a request's handler, and it ties each session to its agent.
	sender := mcpauth.RequireBearerToken(func(ctx context.Context, _ string, _ *http.Request) (*mcpauth.TokenInfo, error) {
		return ctx.Value(senderKey{}).(*mcpauth.TokenInfo), nil
	}, &mcpauth.RequireBearerTokenOptions{AllowMissingExpiration: true})
	handler := func(options mcp.StreamableHTTPOptions) http.Handler {
		// sameOrigin has checked the Host, and knows the public URL, which the SDK's own check does not.
		options.DisableLocalhostProtection, options.MaxRequestBodyBytes = true, maxMCPBody
		return sender(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return g.mcp.Server }, &options))
	}
	e.sessions, e.stateless = handler(mcp.StreamableHTTPOptions{}), handler(mcp.StreamableHTTPOptions{Stateless: true})
	return e, nil
}

func (e *mcpEndpoint) newSessionID() string {
	id := mcpSessionPrefix + rand.Text()
	e.known.Add(id, struct{}{})
	return id
}

func (e *mcpEndpoint) evict(id string, _ struct{}) {
	for session := range e.mcp.Sessions() {
		if session.ID() == id {
			// Closing waits for the session's running calls, and ends with them.
			go session.Close()
		}
	}
}

func (e *mcpEndpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	token := wire.BearerToken(r.Header.Get("Authorization"))
	caller, err := e.config.Authenticator.Authenticate(r.Context(), token)
	if err != nil {
		e.refuse(w, r, err)
		return
	}
	// A stream of notifications lasts only as long as its token.
	if r.Method == http.MethodGet || r.Header.Get("Mcp-Method") == "subscriptions/listen" {
		ctx, end := context.WithCancelCause(r.Context())
		defer end(nil)
		go func() { end(e.config.Authenticator.AwaitEnd(ctx, token)) }()
		r = r.WithContext(ctx)
	}
	host := mcpserver.Host{Caller: httpCaller{e.Gateway, "mcp", r.Header}, Conn: asSender{e.mesh, r.Header}}
	if r.URL.RawQuery != "" {
		query := r.URL.Query()
		if host.Selection, err = tools.ParseSelection(query["tools"], query.Get("names"), query.Get("schemas")); err != nil {
			e.writeFailure(w, r, surface.Errorf(surface.InvalidArgument, "%v", err))
			return
		}
	}

	// A session holds nothing that a call needs. So one of another gateway, or of this one before a restart, is served without it.
	session, revision := r.Header.Get("Mcp-Session-Id"), r.Header.Get("Mcp-Protocol-Version")
	_, known := e.known.Get(session)
	foreign := !known && strings.HasPrefix(session, mcpSessionPrefix)
	next := e.sessions
	switch {
	case foreign && r.Method == http.MethodGet:
		e.streamChanges(w, r)
		return
	case foreign, revision >= mcpserver.FirstStatelessRevision, session == "" && peek(r).Method != "initialize":
		next, host.Presence = e.stateless, r.Context()
	}
	// Older revisions allow an array of requests, whose several responses only a stream can carry.
	if r.Method == http.MethodPost && (revision >= firstRevisionWithoutArrays || peek(r).Method != "") {
		w = &plainReply{ResponseWriter: w}
	}
	sender := &mcpauth.TokenInfo{UserID: caller.AGIN, Extra: map[string]any{"host": host}}
	next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), senderKey{}, sender)))
}

// streamChanges is the event stream of a foreign session. It begins with a change, for any that the client missed on its way here.
func (e *mcpEndpoint) streamChanges(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-cache")
	notify := func() error {
		if _, err := io.WriteString(w, eventStart+`{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`+"\n\n"); err != nil {
			return err
		}
		return http.NewResponseController(w).Flush()
	}
	// The stream ends when its client or the host goes, and neither needs telling.
	_ = e.catalog.Watch(r.Context(), notify, notify)
}

type mcpMessage struct {
	Method string                `json:"method"`
	Params mcp.CallToolParamsRaw `json:"params"`
}

// peek reads a small request's message, and leaves the body to be read again. Any other request gives the zero message.
func peek(r *http.Request) (message mcpMessage) {
	start, _ := io.ReadAll(io.LimitReader(r.Body, strangerLimit))
	r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(start), r.Body))
	_ = json.Unmarshal(start, &message, jsontext.AllowDuplicateNames(true))
	return message
}

// refuse answers with the HTTP status that MCP clients act on. The body is the envelope that any transport would give.
func (e *mcpEndpoint) refuse(w http.ResponseWriter, r *http.Request, cause error) {
	var request surface.Request
	if message := peek(r); message.Method == "tools/call" {
		request, _ = mcpserver.ReadCall(&message.Params)
	}
	envelope := httpCaller{e.Gateway, "mcp", r.Header}.Refuse(r.Context(), request, cause)
	e.writeResult(w, r, envelope, envelope.JSON())
}
