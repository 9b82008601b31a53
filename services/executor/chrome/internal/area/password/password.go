// Package password has the commands on Chrome's saved passwords. Every one of them is of high sensitivity.
package password

import (
	"cmp"
	"context"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/command"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/driver"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/paging"
	"github.com/ahcp-mesh/ahcp/surface"
)

const manager = "Menu → Passwords and autofill → Password Manager"

// Area is the password manager.
func Area() command.Area {
	writes, missing := []string{"credentials"}, []surface.Code{surface.NotFound, surface.CommandFailed}
	const who = `"url":"` + command.DemoSite + `/login.html","username":"taster"`
	return command.Area{
		Commands: []command.Command{
			command.Define(executorkit.Spec{
				ID:          "chrome.password.list",
				Title:       "List the saved passwords",
				Description: "Shows the sites and user names of saved logins, without the passwords.",
				HumanPath:   manager,
				Sensitivity: surface.High,
			}, list),
			command.Define(executorkit.Spec{
				ID:          "chrome.password.add",
				Title:       "Save a password",
				Description: "Stores a login for a site. To change one that is saved, use chrome.password.update.",
				HumanPath:   manager + " → Add",
				SideEffects: writes,
				Sensitivity: surface.High,
				Errors:      []surface.Code{surface.CommandFailed},
			}, add),
			command.Define(executorkit.Spec{
				ID:          "chrome.password.update",
				Title:       "Change a saved password",
				Description: "Edits the password, user name or note of a saved login.",
				HumanPath:   manager + " → the site → Edit",
				SideEffects: writes,
				Sensitivity: surface.High,
				Errors:      missing,
			}, update),
			command.Define(executorkit.Spec{
				ID:          "chrome.password.remove",
				Title:       "Delete a saved password",
				HumanPath:   manager + " → the site → Delete",
				SideEffects: writes,
				Sensitivity: surface.High,
				Errors:      missing,
			}, remove),
			command.Define(executorkit.Spec{
				ID:          "chrome.password.reveal",
				Title:       "Show a saved password",
				Description: "Returns the password itself. To sign in without seeing it, use chrome.password.fill.",
				HumanPath:   manager + " → the site → Show password",
				Sensitivity: surface.High,
				Errors:      missing,
			}, reveal),
			command.OnPage(executorkit.Spec{
				ID:    "chrome.password.fill",
				Title: "Fill in a saved password",
				Description: "Autofills a sign-in (log in) form with a saved login, without showing the password or submitting. " +
					"Only a password field of the site that it is saved for takes it.",
				HumanPath:   "Click the sign-in field → choose the saved login",
				SideEffects: []string{"credentials", "page"},
				Sensitivity: surface.High,
				Errors:      missing,
			}, fill),
			command.Define(executorkit.Spec{
				ID:    "chrome.password.import",
				Title: "Import passwords",
				Description: "Reads the CSV file that Chrome, Edge, Firefox, Safari, Bitwarden, LastPass or 1Password exports. " +
					"A login that is saved with another password is skipped unless overwrite is set.",
				HumanPath:   manager + " → Settings → Import passwords",
				SideEffects: writes,
				Sensitivity: surface.High,
				Errors:      []surface.Code{surface.CommandFailed, surface.TooLarge},
			}, importFile),
			command.Define(executorkit.Spec{
				ID:          "chrome.password.export",
				Title:       "Export passwords",
				Description: "Returns every saved password, in the clear, as Chrome's CSV file.",
				HumanPath:   manager + " → Settings → Export passwords",
				Sensitivity: surface.High,
				Errors:      []surface.Code{surface.CommandFailed},
			}, exportFile),
		},
		Tasks: []surface.ParityTask{command.Task("keep-a-password", "Save a password, change it, back it up, and sign in with it",
			command.Step("chrome.password.add", `{`+who+`,"password":"first-flush-1"}`, ""),
			command.Step("chrome.password.update", `{`+who+`,"password":"second-flush-2"}`, ""),
			command.Saved("backup", command.Step("chrome.password.export", `{}`, "")),
			command.Step("chrome.password.remove", `{`+who+`}`, ""),
			command.Step("chrome.password.list", `{}`, "!output.passwords.exists(p, p.username == 'taster')"),
			command.Step("chrome.password.import", `{"file":"${steps.backup.file}"}`, "output.imported == 1"),
			command.Step("chrome.password.reveal", `{`+who+`}`, "output.password == 'second-flush-2'"),
			command.Visit("/login.html"),
			command.Step("chrome.password.fill", `{"username":"taster","username_field":{"selector":"#username"}}`, ""),
			command.Step("chrome.page.read_structure", `{}`, "output.text.contains('taster') && !output.text.contains('second-flush')"),
			surface.Step{Command: "chrome.page.evaluate", Args: jsontext.Value(`{"expression":"1"}`), ExpectCode: surface.PermissionDenied},
			command.Visit("/teas.html"),
			command.Step("chrome.password.remove", `{`+who+`}`, ""),
		)},
		OutOfScope: []surface.Exclusion{
			{Title: "Password Checkup and sharing passwords", Reason: "They need Google's services."},
			{Title: "Passkeys", Reason: "They need a person's gesture on an authenticator."},
		},
	}
}

// Named is the arguments that name a saved login.
type Named struct {
	URL      string  `json:"url" jsonschema:"maxLength=2000" jsonschema_description:"Any address of the site."`
	Username *string `json:"username,omitzero" jsonschema_description:"Needed if the site has several logins."`
}

type summary struct {
	URL      string `json:"url"`
	Username string `json:"username"`
}

func (l login) summary() summary { return summary{l.URL, l.Username} }

type listArgs struct {
	Query string `json:"query,omitzero" jsonschema_description:"Words of the address or user name."`
	paging.Args
}

type listOutput struct {
	Passwords []summary `json:"passwords"`
	paging.Info
}

func list(ctx context.Context, call command.Call, in listArgs) (out listOutput, err error) {
	out.Passwords, out.Info, err = paging.All(ctx, call.Browser, in.Args, func() (found []summary, err error) {
		s, done := openStore(call.Browser)
		defer done()
		all, err := s.list(ctx)
		for _, l := range all {
			if paging.Matches(in.Query, l.URL, l.Username) {
				found = append(found, l.summary())
			}
		}
		return found, err
	})
	return out, err
}

// longest is Chrome's limit on a user name, a password and a note.
const longest = 1000

type addArgs struct {
	URL      string `json:"url" jsonschema:"maxLength=2000"`
	Username string `json:"username" jsonschema:"maxLength=1000"`
	Password string `json:"password" jsonschema:"minLength=1,maxLength=1000" jsonschema_extras:"x-secret=true"`
	Note     string `json:"note,omitzero" jsonschema:"maxLength=1000" jsonschema_extras:"x-secret=true"`
}

func add(ctx context.Context, call command.Call, in addArgs) (summary, error) {
	s, done := openStore(call.Browser)
	defer done()
	realm, err := s.realm(ctx, in.URL)
	if err != nil {
		return summary{}, err
	}
	l := login{URL: strings.TrimSpace(in.URL), Username: in.Username, Password: in.Password, Note: in.Note, realm: realm}
	if err := refuseIfTaken(ctx, s, l); err != nil {
		return summary{}, err
	}
	if err := s.add(ctx, l); err != nil {
		return summary{}, err
	}
	l, err = s.find(ctx, realm, &in.Username)
	return l.summary(), err
}

func refuseIfTaken(ctx context.Context, s store, l login) error {
	all, err := s.list(ctx)
	if keysOf(all)[l.key()] {
		return command.Refuse(surface.CommandFailed, "%s already has a password for that user name: chrome.password.update changes it", l.realm)
	}
	return err
}

type updateArgs struct {
	Named
	NewUsername *string `json:"new_username,omitzero" jsonschema:"maxLength=1000"`
	Password    *string `json:"password,omitzero" jsonschema:"minLength=1,maxLength=1000" jsonschema_extras:"x-secret=true"`
	Note        *string `json:"note,omitzero" jsonschema:"maxLength=1000" jsonschema_extras:"x-secret=true"`
}

func update(ctx context.Context, call command.Call, in updateArgs) (summary, error) {
	if cmp.Or(in.NewUsername, in.Password, in.Note) == nil {
		return summary{}, command.Refuse(surface.InvalidArgument, "give /password, /new_username or /note")
	}
	s, done := openStore(call.Browser)
	defer done()
	old, err := s.find(ctx, in.URL, in.Username)
	if err != nil {
		return summary{}, err
	}
	edited := old
	edited.Username, edited.Password = *cmp.Or(in.NewUsername, &old.Username), *cmp.Or(in.Password, &old.Password)
	if edited.Note = *cmp.Or(in.Note, &old.Note); edited == old {
		return old.summary(), nil
	}
	if edited.Username != old.Username {
		if err := refuseIfTaken(ctx, s, edited); err != nil {
			return summary{}, err
		}
	}
	return edited.summary(), s.replace(ctx, old, edited)
}

func remove(ctx context.Context, call command.Call, in Named) (summary, error) {
	s, done := openStore(call.Browser)
	defer done()
	l, err := s.find(ctx, in.URL, in.Username)
	if err != nil {
		return summary{}, err
	}
	return l.summary(), s.remove(ctx, l)
}

type revealOutput struct {
	summary
	Password string `json:"password" jsonschema_extras:"x-secret=true"`
	Note     string `json:"note,omitzero" jsonschema_extras:"x-secret=true"`
}

func reveal(ctx context.Context, call command.Call, in Named) (revealOutput, error) {
	s, done := openStore(call.Browser)
	defer done()
	l, err := s.find(ctx, in.URL, in.Username)
	return revealOutput{l.summary(), l.Password, l.Note}, err
}

type fillArgs struct {
	URL           string         `json:"url,omitzero" jsonschema_description:"The site of the login. By default, the tab's."`
	Username      *string        `json:"username,omitzero" jsonschema_description:"Needed if the site has several logins."`
	PasswordField driver.Element `json:"password_field,omitzero" jsonschema_description:"By default, the page's password field."`
	UsernameField driver.Element `json:"username_field,omitzero" jsonschema_description:"By default, the one plainly for it, if any."`
	command.InTab
	driver.Patience
}

type fillOutput struct {
	Username       string `json:"username"`
	UsernameFilled bool   `json:"username_filled"`
	driver.Result
}

// usernameField is one that says what it is for, or else a text field of a form that has a password field.
const usernameField = `input:is([autocomplete=username], [autocomplete="username webauthn"]):read-write, ` +
	`form:has([type=password]):not(:has([autocomplete=username])) input:is([type=text], [type=email], :not([type])):read-write`

func fill(ctx context.Context, call command.TabCall, in fillArgs) (out fillOutput, err error) {
	s, done := openStore(call.Browser)
	l, err := s.find(ctx, cmp.Or(in.URL, call.Tab.URL()), in.Username)
	done()
	if err != nil {
		return out, err
	}
	// The password goes first: its checks also keep the user name from a page of another site.
	field := driver.Target{Element: cmp.Or(in.PasswordField, driver.Element{Selector: "input[type=password]"})}
	out.Username = l.Username
	if out.Result, err = driver.FillSecret(ctx, call.Tab, field, strings.TrimSuffix(l.realm, "/"), l.Password, in.Patience); err != nil {
		return out, err
	}
	if out.Navigated {
		return out, nil
	}
	if in.UsernameField.IsZero() {
		if count, err := driver.CountShown(ctx, call.Tab, usernameField); count != 1 || err != nil {
			return out, err
		}
		in.UsernameField.Selector = usernameField
	}
	_, err = driver.Fill(ctx, call.Tab, driver.Target{Element: in.UsernameField}, l.Username, in.Patience)
	out.UsernameFilled = err == nil
	return out, err
}
