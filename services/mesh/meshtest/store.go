package meshtest

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/ahcp-mesh/ahcp/internal/store"
	"github.com/ahcp-mesh/ahcp/services/mesh/embedded"
)

// Embedded starts an embedded NATS server that stops with the test.
func Embedded(t testing.TB) store.Config {
	t.Helper()
	logger := slog.New(slog.NewTextHandler(t.Output(), nil))
	s, err := embedded.Start(embedded.Config{Dir: t.TempDir(), Logger: logger})
	Must(t, err)
	t.Cleanup(s.Close)
	config := s.Store()
	config.Logger = logger
	return config
}

// Cluster starts three NATS servers that stop with the test.
func Cluster(t testing.TB) store.Config {
	t.Helper()
	const size = 3
	// Every server of a JetStream cluster must be given a route, so the first one's port is chosen in advance.
	reserved, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	seed := reserved.Addr().(*net.TCPAddr)
	Must(t, reserved.Close())

	var servers []*server.Server
	for i := range size {
		options := &server.Options{
			ServerName: fmt.Sprint("n", i), Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, JetStream: true, StoreDir: t.TempDir(),
			Cluster: server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: server.RANDOM_PORT},
			Routes:  []*url.URL{{Scheme: "nats", Host: seed.String()}},
		}
		if i == 0 {
			options.Cluster.Port = seed.Port
		}
		s, err := server.NewServer(options)
		Must(t, err)
		s.Start()
		t.Cleanup(func() {
			s.Shutdown()
			s.WaitForShutdown()
		})
		servers = append(servers, s)
	}
	Eventually(t, "the cluster has a leader that sees every server", func() bool {
		return slices.ContainsFunc(servers, func(s *server.Server) bool { return len(s.JetStreamClusterPeers()) == size })
	})
	config := store.Config{URL: servers[0].ClientURL(), Replicas: size}
	probe := Open(t, config)
	Eventually(t, "the cluster can place a stream", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		_, err := store.OpenLog(ctx, probe, "PROBE", "probe")
		return err == nil
	})
	return config
}

// Open opens a store that closes with the test.
func Open(t testing.TB, config store.Config) *store.Store {
	t.Helper()
	s, err := store.Open(config)
	Must(t, err)
	t.Cleanup(s.Close)
	return s
}
