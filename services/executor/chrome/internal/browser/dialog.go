package browser

import (
	"context"
	"regexp"
	"strings"

	"github.com/chromedp/cdproto/page"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/protocol"
	"github.com/ahcp-mesh/ahcp/surface"
)

// Dialog is a question from the page that has to be answered before anything else can happen in its tab.
type Dialog struct {
	Type        string `json:"type" jsonschema:"enum=alert,enum=confirm,enum=prompt,enum=beforeunload,enum=auth"`
	Message     string `json:"message"`
	DefaultText string `json:"default_text,omitzero"`
}

func (t *Tab) watchDialogs() {
	on(t, t.Session, page.JavascriptDialogOpening, func(e page.EventJavascriptDialogOpening) {
		t.dialog = &Dialog{Type: string(e.Type), Message: label(e.Message), DefaultText: label(e.DefaultPrompt)}
		t.interrupt(ErrDialog)
	})
	on(t, t.Session, page.JavascriptDialogClosed, func(e page.EventJavascriptDialogClosed) {
		if t.dialog != nil && t.dialog.Type == string(page.DialogTypeBeforeunload) && !e.Result {
			t.navigationEnded(t.main)
		}
		t.dialog = nil
	})
}

// Dialog returns the dialog that the tab shows, or nil.
func (t *Tab) Dialog() *Dialog {
	return read(t, func() *Dialog {
		if t.dialog == nil && t.load.challenge != "" {
			return &Dialog{Type: AuthDialog, Message: t.load.challenge}
		}
		return t.dialog
	})
}

// RefuseIfDialog returns the error for a command that cannot run because the page's script is waiting for an answer.
func (t *Tab) RefuseIfDialog() error {
	dialog := read(t, func() *Dialog { return t.dialog })
	if dialog == nil {
		return nil
	}
	return executorkit.Refuse(dialog.InTheWay())
}

// InTheWay is the failure of a command that the dialog has stopped.
func (d *Dialog) InTheWay() *surface.Error {
	return surface.Errorf(surface.DOMFailed, "the page shows a %s dialog (%.200q): answer it with chrome.dialog.respond", d.Type, d.Message).
		With("dialog", d)
}

// Answer closes the dialog of the page's script.
func (t *Tab) Answer(ctx context.Context, accept bool, text string) error {
	return protocol.Do(ctx, t.Session, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{Accept: accept, PromptText: text})
}

var forgeable = regexp.MustCompile(`@e\d|[\p{Cc}\x{2028}\x{2029}]`)

// label bounds a short text that a page chose, and keeps it from passing for a line of a result or for a ref.
func label(text string) string {
	return forgeable.ReplaceAllStringFunc(clip(text), func(found string) string {
		if rest, isRef := strings.CutPrefix(found, "@"); isRef {
			return "@\u2060" + rest
		}
		return " "
	})
}

// clip bounds a text that a page chose.
func clip(text string) string {
	const most = 2000
	for i := range text {
		if i >= most {
			return text[:i] + "…"
		}
	}
	return text
}
