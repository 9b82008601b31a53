package gateway

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"google.golang.org/grpc"

	"github.com/ahcp-mesh/ahcp/internal/wire"
	"github.com/ahcp-mesh/ahcp/surface"
)

// Handler returns the gateway's HTTP side. The routes that are translated into gRPC go to mesh, a connection with
// no credential of its own, so that each passes the same gate as the RPC.
func (g *Gateway) Handler(ctx context.Context, mesh grpc.ClientConnInterface) (http.Handler, error) {
	translated, err := g.translator(ctx, mesh)
	if err != nil {
		return nil, err
	}
	mcp, err := g.mcpHandler(mesh)
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	// Calls enter the pipeline directly, with their raw bytes, so that even a broken one is authenticated, audited and given an envelope.
	mux.HandleFunc("POST /ahcp/v1/commands/{command_id}", g.postCommand)
	mux.HandleFunc("POST /ahcp/v1/tool_calls", g.postToolCalls)
	mux.Handle("/mcp", mcp)
	mux.HandleFunc("POST /ahcp/v1/artifacts", artifactRoutes{g, mesh}.upload)
	mux.HandleFunc("GET /ahcp/v1/artifacts/{id}", artifactRoutes{g, mesh}.download)
	mux.HandleFunc("GET /console/approvals/{id}", approvalPage)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", g.readyz)
	if g.config.Authenticator.OIDC != nil {
		mux.Handle(resourceMetadataPath, g.resourceMetadata(""))
		mux.Handle(resourceMetadataPath+"/mcp", g.resourceMetadata("/mcp"))
	}
	if err := g.routeDocuments(mux); err != nil {
		return nil, err
	}
	mux.Handle("/", translated)
	return g.sameOrigin(mux)
}

// sameOrigin keeps web pages out: one on another site by its Origin, and one that rebinds its name to this machine by its Host.
func (g *Gateway) sameOrigin(next http.Handler) (http.Handler, error) {
	public, err := url.Parse(g.baseURL())
	if err != nil || public.Host == "" || public.Scheme != "http" && public.Scheme != "https" {
		return nil, fmt.Errorf("the public URL %q is not an http or https URL", g.config.PublicURL)
	}
	onLoopback := wire.IsLoopback(g.config.HTTP)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		origin := r.Header.Get("Origin")
		_, originHost, _ := strings.Cut(origin, "://")
		switch {
		case onLoopback && !wire.IsLoopback(r.Host) && !strings.EqualFold(r.Host, public.Host):
			g.writeFailure(w, r, surface.Errorf(surface.PermissionDenied, "this host is not %.256q; behind a proxy, start it with --public-url", r.Host))
		case origin != "" && !strings.EqualFold(originHost, r.Host) && !strings.EqualFold(origin, public.Scheme+"://"+public.Host):
			g.writeFailure(w, r, surface.Errorf(surface.PermissionDenied, "pages of the origin %.256q may not call this host", origin))
		default:
			next.ServeHTTP(w, r)
		}
	}), nil
}

func (g *Gateway) baseURL() string {
	return strings.TrimSuffix(cmp.Or(g.config.PublicURL, "http://"+g.config.HTTP), "/")
}

func (g *Gateway) approvalURL(id string) string {
	return g.baseURL() + "/console/approvals/" + id
}

// approvalPage needs no credential, so it says how to decide and nothing of the call.
func approvalPage(w http.ResponseWriter, r *http.Request) {
	id := r.PathValue("id")
	if strings.Trim(id, "abcdefghijklmnopqrstuvwxyz0123456789_") != "" {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	fmt.Fprintf(w, "An agent asks for your approval. See what it wants to do, and decide:\n\n"+
		"  ahcp approval list\n  ahcp approval approve %s\n  ahcp approval deny %[1]s --reason 'why not'\n", id)
}

func (g *Gateway) readyz(w http.ResponseWriter, r *http.Request) {
	err := g.config.Trail.Writable()
	if !g.ready.Load() {
		err = surface.Errorf(surface.Unavailable, "the host is starting or stopping")
	}
	if err != nil {
		g.writeFailure(w, r, err)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}

// writeFailure answers a request that is not a call, in the shape of an envelope all the same.
func (g *Gateway) writeFailure(w http.ResponseWriter, r *http.Request, err error) {
	public, whole := wire.Public(err)
	if !whole {
		g.config.Logger.Error("a request failed", "path", r.URL.Path, "cause", err)
	}
	envelope := surface.Failure("", surface.NewCallID(), public)
	g.writeResult(w, r, envelope, envelope.JSON())
}

// writeResult writes a JSON body with the status and headers that an envelope calls for.
func (g *Gateway) writeResult(w http.ResponseWriter, r *http.Request, envelope surface.Envelope, body []byte) {
	header := w.Header()
	header["Content-Type"] = []string{"application/json"}
	header["Content-Length"] = []string{strconv.Itoa(len(body))}
	switch envelope.Code {
	case surface.Unauthenticated:
		header.Set("WWW-Authenticate", g.challenge(r))
	case surface.RateLimited:
		var details struct {
			RetryAfterMS int64 `json:"retry_after_ms"`
		}
		// An executor's own rate limit may come without a time.
		_ = json.Unmarshal(envelope.Details, &details)
		header.Set("Retry-After", strconv.FormatInt(max(1, (details.RetryAfterMS+999)/1000), 10))
	}
	w.WriteHeader(envelope.Code.HTTPStatus())
	// A caller who has gone cannot be told.
	_, _ = w.Write(body)
}
