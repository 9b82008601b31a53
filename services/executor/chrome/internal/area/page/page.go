// Package page has the commands that read a web page and act on it.
package page

import (
	"os"
	"slices"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/command"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/launch"
)

// Area is the page.
func Area() command.Area {
	area := command.Area{Hooks: browser.Hooks{
		BeforeLaunch: removeUploads,
		AfterExit:    func(profile launch.Profile, _ bool) { _ = removeUploads(profile) }, // What stays goes at the next launch.
	}}
	for _, part := range []command.Area{reading(), finding(), pointing(), typing(), files(), scripting()} {
		area.Commands, area.Tasks = slices.Concat(area.Commands, part.Commands), slices.Concat(area.Tasks, part.Tasks)
	}
	return area
}

func removeUploads(profile launch.Profile) error { return os.RemoveAll(profile.Path(uploadFolder)) }
