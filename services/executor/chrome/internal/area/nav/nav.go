// Package nav has the commands of the toolbar: the address bar, back, forward, reload, stop and home.
package nav

import (
	"context"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/page"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/command"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/protocol"
	"github.com/ahcp-mesh/ahcp/surface"
)

// Area is navigation.
func Area() command.Area {
	open := spec("chrome.nav.open_url", "Open a URL", "Address bar → type the address → Enter")
	open.Core, open.Description = true, "Loads an http or https page in the tab and waits for it. An HTTP error page is ok, with its status."
	back := spec("chrome.nav.back", "Go back", "Toolbar → Back")
	back.Core = true
	return command.Area{
		Commands: []command.Command{
			command.Define(open, openURL),
			command.OnTab(back, stepThroughHistory(-1)),
			command.OnTab(spec("chrome.nav.forward", "Go forward", "Toolbar → Forward"), stepThroughHistory(+1)),
			command.OnTab(spec("chrome.nav.reload", "Reload the page", "Toolbar → Reload"), reload),
			command.Define(spec("chrome.nav.stop", "Stop loading", "Toolbar → Stop"), stop),
		},
		Tasks: []surface.ParityTask{
			command.Task("browse", "Open pages, go back and forward, reload and stop",
				command.Visit("/teas.html"),
				command.Visit("/order.html"),
				command.Step("chrome.nav.back", `{}`, "output.title == 'Teas'"),
				command.Step("chrome.nav.forward", `{}`, "output.title == 'Order'"),
				command.Step("chrome.page.evaluate", `{"expression":"document.title = 'Changed'"}`, ""),
				command.Step("chrome.nav.reload", `{}`, "output.title == 'Order'"),
				command.Step("chrome.page.evaluate", `{"expression":"fetch('/files/slow.bin').then(r => { window.slow = r.blob() })"}`, ""),
				command.Step("chrome.nav.stop", `{}`, "output.title == 'Order'"),
				command.Step("chrome.page.evaluate", `{"expression":"slow.then(() => 'loaded', () => 'stopped')"}`, "output.value == 'stopped'"),
			),
		},
	}
}

func spec(id, title, humanPath string) executorkit.Spec {
	return executorkit.Spec{
		ID: id, Title: title, HumanPath: humanPath, SideEffects: []string{"network", "tab"}, Sensitivity: surface.Low,
		Errors: []surface.Code{surface.SSRFBlocked, surface.NavigationFailed},
	}
}

// Page is where a tab stands after a navigation.
type Page struct {
	TabID  string `json:"tab_id"`
	URL    string `json:"url"`
	Title  string `json:"title"`
	Status int    `json:"status" jsonschema_description:"The HTTP status of the page shown, or 0 if it did not come over HTTP."`
	browser.Effects
}

// Load opens an address that has been checked, in a tab whose turn it waits for.
func Load(ctx context.Context, t *browser.Tab, address string) (Page, error) {
	return command.InTurn(ctx, t, func(ctx context.Context) (Page, error) {
		return arrive(ctx, t, func() (browser.Outcome, error) { return t.Navigate(ctx, address) })
	})
}

func arrive(ctx context.Context, t *browser.Tab, travel func() (browser.Outcome, error)) (Page, error) {
	if err := t.RefuseIfDialog(); err != nil {
		return Page{}, err
	}
	outcome, err := travel()
	if err != nil {
		return Page{}, err
	}
	return pageOf(ctx, t, outcome), nil
}

func pageOf(ctx context.Context, t *browser.Tab, outcome browser.Outcome) Page {
	if !outcome.Navigated {
		outcome.URL, outcome.Title = t.URL(), t.Title(ctx)
	}
	return Page{TabID: t.ID, URL: outcome.URL, Title: outcome.Title, Status: t.Status(), Effects: outcome.Effects}
}

type openArgs struct {
	URL string `json:"url"`
	command.InTab
}

func openURL(ctx context.Context, call command.Call, in openArgs) (Page, error) {
	address, err := call.Browser.CheckURL(in.URL)
	if err != nil {
		return Page{}, err
	}
	t, err := call.Browser.TabToLoad(ctx, in.TabID)
	if err != nil {
		return Page{}, err
	}
	return Load(ctx, t, address)
}

func stepThroughHistory(step int64) func(context.Context, command.TabCall, command.InTab) (Page, error) {
	return func(ctx context.Context, call command.TabCall, _ command.InTab) (Page, error) {
		t := call.Tab
		return arrive(ctx, t, func() (browser.Outcome, error) {
			history, err := t.History(ctx)
			if err != nil {
				return browser.Outcome{}, err
			}
			i := history.CurrentIndex + step
			if i < 0 || i >= int64(len(history.Entries)) {
				return browser.Outcome{}, command.Refuse(surface.NavigationFailed, "the tab's history has no page that way")
			}
			return t.Travel(ctx, func() error {
				return protocol.Do(ctx, t.Session, page.NavigateToHistoryEntry, page.NavigateToHistoryEntryParams{EntryID: history.Entries[i].ID})
			})
		})
	}
}

type reloadArgs struct {
	IgnoreCache bool `json:"ignore_cache,omitzero"`
	Resubmit    bool `json:"resubmit,omitzero" jsonschema_description:"Needed if reloading would send a form again."`
	command.InTab
}

func reload(ctx context.Context, call command.TabCall, in reloadArgs) (Page, error) {
	t := call.Tab
	if t.AnswersForm() && !in.Resubmit {
		return Page{}, command.Refuse(surface.NavigationFailed,
			"the page is the answer to a form, and reloading would send the form again: pass resubmit if that is meant")
	}
	return arrive(ctx, t, func() (browser.Outcome, error) {
		return t.Travel(ctx, func() error {
			return protocol.Do(ctx, t.Session, page.Reload, page.ReloadParams{IgnoreCache: &in.IgnoreCache})
		})
	})
}

// stop does not wait for the tab's turn: the call that has it may be the one that is loading.
func stop(ctx context.Context, call command.Call, in command.InTab) (Page, error) {
	t, err := call.Browser.Tab(ctx, in.TabID)
	if err != nil {
		return Page{}, err
	}
	if err := protocol.Do(ctx, t.Session, page.StopLoading, cdp.Empty{}); err != nil {
		return Page{}, err
	}
	return command.Masked(call.Browser, pageOf(ctx, t, browser.Outcome{}))
}
