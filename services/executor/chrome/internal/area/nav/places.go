package nav

import (
	"context"
	"errors"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/command"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/extension"
	"github.com/ahcp-mesh/ahcp/surface"
)

// Places are the navigations whose address comes from the profile's settings.
func Places() command.Area {
	home := spec("chrome.nav.home", "Go to the home page", "Toolbar → Home")
	home.Description = "Opens the home page of the settings. Where that is the New Tab page, the tab becomes blank."
	search := spec("chrome.nav.search", "Search the web", "Address bar → type the words → Enter")
	search.Description = "Searches with the default search engine."
	return command.Area{
		Commands: []command.Command{command.Define(home, goHome), command.Define(search, searchWeb)},
		Tasks: []surface.ParityTask{
			command.Task("go-home", "Set a home page and go to it",
				command.Step("chrome.settings.set", `{"key":"homepage","value":"`+command.DemoSite+`/order.html"}`, ""),
				command.Visit("/"),
				command.Step("chrome.nav.home", `{}`, "output.title == 'Order'"),
			),
			command.Task("search-the-web", "Search with the default engine",
				command.Saved("before", command.Step("chrome.search_engine.list", `{}`, "output.search_engines[0].default")),
				command.Step("chrome.search_engine.add", `{"name":"Teas","keyword":"teas","url":"`+command.DemoSite+`/teas.html?q=%s"}`, ""),
				command.Step("chrome.search_engine.set_default", `{"keyword":"teas"}`, ""),
				command.Step("chrome.nav.search", `{"query":"green & black"}`, "output.url.endsWith('?q=green+%26+black')"),
				command.Step("chrome.search_engine.set_default", `{"keyword":"${steps.before.search_engines[0].keyword}"}`, ""),
				command.Step("chrome.search_engine.remove", `{"keyword":"teas"}`, ""),
			),
		},
	}
}

func preference[T any](ctx context.Context, b *browser.Browser, key string) (T, error) {
	found, err := extension.In[struct {
		Value T `json:"value"`
	}](ctx, extension.PasswordManager(b), "settingsPrivate.getPref", key)
	return found.Value, err
}

func goHome(ctx context.Context, call command.Call, in command.InTab) (Page, error) {
	isNewTab, unknown := preference[bool](ctx, call.Browser, "homepage_is_newtabpage")
	address, err := preference[string](ctx, call.Browser, "homepage")
	if err := errors.Join(unknown, err); err != nil {
		return Page{}, err
	}
	if isNewTab || address == "" {
		address = "about:blank" // The New Tab page is privileged, and loads the search engine's own.
	}
	return openURL(ctx, call, openArgs{URL: address, InTab: in})
}

type searchArgs struct {
	Query string `json:"query" jsonschema:"minLength=1,maxLength=2000"`
	command.InTab
}

func searchWeb(ctx context.Context, call command.Call, in searchArgs) (Page, error) {
	b := call.Browser
	t, err := b.TabToLoad(ctx, in.TabID)
	if err != nil {
		return Page{}, err
	}
	ids, err := extension.TabIDs(ctx, b)
	if err != nil {
		return Page{}, err
	}
	return command.InTurn(ctx, t, func(ctx context.Context) (Page, error) {
		return arrive(ctx, t, func() (browser.Outcome, error) {
			return t.Travel(ctx, func() error {
				return extension.Do(ctx, b, "search.query", map[string]any{"text": in.Query, "tabId": ids[t.TargetID]})
			})
		})
	})
}
