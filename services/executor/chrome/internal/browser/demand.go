package browser

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"time"
)

// vendorDomains are those that Chrome calls on its own account, whatever its flags say.
var vendorDomains = []string{"google.com", "googleapis.com", "gstatic.com", "gvt1.com", "gvt2.com"}

// demand tells a page's request to one of the vendor's hosts from Chrome's own: only the first is announced
// over the DevTools protocol.
type demand struct {
	monitor
	asked map[string]time.Time
}

const (
	// announcementLag is how much later than a request its announcement may arrive.
	announcementLag = 2 * time.Second
	demandLifetime  = time.Minute
)

func isVendorHost(host string) bool {
	return slices.ContainsFunc(vendorDomains, func(domain string) bool { return host == domain || strings.HasSuffix(host, "."+domain) })
}

// note records that a page or a command asked for an address.
func (d *demand) note(address string) {
	u, err := url.Parse(address)
	if err != nil {
		return
	}
	host := strings.ToLower(u.Hostname())
	if !isVendorHost(host) {
		return
	}
	d.update(func() {
		if d.asked == nil {
			d.asked = map[string]time.Time{}
		}
		for other, at := range d.asked {
			if time.Since(at) > demandLifetime {
				delete(d.asked, other)
			}
		}
		d.asked[host] = time.Now()
	})
}

// admits is the proxy's question: may this host be looked up and dialled?
func (d *demand) admits(ctx context.Context, host string) bool {
	if !isVendorHost(host) {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, announcementLag)
	defer cancel()
	return d.await(ctx, func() bool { return time.Since(d.asked[host]) < demandLifetime }) == nil
}
