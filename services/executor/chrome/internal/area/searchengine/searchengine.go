// Package searchengine has the commands on Chrome's search engines.
package searchengine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/area/preferences"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/command"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/extension"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/journal"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/paging"
	"github.com/ahcp-mesh/ahcp/surface"
)

const page = "Menu → Settings → Search engine"

// Area is the search engines.
func Area() command.Area {
	writes, missing := []string{"settings"}, []surface.Code{surface.NotFound, surface.CommandFailed}
	const teas = `{"keyword":"harbour"}`
	return command.Area{
		Commands: []command.Command{
			command.Define(executorkit.Spec{
				ID:          "chrome.search_engine.list",
				Title:       "List the search engines",
				Description: "Shows the search engines and site searches, the default first.",
				HumanPath:   page,
				Sensitivity: surface.Low,
			}, list),
			command.Define(executorkit.Spec{
				ID:          "chrome.search_engine.add",
				Title:       "Add a search engine",
				HumanPath:   page + " → Site search → Add",
				SideEffects: writes,
				Sensitivity: surface.Operator,
				Errors:      []surface.Code{surface.SSRFBlocked, surface.CommandFailed},
			}, add),
			command.Define(executorkit.Spec{
				ID:          "chrome.search_engine.set_default",
				Title:       "Choose the default search engine",
				Description: "Sets the engine that the address bar and chrome.nav.search use.",
				HumanPath:   page + " → ⋮ on the engine → Make default",
				SideEffects: writes,
				Sensitivity: surface.Operator,
				Errors:      missing,
			}, onEngine(makeDefault)),
			command.Define(executorkit.Spec{
				ID:          "chrome.search_engine.remove",
				Title:       "Delete a search engine",
				HumanPath:   page + " → ⋮ on the engine → Delete",
				SideEffects: writes,
				Sensitivity: surface.Operator,
				Errors:      missing,
			}, onEngine(remove)),
		},
		Tasks: []surface.ParityTask{command.Task("choose-a-search-engine", "Add a search engine, make it the default, and go back",
			command.Saved("before", command.Step("chrome.search_engine.list", `{}`, "output.search_engines[0].default")),
			command.Step("chrome.search_engine.add", `{"name":"Harbour","keyword":"harbour","url":"`+command.DemoSite+`/teas.html?find=%s"}`, ""),
			command.Step("chrome.search_engine.set_default", teas, ""),
			command.Step("chrome.search_engine.list", `{}`, "output.search_engines[0].keyword == 'harbour'"),
			command.Step("chrome.search_engine.set_default", `{"keyword":"${steps.before.search_engines[0].keyword}"}`, "output.default"),
			command.Step("chrome.search_engine.remove", teas, ""),
			command.Step("chrome.search_engine.list", `{}`, "output.count == steps.before.count"),
		)},
		Hooks: changes().Replaying(replay),
	}
}

type engine struct {
	Name    string `json:"name"`
	Keyword string `json:"keyword"`
	URL     string `json:"url"`
	Default bool   `json:"default"`
}

// row is an engine as the settings page has it.
type row struct {
	engine
	ID           int  `json:"id"`
	CanBeDefault bool `json:"canBeDefault"`
	CanBeRemoved bool `json:"canBeRemoved"`
	// Position marks a Chrome whose messages name engines by position. There an id would name the wrong one.
	Position *int `json:"modelIndex"`
}

func rows(ctx context.Context, settings extension.Page) (all []row, err error) {
	lists, err := extension.In[struct {
		Defaults []row `json:"defaults"`
		Actives  []row `json:"actives"`
		Others   []row `json:"others"`
	}](ctx, settings, "ask", "getSearchEnginesList")
	all = slices.Concat(lists.Defaults, lists.Actives, lists.Others)
	if i := slices.IndexFunc(all, func(r row) bool { return r.Default }); i > 0 {
		all = slices.Concat(all[i:i+1], all[:i], all[i+1:])
	}
	return all, err
}

// find returns the zero row if no engine has the keyword.
func find(ctx context.Context, settings extension.Page, keyword string) (row, error) {
	all, err := rows(ctx, settings)
	if slices.ContainsFunc(all, func(r row) bool { return r.Position != nil }) {
		return row{}, extension.Unsupported()
	}
	if i := slices.IndexFunc(all, func(r row) bool { return strings.EqualFold(r.Keyword, keyword) }); i >= 0 {
		return all[i], nil
	}
	return row{}, err
}

// The things that can be done to an engine.
const (
	create      = "add"
	makeDefault = "set_default"
	remove      = "remove"
)

type change struct {
	Action string `json:"action"`
	Engine engine `json:"engine"`
}

func changes() journal.Book[change] {
	return journal.Book[change]{Name: "search-engines", Shadows: preferences.File}
}

// holds reports whether the change shows in the row that has its keyword.
func (c change) holds(r row) bool {
	return map[string]bool{create: r.ID != 0, makeDefault: r.Default, remove: r.ID == 0}[c.Action]
}

// apply returns the engine as it then is, or as it last was. It sends no message that the settings page would not offer.
func (c change) apply(ctx context.Context, settings extension.Page) (engine, error) {
	before, err := find(ctx, settings, c.Engine.Keyword)
	if err != nil || c.holds(before) {
		return before.engine, err
	}
	switch {
	case c.Action == create:
		err = c.create(ctx, settings)
	case c.Action == makeDefault && before.CanBeDefault:
		const chosenInEngineSettings = 2
		err = settings.Do(ctx, "send", "setDefaultSearchEngine", []any{before.ID, chosenInEngineSettings, nil})
	case c.Action == makeDefault:
		err = command.Refuse(surface.CommandFailed, "Chrome does not let %q be the default search engine", c.Engine.Keyword)
	case before.CanBeRemoved:
		err = settings.Do(ctx, "send", "removeSearchEngine", []any{before.ID})
	default:
		err = command.Refuse(surface.CommandFailed, "%q is the default or a part of Chrome, and cannot be deleted", c.Engine.Keyword)
	}
	if err != nil {
		return engine{}, err
	}
	var after row
	err = extension.Until(ctx, "change the search engine", func() (bool, error) {
		after, err = find(ctx, settings, c.Engine.Keyword)
		return c.holds(after), err
	})
	return cmp.Or(after.engine, before.engine), err
}

func (c change) create(ctx context.Context, settings extension.Page) error {
	const newEngine = 0
	e := c.Engine
	if err := settings.Do(ctx, "send", "searchEngineEditStarted", []any{newEngine}); err != nil {
		return err
	}
	for _, f := range [][3]string{{"name", "searchEngine", e.Name}, {"keyword", "keyword", e.Keyword}, {"url", "queryUrl", e.URL}} {
		if valid, err := extension.In[bool](ctx, settings, "ask", "validateSearchEngineInput", f[1], f[2]); !valid {
			return cmp.Or(err, command.Refuse(surface.InvalidArgument, "/%s is not one that Chrome accepts for a search engine", f[0]))
		}
	}
	return settings.Do(ctx, "send", "searchEngineEditCompleted", []any{e.Name, e.Keyword, e.URL})
}

func replay(ctx context.Context, b *browser.Browser, pending []change) (failures error) {
	settings, done := extension.Settings(b)
	defer done()
	for _, c := range pending {
		_, err := c.apply(ctx, settings)
		failures = errors.Join(failures, err)
	}
	return failures
}

func record(ctx context.Context, b *browser.Browser, c change) (out engine, err error) {
	settings, done := extension.Settings(b)
	defer done()
	err = changes().Record(b, func() ([]change, error) {
		switch r, err := find(ctx, settings, c.Engine.Keyword); {
		case err != nil:
			return nil, err
		case r.ID != 0 && c.Action == create:
			return nil, command.Refuse(surface.CommandFailed, "the keyword %q already belongs to %s", r.Keyword, r.Name)
		case r.ID == 0 && c.Action != create:
			return nil, command.Refuse(surface.NotFound, "no engine has the keyword %q: chrome.search_engine.list shows them", c.Engine.Keyword)
		}
		if out, err = c.apply(ctx, settings); err != nil {
			return nil, err
		}
		return []change{c}, nil
	})
	return out, err
}

type keywordArgs struct {
	Keyword string `json:"keyword" jsonschema:"pattern=^\\S+$,maxLength=200" jsonschema_description:"The shortcut that names the engine."`
}

func onEngine(action string) func(context.Context, command.Call, keywordArgs) (engine, error) {
	return func(ctx context.Context, call command.Call, in keywordArgs) (engine, error) {
		return record(ctx, call.Browser, change{action, engine{Keyword: in.Keyword}})
	}
}

type addArgs struct {
	Name string `json:"name" jsonschema:"minLength=1,maxLength=200"`
	keywordArgs
	URL string `json:"url" jsonschema:"maxLength=2000" jsonschema_description:"With %s in place of the query."`
}

func add(ctx context.Context, call command.Call, in addArgs) (engine, error) {
	u, err := browser.ParseWebURL(in.URL)
	if err != nil {
		return engine{}, err
	} else if !strings.Contains(in.URL, "%s") && !strings.Contains(in.URL, "{searchTerms}") {
		return engine{}, command.Refuse(surface.InvalidArgument, "/url needs %%s where the query goes")
	}
	return record(ctx, call.Browser, change{create, engine{Name: in.Name, Keyword: in.Keyword, URL: u.String()}})
}

type listOutput struct {
	Engines []engine `json:"search_engines"`
	paging.Info
}

func list(ctx context.Context, call command.Call, in paging.Args) (out listOutput, err error) {
	settings, done := extension.Settings(call.Browser)
	defer done()
	out.Engines, out.Info, err = paging.All(ctx, call.Browser, in, func() (engines []engine, err error) {
		all, err := rows(ctx, settings)
		for _, r := range all {
			engines = append(engines, r.engine)
		}
		return engines, err
	})
	return out, err
}
