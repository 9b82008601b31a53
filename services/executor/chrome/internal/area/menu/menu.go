// Package menu accounts for the entries of Chrome's menus that belong to no other area and have no command.
package menu

import (
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/command"
	"github.com/ahcp-mesh/ahcp/surface"
)

// Area has only exclusions.
func Area() command.Area {
	const google = "It needs Google's services."
	return command.Area{OutOfScope: []surface.Exclusion{
		{Title: "Sign in to Chrome, sync, and tabs from or sent to other devices", Reason: google},
		{Title: "Translate, live captions, image descriptions and enhanced spell check", Reason: google},
		{Title: "Google Lens, Gemini and the other AI features; price tracking", Reason: google},
		{Title: "Safety Check, Privacy Guide and ad privacy", Reason: google},
		{Title: "Help, What's new, Report an issue, About Chrome and updating Chrome",
			Reason: "They need Google's services, or are the operator's."},
		{Title: "Cast", Reason: "It searches the local network, which the guard keeps closed."},
		{Title: "Profiles and Guest mode", Reason: "Each session is a profile of its own, and must not reach another's."},
		{Title: "Import bookmarks and settings from another browser on this computer; Open file; Show in folder",
			Reason: "They reach the host's files. The import commands take an exported file instead."},
		{Title: "Printing on a printer", Reason: "It reaches the host's devices. chrome.page.print_pdf makes the document."},
		{Title: "Install page as app, Create shortcut and Create QR code",
			Reason: "They write to the host's desktop, or are for a person's phone."},
		{Title: "Reading mode, Name window, Customize Chrome and the New Tab page",
			Reason: "They change only what a person sees. chrome.page.read_text gives a page's text."},
		{Title: "Task manager, and the developer tools' debugger, profilers and editors",
			Reason: "The debugger could read a saved password. The devtools commands cover the console, the network, emulation and traces."},
		{Title: "chrome:// pages, such as flags and policy", Reason: "They are privileged: through them an agent could undo every safeguard."},
		{Title: "Exit", Reason: "The host stops a browser when it is idle, and when its session is closed."},
	}}
}
