// Package clipboard has the commands on the clipboard.
//
// A headless browser has a clipboard of its own. One with a window shares the desktop's, where a person may have left
// a password: so reading needs approval, and pasting is limited to what the session already knows.
package clipboard

import (
	"context"
	_ "embed"
	"strings"
	"sync"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/cdproto/target"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/command"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/driver"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/protocol"
	"github.com/ahcp-mesh/ahcp/surface"
)

//go:embed pad.js
var padModule string

// Area is the clipboard.
func Area() command.Area {
	return command.Area{
		Commands: []command.Command{
			command.Define(executorkit.Spec{
				ID:          "chrome.clipboard.read",
				Title:       "Read the clipboard",
				HumanPath:   "Menu → Find and edit → Paste",
				Sensitivity: surface.High,
			}, read),
			command.Define(executorkit.Spec{
				ID:          "chrome.clipboard.write",
				Title:       "Write to the clipboard",
				Description: "Puts text on the clipboard. Control+v then pastes it into a page.",
				HumanPath:   "Select text → Menu → Find and edit → Copy",
				SideEffects: []string{"clipboard"},
				Sensitivity: surface.Operator,
			}, write),
		},
		Tasks: []surface.ParityTask{command.Task("copy-and-paste", "Paste into a page, and copy from it",
			command.Visit("/order.html"),
			command.Step("chrome.clipboard.write", `{"text":"Room 9"}`, ""),
			command.Step("chrome.page.press", `{"selector":"#name","key":"ControlOrMeta+v"}`, ""),
			command.Step("chrome.page.select_text", `{"selector":"#name","text":"Room"}`, ""),
			command.Step("chrome.page.press", `{"key":"ControlOrMeta+c"}`, ""),
			command.Step("chrome.clipboard.read", `{}`, "output.text == 'Room'"),
		)},
	}
}

type content struct {
	Text string `json:"text" jsonschema_extras:"x-secret=true"`
}

func read(ctx context.Context, call command.Call, _ command.None) (out content, err error) {
	err = withPad(ctx, call.Browser, func(p *pad) error {
		out.Text, err = p.paste(ctx)
		p.known = out.Text
		return err
	})
	return content{call.Browser.Mask(out.Text)}, err
}

type writeArgs struct {
	Text string `json:"text" jsonschema:"minLength=1" jsonschema_extras:"x-secret=true"`
}

func write(ctx context.Context, call command.Call, in writeArgs) (command.None, error) {
	return command.None{}, withPad(ctx, call.Browser, func(p *pad) error {
		_, err := p.swap(ctx, in.Text)
		if err == nil {
			err = p.run(ctx, "copy")
		}
		if err == nil {
			p.known, err = p.paste(ctx)
		}
		if err == nil && p.known != strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(in.Text) {
			p.known, err = "", surface.Errorf(surface.CommandFailed, "the clipboard did not take the text")
		}
		return err
	})
}

// Around presses a key that may use the desktop's clipboard, unless it would paste what someone else put there.
func Around(ctx context.Context, b *browser.Browser, use driver.ClipboardUse, press func() error) error {
	if b.Headless || use == driver.LeavesClipboard {
		return press()
	}
	return withPad(ctx, b, func(p *pad) error {
		before, err := p.paste(ctx)
		if err == nil && use == driver.Pastes && (before != p.known || before == "") {
			err = command.Refuse(surface.PermissionDenied,
				"the desktop's clipboard holds something that this session did not put there: chrome.clipboard.read asks for it")
		}
		if err == nil {
			err = press()
		}
		if err != nil || use != driver.Copies {
			return err
		}
		if after, err := p.paste(ctx); err == nil && after != before {
			p.known = after
		}
		return nil
	})
}

// pad is a hidden page with a text area. Editing commands there reach the clipboard, and no site gains a permission.
type pad struct {
	mu   sync.Mutex
	page *protocol.Session
	// known is the clipboard's text when this session last wrote or read it.
	known string
}

func withPad(ctx context.Context, b *browser.Browser, use func(*pad) error) (err error) {
	p := browser.Attached[pad](&b.Attachments)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.page == nil || p.page.Err() != nil {
		hidden := target.CreateTargetParams{URL: "about:blank", Hidden: new(true), Background: new(true)}
		if p.page, _, err = b.OpenPrivate(ctx, hidden); err != nil {
			return err
		}
	}
	return use(p)
}

func (p *pad) paste(ctx context.Context) (string, error) {
	if _, err := p.swap(ctx, ""); err != nil {
		return "", err
	}
	if err := p.run(ctx, "paste"); err != nil {
		return "", err
	}
	return p.swap(ctx, "")
}

func (p *pad) run(ctx context.Context, editingCommand string) error {
	key := input.DispatchKeyEventParams{Type: input.DispatchKeyEventTypeRawKeyDown, Commands: []string{editingCommand}}
	return protocol.Do(ctx, p.page, input.DispatchKeyEvent, key)
}

func (p *pad) swap(ctx context.Context, text string) (held string, err error) {
	argument, err := json.Marshal(text)
	if err != nil {
		return "", err
	}
	_, function, _ := strings.Cut(padModule, "\nexport ")
	expression := "(" + function + ")(" + string(argument) + ")"
	result, err := protocol.Call(ctx, p.page, runtime.Evaluate, runtime.EvaluateParams{Expression: expression})
	if err == nil {
		err = json.Unmarshal(result.Result.Value, &held, jsontext.AllowInvalidUTF8(true))
	}
	return held, err
}
