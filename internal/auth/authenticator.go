package auth

import (
	"context"
	"encoding/base64"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/ahcp-mesh/ahcp/internal/seal"
	"github.com/ahcp-mesh/ahcp/surface"
)

// The prefixes tell the kinds of token apart, and let secret scanners find them.
const (
	storedPrefix = "ahcp_"
	mintedPrefix = "ahcpm_"
)

// Authenticator accepts stored tokens, minted ones, and the JWTs of one issuer.
type Authenticator struct {
	Tokens *Tokens
	Keys   *seal.Keys
	// OIDC is nil when no issuer is trusted.
	OIDC *OIDC
}

// Authenticate returns the principal of a bearer token, which the caller must not change. It fails with a *surface.Error.
func (a *Authenticator) Authenticate(ctx context.Context, token string) (*Principal, error) {
	var principal *Principal
	var err error
	switch {
	case token == "":
		return nil, surface.Errorf(surface.Unauthenticated,
			`no credential: send "authorization: Bearer TOKEN". A local host keeps an agent's token in $AGENTX_HOME/tokens/agent`)
	case strings.HasPrefix(token, mintedPrefix):
		principal, err = a.unseal(token)
	case a.OIDC != nil && strings.Count(token, ".") == 2:
		principal, err = a.OIDC.verify(ctx, token)
	default:
		principal, err = a.Tokens.lookup(token)
	}
	if err == nil && principal.expired() {
		return nil, surface.Errorf(surface.Unauthenticated, "the token has expired: get a new one")
	}
	return principal, err
}

// recheckEvery is how soon a stream ends after its token does.
const recheckEvery = 500 * time.Millisecond

// AwaitEnd returns why a token is no longer good, or nil when ctx ends.
func (a *Authenticator) AwaitEnd(ctx context.Context, token string) error {
	for tick := time.Tick(recheckEvery); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-tick:
			if _, err := a.Authenticate(ctx, token); surface.CodeOf(err) == surface.Unauthenticated {
				return err
			}
		}
	}
}

// Mint returns a token that is stored nowhere and that every process with the host key accepts. It cannot be revoked,
// so one that leaves the process needs an expiry.
func Mint(keys *seal.Keys, p Principal) (string, error) {
	text, err := json.Marshal(p)
	if err != nil {
		return "", err
	}
	return mintedPrefix + base64.RawURLEncoding.EncodeToString(keys.Seal(text, mintedPrefix)), nil
}

func (a *Authenticator) unseal(token string) (*Principal, error) {
	sealed, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(token, mintedPrefix))
	if err != nil {
		return nil, unknownToken()
	}
	text, err := a.Keys.Open(sealed, mintedPrefix)
	var p Principal
	if err != nil || json.Unmarshal(text, &p) != nil {
		return nil, unknownToken()
	}
	return &p, nil
}

func unknownToken() error {
	return surface.Errorf(surface.Unauthenticated, "this host does not know the token: an operator makes one with `ahcp token create`")
}
