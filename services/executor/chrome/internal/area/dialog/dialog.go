// Package dialog has the command that answers a page's dialogs. Nothing else ever answers one.
package dialog

import (
	"context"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/command"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/driver"
	"github.com/ahcp-mesh/ahcp/surface"
)

// Area is the dialogs.
func Area() command.Area {
	return command.Area{
		Commands: []command.Command{command.OnTab(executorkit.Spec{
			ID:          "chrome.dialog.respond",
			Title:       "Answer a dialog",
			Description: "Answers an alert, confirm, prompt (with text), beforeunload or HTTP sign-in (with username and password).",
			HumanPath:   "Dialog → OK or Cancel",
			SideEffects: []string{"page", "network"},
			Sensitivity: surface.Low,
			Core:        true,
		}, respond)},
		Tasks: []surface.ParityTask{command.Task("answer-a-dialog", "Confirm what a page asks",
			command.Visit("/workshop.html"),
			command.Step("chrome.page.click", `{"selector":"#empty"}`, "output.dialog.message == 'Pour it all away?'"),
			command.Step("chrome.dialog.respond", `{"accept":true}`, ""),
			command.Shows("Poured away."),
		)},
	}
}

type respondArgs struct {
	Accept   bool    `json:"accept"`
	Text     *string `json:"text,omitzero" jsonschema_extras:"x-secret=true"`
	Username string  `json:"username,omitzero"`
	Password string  `json:"password,omitzero" jsonschema_extras:"x-secret=true"`
	command.InTab
}

func respond(ctx context.Context, call command.TabCall, in respondArgs) (result driver.Result, err error) {
	t := call.Tab
	switch dialog := t.Dialog(); {
	case dialog == nil:
		return result, command.Refuse(surface.NotFound, "the tab shows no dialog")
	case dialog.Type != browser.AuthDialog:
		if in.Text == nil {
			in.Text = &dialog.DefaultText
		}
		return driver.React(ctx, t, func() error { return t.Answer(ctx, in.Accept, *in.Text) })
	case !in.Accept:
		t.DeclineAuth()
		return result, nil
	case in.Username == "" && in.Password == "":
		return result, command.Refuse(surface.InvalidArgument, "a sign-in takes /username and /password")
	default:
		result.Outcome, err = t.SignIn(ctx, in.Username, in.Password)
		return result, err
	}
}
