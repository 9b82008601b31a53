package netguard

import (
	"net"
	"net/netip"
	"slices"
	"strings"
)

var (
	// reserved lists what netip counts as public unicast although it is not the internet:
	// IANA's special-purpose ranges, and one cloud's platform address.
	reserved = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),        // this network
		netip.MustParsePrefix("100.64.0.0/10"),    // carrier-grade NAT
		netip.MustParsePrefix("168.63.129.16/32"), // Azure's platform services
		netip.MustParsePrefix("192.0.0.0/24"),     // protocol assignments
		netip.MustParsePrefix("192.0.2.0/24"),     // documentation
		netip.MustParsePrefix("192.88.99.0/24"),   // 6to4 relays
		netip.MustParsePrefix("198.18.0.0/15"),    // benchmarking
		netip.MustParsePrefix("198.51.100.0/24"),  // documentation
		netip.MustParsePrefix("203.0.113.0/24"),   // documentation
		netip.MustParsePrefix("240.0.0.0/4"),      // future use
		netip.MustParsePrefix("2001::/23"),        // protocol assignments, Teredo among them
		netip.MustParsePrefix("2001:db8::/32"),    // documentation
		netip.MustParsePrefix("2002::/16"),        // 6to4, which wraps any IPv4 address
		netip.MustParsePrefix("3fff::/20"),        // documentation
	}
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	nat64      = netip.MustParsePrefix("64:ff9b::/96")
)

// isPublic reports whether an unmapped address is on the public internet.
func isPublic(addr netip.Addr) bool {
	if nat64.Contains(addr) {
		// An IPv6-only network reaches every IPv4 site this way, so the wrapped address decides.
		return isPublic(netip.AddrFrom4([4]byte(addr.AsSlice()[12:])))
	}
	if !addr.IsGlobalUnicast() || addr.IsPrivate() || addr.Is6() && !globalIPv6.Contains(addr) {
		return false
	}
	return !slices.ContainsFunc(reserved, func(p netip.Prefix) bool { return p.Contains(addr) })
}

// isThisMachine reports whether a connection to addr would stay on this machine. In doubt, it would.
func isThisMachine(addr netip.Addr) bool {
	if addr.IsLoopback() || addr.IsUnspecified() {
		return true
	}
	assigned, err := net.InterfaceAddrs()
	return err != nil || slices.ContainsFunc(assigned, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && network.IP.Equal(addr.AsSlice())
	})
}

// knownAddresses gives the addresses of a destination that needs no lookup, or nil.
func knownAddresses(to endpoint) []netip.Addr {
	switch {
	case to.addr.IsValid():
		return []netip.Addr{to.addr}
	case to.name == "localhost" || strings.HasSuffix(to.name, ".localhost"):
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
	default:
		return nil
	}
}
