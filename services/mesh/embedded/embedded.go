// Package embedded runs a NATS server with JetStream inside the host's process.
package embedded

import (
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/ahcp-mesh/ahcp/internal/store"
)

// Config describes the server.
type Config struct {
	// Dir holds the streams.
	Dir string
	// Watchers, if it has an address, opens a port. Otherwise the server opens none.
	Watchers Watchers
	Logger   *slog.Logger
}

// WatcherUser is the user name of every outside client.
const WatcherUser = "watcher"

// Watchers are outside clients. They can subscribe to some subjects, and publish nothing.
type Watchers struct {
	Addr     string
	TLS      *tls.Config
	Password string
	Subjects []string
}

// Server is a running server.
type Server struct {
	nats     *server.Server
	password string
}

// Start starts a server that syncs every write to disk before it acknowledges it. Without that, a kill loses acknowledged writes.
func Start(config Config) (*Server, error) {
	s := &Server{password: rand.Text()}
	options := &server.Options{
		ServerName:             "ahcp",
		DontListen:             true,
		NoSigs:                 true,
		JetStream:              true,
		StoreDir:               config.Dir,
		SyncAlways:             true,
		DisableJetStreamBanner: true,
		Users:                  []*server.User{{Username: "host", Password: s.password}},
	}
	if err := config.Watchers.admit(options); err != nil {
		return nil, err
	}
	var err error
	if s.nats, err = server.NewServer(options); err != nil {
		return nil, fmt.Errorf("configuring the embedded NATS server: %w", err)
	}
	log := logger{config.Logger.With("part", "nats"), make(chan error, 1)}
	s.nats.SetLogger(log, false, false)
	s.nats.Start()
	for deadline := time.Now().Add(time.Minute); len(log.fatal) == 0 && time.Now().Before(deadline); {
		if s.nats.ReadyForConnections(50 * time.Millisecond) {
			return s, nil
		}
	}
	s.Close()
	log.Fatalf("it did not become ready")
	return nil, fmt.Errorf("starting the embedded NATS server: %w", <-log.fatal)
}

func (w Watchers) admit(options *server.Options) error {
	if w.Addr == "" {
		return nil
	}
	host, portText, err := net.SplitHostPort(w.Addr)
	port, portErr := strconv.Atoi(portText)
	if err != nil || portErr != nil {
		return fmt.Errorf("the NATS address %q is not HOST:PORT", w.Addr)
	}
	if port == 0 {
		port = server.RANDOM_PORT
	}
	options.DontListen, options.Host, options.Port, options.TLSConfig = false, host, port, w.TLS
	options.Users = append(options.Users, &server.User{Username: WatcherUser, Password: w.Password, Permissions: &server.Permissions{
		Publish:   &server.SubjectPermission{Deny: []string{">"}},
		Subscribe: &server.SubjectPermission{Allow: w.Subjects},
	}})
	return nil
}

// Store is how the host's own services connect.
func (s *Server) Store() store.Config {
	return store.Config{InProcess: s.nats, User: "host", Password: s.password}
}

// Addr is the address that watchers connect to, or "".
func (s *Server) Addr() string {
	if addr := s.nats.Addr(); addr != nil {
		return addr.String()
	}
	return ""
}

// Close stops the server.
func (s *Server) Close() {
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
}

// logger passes on the server's errors, and keeps the first fatal one.
type logger struct {
	log   *slog.Logger
	fatal chan error
}

func (l logger) Errorf(format string, args ...any) { l.log.Error(fmt.Sprintf(format, args...)) }

// Warnf leaves out the warning about passwords that are not hashed: these are random, and in no configuration file.
func (l logger) Warnf(format string, args ...any) {
	if !strings.HasPrefix(format, "Plaintext passwords") {
		l.log.Warn(fmt.Sprintf(format, args...))
	}
}

func (l logger) Fatalf(format string, args ...any) {
	select {
	case l.fatal <- fmt.Errorf(format, args...):
	default:
	}
}

func (logger) Noticef(string, ...any) {}
func (logger) Debugf(string, ...any)  {}
func (logger) Tracef(string, ...any)  {}
