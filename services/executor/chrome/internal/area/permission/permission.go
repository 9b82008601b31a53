// Package permission has the commands on what each site is allowed to do.
package permission

import (
	"cmp"
	"context"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/invopop/jsonschema"
	"golang.org/x/net/idna"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/area/preferences"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/command"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/extension"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/journal"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/paging"
	"github.com/ahcp-mesh/ahcp/surface"
)

const page = "Menu → Settings → Privacy and security → Site settings"

// Area is the site settings.
func Area() command.Area {
	const site = `"url":"` + command.DemoSite + `"`
	return command.Area{
		Commands: []command.Command{
			command.Define(executorkit.Spec{
				ID:          "chrome.site_permission.list",
				Title:       "List the site permissions",
				Description: "Shows which sites are allowed or blocked from the camera, microphone, location, notifications, pop-ups and more.",
				HumanPath:   page,
				Sensitivity: surface.Low,
			}, list),
			command.Define(executorkit.Spec{
				ID:          "chrome.site_permission.set",
				Title:       "Allow or block a site permission",
				Description: "Grants or denies one site the camera, microphone, location, notifications, pop-ups, JavaScript, cookies and more.",
				HumanPath:   page + " → the site → Allow or Block",
				SideEffects: []string{"settings"},
				Sensitivity: surface.High,
				Errors:      []surface.Code{surface.CommandFailed},
			}, set),
			command.Define(executorkit.Spec{
				ID:          "chrome.site_permission.reset",
				Title:       "Reset a site's permissions",
				Description: "Returns one permission of a site, or all of them, to the default.",
				HumanPath:   page + " → the site → Reset permissions",
				SideEffects: []string{"settings"},
				Sensitivity: surface.Operator,
				Errors:      []surface.Code{surface.CommandFailed},
			}, reset),
		},
		Tasks: []surface.ParityTask{command.Task("set-a-site-permission", "Block a site's sound, and reset that",
			command.Step("chrome.site_permission.set", `{`+site+`,"permission":"sound","setting":"block"}`, ""),
			command.Step("chrome.site_permission.list", `{`+site+`}`,
				"output.permissions.exists(p, p.permission == 'sound' && p.setting == 'block')"),
			command.Step("chrome.site_permission.reset", `{`+site+`}`, "output.reset.exists(p, p.permission == 'sound')"),
			command.Step("chrome.site_permission.list", `{`+site+`}`, "output.count == 0"),
		)},
		OutOfScope: []surface.Exclusion{
			{Title: "Site access to USB, serial, HID and Bluetooth devices, to files and to the local network; protocol handlers",
				Reason: "They reach the host or its network past the guard."},
			{Title: "The default behaviour of a site permission", Reason: "It would grant something to every site at once: set it for each site."},
		},
		Hooks: changes().Replaying(func(ctx context.Context, b *browser.Browser, pending []rule) error {
			settings, done := extension.Settings(b)
			defer done()
			_, err := apply(ctx, settings, pending)
			return err
		}),
	}
}

func changes() journal.Book[rule] {
	return journal.Book[rule]{Name: "site-permissions", Shadows: preferences.File}
}

// name is a permission as commands call it.
type name string

// contentTypes has Chrome's word for each permission. Any other word in a message could crash it.
func contentTypes() map[name]string {
	return map[name]string{
		"location": "location", "camera": "media-stream-camera", "microphone": "media-stream-mic", "notifications": "notifications",
		"javascript": "javascript", "images": "images", "popups": "popups", "sound": "sound", "cookies": "cookies",
		"automatic_downloads": "multiple-automatic-downloads", "clipboard": "clipboard", "motion_sensors": "sensors",
		"background_sync": "background-sync", "midi": "midi-sysex", "idle_detection": "idle-detection",
		"window_management": "window-management", "fonts": "local-fonts",
	}
}

func names() []name { return slices.Sorted(maps.Keys(contentTypes())) }

// JSONSchemaExtend lists the names in a command's schema.
func (name) JSONSchemaExtend(schema *jsonschema.Schema) {
	for _, n := range names() {
		schema.Enum = append(schema.Enum, string(n))
	}
}

// rule is an exception to a permission's default. In the journal, one without a setting has been reset.
type rule struct {
	Site       string `json:"site" jsonschema_description:"An origin, or a pattern that a person entered."`
	EmbeddedIn string `json:"embedded_in,omitzero"`
	Permission name   `json:"permission"`
	Setting    string `json:"setting,omitzero"`
}

// rules returns the user's own rules, and not those of a policy or an extension.
func rules(ctx context.Context, settings extension.Page, wanted ...name) (all []rule, err error) {
	var calls [][]any
	for _, n := range wanted {
		calls = append(calls, []any{"getExceptionList", contentTypes()[n]})
	}
	answers, err := extension.Each[[]struct {
		Origin          string `json:"origin"`
		EmbeddingOrigin string `json:"embeddingOrigin"`
		Setting         string `json:"setting"`
		Source          string `json:"source"`
		Incognito       bool   `json:"incognito"`
	}](ctx, settings, "ask", calls)
	for i, answer := range answers {
		err = cmp.Or(err, answer.Err())
		for _, e := range answer.Value {
			if e.Source == "preference" && !e.Incognito {
				all = append(all, rule{e.Origin, e.EmbeddingOrigin, wanted[i], e.Setting})
			}
		}
	}
	return all, err
}

// apply returns the rules that it made.
func apply(ctx context.Context, settings extension.Page, edits []rule) ([]rule, error) {
	const incognito = false
	for i, r := range edits {
		kind, known := contentTypes()[r.Permission]
		message, args := "setCategoryPermissionForPattern", []any{r.Site, r.EmbeddedIn, kind, r.Setting, incognito}
		if r.Setting == "" {
			message, args = "resetCategoryPermissionForPattern", []any{r.Site, r.EmbeddedIn, kind, incognito}
		}
		if !known || !slices.Contains([]string{"allow", "block", ""}, r.Setting) {
			return edits[:i], command.Refuse(surface.InvalidArgument, "/permission or /setting is not a known one")
		}
		if err := settings.Do(ctx, "send", message, args); err != nil {
			return edits[:i], err
		}
		now, err := rules(ctx, settings, r.Permission)
		at := slices.IndexFunc(now, func(other rule) bool { return other.Site == r.Site && other.EmbeddedIn == r.EmbeddedIn })
		if err != nil || at < 0 && r.Setting != "" || at >= 0 && now[at] != r {
			return edits[:i], cmp.Or(err, error(surface.Errorf(surface.CommandFailed, "Chrome did not change %s for %s", r.Permission, r.Site)))
		}
	}
	return edits, nil
}

// patternOf spells an address's origin as Chrome's rules do. Without its port, a pattern would match every port.
func patternOf(address string) (string, error) {
	u, err := browser.ParseWebURL(address)
	if err != nil {
		return "", err
	}
	host, lookup := u.Hostname(), idna.New(idna.MapForLookup(), idna.StrictDomainName(false))
	if ip, err := netip.ParseAddr(host); err == nil {
		host = ip.String()
	} else if host, err = lookup.ToASCII(host); err != nil || strings.Contains(host, "*") {
		return "", command.Refuse(surface.InvalidArgument, "/url must name one site")
	}
	return u.Scheme + "://" + net.JoinHostPort(host, cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])), nil
}

// Filter is the arguments that choose rules.
type Filter struct {
	URL        string `json:"url,omitzero" jsonschema_description:"Any address of the site, or a listed pattern."`
	Permission name   `json:"permission,omitzero"`
}

func (f Filter) rules(ctx context.Context, settings extension.Page) ([]rule, error) {
	wanted := slices.DeleteFunc(names(), func(n name) bool { return f.Permission != "" && n != f.Permission })
	all, err := rules(ctx, settings, wanted...)
	if err != nil || f.URL == "" {
		return all, err
	}
	pattern, err := patternOf(f.URL)
	// A rule that a person typed may have no port.
	anyPort := pattern[:max(0, strings.LastIndex(pattern, ":"))]
	all = slices.DeleteFunc(all, func(r rule) bool { return r.Site != f.URL && r.Site != pattern && r.Site != anyPort })
	if len(all) > 0 {
		return all, nil
	}
	return nil, err
}

type listArgs struct {
	Filter
	paging.Args
}

type listOutput struct {
	Permissions []rule `json:"permissions"`
	paging.Info
}

func list(ctx context.Context, call command.Call, in listArgs) (out listOutput, err error) {
	settings, done := extension.Settings(call.Browser)
	defer done()
	out.Permissions, out.Info, err = paging.All(ctx, call.Browser, in.Args, func() ([]rule, error) { return in.rules(ctx, settings) })
	return out, err
}

type setArgs struct {
	URL        string `json:"url" jsonschema:"maxLength=2000" jsonschema_description:"Any address of the site."`
	Permission name   `json:"permission"`
	Setting    string `json:"setting" jsonschema:"enum=allow,enum=block"`
}

func set(ctx context.Context, call command.Call, in setArgs) (r rule, err error) {
	r = rule{Permission: in.Permission, Setting: in.Setting}
	kind, known := contentTypes()[in.Permission]
	if r.Site, err = patternOf(in.URL); err != nil || !known {
		return r, cmp.Or(err, command.Refuse(surface.InvalidArgument, "/permission is not a known one"))
	}
	settings, done := extension.Settings(call.Browser)
	defer done()
	verdict, err := extension.In[struct {
		Valid  bool   `json:"isValid"`
		Reason string `json:"reason"`
	}](ctx, settings, "ask", "isPatternValidForType", r.Site, kind)
	if err != nil || !verdict.Valid {
		return r, cmp.Or(err, command.Refuse(surface.CommandFailed, "Chrome keeps no %s rule for %s: %s", in.Permission, r.Site, verdict.Reason))
	}
	return r, changes().Record(call.Browser, func() ([]rule, error) { return apply(ctx, settings, []rule{r}) })
}

type resetArgs struct {
	URL        string `json:"url" jsonschema:"minLength=1" jsonschema_description:"Any address of the site, or a listed pattern."`
	Permission name   `json:"permission,omitzero" jsonschema_description:"By default, all."`
}

type resetOutput struct {
	Reset []rule `json:"reset" jsonschema_description:"The rules that are gone."`
}

func reset(ctx context.Context, call command.Call, in resetArgs) (out resetOutput, err error) {
	out.Reset, err = drop(ctx, call.Browser, Filter(in))
	return out, err
}

// Clear returns every site to the defaults.
func Clear(ctx context.Context, b *browser.Browser) error {
	_, err := drop(ctx, b, Filter{})
	return err
}

// drop deletes rules and returns them.
func drop(ctx context.Context, b *browser.Browser, f Filter) (gone []rule, err error) {
	settings, done := extension.Settings(b)
	defer done()
	if gone, err = f.rules(ctx, settings); err != nil {
		return nil, err
	}
	edits := slices.Clone(gone)
	for i := range edits {
		edits[i].Setting = ""
	}
	return gone, changes().Record(b, func() ([]rule, error) { return apply(ctx, settings, edits) })
}
