// Package addon has the commands on the extensions that are installed in Chrome.
package addon

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/command"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/extension"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/intake"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/paging"
	"github.com/ahcp-mesh/ahcp/surface"
)

const page = "Menu → Extensions → Manage extensions"

// Area is the extensions.
func Area() command.Area {
	writes, missing := []string{"extensions"}, []surface.Code{surface.NotFound, surface.CommandFailed}
	const sample, marked = `{"id":"${steps.sample.id}"}`, `{"expression":"document.documentElement.dataset.sample ?? 'absent'"}`
	return command.Area{
		Commands: []command.Command{
			command.Define(executorkit.Spec{
				ID:          "chrome.extension.list",
				Title:       "List the extensions",
				Description: "Shows the installed extensions (add-ons, plug-ins) and what each may do.",
				HumanPath:   page,
				Sensitivity: surface.Low,
			}, list),
			command.Define(executorkit.Spec{
				ID:    "chrome.extension.install",
				Title: "Install an extension",
				Description: "Adds an extension from a zip or crx file. " +
					"One that asks for proxy, privacy, debugger or nativeMessaging is refused.",
				HumanPath:   page + " → Developer mode → Load unpacked",
				SideEffects: writes,
				Sensitivity: surface.High,
				Errors:      []surface.Code{surface.PermissionDenied, surface.TooLarge, surface.CommandFailed},
			}, install),
			command.Define(executorkit.Spec{
				ID:          "chrome.extension.enable",
				Title:       "Turn an extension on",
				HumanPath:   page + " → the extension's switch",
				SideEffects: writes,
				Sensitivity: surface.Operator,
				Errors:      missing,
			}, turn(true)),
			command.Define(executorkit.Spec{
				ID:          "chrome.extension.disable",
				Title:       "Turn an extension off",
				HumanPath:   page + " → the extension's switch",
				SideEffects: writes,
				Sensitivity: surface.Operator,
				Errors:      missing,
			}, turn(false)),
			command.Define(executorkit.Spec{
				ID:          "chrome.extension.uninstall",
				Title:       "Remove an extension",
				HumanPath:   page + " → Remove",
				SideEffects: writes,
				Sensitivity: surface.Operator,
				Errors:      missing,
			}, uninstall),
		},
		Tasks: []surface.ParityTask{command.Task("use-an-extension", "Install an extension, see it work, switch it off and on, and remove it",
			command.Saved("fetched", command.Step("chrome.download.start", `{"url":"`+command.DemoSite+`/files/extension.zip"}`, "")),
			command.Saved("archive", command.Step("chrome.download.read", `{"id":"${steps.fetched.id}"}`, "")),
			command.Saved("sample", command.Step("chrome.extension.install", `{"file":"${steps.archive.file}"}`, "output.enabled")),
			command.Visit("/teas.html"),
			command.Step("chrome.page.wait_for", `{"selector":"html[data-sample]"}`, ""),
			command.Step("chrome.extension.disable", sample, "!output.enabled"),
			command.Visit("/order.html"),
			command.Step("chrome.page.evaluate", marked, "output.value == 'absent'"),
			command.Step("chrome.extension.enable", sample, ""),
			command.Step("chrome.extension.list", `{}`, "output.extensions.exists(e, e.id == steps.sample.id && e.enabled)"),
			command.Step("chrome.extension.uninstall", sample, ""),
			command.Step("chrome.extension.list", `{}`, "!output.extensions.exists(e, e.id == steps.sample.id)"),
		)},
		OutOfScope: []surface.Exclusion{
			{Title: "Chrome Web Store, and updating extensions", Reason: "They need Google's services."},
			{Title: "An extension's own pop-up, options, shortcuts and site access", Reason: "Its pages are privileged."},
		},
		Hooks: hooks(),
	}
}

// info is an extension as developerPrivate has it.
type info struct {
	ID            string `json:"id"`
	Name          string `json:"name"`
	Version       string `json:"version"`
	Description   string `json:"description"`
	State         string `json:"state"`
	Path          string `json:"path"`
	UserMayModify bool   `json:"userMayModify"`
	FileAccess    struct {
		IsActive bool `json:"isActive"`
	} `json:"fileAccess"`
	Permissions struct {
		Simple []struct {
			Message string `json:"message"`
		} `json:"simplePermissions"`
	} `json:"permissions"`
}

type addon struct {
	ID          string   `json:"id"`
	Name        string   `json:"name"`
	Version     string   `json:"version"`
	Description string   `json:"description,omitzero"`
	Enabled     bool     `json:"enabled"`
	Permissions []string `json:"permissions" jsonschema_description:"In the words of Chrome's own page."`
}

func (i info) shown() addon {
	a := addon{ID: i.ID, Name: i.Name, Version: i.Version, Description: i.Description, Enabled: i.State == "ENABLED"}
	for _, p := range i.Permissions.Simple {
		a.Permissions = append(a.Permissions, p.Message)
	}
	return a
}

// visible leaves out the executor's own extension, and those that not even a person may change.
func visible(ctx context.Context, b *browser.Browser) ([]info, error) {
	all, err := extension.In[[]info](ctx, extension.Extensions(b), "developerPrivate.getExtensionsInfo")
	own, _ := filepath.EvalSymlinks(extension.OwnDir(b)) // It is not there until it has been loaded.
	all = slices.DeleteFunc(all, func(i info) bool { return !i.UserMayModify || own != "" && i.Path == own })
	slices.SortFunc(all, func(x, y info) int { return cmp.Or(cmp.Compare(x.Name, y.Name), cmp.Compare(x.ID, y.ID)) })
	return all, err
}

func find(ctx context.Context, b *browser.Browser, id string) (info, error) {
	all, err := visible(ctx, b)
	if i := slices.IndexFunc(all, func(i info) bool { return i.ID == id }); i >= 0 {
		return all[i], nil
	}
	return info{}, cmp.Or(err, command.Refuse(surface.NotFound, "there is no extension %.40q: chrome.extension.list shows them", id))
}

type listOutput struct {
	Extensions []addon `json:"extensions"`
	paging.Info
}

func list(ctx context.Context, call command.Call, in paging.Args) (out listOutput, err error) {
	out.Extensions, out.Info, err = paging.All(ctx, call.Browser, in, func() (addons []addon, err error) {
		all, err := visible(ctx, call.Browser)
		for _, i := range all {
			addons = append(addons, i.shown())
		}
		return addons, err
	})
	return out, err
}

type installArgs struct {
	File surface.File `json:"file"`
}

func install(ctx context.Context, call command.Call, in installArgs) (addon, error) {
	b, c := call.Browser, change{Enabled: true, Folder: strings.ToLower(rand.Text())}
	archive, err := intake.Bytes(ctx, call.Call, in.File, mostArchiveMiB)
	if err != nil {
		return addon{}, err
	}
	err = changes().Record(b, func() ([]change, error) {
		manifest, err := unpack(archive, folderPath(b.Profile, c.Folder))
		if err == nil {
			c.Manifest, err = vet(manifest)
		}
		if err == nil {
			c.ID, err = load(ctx, b, c.Folder, c.Manifest)
		}
		if err != nil {
			return nil, errors.Join(err, os.RemoveAll(folderPath(b.Profile, c.Folder)))
		}
		return []change{c}, nil
	})
	if err != nil {
		return addon{}, err
	}
	now, err := find(ctx, b, c.ID)
	return now.shown(), err
}

type idArgs struct {
	ID string `json:"id"`
}

func setEnabled(ctx context.Context, b *browser.Browser, id string, enabled bool) error {
	if now, err := find(ctx, b, id); err != nil || now.shown().Enabled == enabled {
		return err
	}
	if err := extension.Extensions(b).Do(ctx, "management.setEnabled", id, enabled); err != nil {
		return err
	}
	return extension.Until(ctx, "switch the extension", func() (bool, error) {
		now, err := find(ctx, b, id)
		return now.shown().Enabled == enabled, err
	})
}

func turn(on bool) func(context.Context, command.Call, idArgs) (addon, error) {
	return func(ctx context.Context, call command.Call, in idArgs) (addon, error) {
		err := changes().Record(call.Browser, func() ([]change, error) {
			if err := setEnabled(ctx, call.Browser, in.ID, on); err != nil {
				return nil, err
			}
			return []change{{ID: in.ID, Enabled: on}}, nil
		})
		if err != nil {
			return addon{}, err
		}
		now, err := find(ctx, call.Browser, in.ID)
		return now.shown(), err
	}
}

func uninstall(ctx context.Context, call command.Call, in idArgs) (out addon, err error) {
	b := call.Browser
	err = changes().Record(b, func() ([]change, error) {
		was, err := find(ctx, b, in.ID)
		if err != nil {
			return nil, err
		}
		out = was.shown()
		out.Enabled = false
		if err := unload(ctx, b, in.ID); err != nil {
			return nil, err
		}
		return []change{{ID: in.ID, Removed: true}}, nil
	})
	return out, err
}
