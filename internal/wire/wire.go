// Package wire is how the mesh speaks gRPC: connections, credentials, and the translation of AHCP's requests, envelopes
// and errors to and from protobuf.
package wire

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
)

// MaxMessage bounds a gRPC message. It is above every limit on what a message carries, so that those limits speak first.
const MaxMessage = 64 << 20

// window is a fixed flow-control window. Without one, gRPC probes the link with a ping after nearly every small message.
const window = 4 << 20

// The names of the headers, and of the gRPC metadata, that accompany a call.
const (
	HeaderAuthorization = "authorization"
	HeaderAGIN          = "x-agentnet-agin-id"
	HeaderPrincipal     = "x-agentnet-agent-principal"
	HeaderCallID        = "x-agentnet-call-id"
	HeaderSession       = "x-ahcp-session"
)

// Dial returns a connection that presents token on every call. It connects on first use, with TLS unless addr is on loopback.
// The prefix "http://" or "https://" makes that choice instead.
func Dial(addr, token string, options ...grpc.DialOption) (*grpc.ClientConn, error) {
	addr, secure := strings.CutPrefix(addr, "https://")
	addr, plain := strings.CutPrefix(addr, "http://")
	transport := insecure.NewCredentials()
	if secure || !plain && !IsLoopback(addr) {
		transport = credentials.NewTLS(&tls.Config{MinVersion: tls.VersionTLS12})
	}
	reconnect := backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second}
	options = append([]grpc.DialOption{
		grpc.WithTransportCredentials(transport),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: 10 * time.Second}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(MaxMessage)),
		grpc.WithStaticStreamWindowSize(window),
		grpc.WithStaticConnWindowSize(window),
	}, options...)
	if token != "" {
		options = append(options, grpc.WithPerRPCCredentials(bearer{HeaderAuthorization: "Bearer " + token}))
	}
	conn, err := grpc.NewClient("passthrough:///"+addr, options...)
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", addr, err)
	}
	return conn, nil
}

// NewServer returns a gRPC server with the mesh's limits.
func NewServer(options ...grpc.ServerOption) *grpc.Server {
	return grpc.NewServer(append([]grpc.ServerOption{
		grpc.MaxRecvMsgSize(MaxMessage),
		grpc.StaticStreamWindowSize(window),
		grpc.StaticConnWindowSize(window),
	}, options...)...)
}

// IsLoopback reports whether a host, with or without a port, names this machine's loopback interface.
func IsLoopback(addr string) bool {
	host, _, err := net.SplitHostPort(addr)
	if err != nil {
		host = strings.Trim(addr, "[]")
	}
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}

type bearer map[string]string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return b, nil
}

// RequireTransportSecurity is false because Dial has made that choice already.
func (bearer) RequireTransportSecurity() bool { return false }

// Header returns the first value of a key in an incoming call's metadata.
func Header(ctx context.Context, key string) string {
	if values := metadata.ValueFromIncomingContext(ctx, key); len(values) > 0 {
		return values[0]
	}
	return ""
}

// BearerToken returns the token in the value of an authorization header, or "".
func BearerToken(authorization string) string {
	scheme, token, _ := strings.Cut(authorization, " ")
	if !strings.EqualFold(scheme, "bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}
