package profiletest

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/cdproto/extensions"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/chrometest"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/extension"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/protocol"
	"github.com/ahcp-mesh/ahcp/surface"
)

// kill ends a session's browser with a signal, and starts the next.
func kill(t *testing.T, s *chrometest.Session, signal syscall.Signal) {
	t.Helper()
	b := s.Browser()
	must(t, syscall.Kill(b.PID(), signal))
	<-b.Root().Done()
	if _, err := s.Call(t.Context(), "chrome.window.list", nil); err != nil && surface.CodeOf(err) != surface.SessionLost {
		t.Fatal(err)
	}
}

func stop(t *testing.T, s *chrometest.Session) {
	t.Helper()
	must(t, s.Executor().Kit().EndSession(t.Context(), s.Name, false))
}

// lists reads some lists, ids and order included.
func lists(s *chrometest.Session, areas ...string) (all string) {
	for _, area := range areas {
		in := args{}
		if area == "bookmark" {
			in["folders"] = true
		}
		all += s.OK("chrome."+area+".list", in).String() + "\n"
	}
	return all
}

// shuffle makes random changes to the bookmarks. Some are refused, as a folder moved into itself is.
func shuffle(t *testing.T, s *chrometest.Session, random *rand.Rand, steps int) {
	for step := range steps {
		var all, folders []string
		for _, item := range s.OK("chrome.bookmark.list", args{"folders": true}).Get("bookmarks").List() {
			if all = append(all, item.Text("id")); item.Text("folder") == "true" {
				folders = append(folders, item.Text("id"))
			}
		}
		id, parent, title := all[random.IntN(len(all))], folders[random.IntN(len(folders))], strconv.Itoa(step)
		edits := []struct {
			command string
			in      args
		}{
			{"add", args{"title": title, "url": demo, "parent_id": parent}},
			{"add", args{"title": title, "url": demo, "parent_id": parent, "index": 0}},
			{"create_folder", args{"title": title, "parent_id": parent}},
			{"update", args{"id": id, "title": title}},
			{"move", args{"id": id, "parent_id": parent}},
			{"move", args{"id": id, "parent_id": parent, "index": 0}},
			{"remove", args{"id": id, "recursive": true}},
		}
		edit := edits[random.IntN(len(edits))]
		if _, err := s.Call(t.Context(), "chrome.bookmark."+edit.command, edit.in); err != nil && surface.CodeOf(err) != surface.CommandFailed {
			t.Fatal(edit, err)
		}
	}
}

func TestAcknowledgedBookmarksOutliveAKilledBrowserWithTheirIDs(t *testing.T) {
	s, random := chrometest.Start(t, chrome.Config{}), rand.New(rand.NewPCG(1, 2))
	survives := func(what string, end func()) {
		t.Helper()
		want := lists(s, "bookmark")
		end()
		expect(t, what, lists(s, "bookmark"), want)
	}
	shuffle(t, s, random, 40)
	survives("before Chrome's first write", func() { kill(t, s, syscall.SIGKILL) })

	// Chrome's file is now ahead of the first changes in the journal, and behind the last.
	path := s.Browser().Profile.ChromeFile("Bookmarks")
	shuffle(t, s, random, 60)
	s.OK("chrome.bookmark.import", args{"file": file("bookmarks.html", firefoxFile)})
	chrometest.Eventually(t, "Chrome wrote its bookmarks", func() bool {
		written, _ := os.ReadFile(path)
		return bytes.Contains(written, []byte("bean.test"))
	})
	shuffle(t, s, random, 20)
	survives("after it", func() { kill(t, s, syscall.SIGKILL) })

	shuffle(t, s, random, 10)
	survives("after a signal that Chrome handles", func() { kill(t, s, syscall.SIGTERM) })
}

func TestTheProfileOutlivesAKillAndARestart(t *testing.T) {
	s := chrometest.Start(t, chrome.Config{})
	site := s.Serve()
	const secret = "kept-in-chrome-alone"
	s.OK("chrome.password.add", args{"url": site.URL, "username": "clerk", "password": secret})
	s.OK("chrome.address.save", args{"city": "Hull", "country": "GB"})
	s.OK("chrome.reading_list.add", args{"url": demo})
	s.OK("chrome.settings.set", args{"key": "homepage", "value": demo})
	s.OK("chrome.settings.set", args{"key": "default_zoom", "value": 1.25})
	s.OK("chrome.search_engine.add", args{"name": "Leaf", "keyword": "leaf", "url": demo + "/?q=%s"})
	s.OK("chrome.search_engine.set_default", args{"keyword": "leaf"})
	s.OK("chrome.site_permission.set", args{"url": site.URL, "permission": "camera", "setting": "block"})
	install(s, prying(t, site))
	expectRefused(t, site)
	s.OK("chrome.extension.disable", args{"id": install(s, archive(t, "manifest.json", manifest("Off", "")))})
	removed := install(s, archive(t, "manifest.json", manifest("Removed", "")))
	areas := []string{"password", "address", "reading_list", "settings", "site_permission", "extension"}
	want := lists(s, areas...)
	kill(t, s, syscall.SIGKILL)
	expect(t, "after a kill", lists(s, areas...), want)
	expect(t, "the default engine", s.OK("chrome.search_engine.list", nil).Text("search_engines.0.name"), "Leaf")
	expectRefused(t, site)

	s.Open(demo + "/teas.html")
	s.OK("chrome.cookie.set", args{"url": demo, "name": "n", "value": secret, "expires": time.Now().Add(time.Hour)})
	download := args{"id": s.OK("chrome.download.start", args{"url": demo + "/files/prices.csv"}).Text("id")}
	prices := s.OK("chrome.download.read", download).String()
	profile := s.Browser().Profile
	ours, _ := filepath.Glob(profile.Path("*.j*"))
	for _, path := range ours {
		content, err := os.ReadFile(path)
		if err != nil || bytes.Contains(content, []byte(secret)) || !bytes.Contains(content, []byte(`"version":1`)) {
			t.Errorf("%s holds %s (%v)", path, content, err)
		}
	}
	// What a person then changes is not undone by the journals.
	must(t, extension.PasswordManager(s.Browser()).Do(t.Context(), "settingsPrivate.setPref", "homepage", demo+"/by-hand"))
	must(t, protocol.Do(t.Context(), s.Browser().Root(), extensions.Uninstall, extensions.UninstallParams{ID: removed}))
	areas = append(areas, "cookie", "search_engine")
	want = lists(s, areas...)
	stop(t, s)
	if left, _ := os.ReadDir(profile.Path("extensions")); len(left) != 2 {
		t.Errorf("two extensions have the folders %v", left)
	}
	site.Reports()
	expect(t, "after a restart", lists(s, areas...), want)
	expectRefused(t, site)
	expect(t, "the download", s.OK("chrome.download.read", download).String(), prices)
	expect(t, "the history", column(s.OK("chrome.history.search", args{"query": "teas"}).Get("entries"), "title"), "Teas")
	expect(t, "the last tab", s.OK("chrome.tab.reopen", nil).Text("url"), demo+"/teas.html")

	stop(t, s)
	must(t, os.WriteFile(profile.Path("settings.journal"), []byte(`{"version":2,"change":7}`), 0o600))
	s.Fails(surface.Unavailable, "chrome.settings.list", nil)
}
