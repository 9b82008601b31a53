// Package data has the command that deletes browsing data.
package data

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/invopop/jsonschema"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/area/password"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/area/permission"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/command"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/extension"
	"github.com/ahcp-mesh/ahcp/surface"
)

// Area is the dialog "Delete browsing data".
func Area() command.Area {
	return command.Area{
		Commands: []command.Command{command.Define(executorkit.Spec{
			ID:    "chrome.data.clear",
			Title: "Clear browsing data",
			Description: "Deletes the history, the list of downloads, cookies with other site data, the cache, autofill form data " +
				"with addresses, saved passwords or site permissions.",
			HumanPath:   "Menu → Delete browsing data",
			SideEffects: []string{"cookies", "credentials", "profile", "settings"},
			Sensitivity: surface.High,
			Errors:      []surface.Code{surface.CommandFailed},
		}, clearData)},
		Tasks: []surface.ParityTask{command.Task("clear-browsing-data", "Delete the history and a site's data",
			command.Visit("/teas.html"),
			command.Step("chrome.page.evaluate", `{"expression":"localStorage.basket = document.cookie = 'basket=full'"}`, ""),
			command.Step("chrome.data.clear", `{"types":["history","cookies","cache"]}`, ""),
			command.Step("chrome.history.search", `{}`, "output.entries.size() == 0"),
			command.Visit("/order.html"),
			command.Step("chrome.page.evaluate", `{"expression":"document.cookie + (localStorage.basket ?? '')"}`, "output.value == ''"),
		)},
	}
}

type clearArgs struct {
	Types []kind    `json:"types" jsonschema:"minItems=1"`
	Since time.Time `json:"since,omitzero" jsonschema_description:"By default, all time. Not for passwords or site_settings."`
}

// kind is a tick box of the dialog.
type kind string

// kinds has the extension API's names for what each stands for. It cannot clear those that have none.
func kinds() map[kind][]string {
	return map[kind][]string{
		"history": {"history"}, "downloads": {"downloads"}, "cache": {"cache"}, "form_data": {"formData"},
		"cookies":   {"cookies", "localStorage", "indexedDB", "cacheStorage", "serviceWorkers", "fileSystems"},
		"passwords": nil, "site_settings": nil,
	}
}

// JSONSchemaExtend lists the kinds in the command's schema.
func (kind) JSONSchemaExtend(schema *jsonschema.Schema) {
	for _, k := range slices.Sorted(maps.Keys(kinds())) {
		schema.Enum = append(schema.Enum, string(k))
	}
}

type clearOutput struct {
	Cleared []kind `json:"cleared"`
}

func clearData(ctx context.Context, call command.Call, in clearArgs) (out clearOutput, err error) {
	b, ticked := call.Browser, extension.Object{}
	for _, k := range in.Types {
		if kinds()[k] == nil && !in.Since.IsZero() {
			return out, command.Refuse(surface.InvalidArgument, "/since does not apply to %s: clear that in a call of its own", k)
		}
		for _, name := range kinds()[k] {
			ticked[name] = true
		}
	}
	if len(ticked) > 0 {
		err = extension.Do(ctx, b, "browsingData.remove", extension.Object{"since": max(0, extension.At(in.Since))}, ticked)
	}
	if err == nil && slices.Contains(in.Types, "passwords") {
		err = password.Clear(ctx, b)
	}
	if err == nil && slices.Contains(in.Types, "site_settings") {
		err = permission.Clear(ctx, b)
	}
	return clearOutput{in.Types}, err
}
