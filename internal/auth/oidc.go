package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/ahcp-mesh/ahcp/internal/wire"
	"github.com/ahcp-mesh/ahcp/surface"
)

// OIDCConfig says whose JWTs are trusted and how their claims are read. A claim's name may be a path: "realm_access.roles".
type OIDCConfig struct {
	Issuer   string
	Audience string
	// AGINClaim holds the caller's AGIN. It defaults to "sub".
	AGINClaim string
	// RoleClaim holds a role or a list, and defaults to "ahcp_role". A JWT that names no role is refused.
	RoleClaim string
	// Roles maps the claim's values, such as the names of groups, to roles. Without it the values are the roles' own names.
	Roles map[string]string
	// DefaultRole is the role of a JWT that names none. Empty refuses such a JWT.
	DefaultRole string
	// AllowClaim holds the caller's command grants, and defaults to "ahcp_allow". Without the claim there is no such limit.
	AllowClaim string
}

// OIDC verifies the JWTs of one issuer.
type OIDC struct {
	config OIDCConfig
	logger *slog.Logger
	// verified spares each later call with the same JWT a signature check.
	verified *lru.Cache[string, verifiedJWT]

	mu       sync.Mutex
	verifier *oidc.IDTokenVerifier
	retryAt  time.Time
}

type verifiedJWT struct {
	principal *Principal
	until     time.Time
}

// NewOIDC checks the configuration. It reaches the issuer on first use, so a host starts while its issuer is down.
func NewOIDC(config OIDCConfig, logger *slog.Logger) (*OIDC, error) {
	issuer, err := url.Parse(config.Issuer)
	if err != nil || issuer.Scheme != "https" && (issuer.Scheme != "http" || !wire.IsLoopback(issuer.Host)) {
		return nil, fmt.Errorf("the OIDC issuer %q must be an https URL", config.Issuer)
	}
	if config.Audience == "" {
		return nil, errors.New("an OIDC issuer needs an audience, or tokens that it made for other services would be accepted")
	}
	for value, role := range config.Roles {
		if !slices.Contains(Roles(), Role(role)) {
			return nil, fmt.Errorf("the OIDC claim value %q is mapped to %q, which is not one of %v", value, role, Roles())
		}
	}
	if config.DefaultRole != "" && !slices.Contains(Roles(), Role(config.DefaultRole)) {
		return nil, fmt.Errorf("the default OIDC role %q is not one of %v", config.DefaultRole, Roles())
	}
	config.AGINClaim = cmp.Or(config.AGINClaim, "sub")
	config.RoleClaim = cmp.Or(config.RoleClaim, "ahcp_role")
	config.AllowClaim = cmp.Or(config.AllowClaim, "ahcp_allow")
	verified, err := lru.New[string, verifiedJWT](4096)
	return &OIDC{config: config, logger: logger, verified: verified}, err
}

// Issuer is the URL of the trusted issuer.
func (o *OIDC) Issuer() string { return o.config.Issuer }

func (o *OIDC) verify(ctx context.Context, jwt string) (*Principal, error) {
	key := hash(jwt)
	if known, ok := o.verified.Get(key); ok && time.Now().Before(known.until) {
		return known.principal, nil
	}
	verifier := o.discover()
	if verifier == nil {
		return nil, surface.Errorf(surface.Unavailable, "the token's issuer cannot be reached, so the token cannot be checked; try again")
	}
	token, err := verifier.Verify(ctx, jwt)
	if _, expired := errors.AsType[*oidc.TokenExpiredError](err); expired {
		return nil, surface.Errorf(surface.Unauthenticated, "the token has expired: get a new one")
	} else if err != nil {
		o.logger.Debug("a JWT was refused", "cause", err)
		return nil, surface.Errorf(surface.Unauthenticated, "the JWT is not one that %s signed for the audience %q and that is valid now",
			o.config.Issuer, o.config.Audience)
	}
	var claims map[string]any
	if err := token.Claims(&claims); err != nil {
		return nil, surface.Errorf(surface.Unauthenticated, "the JWT's claims are not a JSON object")
	}
	principal, err := o.principal(token, claims)
	if err == nil {
		o.verified.Add(key, verifiedJWT{principal, time.Now().Add(time.Minute)})
	}
	return principal, err
}

func (o *OIDC) discover() *oidc.IDTokenVerifier {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.verifier == nil && time.Now().After(o.retryAt) {
		ctx := oidc.ClientContext(context.Background(), &http.Client{Timeout: 5 * time.Second})
		if provider, err := oidc.NewProvider(ctx, o.config.Issuer); err != nil {
			o.logger.Error("the OIDC issuer cannot be reached", "cause", err)
			o.retryAt = time.Now().Add(time.Second)
		} else {
			o.verifier = provider.Verifier(&oidc.Config{ClientID: o.config.Audience})
		}
	}
	return o.verifier
}

func (o *OIDC) principal(token *oidc.IDToken, claims map[string]any) (*Principal, error) {
	p := &Principal{Name: "oidc:" + token.Subject, ExpiresAt: token.Expiry}
	p.AGIN, _ = claim(claims, o.config.AGINClaim).(string)
	if !surface.IsName(p.AGIN) || !surface.IsName(token.Subject) {
		return nil, surface.Errorf(surface.Unauthenticated, "the JWT's claims \"sub\" and %q must be %s", o.config.AGINClaim, surface.NameRule)
	}
	if p.Role = o.role(words(claim(claims, o.config.RoleClaim))); p.Role == "" {
		return nil, surface.Errorf(surface.PermissionDenied, "the JWT's claim %q gives it no role on this host", o.config.RoleClaim)
	}
	if grants := claim(claims, o.config.AllowClaim); grants != nil {
		// An empty list would read as "no limit", which is the opposite of what the issuer said.
		if p.Allow = words(grants); len(p.Allow) == 0 {
			return nil, surface.Errorf(surface.PermissionDenied, "the JWT's claim %q grants no command", o.config.AllowClaim)
		}
	}
	if err := p.checkGrants(surface.PermissionDenied); err != nil {
		return nil, err
	}
	return p, nil
}

// role picks one role, so that the order in which an issuer lists groups never matters: the first of these that the JWT has.
func (o *OIDC) role(values []string) Role {
	for _, role := range []Role{Admin, Approver, Auditor, Publisher, Executor, Agent} {
		gives := func(value string) bool {
			return o.config.Roles[value] == string(role) || len(o.config.Roles) == 0 && value == string(role)
		}
		if slices.ContainsFunc(values, gives) {
			return role
		}
	}
	return Role(o.config.DefaultRole)
}

// claim prefers a claim with exactly that name, since namespaced claims are URLs and hold dots.
func claim(claims map[string]any, path string) any {
	if value, ok := claims[path]; ok {
		return value
	}
	first, rest, _ := strings.Cut(path, ".")
	if nested, ok := claims[first].(map[string]any); ok {
		return claim(nested, rest)
	}
	return nil
}

// words reads a list of strings, or one string of words as the "scope" claim is.
func words(value any) []string {
	if text, ok := value.(string); ok {
		return strings.Fields(text)
	}
	var found []string
	list, _ := value.([]any)
	for _, item := range list {
		if text, ok := item.(string); ok {
			found = append(found, text)
		}
	}
	return found
}
