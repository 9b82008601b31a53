package netguard

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/net/idna"
)

var (
	hostName = regexp.MustCompile(`^[a-z0-9_][a-z0-9_-]*(\.[a-z0-9_-]+)*$`)
	// Browsers and C libraries read a name that ends in a number, such as 0x7f.1, as an IPv4 address.
	endsInNumber = regexp.MustCompile(`(^|\.)(\d+|0x[0-9a-f]*)$`)
	asciiNames   = idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false))
)

// endpoint is a host, by name or by address, and a port. Port 0 stands for every port.
type endpoint struct {
	name string
	addr netip.Addr
	port uint16
}

// parseEndpoint reads HOST[:PORT] into the one spelling that rules are compared in.
func parseEndpoint(s string) (endpoint, error) {
	var e endpoint
	host, port, err := net.SplitHostPort(s)
	if err == nil {
		n, err := strconv.ParseUint(port, 10, 16)
		if err != nil || n == 0 {
			return e, errors.New("the port must be a number from 1 to 65535")
		}
		e.port = uint16(n)
	} else if host = s; strings.HasPrefix(s, "[") && strings.HasSuffix(s, "]") {
		host = s[1 : len(s)-1]
	}
	if addr, err := netip.ParseAddr(host); err == nil {
		if addr.Zone() != "" {
			return e, errors.New("an address cannot name a zone")
		}
		e.addr = addr.Unmap()
		return e, nil
	}
	e.name, err = asciiNames.ToASCII(strings.TrimSuffix(host, "."))
	if err != nil || len(e.name) > 253 || !hostName.MatchString(e.name) {
		return e, errors.New("the host is neither a name nor an IP address")
	}
	if endsInNumber.MatchString(e.name) {
		return e, errors.New("an IPv4 address must be written as four decimal numbers")
	}
	return e, nil
}

func (e endpoint) String() string {
	host := e.name
	if e.addr.IsValid() {
		host = e.addr.String()
	}
	if e.port == 0 {
		return host
	}
	return net.JoinHostPort(host, strconv.Itoa(int(e.port)))
}

// Exception opens one host, one port of a host, or a range of addresses.
type Exception struct {
	endpoint endpoint
	prefix   netip.Prefix
}

// ParseException reads HOST[:PORT] or CIDR.
func ParseException(s string) (Exception, error) {
	s = strings.TrimSpace(s)
	if !strings.Contains(s, "/") {
		e, err := parseEndpoint(s)
		if err != nil {
			return Exception{}, fmt.Errorf("%q is not HOST[:PORT] or CIDR: %w", s, err)
		}
		return Exception{endpoint: e}, nil
	}
	prefix, err := netip.ParsePrefix(s)
	if err != nil {
		return Exception{}, fmt.Errorf("%q is not HOST[:PORT] or CIDR: write it like localhost:3000 or 10.1.0.0/16, with no scheme or path", s)
	}
	const mappedBits = 96
	if prefix.Addr().Is4In6() && prefix.Bits() >= mappedBits {
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-mappedBits)
	}
	return Exception{prefix: prefix.Masked()}, nil
}

// String is the canonical spelling: two exceptions are the same exactly when it is.
func (e Exception) String() string {
	if e.prefix.IsValid() {
		return e.prefix.String()
	}
	return e.endpoint.String()
}

// opens reports whether the exception covers a destination that was asked for as to, and is found at addr.
func (e Exception) opens(to endpoint, addr netip.Addr) bool {
	switch own := e.endpoint; {
	case e.prefix.IsValid():
		return e.prefix.Contains(addr)
	case own.port != 0 && own.port != to.port:
		return false
	case own.name != "":
		return own.name == to.name
	default:
		return own.addr == addr
	}
}
