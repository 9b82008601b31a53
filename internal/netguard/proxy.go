package netguard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/ahcp-mesh/ahcp/internal/netguard/demosite"
)

const (
	// DemoHost is always allowed: the proxy serves it from embedded pages.
	DemoHost = "demo.ahcp.test"
	// RefusedHeader marks the page that the proxy gives for a refused http request. No other response carries it.
	RefusedHeader = "Ahcp-Refused"

	rememberedFailures = 256
)

// Proxy is an HTTP proxy on loopback that reaches only what its guard allows.
type Proxy struct {
	guard    *Guard
	admit    func(ctx context.Context, host string) bool
	addr     netip.AddrPort
	server   *http.Server
	upstream *http.Transport
	forward  *httputil.ReverseProxy
	demo     http.Handler
	cancel   context.CancelFunc

	mu       sync.Mutex
	failures []failure
}

type failure struct {
	to  endpoint
	at  time.Time
	err error
}

// Listen starts a proxy. A request for a host that admit rejects is dropped before any lookup; nil admits all.
func (g *Guard) Listen(admit func(ctx context.Context, host string) bool) (*Proxy, error) {
	ctx, cancel := context.WithCancel(context.Background())
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		cancel()
		return nil, fmt.Errorf("starting the network guard's proxy: %w", err)
	}
	quiet := slog.NewLogLogger(slog.DiscardHandler, slog.LevelDebug)
	p := &Proxy{guard: g, admit: admit, addr: netip.MustParseAddrPort(listener.Addr().String()), demo: demosite.Handler(), cancel: cancel}
	p.upstream = &http.Transport{DialContext: g.DialContext, DisableCompression: true, MaxIdleConnsPerHost: 8, IdleConnTimeout: time.Minute}
	p.forward = &httputil.ReverseProxy{
		Rewrite:        keepAsSent,
		Transport:      p.upstream,
		ModifyResponse: func(r *http.Response) error { r.Header.Del(RefusedHeader); return nil },
		ErrorHandler:   p.fail,
		FlushInterval:  time.Millisecond,
		ErrorLog:       quiet,
	}
	p.server = &http.Server{
		Handler:           http.HandlerFunc(p.serve),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: time.Minute,
		ErrorLog:          quiet,
	}
	g.mu.Lock()
	g.proxies[p.addr] = true
	g.mu.Unlock()
	go p.server.Serve(listener) //nolint:errcheck // It ends with ErrServerClosed, at Close.
	return p, nil
}

// Addr is where the proxy listens.
func (p *Proxy) Addr() netip.AddrPort { return p.addr }

// Close stops the proxy and ends its connections.
func (p *Proxy) Close() {
	p.cancel()
	_ = p.server.Close() // The only possible error is the listener's, which is going away.
	p.upstream.CloseIdleConnections()
	p.guard.mu.Lock()
	delete(p.guard.proxies, p.addr)
	p.guard.mu.Unlock()
}

// Failure tells why a request for u last failed at or after since: a [*Refusal], a network error, or nil if none did.
// To a browser every failed tunnel looks the same, so its user has to ask here.
func (p *Proxy) Failure(u *url.URL, since time.Time) error {
	to, err := parseDestination(HostPort(u))
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, f := range slices.Backward(p.failures) {
		if f.to == to && !f.at.Before(since) {
			return f.err
		}
	}
	return nil
}

// HostPort gives the host:port that a web URL leads to.
func HostPort(u *url.URL) string {
	port := "80"
	if u.Scheme == "https" || u.Scheme == "wss" {
		port = "443"
	}
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port))
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	tunnel := r.Method == http.MethodConnect
	switch host := r.URL.Hostname(); {
	case !tunnel && r.URL.Scheme != "http":
		http.Error(w, "This is a proxy: it takes CONNECT and absolute http URLs.", http.StatusBadRequest)
	case host == DemoHost && tunnel:
		p.fail(w, r, errors.New("the demo site is served at http://"+DemoHost+"/"))
	case host == DemoHost:
		p.demo.ServeHTTP(w, r)
	case p.admit != nil && !p.admit(r.Context(), host):
		p.fail(w, r, errors.New("no page asked for "+host))
	case tunnel:
		p.tunnel(w, r)
	default:
		w.Header()["Content-Type"] = nil // Otherwise net/http guesses a type that the site did not send.
		p.forward.ServeHTTP(w, r)
	}
}

// keepAsSent undoes the clean-up that suits a reverse proxy: a site must get the request that the browser made.
func keepAsSent(r *httputil.ProxyRequest) {
	r.Out.URL.RawQuery = r.In.URL.RawQuery
	for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
		if values, ok := r.In.Header[name]; ok {
			r.Out.Header[name] = values
		}
	}
}

func (p *Proxy) tunnel(w http.ResponseWriter, r *http.Request) {
	site, err := p.guard.DialContext(r.Context(), "tcp", r.URL.Host)
	if err != nil {
		p.fail(w, r, err)
		return
	}
	defer site.Close()
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	if _, err := io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n"); err != nil {
		return
	}
	ended := make(chan struct{}, 2)
	relay := func(to io.Writer, from io.Reader) {
		_, _ = io.Copy(to, from) // However one side ends, the other sees the tunnel close.
		ended <- struct{}{}
	}
	go relay(site, buffered)
	go relay(client, site)
	select {
	case <-ended:
	case <-r.Context().Done():
	}
}

// fail remembers why a request failed, and answers it.
func (p *Proxy) fail(w http.ResponseWriter, r *http.Request, err error) {
	refusal, refused := errors.AsType[*Refusal](err)
	if to, malformed := parseDestination(HostPort(r.URL)); malformed == nil && r.Context().Err() == nil {
		p.mu.Lock()
		p.failures = append(p.failures[max(0, len(p.failures)+1-rememberedFailures):], failure{to, time.Now(), withoutAddresses(err)})
		p.mu.Unlock()
	}
	switch {
	case refused:
		w.Header().Set(RefusedHeader, "1")
		w.Header().Set("Cache-Control", "no-store")
		http.Error(w, refusal.Error(), http.StatusForbidden)
	case r.Method == http.MethodConnect:
		w.WriteHeader(http.StatusBadGateway)
	default:
		breakOff(w)
	}
}

// breakOff makes a browser see a network error. A 502 would pass for the site's own answer, and after a bare
// close the browser would send the request again, a POST too. Two lengths that disagree end it for good.
func breakOff(w http.ResponseWriter) {
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	_, _ = io.WriteString(client, "HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\nContent-Length: 1\r\n\r\n")
}
