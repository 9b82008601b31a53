// Package settings has the commands on Chrome's settings.
package settings

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/area/preferences"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/command"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/extension"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/journal"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/paging"
	"github.com/ahcp-mesh/ahcp/surface"
)

// Area is the settings.
func Area() command.Area {
	const key = `"key":"enable_do_not_track"`
	return command.Area{
		Commands: []command.Command{
			command.Define(executorkit.Spec{
				ID:          "chrome.settings.list",
				Title:       "List the settings",
				Description: "Shows the browser's preferences with their keys and values: home page, fonts, page zoom, languages, privacy and more.",
				HumanPath:   "Menu → Settings",
				Sensitivity: surface.Low,
			}, list),
			command.Define(executorkit.Spec{
				ID:          "chrome.settings.get",
				Title:       "Read a setting",
				HumanPath:   "Menu → Settings → Search settings",
				Sensitivity: surface.Low,
				Errors:      []surface.Code{surface.NotFound},
			}, get),
			command.Define(executorkit.Spec{
				ID:    "chrome.settings.set",
				Title: "Change a setting",
				Description: "Sets a preference such as the home page, font size, page zoom, language or Do Not Track. " +
					"chrome.settings.list gives the keys.",
				HumanPath:   "Menu → Settings → the setting's switch or field",
				SideEffects: []string{"settings"},
				Sensitivity: surface.Operator,
				Errors:      []surface.Code{surface.NotFound, surface.PermissionDenied, surface.CommandFailed},
			}, set),
		},
		Tasks: []surface.ParityTask{command.Task("change-a-setting", "Turn Do Not Track on, see it on a page, and turn it off",
			command.Step("chrome.settings.set", `{`+key+`,"value":true}`, ""),
			command.Step("chrome.settings.get", `{`+key+`}`, "output.value == true"),
			command.Visit("/teas.html"),
			command.Step("chrome.page.evaluate", `{"expression":"navigator.doNotTrack"}`, "output.value == '1'"),
			command.Step("chrome.settings.set", `{`+key+`,"value":false}`, ""),
			command.Step("chrome.settings.list", `{"query":"track"}`, "output.settings.exists(s, s.key == 'enable_do_not_track' && !s.value)"),
		)},
		OutOfScope: []surface.Exclusion{
			{Title: "Settings for the proxy, secure DNS, certificates, Safe Browsing, third-party cookies and the download folder",
				Reason: "The network guard and the session's isolation rest on them."},
			{Title: "Settings for start-up, performance, hardware acceleration and the default browser; Reset settings",
				Reason: "The host decides how its browsers start and run."},
			{Title: "Themes, colours, caption styles and the toolbar's buttons", Reason: "They change only how the window looks to a person."},
		},
		Hooks: changes().Replaying(func(ctx context.Context, b *browser.Browser, pending []change) (err error) {
			for _, c := range pending {
				err = errors.Join(err, c.apply(ctx, b))
			}
			return err
		}),
	}
}

func changes() journal.Book[change] {
	return journal.Book[change]{Name: "settings", Shadows: preferences.File}
}

type valued struct {
	setting
	Value jsontext.Value `json:"value"`
}

// current returns those settings of the catalog that this Chrome has.
func current(ctx context.Context, b *browser.Browser, wanted ...setting) (found []valued, err error) {
	var calls [][]any
	for _, s := range wanted {
		calls = append(calls, []any{s.Key})
	}
	answers, err := extension.Each[struct {
		Value       jsontext.Value `json:"value"`
		Enforcement string         `json:"enforcement"`
	}](ctx, extension.PasswordManager(b), "settingsPrivate.getPref", calls)
	for i, answer := range answers {
		v := valued{wanted[i], answer.Value.Value}
		v.ReadOnly = v.ReadOnly || answer.Value.Enforcement == "ENFORCED"
		if v.Key == zoomKey {
			zoom, err := extension.In[float64](ctx, extension.PasswordManager(b), "settingsPrivate.getDefaultZoom")
			if err != nil {
				return nil, err
			}
			v.Value = fmt.Append(nil, math.Round(zoom*100)/100) // Chrome keeps its logarithm.
		}
		if v.Value != nil {
			found = append(found, v)
		}
	}
	return found, err
}

type listArgs struct {
	Query string `json:"query,omitzero" jsonschema_description:"Words of the key, title or section."`
	paging.Args
}

type listOutput struct {
	Settings []valued `json:"settings"`
	paging.Info
}

func list(ctx context.Context, call command.Call, in listArgs) (out listOutput, err error) {
	out.Settings, out.Info, err = paging.All(ctx, call.Browser, in.Args, func() ([]valued, error) {
		unwanted := func(s setting) bool { return !paging.Matches(in.Query, s.Key, s.Title, s.Section) }
		return current(ctx, call.Browser, slices.DeleteFunc(catalog(), unwanted)...)
	})
	return out, err
}

type keyArgs struct {
	Key string `json:"key"`
}

func get(ctx context.Context, call command.Call, in keyArgs) (valued, error) {
	found, err := current(ctx, call.Browser, slices.DeleteFunc(catalog(), func(s setting) bool { return s.Key != in.Key })...)
	if len(found) == 0 {
		return valued{}, cmp.Or(err, command.Refuse(surface.NotFound, "there is no setting %.80q: chrome.settings.list shows the keys", in.Key))
	}
	return found[0], nil
}

type setArgs struct {
	keyArgs
	Value jsontext.Value `json:"value"`
}

func set(ctx context.Context, call command.Call, in setArgs) (valued, error) {
	b := call.Browser
	before, err := get(ctx, call, in.keyArgs)
	if err != nil {
		return valued{}, err
	} else if before.ReadOnly {
		return valued{}, command.Refuse(surface.PermissionDenied, "%s guards the session or is set by policy, so no command changes it", in.Key)
	}
	value, err := before.check(in.Value)
	if err != nil {
		return valued{}, err
	}
	edits := []change{{in.Key, value}}
	if in.Key == "homepage" {
		edits = append(edits, change{"homepage_is_newtabpage", value == ""}) // As the settings page does.
	}
	err = changes().Record(b, func() ([]change, error) {
		for i, c := range edits {
			if err := c.apply(ctx, b); err != nil {
				return edits[:i], err
			}
		}
		return edits, nil
	})
	if err != nil {
		return valued{}, err
	}
	return get(ctx, call, in.keyArgs)
}

// check returns a value that the setting can hold.
func (s setting) check(encoded jsontext.Value) (value any, err error) {
	const longest = 2000
	_ = json.Unmarshal(encoded, &value) // A number that is out of range fits no case.
	words, isText := value.(string)
	amount, isNumber := value.(float64)
	_, isSwitch := value.(bool)
	wanted := "true or false"
	switch s.Type {
	case onOff:
		if isSwitch {
			return value, nil
		}
	case number:
		if wanted = fmt.Sprintf("a whole number from %v to %v", s.Minimum, s.Maximum); isNumber && amount == math.Trunc(amount) &&
			amount >= s.Minimum && amount <= s.Maximum {
			return value, nil
		}
	case choice:
		if wanted = fmt.Sprint("one of ", s.Choices); isNumber && slices.Contains(s.Choices, amount) {
			return value, nil
		}
	case text:
		if wanted = "one line of text"; isText && len(words) <= longest && !strings.ContainsFunc(words, unicode.IsControl) {
			return value, nil
		}
	case page:
		_, err := browser.ParseWebURL(words)
		if wanted = "an http or https URL, or empty"; isText && len(words) <= longest && (err == nil || words == "") {
			return strings.TrimSpace(words), nil
		}
	}
	return nil, command.Refuse(surface.InvalidArgument, "/value must be %s for %s", wanted, s.Key)
}

// change is the value that a setting was given.
type change struct {
	Key   string `json:"key"`
	Value any    `json:"value"`
}

func (c change) apply(ctx context.Context, b *browser.Browser) error {
	if c.Key == zoomKey {
		return extension.PasswordManager(b).Do(ctx, "settingsPrivate.setDefaultZoom", c.Value)
	}
	taken, err := extension.In[bool](ctx, extension.PasswordManager(b), "settingsPrivate.setPref", c.Key, c.Value)
	if err == nil && !taken {
		return surface.Errorf(surface.CommandFailed, "Chrome refused the value for %s", c.Key)
	}
	return err
}
