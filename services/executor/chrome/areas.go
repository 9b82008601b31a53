package chrome

import (
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/area/addon"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/area/address"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/area/bookmark"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/area/clipboard"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/area/cookie"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/area/data"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/area/devtools"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/area/dialog"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/area/download"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/area/history"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/area/menu"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/area/nav"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/area/page"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/area/password"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/area/permission"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/area/preferences"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/area/readinglist"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/area/searchengine"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/area/settings"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/area/tab"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/area/tabgroup"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/area/window"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/command"
)

// areas lists the parts of the surface. Their launch hooks run in this order.
func areas() []command.Area {
	return []command.Area{
		preferences.Area(),
		nav.Area(),
		nav.Places(),
		page.Area(),
		dialog.Area(),
		clipboard.Area(),
		devtools.Area(),
		tab.Area(),
		tab.StripArea(),
		tabgroup.Area(),
		window.Area(),
		bookmark.Area(),
		readinglist.Area(),
		history.Area(),
		download.Area(),
		password.Area(),
		address.Area(),
		addon.Area(),
		settings.Area(),
		searchengine.Area(),
		permission.Area(),
		cookie.Area(),
		data.Area(),
		menu.Area(),
	}
}
