package chrome

import (
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/area/bookmark"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/area/clipboard"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/area/devtools"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/area/dialog"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/area/history"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/area/nav"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/area/page"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/area/preferences"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/area/tab"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/command"
)

// areas lists the parts of the surface. Their launch hooks run in this order.
func areas() []command.Area {
	return []command.Area{
		preferences.Area(),
		nav.Area(),
		page.Area(),
		dialog.Area(),
		clipboard.Area(),
		devtools.Area(),
		tab.Area(),
		bookmark.Area(),
		history.Area(),
	}
}
