package gateway_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"
	"google.golang.org/protobuf/types/known/durationpb"

	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/auth"
	"github.com/ahcp-mesh/ahcp/services/mesh"
	"github.com/ahcp-mesh/ahcp/services/mesh/meshtest"
	"github.com/ahcp-mesh/ahcp/surface"
)

func TestARevokedTokenEndsAtOnceAndItsStreamsWithIt(t *testing.T) {
	h, _ := startLab(t, mesh.Config{})
	tokens := ahcpv1.NewTokenServiceClient(h.Admin.Conn())
	old, watcher := h.Client(h.Token("bot", auth.Agent)), h.Client(h.Token("person", auth.Approver))
	stream, err := ahcpv1.NewApprovalServiceClient(watcher.Conn()).WatchApprovals(t.Context(), &ahcpv1.WatchApprovalsRequest{})
	must(t, err)
	_, err = stream.Header()
	must(t, err)
	want(t, old.Call(t.Context(), request("lab.read", "", "")), surface.OK)
	_, err = tokens.CreateToken(t.Context(), &ahcpv1.CreateTokenRequest{Name: "bot", Role: "agent"})
	wantCode(t, h.Admin.Explain(err), surface.Conflict)

	ctx, cancel := context.WithTimeout(t.Context(), meshtest.Patience)
	defer cancel()
	listen, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+h.HTTP+"/mcp", nil)
	must(t, err)
	listen.Header.Set("Mcp-Session-Id", "ahcp_elsewhere")
	notifications, err := bearer(h.AgentToken).RoundTrip(listen)
	must(t, err)
	defer notifications.Body.Close()

	for _, name := range []string{"bot", "person", "agent"} {
		_, err = tokens.RevokeToken(t.Context(), &ahcpv1.RevokeTokenRequest{Name: name})
		must(t, err)
	}
	want(t, old.Call(t.Context(), request("lab.read", "", "")), surface.Unauthenticated, "revoked")
	_, err = stream.Recv()
	wantCode(t, watcher.Explain(err), surface.Unauthenticated)
	if heard, err := io.ReadAll(notifications.Body); err != nil || !strings.Contains(string(heard), "list_changed") {
		t.Errorf("MCP's stream gave %q and %v", heard, err)
	}

	want(t, h.Client(h.Token("bot", auth.Agent)).Call(t.Context(), request("lab.read", "", "")), surface.OK)
	want(t, old.Call(t.Context(), request("lab.read", "", "")), surface.Unauthenticated)
	want(t, h.Restart().Call("lab.read", ""), surface.Unauthenticated, "revoked")
}

func TestARevocationReachesAnotherGatewayOnTheCluster(t *testing.T) {
	cluster := meshtest.Cluster(t)
	here, err := auth.OpenTokens(t.Context(), meshtest.Open(t, cluster))
	must(t, err)
	there, err := auth.OpenTokens(t.Context(), meshtest.Open(t, cluster))
	must(t, err)
	token, _, err := here.Create(t.Context(), auth.Principal{Name: "bot", Role: auth.Agent})
	must(t, err)
	accepted := func() bool {
		_, err := (&auth.Authenticator{Tokens: there}).Authenticate(t.Context(), token)
		return err == nil
	}
	eventually(t, "the other gateway accepts the token", accepted)
	_, err = here.Revoke(t.Context(), "bot")
	must(t, err)
	revoked := time.Now()
	eventually(t, "the other gateway refuses it", func() bool { return !accepted() })
	t.Log("the revocation took", time.Since(revoked))
}

func TestATokenExpiresAndABadOneIsNotMade(t *testing.T) {
	h, _ := startLab(t, mesh.Config{})
	tokens := ahcpv1.NewTokenServiceClient(h.Admin.Conn())
	created, err := tokens.CreateToken(t.Context(), &ahcpv1.CreateTokenRequest{Name: "brief", Role: "agent", Ttl: durationpb.New(time.Nanosecond)})
	must(t, err)
	want(t, h.Client(created.GetToken()).Call(t.Context(), request("lab.read", "", "")), surface.Unauthenticated, "expired")

	for _, bad := range []*ahcpv1.CreateTokenRequest{
		{Name: "x", Role: "mesh"}, {Name: "x"}, {Name: "ahcp:host", Role: "agent"}, {Role: "agent"}, {Name: "x", Role: "agent", AginId: "a\nb"},
		{Name: "x", Role: "agent", Allow: []string{""}}, {Name: "x", Role: "agent", Allow: []string{"a.*,b.*"}},
		{Name: "x", Role: "agent", Ttl: durationpb.New(0)},
	} {
		_, err := tokens.CreateToken(t.Context(), bad)
		wantCode(t, h.Admin.Explain(err), surface.InvalidArgument)
	}
}

// issuer is an OpenID Connect provider.
type issuer struct {
	*httptest.Server
	key  atomic.Pointer[jose.JSONWebKey]
	down atomic.Bool
}

func newKey(t *testing.T) *jose.JSONWebKey {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	return &jose.JSONWebKey{Key: key, KeyID: rand.Text(), Algorithm: "ES256"}
}

func startIssuer(t *testing.T) *issuer {
	i := &issuer{}
	i.key.Store(newKey(t))
	i.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if i.down.Load() {
			w.WriteHeader(http.StatusBadGateway)
		} else if r.URL.Path == "/keys" {
			_ = json.MarshalWrite(w, jose.JSONWebKeySet{Keys: []jose.JSONWebKey{i.key.Load().Public()}})
		} else {
			fmt.Fprintf(w, `{"issuer":%q,"jwks_uri":"%[1]s/keys","id_token_signing_alg_values_supported":["ES256"]}`, i.URL)
		}
	}))
	t.Cleanup(i.Close)
	return i
}

type claims = map[string]any

// sign makes a JWT of a good agent's claims, with some changed.
func (i *issuer) sign(t *testing.T, key *jose.JSONWebKey, changed claims) string {
	all := claims{
		"iss": i.URL, "aud": "ahcp", "sub": "client-7", "exp": time.Now().Add(time.Hour).Unix(),
		"agin": "agin_seven", "realm": claims{"groups": []string{"staff", "bots"}},
	}
	maps.Copy(all, changed)
	payload, err := json.Marshal(all)
	must(t, err)
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: key}, nil)
	must(t, err)
	signed, err := signer.Sign(payload)
	must(t, err)
	jwt, err := signed.CompactSerialize()
	must(t, err)
	return jwt
}

func TestTheJWTsOfAnIssuerAreMappedToAgents(t *testing.T) {
	i := startIssuer(t)
	i.down.Store(true)
	h, _ := startLab(t, mesh.Config{OIDC: auth.OIDCConfig{
		Issuer: i.URL, Audience: "ahcp", AGINClaim: "agin", RoleClaim: "realm.groups", Roles: map[string]string{"bots": "agent", "leads": "approver"},
	}})
	call := func(jwt, command string) surface.Envelope {
		return envelopeOf(t, h.Fetch("POST", "/ahcp/v1/commands/"+command, jwt, ""))
	}
	sign := func(changed claims) string { return i.sign(t, i.key.Load(), changed) }
	good := sign(nil)
	want(t, call(good, "lab.read"), surface.Unavailable, "issuer")
	want(t, h.Call("lab.read", ""), surface.OK)
	i.down.Store(false)
	eventually(t, "the issuer is reached", func() bool { return call(good, "lab.read").OK })
	want(t, call(good, "lab.read"), surface.OK, "agin_seven/default")

	unsigned := base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + strings.Split(good, ".")[1] + "."
	for name, jwt := range map[string]string{
		"another audience": sign(claims{"aud": "other"}),
		"another issuer":   sign(claims{"iss": "https://other.test"}),
		"another key":      i.sign(t, newKey(t), nil),
		"expired":          sign(claims{"exp": time.Now().Add(-time.Minute).Unix()}),
		"no expiry":        sign(claims{"exp": 0}),
		"not yet valid":    sign(claims{"nbf": time.Now().Add(time.Hour).Unix()}),
		"no AGIN":          sign(claims{"agin": 7}),
		"unsigned":         unsigned,
	} {
		if got := call(jwt, "lab.read"); got.Code != surface.Unauthenticated {
			t.Errorf("%s: %s", name, got.JSON())
		}
	}
	want(t, call(sign(claims{"realm": claims{"groups": []string{"staff", "admin", "mesh"}}}), "lab.read"), surface.PermissionDenied, "no role")
	want(t, call(sign(claims{"ahcp_allow": []string{}}), "lab.read"), surface.PermissionDenied, "grants no command")
	want(t, call(sign(claims{"ahcp_allow": "lab.read x.*"}), "lab.write"), surface.PermissionDenied, "grants")

	i.key.Store(newKey(t))
	lead := h.Client(sign(claims{"sub": "lead", "agin": "agin_lead", "realm": claims{"groups": []string{"leads"}}}))
	must(t, approve(t, lead, held(t, h.Agent, request("lab.erase", "", ""))))
	if decided := events(t, h.Admin, "approval.approved"); decided[0].Token != "oidc:lead" {
		t.Errorf("the audit says %+v", decided)
	}

	metadata := "/.well-known/oauth-protected-resource/mcp"
	got := h.Fetch("POST", "/mcp", "", "{}")
	if got.Status != 401 || !strings.Contains(got.Header.Get("WWW-Authenticate"), `="http://`+h.HTTP+metadata+`"`) {
		t.Errorf("an MCP client without a token gets %+v", got)
	}
	if got := h.Fetch("GET", metadata, "", "").Body; !strings.Contains(got, `"resource":"http://`+h.HTTP+`/mcp","authorization_servers":["`+i.URL) {
		t.Errorf("the metadata is %s", got)
	}
}
