package profiletest

import (
	"fmt"
	"testing"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/chrometest"
	"github.com/ahcp-mesh/ahcp/surface"
)

func TestTabsAreListedAndGroupedInStripOrder(t *testing.T) {
	s := shared(t)
	first := s.Open(demo).Text("tab_id")
	second, third := s.OK("chrome.tab.open", nil).Text("tab_id"), s.OK("chrome.tab.open", nil).Text("tab_id")
	order := func() string { return column(s.OK("chrome.tab.list", nil).Get("tabs"), "tab_id") }
	s.OK("chrome.tab.pin", args{"tab_id": third})
	s.OK("chrome.search_engine.list", nil) // It works through a tab of its own.
	s.OK("chrome.tab.move", args{"tab_id": first})
	expect(t, "the order", order(), third+" "+second+" "+first)

	group := s.OK("chrome.tab_group.create", args{"tab_ids": []string{first}, "color": "red"}).Text("group_id")
	grown := s.OK("chrome.tab_group.update", args{"group_id": group, "add_tab_ids": []string{second}, "collapsed": true})
	expect(t, "the group", fmt.Sprint(len(grown.Get("tab_ids").List()), grown.Text("color"), grown.Text("collapsed")), "2redtrue")
	s.OK("chrome.tab_group.ungroup", args{"group_id": group, "tab_ids": []string{first}})
	expect(t, "what is left", s.OK("chrome.tab_group.list", nil).Text("groups.0.tab_ids"), `["`+second+`"]`)
	s.Fails(surface.NotFound, "chrome.tab_group.update", args{"group_id": "7", "title": "x"})
	s.Fails(surface.NotFound, "chrome.tab.move", args{"window_id": "7"})

	window := s.OK("chrome.window.open", nil)
	moved := s.OK("chrome.tab.move", args{"tab_id": first, "window_id": window.Text("window_id"), "index": 0})
	expect(t, "the tab's window", moved.Text("window_id"), window.Text("window_id"))
	s.OK("chrome.window.close", nil)
	expect(t, "what is open", order(), third+" "+second)
	reopened := s.OK("chrome.tab.reopen", nil)
	expect(t, "the reopened page", reopened.Text("url"), demo+"/")
	expect(t, "its text", s.OK("chrome.page.evaluate", args{"expression": "location.href"}).Text("value"), demo+"/")
}

func TestAnIncognitoWindowKeepsToItself(t *testing.T) {
	s := shared(t)
	normal := s.Open(demo).Text("tab_id")
	s.OK("chrome.window.open", args{"incognito": true, "url": demo + "/?incognito"})
	s.OK("chrome.page.evaluate", args{"expression": "document.cookie = 'private=yes'"})
	if size := s.OK("chrome.page.evaluate", args{"expression": "[innerWidth, innerHeight]"}); s.Browser().Headless {
		expect(t, "the viewport", size.Text("value"), "[1280,720]")
	}
	expect(t, "the profile's cookies", s.OK("chrome.cookie.list", args{"name": "private"}).Text("count"), "0")
	expect(t, "the history", s.OK("chrome.history.search", args{"query": "incognito"}).Text("entries"), "[]")

	// With only that window open, commands still work on the profile.
	s.OK("chrome.tab.close", args{"tab_id": normal})
	s.OK("chrome.site_permission.list", nil)
	s.OK("chrome.tab.open", args{"url": demo})
	expect(t, "the windows", column(s.OK("chrome.window.list", nil).Get("windows"), "incognito"), "true false")
}

func TestTheLastWindowCanCloseAndAPageCanObject(t *testing.T) {
	s := shared(t)
	site := s.Show(`<button>Edit</button><script>onbeforeunload = (e) => e.preventDefault()</script>`)
	s.OK("chrome.page.click", args{"selector": "button"})
	asked := s.OK("chrome.window.close", nil)
	expect(t, "closed", asked.Text("closed")+" "+asked.Text("dialog.type"), "false beforeunload")
	s.OK("chrome.window.close", args{"force": true})
	expect(t, "the windows", s.OK("chrome.window.list", nil).Text("count"), "0")
	s.OK("chrome.address.list", nil)
	s.OK("chrome.bookmark.list", nil)
	expect(t, "reopened", s.OK("chrome.tab.reopen", nil).Text("url"), site.URL+"/")
}

func TestAWindowTakesTheSizeGiven(t *testing.T) {
	s := shared(t)
	s.OK("chrome.window.open", args{"url": demo})
	w := s.OK("chrome.window.set_bounds", args{"left": 30, "top": 40, "width": 640, "height": 480})
	expect(t, "the size", w.Text("width")+" "+w.Text("height"), "640 480")
	chrometest.Eventually(t, "the page had that width", func() bool {
		return s.OK("chrome.page.evaluate", args{"expression": "outerWidth"}).Text("value") == "640"
	})
	s.Fails(surface.InvalidArgument, "chrome.window.set_bounds", args{"state": "maximized", "width": 800})
}

// lookAround runs commands that only read, on a tab and on the profile.
func lookAround(s *chrometest.Session, tabID string) {
	for _, id := range []string{"read_structure", "read_text", "read_html", "screenshot"} {
		s.OK("chrome.page."+id, args{"tab_id": tabID})
	}
	for _, area := range []string{"tab", "bookmark", "password", "extension", "settings", "address"} {
		s.OK("chrome."+area+".list", nil)
	}
}

func TestReadingLeavesThePersonsTabInFront(t *testing.T) {
	s := shared(t)
	behind := s.Open(demo).Text("tab_id")
	s.OK("chrome.tab.open", nil)
	lookAround(s, behind)
	expect(t, "which is in front", column(s.OK("chrome.tab.list", nil).Get("tabs"), "active"), " true")
}
