// Package window has the commands on Chrome's windows.
package window

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/area/nav"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/command"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/extension"
	"github.com/ahcp-mesh/ahcp/surface"
)

// Area is the windows.
func Area() command.Area {
	missing := []surface.Code{surface.NotFound, surface.CommandFailed}
	const id, cookies = `"window_id":"${steps.private.window_id}"`, `{"expression":"document.cookie"}`
	return command.Area{
		Commands: []command.Command{
			command.Define(executorkit.Spec{
				ID:          "chrome.window.list",
				Title:       "List the windows",
				HumanPath:   "The desktop's window switcher",
				Sensitivity: surface.Low,
			}, list),
			command.Define(executorkit.Spec{
				ID:    "chrome.window.open",
				Title: "Open a window",
				Description: "Opens a new window, blank or at a URL, and makes its tab the current one. " +
					"An incognito (private) window has none of the profile's cookies and leaves no history.",
				HumanPath:   "Menu → New window, or New Incognito window",
				SideEffects: []string{"network", "tab"},
				Sensitivity: surface.Low,
				Errors:      []surface.Code{surface.SSRFBlocked, surface.NavigationFailed, surface.TooLarge, surface.CommandFailed},
			}, open),
			command.Define(executorkit.Spec{
				ID:          "chrome.window.close",
				Title:       "Close a window",
				Description: "Closes a window and its tabs. If a page asks whether to leave, its tab and dialog are reported, unless force is set.",
				HumanPath:   "× on the window",
				SideEffects: []string{"tab"},
				Sensitivity: surface.Low,
				Errors:      missing,
			}, closeWindow),
			command.Define(executorkit.Spec{
				ID:          "chrome.window.set_bounds",
				Title:       "Move or resize a window",
				Description: "Sets a window's position and outer size, or maximizes it, minimizes it or makes it full screen.",
				HumanPath:   "Drag the window's title bar or edge",
				SideEffects: []string{"tab"},
				Sensitivity: surface.Low,
				Errors:      missing,
			}, setBounds),
		},
		Tasks: []surface.ParityTask{command.Task("use-an-incognito-window", "Open an incognito window, resize it and close it",
			command.Visit("/teas.html"),
			command.Step("chrome.page.evaluate", `{"expression":"document.cookie = 'window=normal'"}`, ""),
			command.Saved("private", command.Step("chrome.window.open", `{"incognito":true,"url":"`+command.DemoSite+`/teas.html"}`, "")),
			command.Step("chrome.page.evaluate", cookies, "output.value == ''"),
			command.Step("chrome.window.set_bounds", `{`+id+`,"width":700,"height":500}`, "output.width == 700"),
			command.Step("chrome.window.list", `{}`, "output.windows.exists(w, w.window_id == steps.private.window_id && w.incognito)"),
			command.Step("chrome.window.close", `{`+id+`}`, "output.closed"),
			command.Step("chrome.window.list", `{}`, "!output.windows.exists(w, w.incognito)"),
		)},
	}
}

// Frame is a window's place on the screen, in the extension API's words too.
type Frame struct {
	State  string `json:"state,omitzero" jsonschema:"enum=normal,enum=minimized,enum=maximized,enum=fullscreen"`
	Left   *int   `json:"left,omitzero" jsonschema:"minimum=-100000,maximum=100000"`
	Top    *int   `json:"top,omitzero" jsonschema:"minimum=-100000,maximum=100000"`
	Width  *int   `json:"width,omitzero" jsonschema:"minimum=0,maximum=16000"`
	Height *int   `json:"height,omitzero" jsonschema:"minimum=0,maximum=16000"`
}

type window struct {
	WindowID int `json:"window_id,string"`
	Frame
	Incognito bool     `json:"incognito"`
	Focused   bool     `json:"focused"`
	TabIDs    []string `json:"tab_ids"`
}

type listOutput struct {
	Windows []window `json:"windows"`
	Count   int      `json:"count"`
}

func list(ctx context.Context, call command.Call, _ command.None) (out listOutput, err error) {
	strip, err := extension.ReadStrip(ctx, call.Browser)
	if err != nil {
		return out, err
	}
	found, err := extension.Call[[]struct {
		ID int `json:"id"`
		window
	}](ctx, call.Browser, "windows.getAll")
	for _, w := range found {
		w.WindowID, w.TabIDs = w.ID, strip.IDs(func(t extension.StripTab) bool { return t.WindowID == w.ID })
		if len(w.TabIDs) > 0 {
			out.Windows = append(out.Windows, w.window)
		}
	}
	out.Count = len(out.Windows)
	return out, err
}

// Named is the argument that names a window.
type Named struct {
	WindowID int `json:"window_id,omitzero,string" jsonschema:"pattern=^[0-9]+$,maxLength=10" jsonschema_description:"By default, the tab's."`
}

func (n Named) find(ctx context.Context, call command.Call) (window, error) {
	if n.WindowID == 0 {
		current, err := extension.FindTab(ctx, call.Browser, "")
		if err != nil {
			return window{}, err
		}
		n.WindowID = current.WindowID
	}
	all, err := list(ctx, call, command.None{})
	if i := slices.IndexFunc(all.Windows, func(w window) bool { return w.WindowID == n.WindowID }); i >= 0 {
		return all.Windows[i], nil
	}
	return window{}, cmp.Or(err, error(surface.Errorf(surface.NotFound, "there is no window %d: chrome.window.list shows them", n.WindowID)))
}

// mostWindows is how many chrome.window.open lets a session have.
const mostWindows = 20

type openArgs struct {
	URL       string `json:"url,omitzero"`
	Incognito bool   `json:"incognito,omitzero"`
}

type openOutput struct {
	WindowID  int  `json:"window_id,string"`
	Incognito bool `json:"incognito"`
	nav.Page
}

func open(ctx context.Context, call command.Call, in openArgs) (out openOutput, err error) {
	const blank = "about:blank"
	b := call.Browser
	if in.URL, err = b.CheckURL(cmp.Or(in.URL, blank)); err != nil {
		return out, err
	}
	if all, err := list(ctx, call, command.None{}); err != nil || all.Count >= mostWindows {
		return out, cmp.Or(err, command.Refuse(surface.TooLarge, "a session may have %d windows: close some", mostWindows))
	}
	created, err := extension.Call[struct {
		Tabs [1]extension.StripTab `json:"tabs"`
	}](ctx, b, "windows.create", extension.Object{"url": blank, "incognito": in.Incognito})
	if err != nil {
		return out, err
	}
	t, err := extension.AwaitTab(ctx, b, created.Tabs[0].Number)
	if err != nil {
		return out, err
	}
	out = openOutput{t.WindowID, t.Incognito, nav.Page{TabID: t.ID, URL: blank}}
	if err = b.FitViewport(ctx, t.Tab); err == nil && in.URL != blank {
		out.Page, err = nav.Load(ctx, t.Tab, in.URL)
	}
	if err != nil {
		_ = t.Close(context.WithoutCancel(ctx)) // A call that failed leaves no window behind. Its own error is the one to tell.
		return out, err
	}
	b.SetCurrent(t.Tab)
	return out, nil
}

type closeArgs struct {
	Named
	Force bool `json:"force,omitzero"`
}

type closeOutput struct {
	Closed       bool            `json:"closed"`
	TabID        string          `json:"tab_id,omitzero" jsonschema_description:"The tab whose page asked."`
	Dialog       *browser.Dialog `json:"dialog,omitzero"`
	CurrentTabID string          `json:"current_tab_id,omitzero"`
}

// closeWindow closes one tab after another. Chrome's own way would wait for ever on a page that asks or hangs.
func closeWindow(ctx context.Context, call command.Call, in closeArgs) (out closeOutput, err error) {
	b := call.Browser
	w, err := in.find(ctx, call)
	if err != nil {
		return out, err
	}
	for _, t := range b.Tabs() {
		if !slices.Contains(w.TabIDs, t.ID) {
			continue
		}
		if !in.Force {
			if out.Dialog, err = t.AskToClose(ctx); out.Dialog != nil {
				out.TabID = t.ID
				break
			}
		}
		if err := errors.Join(err, t.Close(ctx)); err != nil {
			return out, err
		}
	}
	out.Closed = out.Dialog == nil
	if tabs := b.Tabs(); len(tabs) == 0 {
		b.SetCurrent(nil)
	} else {
		current := cmp.Or(b.Current(), tabs[len(tabs)-1])
		b.SetCurrent(current)
		out.CurrentTabID = current.ID
	}
	return command.Masked(b, out)
}

type boundsArgs struct {
	Named
	Frame
}

func setBounds(ctx context.Context, call command.Call, in boundsArgs) (window, error) {
	hasBounds := cmp.Or(in.Left, in.Top, in.Width, in.Height) != nil
	if in.Frame == (Frame{}) || hasBounds && cmp.Or(in.State, "normal") != "normal" {
		return window{}, command.Refuse(surface.InvalidArgument, "give either /state, or some of /left, /top, /width and /height")
	}
	w, err := in.find(ctx, call)
	if err != nil {
		return w, err
	}
	in.WindowID, in.State = w.WindowID, cmp.Or(in.State, "normal")
	if err := extension.Do(ctx, call.Browser, "windows.update", w.WindowID, in.Frame); err != nil {
		return w, err
	}
	// The desktop has the last word, and takes its time. The size that it settles on is the one reported.
	const patience = 2 * time.Second
	began := time.Now()
	err = extension.Until(ctx, "move the window", func() (bool, error) {
		if w, err = in.find(ctx, call); err != nil {
			return false, err
		}
		sized := (in.Width == nil || *in.Width == *w.Width) && (in.Height == nil || *in.Height == *w.Height)
		return w.State == in.State && sized || time.Since(began) > patience, nil
	})
	if err == nil && w.State != in.State {
		return w, surface.Errorf(surface.CommandFailed, "the desktop did not make the window %s: it is %s", in.State, w.State)
	}
	return w, err
}
