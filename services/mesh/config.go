package mesh

import (
	"log/slog"
	"net"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/internal/auth"
	"github.com/ahcp-mesh/ahcp/internal/home"
	"github.com/ahcp-mesh/ahcp/services/gateway"
)

// The default addresses of the listeners.
const (
	DefaultHTTP = "127.0.0.1:7420"
	DefaultGRPC = "127.0.0.1:7421"
)

// Config describes a host.
type Config struct {
	Home home.Dir
	Listen
	gateway.Settings
	// OIDC is used if it names an issuer.
	OIDC auth.OIDCConfig
	// Chrome, if set, hosts the Chrome surface.
	Chrome *Chrome
	// Executors are served from this process.
	Executors []executorkit.Executor
	Logger    *slog.Logger

	// TapStore, if set, wraps the connection to the store. Tests use it to fail or to die at an exact write.
	TapStore func(net.Conn) net.Conn
}

// Listen says where a host listens. Off loopback it needs a certificate, or BehindProxy.
type Listen struct {
	HTTP, GRPC string
	// AnyPort takes a free port when the one that was asked for is in use.
	AnyPort bool
	// NATS, if set, opens a port on which outside clients can subscribe to the audit and approval subjects.
	NATS string

	CertFile, KeyFile string
	// BehindProxy states that a proxy in front of the listeners ends TLS.
	BehindProxy bool
}
