package browser

import (
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/internal/netguard"
	"github.com/ahcp-mesh/ahcp/surface"
)

const blankPage = "about:blank"

// ParseWebURL checks that an argument is an http or https URL, and returns it in the spelling to give to Chrome.
// Every other scheme is refused: Chrome would read a file, open a privileged page or run a script.
func ParseWebURL(address string) (*url.URL, error) {
	address = strings.TrimSpace(address)
	scheme, rest, _ := strings.Cut(address, ":")
	switch scheme = strings.ToLower(scheme); {
	case scheme == "http" || scheme == "https":
	case rest == "" || rest[0] >= '0' && rest[0] <= '9' || strings.ContainsAny(scheme, "./[ "):
		return nil, refuse(surface.InvalidArgument, "/url must begin with http:// or https://")
	default:
		return nil, refuse(surface.SSRFBlocked, "the network guard allows only http and https URLs, not %.40q", scheme+":")
	}
	// Only the authority is parsed, since Chrome takes paths that package url does not, such as /100%.
	rest, slashes := strings.CutPrefix(rest, "//")
	end := strings.IndexAny(rest+"/", `/?#\`)
	u, err := url.Parse(scheme + "://" + rest[:end])
	if !slashes || err != nil || u.Hostname() == "" {
		return nil, refuse(surface.InvalidArgument, "/url has no valid host: write it like https://example.com/page")
	}
	u.Opaque = "//" + rest
	return u, nil
}

// CheckURL vets an address that a command is about to load, and returns it in the spelling to give to Chrome.
// The proxy still judges each connection; this only spares the tab a failure that is certain.
func (b *Browser) CheckURL(address string) (string, error) {
	if address == blankPage {
		return address, nil
	}
	u, err := ParseWebURL(address)
	if err != nil {
		return "", err
	}
	if err := b.config.Guard.Screen(netguard.HostPort(u)); err != nil {
		return "", executorkit.Refuse(blocked(err))
	}
	b.demand.note("//" + u.Host)
	return u.String(), nil
}

// NetworkFailure tells why the proxy failed a request for an address at or after since, or returns nil if it did not.
// A refusal is a *surface.Error with the code SSRFBlocked.
func (b *Browser) NetworkFailure(address string, since time.Time) error {
	u, err := ParseWebURL(address)
	if err != nil {
		return nil //nolint:nilerr // Nothing but the web passes through the proxy.
	}
	return blocked(b.proxy.Failure(u, since))
}

// blocked turns the guard's refusal into the caller's error, and leaves any other as it is.
func blocked(err error) error {
	refusal, ok := errors.AsType[*netguard.Refusal](err)
	if !ok {
		return err
	}
	failure := surface.Errorf(surface.SSRFBlocked, "%v", refusal).With("destination", refusal.Destination)
	if refusal.Command != "" {
		failure = failure.With("allow_command", refusal.Command)
	}
	return failure
}

// refuse is the failure of a call that changed nothing.
func refuse(code surface.Code, format string, args ...any) error {
	return executorkit.Refuse(surface.Errorf(code, format, args...))
}
