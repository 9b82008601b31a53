// Package netguard keeps what agents fetch on the public internet.
//
// A Guard resolves a name, checks the addresses and dials one of those same addresses, so a name cannot change its
// meaning in between. Go code dials through [Guard.DialContext]; a browser is pointed at a [Proxy].
package netguard

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"
)

// Rules are the operator's settings. The zero value allows public addresses and nothing else.
type Rules struct {
	// Allow lists exceptions, as [ParseException] reads them.
	Allow []string
	// OnlyAllowed refuses every destination without an exception, before any lookup.
	OnlyAllowed bool
	// Own lists the host's own listeners as ip:port. No exception opens them.
	Own []string
}

// Config replaces the machine's network. The zero value uses the real one.
type Config struct {
	// Resolve looks a name up.
	Resolve func(ctx context.Context, name string) ([]netip.Addr, error)
	// Dial opens a TCP connection to an address that has passed the rules.
	Dial func(ctx context.Context, to netip.AddrPort) (net.Conn, error)
}

// Guard decides which destinations can be reached. It is safe for concurrent use.
type Guard struct {
	config Config

	mu          sync.Mutex
	exceptions  []Exception
	onlyAllowed bool
	own         []netip.AddrPort
	proxies     map[netip.AddrPort]bool
	open        map[*conn]bool
}

// New returns a guard with the zero [Rules].
func New(config Config) *Guard {
	if config.Resolve == nil {
		config.Resolve = func(ctx context.Context, name string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", name)
		}
	}
	if config.Dial == nil {
		config.Dial = func(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", to.String())
		}
	}
	return &Guard{config: config, proxies: map[netip.AddrPort]bool{}, open: map[*conn]bool{}}
}

// SetRules replaces the rules and cuts the open connections that they no longer allow.
// If an entry is malformed, the old rules stay.
func (g *Guard) SetRules(rules Rules) error {
	exceptions := make([]Exception, len(rules.Allow))
	own := make([]netip.AddrPort, len(rules.Own))
	var err error
	for i, s := range rules.Allow {
		if exceptions[i], err = ParseException(s); err != nil {
			return err
		}
	}
	for i, s := range rules.Own {
		if own[i], err = netip.ParseAddrPort(s); err != nil {
			return fmt.Errorf("own listener %q: %w", s, err)
		}
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	g.exceptions, g.onlyAllowed, g.own = exceptions, rules.OnlyAllowed, own
	for c := range g.open {
		if g.judge(c.to, c.addr) != nil {
			delete(g.open, c)
			_ = c.Conn.Close() // Its user sees the error.
		}
	}
	return nil
}

// Screen returns a [*Refusal] for a host:port that can be refused without a lookup.
// What it lets pass may still be refused when it is dialled.
func (g *Guard) Screen(hostport string) error {
	to, err := parseDestination(hostport)
	if err != nil || to.name == DemoHost {
		return err
	}
	if addrs := knownAddresses(to); addrs != nil {
		_, err = g.permitted(to, addrs)
		return err
	}
	return g.mayResolve(to)
}

func parseDestination(hostport string) (endpoint, error) {
	to, err := parseEndpoint(hostport)
	if err == nil && to.port == 0 {
		err = errors.New("it names no port")
	}
	if err != nil {
		return to, &Refusal{Destination: strconv.Quote(hostport), Reason: err.Error()}
	}
	return to, nil
}

// route returns the addresses at which a destination may be dialled.
func (g *Guard) route(ctx context.Context, to endpoint) ([]netip.Addr, error) {
	addrs := knownAddresses(to)
	if addrs == nil {
		err := g.mayResolve(to)
		if err != nil {
			return nil, err
		}
		// The resolver's own error would name the DNS server.
		if addrs, err = g.config.Resolve(ctx, to.name); err != nil || len(addrs) == 0 {
			return nil, errors.Join(fmt.Errorf("the name %s could not be resolved", to.name), ctx.Err())
		}
	}
	return g.permitted(to, addrs)
}

// mayResolve refuses the lookup of a name that cannot be allowed: the lookup itself would carry data out.
func (g *Guard) mayResolve(to endpoint) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.onlyAllowed && !g.excepted(to, netip.Addr{}) {
		return refuseUntilAllowed(to, notListed)
	}
	return nil
}

// permitted keeps the addresses that the rules allow, and refuses the destination if there are none.
func (g *Guard) permitted(to endpoint, addrs []netip.Addr) ([]netip.Addr, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	var kept []netip.Addr
	var refusal error
	for _, addr := range addrs {
		addr = addr.Unmap().WithZone("")
		if err := g.judge(to, addr); err != nil {
			refusal = err
		} else {
			kept = append(kept, addr)
		}
	}
	if len(kept) == 0 {
		return nil, refusal
	}
	return kept, nil
}

const notListed = "this host reaches only the destinations that an operator has listed"

// judge applies the rules to one address of a destination. The caller holds g.mu.
func (g *Guard) judge(to endpoint, addr netip.Addr) error {
	switch {
	case g.isOwn(netip.AddrPortFrom(addr, to.port)):
		return &Refusal{Destination: to.String(), Reason: "it is one of the host's own listeners, which no exception opens"}
	case g.excepted(to, addr):
		return nil
	case !isPublic(addr):
		return refuseUntilAllowed(to, "it is not a public address")
	case g.onlyAllowed:
		return refuseUntilAllowed(to, notListed)
	default:
		return nil
	}
}

func (g *Guard) excepted(to endpoint, addr netip.Addr) bool {
	return slices.ContainsFunc(g.exceptions, func(e Exception) bool { return e.opens(to, addr) })
}

// isOwn closes a listener's port on every address of this machine, since several of them can lead to one socket.
func (g *Guard) isOwn(to netip.AddrPort) bool {
	reaches := func(listener netip.AddrPort) bool {
		return listener.Port() == to.Port() && (listener.Addr().Unmap() == to.Addr() || isThisMachine(to.Addr()))
	}
	for proxy := range g.proxies {
		if reaches(proxy) {
			return true
		}
	}
	return slices.ContainsFunc(g.own, reaches)
}
