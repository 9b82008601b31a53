package mesh

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"syscall"

	"github.com/ahcp-mesh/ahcp/internal/wire"
)

// tlsConfig returns nil if the host has no certificate.
func (l Listen) tlsConfig(protocols ...string) (*tls.Config, error) {
	if l.CertFile == "" && l.KeyFile == "" {
		return nil, nil
	}
	certificate, err := tls.LoadX509KeyPair(l.CertFile, l.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("reading --tls-cert and --tls-key: %w", err)
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}, NextProtos: protocols, MinVersion: tls.VersionTLS12}, nil
}

// exposed fails for an address on which tokens would cross a network in the clear.
func (l Listen) exposed(flag, addr string) error {
	if wire.IsLoopback(addr) || l.CertFile != "" || l.BehindProxy {
		return nil
	}
	return fmt.Errorf("--%s %s is not on loopback, so tokens would travel in the clear: give --tls-cert and --tls-key, "+
		"or --behind-proxy if a proxy ends TLS", flag, addr)
}

func (l Listen) open(ctx context.Context, flag, addr string, protocols ...string) (net.Listener, error) {
	host, _, err := net.SplitHostPort(addr)
	if err != nil {
		return nil, fmt.Errorf("--%s %q is not HOST:PORT", flag, addr)
	}
	secure, err := l.tlsConfig(protocols...)
	if err = errors.Join(err, l.exposed(flag, addr)); err != nil {
		return nil, err
	}
	var config net.ListenConfig
	listener, err := config.Listen(ctx, "tcp", addr)
	if err != nil && l.AnyPort {
		listener, err = config.Listen(ctx, "tcp", net.JoinHostPort(host, "0"))
	}
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("another program listens on %s: choose another address with --%s, where port 0 means any free one", addr, flag)
	case err != nil:
		return nil, fmt.Errorf("--%s: %w", flag, err)
	case secure != nil:
		return tls.NewListener(listener, secure), nil
	}
	return listener, nil
}
