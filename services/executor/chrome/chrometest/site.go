package chrometest

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

// prelude gives a page report(text), with which it tells the server what really happened to it.
// The request is synchronous, so reports arrive in order and before the command that caused them returns.
const prelude = `<!doctype html><meta charset="utf-8"><script>
  const report = ((Request) => (text) => {
    const request = new Request();
    request.open("POST", "/report", false);
    request.send(String(text));
  })(XMLHttpRequest);
</script>`

// Site is a web server on loopback that a session's browser may reach.
type Site struct {
	// ServeMux takes further handlers.
	*http.ServeMux
	// URL is like http://127.0.0.1:1234.
	URL string

	t       testing.TB
	mu      sync.Mutex
	reports []string
}

// Serve starts a site that stops with the test.
func (s *Session) Serve() *Site {
	site := &Site{ServeMux: http.NewServeMux(), t: s.t}
	site.HandleFunc("POST /report", func(w http.ResponseWriter, r *http.Request) {
		text, _ := io.ReadAll(r.Body) // A report that is cut short fails its comparison.
		site.mu.Lock()
		defer site.mu.Unlock()
		site.reports = append(site.reports, string(text))
		w.WriteHeader(http.StatusNoContent)
	})
	server := httptest.NewServer(site)
	s.t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	site.URL = server.URL
	s.Allow(server.Listener.Addr().String())
	return site
}

// Show serves a page, opens it in the current tab, and returns its site.
func (s *Session) Show(html string) *Site {
	s.t.Helper()
	site := s.Serve()
	s.Open(site.Page("/", html))
	return site
}

// Page serves HTML at a path and returns its URL. The page's scripts can call report(text).
func (s *Site) Page(path, html string) string {
	pattern := path
	if path == "/" {
		pattern = "/{$}"
	}
	s.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		_, _ = io.WriteString(w, prelude+html) // The browser may have left.
	})
	return s.URL + path
}

// CrossSite gives one of the site's URLs a host name that Chrome takes for another site, and so puts in another process.
func CrossSite(name, url string) string {
	return strings.Replace(url, "127.0.0.1", name+".localhost", 1)
}

// Reports returns what pages have reported since it was last called.
func (s *Site) Reports() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	reports := s.reports
	s.reports = nil
	return reports
}

// Expect waits for as many reports as are wanted, and fails the test unless they are exactly those.
func (s *Site) Expect(want ...string) {
	s.t.Helper()
	var got []string
	Eventually(s.t, "the page reported "+strings.Join(want, ", "), func() bool {
		got = append(got, s.Reports()...)
		return len(got) >= len(want) || !slices.Equal(got, want[:len(got)])
	})
	if !slices.Equal(got, want) {
		s.t.Fatalf("the page reported %q, want %q", got, want)
	}
}
