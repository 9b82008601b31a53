package mesh_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"

	"github.com/ahcp-mesh/ahcp/client"
	"github.com/ahcp-mesh/ahcp/internal/audit"
	"github.com/ahcp-mesh/ahcp/internal/home"
	"github.com/ahcp-mesh/ahcp/services/mesh"
	"github.com/ahcp-mesh/ahcp/services/mesh/meshtest"
	"github.com/ahcp-mesh/ahcp/surface"
)

var search = surface.Request{CommandID: "ahcp.search", Args: []byte(`{"query":"x"}`)}

func TestWithACertificateBothListenersSpeakOnlyTLS(t *testing.T) {
	// This server is only a source of a certificate for 127.0.0.1, and of a client that trusts it.
	source := httptest.NewTLSServer(nil)
	defer source.Close()
	key, err := x509.MarshalPKCS8PrivateKey(source.TLS.Certificates[0].PrivateKey)
	must(t, err)
	both := filepath.Join(t.TempDir(), "host.pem")
	must(t, os.WriteFile(both, append(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: source.Certificate().Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...), 0o600))
	h := meshtest.Start(t, mesh.Config{Listen: mesh.Listen{CertFile: both, KeyFile: both}})

	response, err := source.Client().Get("https://" + h.HTTP + "/readyz")
	must(t, err)
	response.Body.Close()
	trust := &tls.Config{RootCAs: source.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs}
	secure, err := client.New(h.Address(), h.AgentToken, grpc.WithTransportCredentials(credentials.NewTLS(trust)))
	must(t, err)
	defer secure.Close()
	if got := secure.Call(t.Context(), search); !got.OK || response.StatusCode != 200 {
		t.Errorf("over TLS: %s, and %s", got.JSON(), response.Status)
	}
	if got := h.Agent.Call(t.Context(), search); got.Code != surface.Unavailable {
		t.Errorf("in the clear: %s", got.JSON())
	}
}

func TestHealthAndReflectionNeedNoToken(t *testing.T) {
	conn := meshtest.Start(t, mesh.Config{}).Client("").Conn()
	health, err := grpc_health_v1.NewHealthClient(conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{})
	must(t, err)
	stream, err := grpc_reflection_v1.NewServerReflectionClient(conn).ServerReflectionInfo(t.Context())
	must(t, err)
	list := &grpc_reflection_v1.ServerReflectionRequest{MessageRequest: &grpc_reflection_v1.ServerReflectionRequest_ListServices{}}
	must(t, errors.Join(stream.Send(list), stream.CloseSend()))
	services, err := stream.Recv()
	must(t, err)
	if health.GetStatus() != grpc_health_v1.HealthCheckResponse_SERVING || !strings.Contains(services.String(), "ahcp.v1.CommandService") {
		t.Errorf("got %v and %v", health, services)
	}
}

func TestNATSOpensAPortOnlyOnRequestAndOnlyForSubscribers(t *testing.T) {
	if h := meshtest.Start(t, mesh.Config{}); h.NATS != "" {
		t.Errorf("NATS listens on %s", h.NATS)
	}
	h := meshtest.Start(t, mesh.Config{Listen: mesh.Listen{NATS: "127.0.0.1:0"}})
	if _, err := nats.Connect(h.NATS); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("connecting with no password gave %v", err)
	}
	password, err := home.Read(h.Config.Home.Token("nats"))
	must(t, err)
	violations := make(chan error, 10)
	bus, err := nats.Connect(h.NATS, nats.UserInfo("watcher", password),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { violations <- err }))
	must(t, err)
	defer bus.Close()
	for _, subject := range []string{">", "$KV.>", "_INBOX.>"} {
		_, err := bus.SubscribeSync(subject)
		must(t, errors.Join(err, bus.Publish("ahcp.audit.forged", []byte("{}"))))
		for range 2 {
			if err := <-violations; !errors.Is(err, nats.ErrPermissionViolation) {
				t.Errorf("got %v", err)
			}
		}
	}

	trail, err := bus.SubscribeSync(audit.Subject + ".>")
	must(t, errors.Join(err, bus.Flush()))
	callID := h.Agent.Call(t.Context(), search).CallID
	for heard := ""; !strings.Contains(heard, callID); {
		message, err := trail.NextMsg(meshtest.Patience)
		must(t, err)
		heard = string(message.Data)
	}
}
