package profiletest

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/chrometest"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/extension"
	"github.com/ahcp-mesh/ahcp/surface"
)

// firefoxFile has what other browsers add to the format: descriptions, rules, saved searches, icons and entities.
const firefoxFile = `<!DOCTYPE NETSCAPE-Bookmark-file-1>
<META HTTP-EQUIV="Content-Type" CONTENT="text/html; charset=UTF-8">
<TITLE>Bookmarks</TITLE>
<H1>Bookmarks Menu</H1>
<DL><p>
    <DT><A HREF="place:sort=8&maxResults=10">Most visited</A>
    <HR><DT><H3 ADD_DATE="1700000000">Thé &amp; café</H3>
    <DD>A folder's description
    <DL><p>
        <DT><A HREF="https://leaf.test/?a=1&copy=2" ICON="data:image/png;base64,AAAA">&lt;b&gt;緑茶&lt;/b&gt;</A>
        <DD>A bookmark's description
        <DT><H3>Empty</H3>
        <DL><p>
        </DL><p>
        <DT><A HREF="no address">Broken</A>
    </DL><p>
    <dt><a href='https://bean.test/'></a>
</DL>
`

// outline lists what is in a folder, however deep.
func outline(s *chrometest.Session, id string) string {
	var parts []string
	for _, item := range s.OK("chrome.bookmark.list", args{"parent_id": id, "limit": 10000}).Get("bookmarks").List() {
		if item.Text("folder") == "true" {
			parts = append(parts, item.Text("title")+"["+outline(s, item.Text("id"))+"]")
		} else {
			parts = append(parts, item.Text("title")+"="+item.Text("url"))
		}
	}
	return strings.Join(parts, " ")
}

func newFolder(s *chrometest.Session) (id string) {
	return s.OK("chrome.bookmark.create_folder", args{"title": "Scratch"}).Text("id")
}

func TestABookmarkFileIsReadHoweverItWasSaved(t *testing.T) {
	s := shared(t)
	for name, content := range map[string]string{
		"plain": firefoxFile, "BOM and CRLF": "\uFEFF" + strings.ReplaceAll(firefoxFile, "\n", "\r\n"), "UTF-16": utf16File(firefoxFile),
	} {
		in := args{"file": file("bookmarks.html", content), "parent_id": newFolder(s)}
		report := s.OK("chrome.bookmark.import", in)
		expect(t, name, outline(s, in["parent_id"].(string)), "Thé & café[<b>緑茶</b>=https://leaf.test/?a=1&copy=2 Empty[]] =https://bean.test/")
		expect(t, name, report.Text("imported")+" imported, not lines "+column(report.Get("problems"), "line"), "2 imported, not lines 6 15")
		again := s.OK("chrome.bookmark.import", in)
		expect(t, name+" again", again.Text("imported")+" "+again.Text("unchanged"), "0 2")
	}
}

func TestABadBookmarkFileAddsNothing(t *testing.T) {
	s := shared(t)
	folder := newFolder(s)
	head, _, _ := strings.Cut(firefoxFile, "    <dt>")
	for content, code := range map[string]surface.Code{
		`<html><a href="https://leaf.test/">A page</a>`: surface.InvalidArgument,
		head: surface.InvalidArgument,
		strings.ReplaceAll(firefoxFile, "é", "\xe9"):    surface.InvalidArgument,
		head + strings.Repeat("<DT><H3>a</H3><DL>", 60): surface.TooLarge,
	} {
		s.Fails(code, "chrome.bookmark.import", args{"file": file("bookmarks.html", content), "parent_id": folder})
	}
	expect(t, "the folder", outline(s, folder), "")
}

func TestExportedBookmarksImportAgainUnchanged(t *testing.T) {
	s := shared(t)
	folder := s.OK("chrome.bookmark.create_folder", args{"title": `</H3> "&amp;"`, "parent_id": "1"}).Text("id")
	for _, address := range []string{demo + "/?a=1&amp;b=2&lt", demo + `/?q="'<>#"`, demo, demo} {
		s.OK("chrome.bookmark.add", args{"title": ` <script>&lt;'😀 `, "url": address, "parent_id": folder})
	}
	s.OK("chrome.bookmark.add", args{"title": "", "url": demo})
	before, exported := outline(s, "0"), s.OK("chrome.bookmark.export", nil)
	in := args{"file": jsontext.Value(exported.Get("file"))}
	expect(t, "already there", s.OK("chrome.bookmark.import", in).Text("unchanged"), exported.Text("count"))

	for _, root := range []string{"1", "2"} {
		for _, item := range s.OK("chrome.bookmark.list", args{"parent_id": root}).Get("bookmarks").List() {
			s.OK("chrome.bookmark.remove", args{"id": item.Text("id"), "recursive": true})
		}
	}
	expect(t, "imported", s.OK("chrome.bookmark.import", in).Text("imported"), exported.Text("count"))
	expect(t, "the bookmarks", outline(s, "0"), before)
}

func TestBookmarksMoveToTheIndexGivenAndBadEditsAreRefused(t *testing.T) {
	s := shared(t)
	folder, ids := newFolder(s), map[string]string{}
	for _, title := range []string{"a", "b", "c"} {
		ids[title] = s.OK("chrome.bookmark.add", args{"title": title, "url": demo, "parent_id": folder}).Text("id")
	}
	s.OK("chrome.bookmark.move", args{"id": ids["a"], "index": 1})
	s.OK("chrome.bookmark.move", args{"id": ids["c"], "index": 0})
	s.Fails(surface.InvalidArgument, "chrome.bookmark.remove", args{"id": folder})
	s.Fails(surface.CommandFailed, "chrome.bookmark.remove", args{"id": "2", "recursive": true})
	s.Fails(surface.CommandFailed, "chrome.bookmark.move", args{"id": folder, "parent_id": folder})
	s.Fails(surface.NotFound, "chrome.bookmark.update", args{"id": "987654321", "title": "x"})
	s.Fails(surface.SSRFBlocked, "chrome.bookmark.update", args{"id": ids["a"], "url": "javascript:alert(1)"})
	expect(t, "the order", column(s.OK("chrome.bookmark.list", args{"parent_id": folder}).Get("bookmarks"), "title"), "c b a")
}

// pages reads a whole list, calling each for every item as it arrives.
func pages(s *chrometest.Session, id string, in args, list string, each func(chrometest.Output)) {
	for {
		page := s.OK(id, in)
		for _, item := range page.Get(list).List() {
			each(item)
		}
		if in["cursor"] = page.Text("next_cursor"); in["cursor"] == "" {
			return
		}
	}
}

func TestPagingLosesNothingWhileTheCallerDeletesWhatItHasSeen(t *testing.T) {
	s := shared(t)
	const count = 40
	folder := newFolder(s)
	for i := range count {
		address := fmt.Sprintf("https://paged.test/%d", i)
		s.OK("chrome.bookmark.add", args{"title": "", "url": address, "parent_id": folder})
		must(t, extension.Do(t.Context(), s.Browser(), "history.addUrl", args{"url": address}))
	}
	seen := 0
	pages(s, "chrome.bookmark.list", args{"parent_id": folder, "limit": 7}, "bookmarks", func(item chrometest.Output) {
		s.OK("chrome.bookmark.remove", args{"id": item.Text("id")})
		seen++
	})
	pages(s, "chrome.history.search", args{"query": "paged.test", "limit": 3}, "entries", func(item chrometest.Output) {
		s.OK("chrome.history.delete", args{"url": item.Text("url")})
		seen++
	})
	if seen != 2*count {
		t.Errorf("saw %d of %d", seen, 2*count)
	}
	s.Fails(surface.InvalidArgument, "chrome.bookmark.list", args{"cursor": "made-1"})
}

func TestHistoryIsSearchedAndDeletedByPeriod(t *testing.T) {
	s := shared(t)
	var between []time.Time
	for _, name := range []string{"early", "middle", "late"} {
		s.Open(demo + "/?period=" + name)
		between = append(between, time.Now())
	}
	middle := args{"from": between[0], "to": between[1]}
	expect(t, "within", column(s.OK("chrome.history.search", middle).Get("entries"), "url"), demo+"/?period=middle")
	s.OK("chrome.history.delete_range", middle)
	left := column(s.OK("chrome.history.search", args{"query": "period"}).Get("entries"), "url")
	expect(t, "left", left, demo+"/?period=late "+demo+"/?period=early")
	s.Fails(surface.InvalidArgument, "chrome.history.delete_range", args{"from": between[1], "to": between[0]})
}
