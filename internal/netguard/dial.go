package netguard

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"syscall"
	"time"
)

const (
	dialTimeout = 30 * time.Second
	// headStart is how long one address is tried alone before the next joins in (RFC 8305).
	headStart = 250 * time.Millisecond
)

// DialContext connects to host:port over TCP if the rules allow it, and otherwise returns a [*Refusal].
// It fits [net/http.Transport.DialContext], where it covers redirects too.
func (g *Guard) DialContext(ctx context.Context, network, hostport string) (net.Conn, error) {
	if !strings.HasPrefix(network, "tcp") {
		return nil, &Refusal{Destination: hostport, Reason: "only TCP is allowed"}
	}
	to, err := parseDestination(hostport)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	addrs, err := g.route(ctx, to)
	if err != nil {
		return nil, err
	}
	c, err := g.dialFirst(ctx, to, addrs)
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", to, withoutAddresses(err))
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	// The rules may have changed during the dial, when SetRules could not yet see this connection.
	if err := g.judge(to, c.addr); err != nil {
		_ = c.Conn.Close()
		return nil, err
	}
	g.open[c] = true
	return c, nil
}

// dialFirst returns the first connection that any of the addresses accepts.
func (g *Guard) dialFirst(ctx context.Context, to endpoint, addrs []netip.Addr) (*conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	won := make(chan *conn)
	failed := make(chan error, len(addrs))
	attempt := func(addr netip.Addr) {
		c, err := g.config.Dial(ctx, netip.AddrPortFrom(addr, to.port))
		if err != nil {
			failed <- err
			return
		}
		select {
		case won <- &conn{Conn: c, guard: g, to: to, addr: addr}:
		case <-ctx.Done():
			_ = c.Close()
		}
	}
	var first error
	for started, failures := 0, 0; failures < len(addrs); {
		var next <-chan time.Time
		if started < len(addrs) {
			go attempt(addrs[started])
			started++
			next = time.After(headStart)
		}
		select {
		case c := <-won:
			return c, nil
		case err := <-failed:
			if failures++; first == nil {
				first = err
			}
		case <-next:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return nil, first
}

// withoutAddresses keeps the cause of a network error and drops the addresses that package net puts around it.
func withoutAddresses(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the site closed the connection")
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Err
	}
	return err
}

// conn is a connection that the guard can cut when the rules change.
type conn struct {
	net.Conn
	guard *Guard
	to    endpoint
	addr  netip.Addr
}

func (c *conn) Close() error {
	c.guard.mu.Lock()
	delete(c.guard.open, c)
	c.guard.mu.Unlock()
	return c.Conn.Close()
}
