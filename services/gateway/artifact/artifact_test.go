package artifact_test

import (
	"bytes"
	"net"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/ahcp-mesh/ahcp/client"
	"github.com/ahcp-mesh/ahcp/internal/access"
	"github.com/ahcp-mesh/ahcp/internal/audit"
	"github.com/ahcp-mesh/ahcp/internal/auth"
	"github.com/ahcp-mesh/ahcp/internal/seal"
	"github.com/ahcp-mesh/ahcp/services/gateway/artifact"
	"github.com/ahcp-mesh/ahcp/services/mesh/meshtest"
	"github.com/ahcp-mesh/ahcp/surface"
)

var must = meshtest.Must

// serve starts the service alone, with limits that a test can reach.
func serve(t *testing.T, limits artifact.Limits) *client.Client {
	config := meshtest.Embedded(t)
	s := meshtest.Open(t, config)
	keys, err := seal.Parse(seal.Generate())
	must(t, err)
	service, err := artifact.New(t.Context(), artifact.Config{Store: s, Keys: keys, Limits: limits})
	must(t, err)
	server := grpc.NewServer(access.NewGate(&auth.Authenticator{Keys: keys}, new(audit.Trail), config.Logger).ServerOptions()...)
	service.Register(server)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	go server.Serve(listener) //nolint:errcheck // it ends with Stop
	t.Cleanup(server.Stop)

	token, err := auth.Mint(keys, auth.Principal{Name: "a", Role: auth.Agent, AGIN: "a"})
	must(t, err)
	c, err := client.New(listener.Addr().String(), token)
	must(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

func TestEachLimitIsExact(t *testing.T) {
	c := serve(t, artifact.Limits{Size: 1 << 20, Total: 2 << 20, Files: 3, TTL: time.Hour})
	for i, step := range []struct {
		size int
		code surface.Code
	}{
		{1<<20 + 1, surface.TooLarge}, {64 << 20, surface.TooLarge}, {1 << 20, surface.OK}, {1 << 20, surface.OK},
		{1, surface.TooLarge}, {0, surface.OK}, {0, surface.TooLarge},
	} {
		if _, err := c.Upload(t.Context(), "a", "", bytes.NewReader(make([]byte, step.size))); surface.CodeOf(err) != step.code {
			t.Errorf("upload %d, of %d bytes, gave %v", i+1, step.size, err)
		}
	}
}

func TestAFileExpiresAndMakesRoom(t *testing.T) {
	c := serve(t, artifact.Limits{Size: 10, Total: 10, Files: 1, TTL: 100 * time.Millisecond})
	file, err := c.Upload(t.Context(), "a", "", bytes.NewReader(make([]byte, 10)))
	must(t, err)
	meshtest.Eventually(t, "the file is gone", func() bool {
		_, content, err := c.Download(t.Context(), file.ArtifactID)
		if err == nil {
			content.Close()
		}
		return surface.CodeOf(err) == surface.NotFound
	})
	_, err = c.Upload(t.Context(), "b", "", bytes.NewReader(make([]byte, 10)))
	must(t, err)
}
