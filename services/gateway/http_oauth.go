package gateway

import (
	"net/http"

	mcpauth "github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
)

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
