package netguard_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/ahcp-mesh/ahcp/internal/netguard"
)

// proxied is a client behind a proxy that reaches only the given servers.
type proxied struct {
	*netguard.Proxy
	t      *testing.T
	guard  *netguard.Guard
	client *http.Client
}

func newProxied(t *testing.T, admit func(context.Context, string) bool, allowed ...*httptest.Server) proxied {
	t.Helper()
	rules := netguard.Rules{OnlyAllowed: true}
	transport := &http.Transport{}
	for _, s := range allowed {
		rules.Allow = append(rules.Allow, s.Listener.Addr().String())
		if s.TLS != nil {
			transport = s.Client().Transport.(*http.Transport)
		}
	}
	g := netguard.New(netguard.Config{})
	setRules(t, g, rules)
	proxy, err := g.Listen(admit)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(proxy.Close)
	transport.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: proxy.Addr().String()})
	return proxied{proxy, t, g, &http.Client{Transport: transport}}
}

// get returns the body and whether the guard marked it as a refusal.
func (p proxied) get(address string) (body string, refused bool, err error) {
	request, err := http.NewRequestWithContext(p.t.Context(), http.MethodGet, address, http.NoBody)
	if err != nil {
		return "", false, err
	}
	response, err := p.client.Do(request)
	if err != nil {
		return "", false, err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	return string(data), response.Header.Get(netguard.RefusedHeader) != "", err
}

func (p proxied) failure(address string) error {
	u, _ := url.Parse(address)
	return p.Failure(u, time.Time{})
}

func serve(t *testing.T, start func(http.Handler) *httptest.Server, handler http.HandlerFunc) *httptest.Server {
	t.Helper()
	s := start(handler)
	t.Cleanup(s.Close)
	return s
}

func TestProxyPassesAllowedRequestsUnchanged(t *testing.T) {
	echo := func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(netguard.RefusedHeader, "forged")
		fmt.Fprint(w, r.RequestURI, r.Header["X-Forwarded-For"])
	}
	plain, secure := serve(t, httptest.NewServer, echo), serve(t, httptest.NewTLSServer, echo)
	p := newProxied(t, nil, plain, secure)
	const path = "/a%2Fb//c?x=1;y=%zz"
	if body, refused, err := p.get(plain.URL + path); body != path+"[]" || refused {
		t.Errorf("http: got %q, refused %v, %v", body, refused, err)
	}
	if body, _, err := p.get(secure.URL + path); body != path+"[]" {
		t.Errorf("https: got %q, %v", body, err)
	}
}

func TestProxyRefusesRedirectsAndTunnelsAndSaysWhy(t *testing.T) {
	closed := serve(t, httptest.NewServer, func(http.ResponseWriter, *http.Request) { t.Error("the closed server was reached") })
	open := serve(t, httptest.NewServer, http.RedirectHandler(closed.URL, http.StatusFound).ServeHTTP)
	p := newProxied(t, nil, open)
	tunnel := strings.Replace(closed.URL, "http:", "https:", 1)
	if _, _, err := p.get(tunnel); err == nil {
		t.Error("the tunnel opened")
	}
	if _, refused := errors.AsType[*netguard.Refusal](p.failure(tunnel)); !refused {
		t.Errorf("the tunnel's failure is %v", p.failure(tunnel))
	}
	if body, refused, err := p.get(open.URL); !refused || !strings.Contains(body, "ahcp allow "+closed.Listener.Addr().String()) {
		t.Errorf("got %q, refused %v, %v", body, refused, err)
	}
}

func TestProxyCannotReachItself(t *testing.T) {
	p := newProxied(t, nil)
	setRules(t, p.guard, netguard.Rules{Allow: []string{p.Addr().String()}, OnlyAllowed: true})
	if body, refused, err := p.get("http://" + p.Addr().String()); !refused || !strings.Contains(body, "own listeners") {
		t.Errorf("got %q, refused %v, %v", body, refused, err)
	}
}

func TestASiteThatHangsUpIsANetworkErrorNotAPage(t *testing.T) {
	site := serve(t, httptest.NewServer, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	p := newProxied(t, nil, site)
	if body, _, err := p.get(site.URL); err == nil || p.failure(site.URL) == nil {
		t.Errorf("got %q, %v and the failure %v", body, err, p.failure(site.URL))
	}
}

func TestAHostThatIsNotAdmittedIsNeverContactedButTheDemoSiteIsServed(t *testing.T) {
	site := serve(t, httptest.NewServer, func(http.ResponseWriter, *http.Request) { t.Error("the server was reached") })
	p := newProxied(t, func(context.Context, string) bool { return false }, site)
	if _, _, err := p.get(site.URL); err == nil {
		t.Error("the request succeeded")
	}
	if body, _, err := p.get("http://" + netguard.DemoHost); !strings.Contains(body, "Harbour Tea") {
		t.Errorf("got %q, %v", body, err)
	}
}
