package upstream

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ahcp-mesh/ahcp/internal/netguard"
	"github.com/ahcp-mesh/ahcp/internal/version"
	"github.com/ahcp-mesh/ahcp/surface"
)

const (
	connectTimeout = 10 * time.Second
	maxRedirects   = 10
	// idleConnections is how many are kept for the next calls.
	idleConnections = 256
)

// Exchange records what became of the last request that was made with a context. It is for requests that a library makes.
type Exchange struct {
	mu     sync.Mutex
	status int
	err    error
	// connected is true once a connection was there to carry a request, after which the upstream may have acted.
	connected bool
	// events is true if a POST has been answered with an event stream.
	events bool
}

type exchangeKey struct{}

// Record returns a context whose requests are recorded.
func Record(ctx context.Context) (context.Context, *Exchange) {
	e := &Exchange{}
	connected := func(now bool) {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.connected = now || e.status != 0
	}
	// The transport asks for a second connection only if a write cannot have left on the first.
	trace := &httptrace.ClientTrace{GetConn: func(string) { connected(false) }, GotConn: func(httptrace.GotConnInfo) { connected(true) }}
	return httptrace.WithClientTrace(context.WithValue(ctx, exchangeKey{}, e), trace), e
}

// Result returns the status of the last reply, or why there was none: an [*Unsent] if no request left at all.
func (e *Exchange) Result() (status int, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.err != nil && !e.connected {
		return 0, &Unsent{e.err}
	}
	return e.status, e.err
}

func (e *Exchange) streamed() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.events
}

func isEventStream(response *http.Response) bool {
	return strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream")
}

func hostPort(u *url.URL) string {
	return net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]))
}

// Owns reports whether a URL is of the upstream's own origin.
func (u *Upstream) Owns(target *url.URL) bool {
	return target.Scheme == u.Base.Scheme && (target.Host == u.Base.Host || hostPort(target) == hostPort(u.Base))
}

func (u *Upstream) newClient(guard *netguard.Guard) *http.Client {
	transport := func(dial func(context.Context, string, string) (net.Conn, error)) *http.Transport {
		return &http.Transport{
			DialContext: dial, ForceAttemptHTTP2: true, TLSHandshakeTimeout: connectTimeout,
			MaxIdleConnsPerHost: idleConnections, IdleConnTimeout: time.Minute,
		}
	}
	return &http.Client{
		Transport: &router{u, transport((&net.Dialer{Timeout: connectTimeout}).DialContext), transport(guard.DialContext)},
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			next.Header.Del("Referer")
			switch {
			case len(via) >= maxRedirects:
				return surface.Errorf(surface.CommandFailed, "the upstream redirected more than %d times", maxRedirects)
			case next.Method != via[0].Method && next.Response.StatusCode == http.StatusMovedPermanently:
				// Following it would turn a write into a read, whose success would pass for the write's.
				return http.ErrUseLastResponse
			}
			return nil
		},
	}
}

// router sends a request to the upstream with its credentials, and any other through the guard without them.
// They are added this late so that no redirect carries them on, and no error quotes them.
type router struct {
	*Upstream
	own, guarded http.RoundTripper
}

func (r *router) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := r.send(request)
	if e, recorded := request.Context().Value(exchangeKey{}).(*Exchange); recorded {
		e.mu.Lock()
		defer e.mu.Unlock()
		if e.err = err; err == nil {
			e.status, e.events = response.StatusCode, e.events || request.Method == http.MethodPost && isEventStream(response)
		}
	}
	return response, err
}

func (r *router) send(request *http.Request) (*http.Response, error) {
	if !r.Owns(request.URL) {
		return r.guarded.RoundTrip(request)
	}
	if len(r.Headers)+len(r.Query) == 0 && request.Header.Get("User-Agent") != "" {
		return r.own.RoundTrip(request)
	}
	headers, headersErr := r.expand(r.Headers)
	query, queryErr := r.expand(r.Query)
	if err := errors.Join(headersErr, queryErr); err != nil {
		if request.Body != nil {
			request.Body.Close()
		}
		return nil, err
	}
	signed := request.Clone(request.Context())
	signed.Header.Set("User-Agent", cmp.Or(signed.Header.Get("User-Agent"), userAgent()))
	for name, value := range headers {
		if cookies := signed.Header.Get(name); cookies != "" && strings.EqualFold(name, "Cookie") {
			value += "; " + cookies
		}
		signed.Header.Set(name, value)
	}
	for name, value := range query {
		key := url.QueryEscape(name) + "="
		others := slices.DeleteFunc(strings.Split(signed.URL.RawQuery, "&"), func(p string) bool { return p == "" || strings.HasPrefix(p, key) })
		signed.URL.RawQuery = strings.Join(append(others, key+url.QueryEscape(value)), "&")
	}
	return r.own.RoundTrip(signed)
}

var userAgent = sync.OnceValue(func() string { return "ahcp/" + version.String() })
