package profiletest

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/chrometest"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/command"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/extension"
)

// timed times a command whose output must hold some text.
func timed(b *testing.B, s *chrometest.Session, name, id string, in args, holds string) {
	b.Run(name, func(b *testing.B) {
		for b.Loop() {
			if out := s.OK(id, in); !strings.Contains(string(out), holds) {
				b.Fatalf("%s is not in %.300s", holds, out)
			}
		}
	})
}

// timedPages times reading every page of a list.
func timedPages(b *testing.B, s *chrometest.Session, id, list string, want int) {
	b.Run("all pages", func(b *testing.B) {
		for b.Loop() {
			seen := map[string]bool{}
			pages(s, id, args{"limit": 1000}, list, func(item chrometest.Output) { seen[string(item)] = true })
			if len(seen) != want {
				b.Fatalf("the pages had %d of %d", len(seen), want)
			}
		}
	})
}

// timedOnce reports the time of a call that fills the profile.
func timedOnce(b *testing.B, s *chrometest.Session, id, content string, want int) {
	s.Browser()
	began := time.Now()
	expect(b, "imported", s.OK(id, args{"file": file("large", content)}).Text("imported"), strconv.Itoa(want))
	b.Logf("%s of %d: %v", id, want, time.Since(began))
}

func BenchmarkTenThousandBookmarks(b *testing.B) {
	const count, perFolder = 10_000, 100
	s := chrometest.Start(b, chrome.Config{})
	var text strings.Builder
	text.WriteString("<!DOCTYPE NETSCAPE-Bookmark-file-1><DL>")
	for folder := range count / perFolder {
		fmt.Fprintf(&text, "<DT><H3>Folder %d</H3><DL>", folder)
		for i := range perFolder {
			fmt.Fprintf(&text, "<DT><A HREF=\"https://site%d.test/articles/%d\">Article %[2]d of shelf%[1]d</A>\n", folder, i)
		}
		text.WriteString("</DL>")
	}
	timedOnce(b, s, "chrome.bookmark.import", text.String()+"</DL>", count)
	timed(b, s, "first page", "chrome.bookmark.list", nil, `"count":10000`)
	timedPages(b, s, "chrome.bookmark.list", "bookmarks", count)
	timed(b, s, "search", "chrome.bookmark.search", args{"query": "shelf77"}, `"count":100`)
	timed(b, s, "export", "chrome.bookmark.export", nil, `"count":10000`)
	timed(b, s, "add", "chrome.bookmark.add", args{"title": "One more", "url": demo}, "One more")
}

func BenchmarkHundredThousandHistoryEntries(b *testing.B) {
	const count, batch = 100_000, 1000
	s := chrometest.Start(b, chrome.Config{})
	for site := range count / batch {
		var calls [][]any
		for i := range batch {
			calls = append(calls, []any{args{"url": fmt.Sprintf("https://site%d.test/articles/%d", site, i)}})
		}
		_, err := extension.Each[command.None](b.Context(), extension.Own(s.Browser()), "history.addUrl", calls)
		must(b, err)
		s.OK("chrome.history.search", args{"limit": 1}) // Chrome answers once it has stored them.
	}
	timed(b, s, "first page", "chrome.history.search", nil, "site99.test/articles/999")
	timed(b, s, "search for the oldest", "chrome.history.search", args{"query": "site0.test"}, "site0.test/articles/999")
	timedPages(b, s, "chrome.history.search", "entries", count)
}

func BenchmarkThreeThousandPasswords(b *testing.B) {
	const count = 3000
	s := chrometest.Start(b, chrome.Config{})
	timedOnce(b, s, "chrome.password.import", manyPasswords(count), count)
	timed(b, s, "first page", "chrome.password.list", nil, `"count":3000`)
	timed(b, s, "reveal", "chrome.password.reveal", args{"url": "https://site7.test"}, `"password7"`)
	timed(b, s, "export", "chrome.password.export", nil, `"count":3000`)
}
