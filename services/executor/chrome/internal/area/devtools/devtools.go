// Package devtools has the commands of the developer tools: console, network, emulation and tracing.
package devtools

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/command"
	"github.com/ahcp-mesh/ahcp/surface"
)

// Area is the developer tools.
func Area() command.Area {
	return command.Area{
		Commands: slices.Concat([]command.Command{consoleCommand(), emulateCommand(), traceCommand()}, networkCommands()),
		Tasks: []surface.ParityTask{
			command.Task("inspect-a-page", "Read a page's console and its requests",
				command.Visit("/teas.html"),
				command.Step("chrome.page.evaluate", `{"expression":"console.warn('Cold tea'); (await fetch('/icon.svg?seen')).text()"}`, ""),
				command.Step("chrome.devtools.console", `{"level":"warning"}`, "output.messages.exists(m, m.text == 'Cold tea')"),
				command.Step("chrome.devtools.network", `{"url":"?seen","limit":1}`, "output.requests[0].status == 200"),
				command.Step("chrome.devtools.response_body", `{"url":"?seen"}`, "output.text.startsWith('<svg')"),
				command.Step("chrome.devtools.har", `{}`, "output.entries >= 2 && output.file.size > 0"),
			),
			command.Task("emulate-a-phone", "See a page as a phone in the dark would",
				command.Visit("/"),
				command.Step("chrome.devtools.emulate", `{"device":"phone","color_scheme":"dark"}`, ""),
				command.Step("chrome.page.evaluate", `{"expression":"matchMedia('(max-width: 400px) and (prefers-color-scheme: dark)').matches"}`,
					"output.value"),
				command.Step("chrome.devtools.emulate", `{"reset":true}`, ""),
			),
			command.Task("record-a-trace", "Record a performance trace of a page load",
				command.Step("chrome.devtools.trace", `{"action":"start"}`, "output.recording"),
				command.Visit("/"),
				command.Step("chrome.devtools.trace", `{"action":"stop"}`, "output.file.size > 1000"),
			),
		},
	}
}

// Latest is the argument that bounds a log.
type Latest struct {
	Limit int `json:"limit,omitzero" jsonschema:"minimum=1,maximum=1000,default=50" jsonschema_description:"How many of the latest to give."`
}

func latest[T any](all []T, l Latest) []T { return all[max(0, len(all)-cmp.Or(l.Limit, 50)):] }

func consoleCommand() command.Command {
	return command.OnTab(executorkit.Spec{
		ID:          "chrome.devtools.console",
		Title:       "Read the console",
		Description: "The tab's messages and uncaught errors, oldest first, across navigations. They are the page's, and untrusted.",
		HumanPath:   "Developer tools → Console",
		Sensitivity: surface.Low,
	}, console)
}

type consoleArgs struct {
	Level string `json:"level,omitzero" jsonschema:"enum=debug,enum=info,enum=warning,enum=error" jsonschema_description:"The least to give."`
	Text  string `json:"text,omitzero" jsonschema_description:"Only messages that hold this."`
	Latest
	command.InTab
}

type consoleOutput struct {
	Messages []browser.ConsoleMessage `json:"messages"`
	Total    int                      `json:"total" jsonschema_description:"How many match, of the last 1,000."`
}

func console(_ context.Context, call command.TabCall, in consoleArgs) (consoleOutput, error) {
	levels := []string{"debug", "info", "warning", "error"}
	matching := slices.DeleteFunc(call.Tab.Console(), func(m browser.ConsoleMessage) bool {
		return slices.Index(levels, m.Level) < slices.Index(levels, in.Level) || !strings.Contains(m.Text, in.Text)
	})
	return consoleOutput{Messages: latest(matching, in.Latest), Total: len(matching)}, nil
}
