package netguard_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/ahcp-mesh/ahcp/internal/netguard"
)

// fakeNetwork records lookups and dials. Nothing that goes through it touches a socket.
type fakeNetwork struct {
	names map[string][]string
	down  string

	mu               sync.Mutex
	resolved, dialed []string
}

func (n *fakeNetwork) guard(t *testing.T, rules netguard.Rules) *netguard.Guard {
	t.Helper()
	g := netguard.New(netguard.Config{
		Resolve: func(_ context.Context, name string) (addrs []netip.Addr, _ error) {
			n.resolved = append(n.resolved, name)
			for _, s := range n.names[name] {
				addrs = append(addrs, netip.MustParseAddr(s))
			}
			return addrs, nil
		},
		Dial: func(_ context.Context, to netip.AddrPort) (net.Conn, error) {
			n.mu.Lock()
			defer n.mu.Unlock()
			n.dialed = append(n.dialed, to.String())
			if to.Addr().String() == n.down {
				return nil, &net.OpError{Op: "dial", Addr: net.TCPAddrFromAddrPort(to), Err: syscall.ECONNREFUSED}
			}
			near, far := net.Pipe()
			go io.Copy(io.Discard, far) //nolint:errcheck // It ends when the test closes its side.
			t.Cleanup(func() { far.Close() })
			return near, nil
		},
	})
	setRules(t, g, rules)
	return g
}

func setRules(t *testing.T, g *netguard.Guard, rules netguard.Rules) {
	t.Helper()
	if err := g.SetRules(rules); err != nil {
		t.Fatal(err)
	}
}

func refusalFor(t *testing.T, g *netguard.Guard, hostport string) *netguard.Refusal {
	t.Helper()
	_, err := g.DialContext(t.Context(), "tcp", hostport)
	refusal, refused := errors.AsType[*netguard.Refusal](err)
	if err != nil && !refused {
		t.Fatalf("dialling %s: %v", hostport, err)
	}
	return refusal
}

func TestOnlyPublicAddressesPassByDefault(t *testing.T) {
	closed := strings.Fields(`127.0.0.1 127.9.9.9 0.0.0.0 0.1.2.3 10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 169.254.169.254
		100.100.100.200 168.63.129.16 192.0.0.192 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 ::ffff:127.0.0.1 ::ffff:10.0.0.1
		::10.0.0.1 fe80::1 fec0::1 fd00:ec2::254 ff02::1 64:ff9b::a9fe:a9fe 64:ff9b:1::1 2002:7f00:1:: 2001::1 2001:db8::1`)
	open := strings.Fields(`1.1.1.1 172.32.0.1 100.128.0.1 ::ffff:1.1.1.1 2606:4700::1111 64:ff9b::101:101`)
	for _, addr := range slices.Concat(closed, open) {
		network := fakeNetwork{names: map[string][]string{"site.example": {addr}}}
		g := network.guard(t, netguard.Rules{})
		want := slices.Contains(closed, addr)
		for _, host := range []string{addr, "site.example"} {
			if refused := refusalFor(t, g, net.JoinHostPort(host, "80")) != nil; refused != want {
				t.Errorf("%s at %s: refused = %v, want %v", host, addr, refused, want)
			}
		}
		if want && len(network.dialed) > 0 {
			t.Errorf("%s was dialled", addr)
		}
	}
}

func TestRules(t *testing.T) {
	names := map[string][]string{"wiki.corp": {"10.1.2.3"}, "other.corp": {"10.1.2.3"}, "site.example": {"1.1.1.1"}}
	type rules = netguard.Rules
	for name, c := range map[string]struct {
		rules        rules
		open, closed string
	}{
		"a name":            {rules{Allow: []string{"Wiki.Corp."}}, "wiki.corp:80 WIKI.corp.:8080", "other.corp:80 10.1.2.3:80"},
		"a port":            {rules{Allow: []string{"wiki.corp:80"}}, "wiki.corp:80", "wiki.corp:81"},
		"an address":        {rules{Allow: []string{"127.0.0.1:3000"}}, "127.0.0.1:3000 localhost:3000", "127.0.0.2:3000 [::1]:3000"},
		"a range":           {rules{Allow: []string{"10.1.0.0/16"}}, "wiki.corp:80 10.1.9.9:22", "10.2.0.1:80"},
		"only allowed":      {rules{Allow: []string{"wiki.corp"}, OnlyAllowed: true}, "wiki.corp:80", "site.example:80 1.1.1.1:80"},
		"numbers as a name": {rules{Allow: []string{"0.0.0.0/0"}}, "", "2130706433:80 0x7f.1:80 127.1:80 0177.0.0.1:80"},
		"own listeners": {
			rules{Allow: []string{"0.0.0.0/0", "::/0", "localhost"}, Own: []string{"127.0.0.1:7420", "[::]:7421"}},
			"127.0.0.1:7422 1.1.1.1:7421",
			"127.0.0.1:7420 localhost:7420 a.localhost:7420 0.0.0.0:7420 [::ffff:127.0.0.1]:7420 127.0.0.5:7421 [::1]:7421",
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := (&fakeNetwork{names: names}).guard(t, c.rules)
			for to := range strings.FieldsSeq(c.open) {
				if refusal := refusalFor(t, g, to); refusal != nil || g.Screen(to) != nil {
					t.Errorf("%s was refused: %v", to, refusal)
				}
			}
			for to := range strings.FieldsSeq(c.closed) {
				if refusalFor(t, g, to) == nil {
					t.Errorf("%s was reached", to)
				}
			}
		})
	}
}

func TestOnlyAllowedRefusesWithoutALookup(t *testing.T) {
	var network fakeNetwork
	g := network.guard(t, netguard.Rules{Allow: []string{"10.0.0.0/8"}, OnlyAllowed: true})
	if refusalFor(t, g, "secret.site.example:443") == nil || g.Screen("secret.site.example:443") == nil || len(network.resolved) > 0 {
		t.Errorf("want a refusal and no lookup, looked up %v", network.resolved)
	}
}

func TestOnlyCheckedAddressesAreDialledUntilOneAnswers(t *testing.T) {
	network := fakeNetwork{names: map[string][]string{"mixed.example": {"10.0.0.1", "1.1.1.1", "1.0.0.1"}}, down: "1.1.1.1"}
	if refusal := refusalFor(t, network.guard(t, netguard.Rules{}), "mixed.example:80"); refusal != nil {
		t.Fatal(refusal)
	}
	if len(network.resolved) != 1 || !slices.Equal(network.dialed, []string{"1.1.1.1:80", "1.0.0.1:80"}) {
		t.Errorf("looked up %v and dialled %v", network.resolved, network.dialed)
	}
}

func TestErrorsGiveTheCommandAndHideTheAddress(t *testing.T) {
	network := fakeNetwork{names: map[string][]string{"wiki.corp": {"10.1.2.3"}}, down: "10.1.2.3"}
	g := network.guard(t, netguard.Rules{})
	for to, command := range map[string]string{"wiki.corp:80": "ahcp allow wiki.corp:80", "[::1]:80": "ahcp allow '[::1]:80'"} {
		if message := refusalFor(t, g, to).Error(); !strings.HasSuffix(message, command) || strings.Contains(message, "10.1") {
			t.Errorf("%s: %s", to, message)
		}
	}
	if refusal := refusalFor(t, g, "a$(reboot).corp:80"); refusal.Command != "" {
		t.Errorf("a malformed host got the command %s", refusal.Command)
	}
	setRules(t, g, netguard.Rules{Allow: []string{"wiki.corp:80"}})
	_, err := g.DialContext(t.Context(), "tcp", "wiki.corp:80")
	if !errors.Is(err, syscall.ECONNREFUSED) || strings.Contains(err.Error(), "10.1") {
		t.Errorf("a failed dial gave: %v", err)
	}
}

func TestNewRulesCutWhatTheyNoLongerAllow(t *testing.T) {
	g := new(fakeNetwork).guard(t, netguard.Rules{Allow: []string{"10.0.0.1", "10.0.0.2"}})
	kept, _ := g.DialContext(t.Context(), "tcp", "10.0.0.1:80")
	cut, _ := g.DialContext(t.Context(), "tcp", "10.0.0.2:80")
	if g.SetRules(netguard.Rules{Allow: []string{"not a host"}}) == nil {
		t.Error("a malformed exception was accepted")
	}
	setRules(t, g, netguard.Rules{Allow: []string{"10.0.0.1"}})
	if _, err := kept.Write([]byte("x")); err != nil {
		t.Errorf("the connection that is still allowed: %v", err)
	}
	if _, err := cut.Write([]byte("x")); err == nil {
		t.Error("the other connection is still open")
	}
}

func TestExceptionsHaveOneSpelling(t *testing.T) {
	for in, want := range map[string]string{
		"LocalHost:03000": "localhost:3000", "bücher.example.": "xn--bcher-kva.example", "my_host": "my_host", "[::1]": "::1", "::1": "::1",
		"[0::1]:80": "[::1]:80", "::ffff:10.0.0.1": "10.0.0.1", "10.1.2.3/16": "10.1.0.0/16", "::ffff:10.0.0.0/104": "10.0.0.0/8",
		"": "", "http://localhost": "", "host:0": "", "host:70000": "", "host:": "", "*.corp": "", "-rf": "", "10.0.0.0/33": "", "127.1": "",
	} {
		got, err := netguard.ParseException(in)
		if (err != nil) != (want == "") || got.String() != want {
			t.Errorf("ParseException(%q) = %q, %v; want %q", in, got, err, want)
		}
	}
}
