package gateway

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	mcpauth "github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"google.golang.org/grpc"

	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/auth"
	"github.com/ahcp-mesh/ahcp/internal/mcpserver"
	"github.com/ahcp-mesh/ahcp/internal/toolcall"
	"github.com/ahcp-mesh/ahcp/internal/wire"
	"github.com/ahcp-mesh/ahcp/surface"
)

const (
	// firstStatelessRevision is the first MCP revision without sessions. Revisions are dates, so they compare as text.
	firstStatelessRevision = "2026-07-28"
	mcpSessionIdle         = time.Hour
	// maxMCPBody is above the limit on arguments, so that a call which passes that limit is told so by an envelope.
	maxMCPBody = 2 * toolcall.MaxText
)

// mcpHost is the host as the sender of one MCP request sees it.
type mcpHost struct {
	httpCaller
	mesh grpc.ClientConnInterface
}

func (h mcpHost) ListCommands(ctx context.Context, request *ahcpv1.ListCommandsRequest) (*ahcpv1.ListCommandsResponse, error) {
	response, err := ahcpv1.NewDiscoveryServiceClient(h.mesh).ListCommands(asSender(ctx, h.header), request)
	if err != nil {
		return nil, wire.FromStatus(err)
	}
	return response, nil
}

func (h mcpHost) Download(ctx context.Context, artifactID string) (surface.File, io.ReadCloser, error) {
	return wire.Download(asSender(ctx, h.header), h.mesh, "", artifactID)
}

// mcpHandler is the MCP transport, Streamable HTTP.
func (g *Gateway) mcpHandler(mesh grpc.ClientConnInterface) http.Handler {
	hostFor := func(extra *mcp.RequestExtra) mcpserver.Host { return mcpHost{httpCaller{g, "mcp", extra.Header}, mesh} }
	byDefault := mcpserver.New(hostFor, mcpserver.Selection{})
	serverFor := func(r *http.Request) *mcp.Server {
		if selection, _ := toolSelection(r); r.URL.RawQuery != "" {
			return mcpserver.New(hostFor, selection)
		}
		return byDefault
	}
	// sameOrigin has checked the Host, and knows the public URL, which the SDK's own check does not.
	options := mcp.StreamableHTTPOptions{JSONResponse: true, DisableLocalhostProtection: true, MaxRequestBodyBytes: maxMCPBody}
	withSessions, without := options, options
	withSessions.SessionTimeout = mcpSessionIdle
	without.Stateless, without.PropagateRequestCancellation = true, true
	sessions := ownedSessions(mcp.NewStreamableHTTPHandler(serverFor, &withSessions))
	stateless := mcp.NewStreamableHTTPHandler(serverFor, &without)

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		caller, err := g.config.Authenticator.Authenticate(r.Context(), wire.BearerToken(r.Header.Get("Authorization")))
		if err != nil {
			g.refuseMCP(w, r, err)
			return
		}
		if _, err := toolSelection(r); err != nil {
			g.writeFailure(w, r, surface.Errorf(surface.InvalidArgument, "%v", err))
			return
		}
		if r.Header.Get("Mcp-Protocol-Version") < firstStatelessRevision && (r.Header.Get("Mcp-Session-Id") != "" || initializes(r)) {
			sessions.ServeHTTP(w, r.WithContext(auth.NewContext(r.Context(), caller)))
		} else {
			stateless.ServeHTTP(w, r)
		}
	})
}

func toolSelection(r *http.Request) (mcpserver.Selection, error) {
	if r.URL.RawQuery == "" {
		return mcpserver.Selection{}, nil
	}
	query := r.URL.Query()
	return mcpserver.ParseSelection(query["tools"], query.Get("names"))
}

// ownedSessions has the SDK tie each session to the agent that opened it.
func ownedSessions(next http.Handler) http.Handler {
	owner := func(ctx context.Context, _ string, _ *http.Request) (*mcpauth.TokenInfo, error) {
		return &mcpauth.TokenInfo{UserID: auth.FromContext(ctx).AGIN}, nil
	}
	return mcpauth.RequireBearerToken(owner, &mcpauth.RequireBearerTokenOptions{AllowMissingExpiration: true})(next)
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

// initializes reports whether a request opens a session. Any other request without one, such as a bare tools/call, is served alone.
func initializes(r *http.Request) bool {
	return peek(r).Method == "initialize"
}

// refuseMCP answers with the HTTP status that MCP clients act on. The body is the envelope that any transport would give.
func (g *Gateway) refuseMCP(w http.ResponseWriter, r *http.Request, cause error) {
	var request surface.Request
	if message := peek(r); message.Method == "tools/call" {
		request, _ = mcpserver.ReadCall(&message.Params)
	}
	envelope := httpCaller{g, "mcp", r.Header}.Refuse(r.Context(), request, cause)
	g.writeResult(w, r, envelope, envelope.JSON())
}

// resourceMetadataPath is where RFC 9728 puts the document that tells a client whom to ask for a token.
const resourceMetadataPath = "/.well-known/oauth-protected-resource"

func (g *Gateway) resourceMetadata(path string) http.Handler {
	return mcpauth.ProtectedResourceMetadataHandler(&oauthex.ProtectedResourceMetadata{
		Resource:               g.baseURL() + path,
		AuthorizationServers:   []string{g.config.Authenticator.OIDC.Issuer()},
		BearerMethodsSupported: []string{"header"},
	})
}

// challenge is the WWW-Authenticate header of a request without a valid credential.
func (g *Gateway) challenge(r *http.Request) string {
	if g.config.Authenticator.OIDC == nil {
		return `Bearer realm="ahcp"`
	}
	metadata := g.baseURL() + resourceMetadataPath
	if r.URL.Path == "/mcp" {
		metadata += "/mcp"
	}
	return `Bearer realm="ahcp", resource_metadata="` + metadata + `"`
}
