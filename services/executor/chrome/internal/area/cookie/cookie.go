// Package cookie has the commands on the profile's cookies.
package cookie

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/storage"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/idna"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/command"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/paging"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/protocol"
	"github.com/ahcp-mesh/ahcp/surface"
)

const panel = "Menu → More tools → Developer tools → Application → Cookies"

// Area is the cookies.
func Area() command.Area {
	const site = `"url":"` + command.DemoSite + `/"`
	return command.Area{
		Commands: []command.Command{
			command.Define(executorkit.Spec{
				ID:          "chrome.cookie.list",
				Title:       "List the cookies",
				Description: "Returns cookies with their values, HttpOnly ones too: all of them, or those of one site.",
				HumanPath:   panel,
				Sensitivity: surface.High,
			}, list),
			command.Define(executorkit.Spec{
				ID:          "chrome.cookie.set",
				Title:       "Set a cookie",
				Description: "Adds or replaces a cookie. Without expires it lasts until the browser stops.",
				HumanPath:   panel + " → double-click a row",
				SideEffects: []string{"cookies"},
				Sensitivity: surface.Operator,
				Errors:      []surface.Code{surface.CommandFailed},
			}, set),
			command.Define(executorkit.Spec{
				ID:          "chrome.cookie.delete",
				Title:       "Delete a site's cookies",
				Description: "Removes one cookie of a site or all of them, which signs out of it.",
				HumanPath:   panel + " → Delete selected",
				SideEffects: []string{"cookies"},
				Sensitivity: surface.Operator,
				Errors:      []surface.Code{surface.CommandFailed},
			}, remove),
		},
		Tasks: []surface.ParityTask{command.Task("keep-a-cookie", "Set a cookie, see it on a page, and delete it",
			command.Step("chrome.cookie.set", `{`+site+`,"name":"blend","value":"smoky"}`, ""),
			command.Visit("/teas.html"),
			command.Step("chrome.page.evaluate", `{"expression":"document.cookie"}`, "output.value.contains('blend=smoky')"),
			command.Step("chrome.cookie.list", `{`+site+`}`, "output.cookies.exists(c, c.name == 'blend' && c.value == 'smoky')"),
			command.Step("chrome.cookie.delete", `{`+site+`,"name":"blend"}`, "output.deleted == 1"),
			command.Step("chrome.page.evaluate", `{"expression":"document.cookie"}`, "!output.value.contains('blend')"),
		)},
	}
}

// stored is a cookie as the DevTools protocol has it, both ways.
type stored struct {
	URL       string         `json:"url,omitzero"`
	Name      string         `json:"name"`
	Value     string         `json:"value"`
	Domain    string         `json:"domain,omitzero"`
	Path      string         `json:"path"`
	Expires   float64        `json:"expires,omitzero"`
	Secure    bool           `json:"secure"`
	HTTPOnly  bool           `json:"httpOnly"`
	SameSite  string         `json:"sameSite,omitzero"`
	Partition jsontext.Value `json:"partitionKey,omitzero"`
}

type jar struct {
	Cookies []stored `json:"cookies"`
}

// Filter is the arguments that choose cookies.
type Filter struct {
	URL  string `json:"url,omitzero" jsonschema_description:"Chooses the cookies that go to its host, on any path."`
	Name string `json:"name,omitzero"`
}

func (f Filter) cookies(ctx context.Context, b *browser.Browser) ([]stored, error) {
	host := ""
	if f.URL != "" {
		u, err := browser.ParseWebURL(f.URL)
		if err != nil {
			return nil, err
		}
		host = asciiHost(u.Hostname())
	}
	all, err := protocol.Call(ctx, b.Root(), cdp.Command[cdp.Empty, jar]{Method: storage.CommandGetCookies}, cdp.Empty{})
	found := slices.DeleteFunc(all.Cookies, func(c stored) bool {
		goesToHost := strings.Trim(c.Domain, "[]") == host || strings.HasPrefix(c.Domain, ".") && strings.HasSuffix("."+host, c.Domain)
		return host != "" && !goesToHost || f.Name != "" && c.Name != f.Name
	})
	slices.SortFunc(found, func(x, y stored) int {
		return cmp.Or(cmp.Compare(x.Domain, y.Domain), cmp.Compare(x.Name, y.Name), cmp.Compare(x.Path, y.Path))
	})
	return found, err
}

func asciiHost(host string) string {
	ascii, _ := idna.ToASCII(strings.ToLower(host)) // A host that has no such spelling matches nothing.
	return cmp.Or(ascii, host)
}

func put(ctx context.Context, b *browser.Browser, cookies ...stored) error {
	return protocol.Do(ctx, b.Root(), cdp.Command[jar, cdp.Empty]{Method: storage.CommandSetCookies}, jar{cookies})
}

// Attributes are all of a cookie but its value.
type Attributes struct {
	Name     string    `json:"name" jsonschema:"maxLength=4096"`
	Domain   string    `json:"domain,omitzero" jsonschema_description:"With a leading dot, it covers subdomains."`
	Path     string    `json:"path,omitzero" jsonschema:"default=/"`
	Expires  time.Time `json:"expires,omitzero"`
	Secure   bool      `json:"secure,omitzero"`
	HTTPOnly bool      `json:"http_only,omitzero"`
	SameSite string    `json:"same_site,omitzero" jsonschema:"enum=Strict,enum=Lax,enum=None"`
}

func (c stored) attributes() Attributes {
	a := Attributes{Name: c.Name, Domain: c.Domain, Path: c.Path, Secure: c.Secure, HTTPOnly: c.HTTPOnly, SameSite: c.SameSite}
	if c.Expires > 0 {
		a.Expires = time.Unix(int64(c.Expires), 0).UTC()
	}
	return a
}

type cookie struct {
	Attributes
	Value string `json:"value" jsonschema:"maxLength=4096" jsonschema_extras:"x-secret=true"`
}

type listArgs struct {
	Filter
	paging.Args
}

type listOutput struct {
	Cookies []cookie `json:"cookies"`
	paging.Info
}

func list(ctx context.Context, call command.Call, in listArgs) (out listOutput, err error) {
	out.Cookies, out.Info, err = paging.All(ctx, call.Browser, in.Args, func() (all []cookie, err error) {
		found, err := in.cookies(ctx, call.Browser)
		for _, c := range found {
			all = append(all, cookie{c.attributes(), call.Browser.Mask(c.Value)})
		}
		return all, err
	})
	return out, err
}

type setArgs struct {
	URL string `json:"url" jsonschema_description:"Any address of the site."`
	cookie
}

func set(ctx context.Context, call command.Call, in setArgs) (Attributes, error) {
	u, err := browser.ParseWebURL(in.URL)
	if err != nil {
		return Attributes{}, err
	}
	host, domain := asciiHost(u.Hostname()), asciiHost(in.Domain)
	if domain != "" && !strings.HasSuffix("."+host, "."+strings.TrimPrefix(domain, ".")) {
		return Attributes{}, command.Refuse(surface.InvalidArgument, "/domain must be the host of /url or a domain above it")
	} else if domain != "" && domain != host {
		domain = "." + strings.TrimPrefix(domain, ".")
	}
	c := stored{
		URL: u.String(), Name: in.Name, Value: in.Value, Domain: domain, Path: cmp.Or(in.Path, "/"),
		Secure: in.Secure, HTTPOnly: in.HTTPOnly, SameSite: in.SameSite,
	}
	if !in.Expires.IsZero() {
		if c.Expires = float64(in.Expires.Unix()); in.Expires.Before(time.Now()) {
			return Attributes{}, command.Refuse(surface.InvalidArgument, "/expires is in the past: chrome.cookie.delete removes a cookie")
		}
	}
	if err := put(ctx, call.Browser, c); err != nil {
		return Attributes{}, err
	}
	found, err := Filter{in.URL, in.Name}.cookies(ctx, call.Browser)
	for _, now := range found {
		if now.Name == c.Name && now.Path == c.Path && now.Value == c.Value && strings.Trim(now.Domain, "[]") == cmp.Or(domain, host) {
			return now.attributes(), nil
		}
	}
	return Attributes{}, cmp.Or(err, error(surface.Errorf(surface.CommandFailed,
		"Chrome did not keep the cookie: same_site None and the prefixes __Secure- and __Host- need secure, and secure needs https")))
}

type removeArgs struct {
	URL  string `json:"url" jsonschema:"minLength=1" jsonschema_description:"Any address of the site."`
	Name string `json:"name,omitzero" jsonschema_description:"By default, all."`
}

type removeOutput struct {
	Deleted int `json:"deleted"`
}

func remove(ctx context.Context, call command.Call, in removeArgs) (removeOutput, error) {
	doomed, err := Filter(in).cookies(ctx, call.Browser)
	if err != nil || len(doomed) == 0 {
		return removeOutput{}, err
	}
	const longAgo = 1
	for i := range doomed {
		doomed[i].Expires = longAgo
	}
	if err := put(ctx, call.Browser, doomed...); err != nil {
		return removeOutput{}, err
	}
	left, err := Filter(in).cookies(ctx, call.Browser)
	if len(left) > 0 {
		err = surface.Errorf(surface.CommandFailed, "%d of the %d cookies are still there: a page may be setting them", len(left), len(doomed))
	}
	return removeOutput{len(doomed)}, err
}
