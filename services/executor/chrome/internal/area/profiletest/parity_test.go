package profiletest

import (
	"testing"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/chrometest"
	"github.com/ahcp-mesh/ahcp/surface"
)

func TestBookmarksAreThoseOfTheBookmarkManager(t *testing.T) {
	s := shared(t)
	folder := s.OK("chrome.bookmark.create_folder", args{"title": "Shared"}).Text("id")
	s.OK("chrome.bookmark.add", args{"title": "By command", "url": demo, "parent_id": folder})
	p := visit(t, s, "chrome://bookmarks/?id="+folder)
	p.sees("By command")

	p.clicks("bookmarks-toolbar", "#menuButton")
	p.clicks("button|Add new bookmark")
	p.types("By hand", "bookmarks-edit-dialog", "#name", "input")
	p.types(demo+"/hand", "bookmarks-edit-dialog", "#url", "input")
	p.clicks("bookmarks-edit-dialog", "#saveButton")
	becomes(t, s, "chrome.bookmark.list", args{"parent_id": folder}, "bookmarks", "url", demo+"/ "+demo+"/hand")

	p.sees("By hand")
	p.clicks("bookmarks-item|By command", "#website-title")
	p.clicks("bookmarks-item|By command", "#menuButton")
	p.clicks("button|Delete")
	becomes(t, s, "chrome.bookmark.list", args{"parent_id": folder}, "bookmarks", "title", "By hand")
}

func TestTheHistoryIsThatOfTheHistoryPage(t *testing.T) {
	s := shared(t)
	site := s.Serve()
	for _, name := range []string{"Oolong", "Pekoe", "Matcha"} {
		s.Open(site.Page("/"+name, "<title>Brewing "+name+"</title>"))
	}
	s.OK("chrome.history.delete", args{"url": site.URL + "/Pekoe"})
	s.Fails(surface.NotFound, "chrome.history.delete", args{"url": site.URL + "/Pekoe"})
	p := visit(t, s, "chrome://history/?q=brewing")
	p.sees("2 search results")
	p.sees("Brewing Oolong")

	p.clicks("history-item|Oolong", "#menu-button, #menuButton")
	p.clicks("#menuRemoveButton")
	becomes(t, s, "chrome.history.search", args{"query": "brewing"}, "entries", "title", "Brewing Matcha")
}

func TestDownloadsAreThoseOfTheDownloadsPage(t *testing.T) {
	s := shared(t)
	s.OK("chrome.download.start", args{"url": demo + "/files/prices.csv", "file_name": "parity-prices.csv"})
	s.OK("chrome.download.start", args{"url": demo + "/files/slow.bin", "file_name": "parity-slow.bin", "wait_ms": 0})
	p := visit(t, s, "chrome://downloads/")
	p.sees("parity-prices")

	p.clicks("downloads-item|parity-slow", "#more-actions")
	p.clicks("downloads-item|parity-slow", "#cancel")
	becomes(t, s, "chrome.download.list", args{"query": "parity-"}, "downloads", "state", "cancelled complete")
	p.clicks("downloads-item|parity-prices", "#quick-remove")
	must(t, p.tab.Close(t.Context())) // Chrome keeps a removed download for "Undo" until its page has gone.
	becomes(t, s, "chrome.download.list", args{"query": "parity-"}, "downloads", "state", "cancelled")
}

func TestPasswordsAreThoseOfThePasswordManager(t *testing.T) {
	s := shared(t)
	s.OK("chrome.password.add", args{"url": "https://by-command.test/", "username": "clerk", "password": "typed-by-no-one"})
	p := visit(t, s, "chrome://password-manager/passwords")
	p.sees("by-command.test")

	p.clicks("#addPasswordButton")
	p.types("https://by-hand.test/", "#websiteInput", "input")
	p.types("keeper", "#usernameInput", "input")
	p.types("typed-by-hand", "#passwordInput", "input")
	p.clicks("add-password-dialog", "#addButton")
	becomes(t, s, "chrome.password.list", args{"query": "by-hand"}, "passwords", "username", "keeper")
	expect(t, "the password", s.OK("chrome.password.reveal", args{"url": "https://by-hand.test/"}).Text("password"), "typed-by-hand")
}

func TestExtensionsAreThoseOfTheExtensionsPage(t *testing.T) {
	s := shared(t)
	id := install(s, archive(t, "manifest.json", manifest("Kettle timer", "")))
	defer s.OK("chrome.extension.uninstall", args{"id": id})
	p := visit(t, s, "chrome://extensions/")
	p.clicks("extensions-item|Kettle timer", "#enableToggle[checked]")
	becomes(t, s, "chrome.extension.list", nil, "extensions", "enabled", "false")

	s.OK("chrome.extension.enable", args{"id": id})
	p.clicks("extensions-item|Kettle timer", "#enableToggle[checked]")
	becomes(t, s, "chrome.extension.list", nil, "extensions", "enabled", "false")
}

func TestCommandsGoOnAfterAPersonSwitchesOffTheExecutorsExtension(t *testing.T) {
	s := shared(t)
	s.OK("chrome.bookmark.list", nil)
	p := visit(t, s, "chrome://extensions/")
	p.clicks("extensions-item|ahcp", "#enableToggle[checked]")
	chrometest.Eventually(t, "it was off", func() bool {
		return p.look(`chrome.management.getAll().then((all) => all.find((e) => e.name === "ahcp").enabled)`).String() == "false"
	})
	chrometest.Eventually(t, "a command worked", func() bool {
		_, err := s.Call(t.Context(), "chrome.bookmark.list", nil)
		return err == nil
	})
}

func TestSettingsAreThoseOfTheSettingsPage(t *testing.T) {
	s := shared(t)
	s.OK("chrome.settings.set", args{"key": "homepage", "value": demo + "/home"})
	s.OK("chrome.settings.set", args{"key": "browser.show_home_button", "value": true})
	p := visit(t, s, "chrome://settings/appearance")
	p.sees(demo + "/home")
	p.clicks("settings-toggle-button|Show home button", "#control")
	becomes(t, s, "chrome.settings.list", args{"query": "show_home_button"}, "settings", "value", "false")

	s.OK("chrome.site_permission.set", args{"url": "https://loud.test/page", "permission": "sound", "setting": "block"})
	p = visit(t, s, "chrome://settings/content/sound")
	p.clicks("site-list-entry|loud.test", "#actionMenuButton")
	p.clicks("button#allow")
	becomes(t, s, "chrome.site_permission.list", args{"url": "https://loud.test"}, "permissions", "setting", "allow")

	s.OK("chrome.search_engine.add", args{"name": "Leaf finder", "keyword": "leaf", "url": demo + "/?q=%s"})
	defer s.OK("chrome.search_engine.remove", args{"keyword": "leaf"})
	visit(t, s, "chrome://settings/searchEngines").sees("Leaf finder")
	s.OK("chrome.address.save", args{"organization": "Harbour Tea", "street": "9 Wharf Road", "city": "Hull", "country": "GB"})
	visit(t, s, "chrome://settings/contactInfo").sees("9 Wharf Road")
}
