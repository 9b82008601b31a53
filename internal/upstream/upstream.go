// Package upstream reaches the software behind a package's connection, over HTTP, gRPC or MCP. The importers and the adapters
// share it. It is the only code that reads the upstream's credentials, and it can take them out of whatever comes back.
package upstream

import (
	"net/http"
	"net/url"
	"path/filepath"
	"sync"

	"github.com/ahcp-mesh/ahcp/internal/netguard"
	"github.com/ahcp-mesh/ahcp/surface"
)

// Upstream is one piece of software, as a connection describes it. It is safe for concurrent use.
type Upstream struct {
	surface.Connection
	// Base is the connection's URL and HTTP its client, if it has one.
	Base *url.URL
	HTTP *http.Client
	// folder is where the connection's relative paths begin.
	folder string

	mu sync.Mutex
	// secrets holds the forms of the credentials that have been read, the longest first. It is replaced, never changed.
	secrets []string
}

// New connects to nothing yet. The upstream itself is always allowed, and the guard judges wherever it redirects to.
func New(connection surface.Connection, folder string, guard *netguard.Guard) (*Upstream, error) {
	u := &Upstream{Connection: connection, folder: folder}
	if connection.URL != "" {
		var err error
		if u.Base, err = surface.ParseURL(connection.URL); err != nil {
			return nil, err
		}
		u.HTTP = u.newClient(guard)
	}
	return u, nil
}

// From returns a path as it is read from a folder.
func From(folder, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(folder, path)
}

// Unsent is the failure of a request that never left this process.
type Unsent struct{ Cause error }

func (e *Unsent) Error() string { return e.Cause.Error() }
func (e *Unsent) Unwrap() error { return e.Cause }
