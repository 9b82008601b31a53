package profiletest

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/extension"
	"github.com/ahcp-mesh/ahcp/surface"
)

func TestADownloadArrivesWholeAndStaysInTheSessionsFolder(t *testing.T) {
	s := shared(t)
	site := s.Serve()
	site.HandleFunc("/sly", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Disposition", `attachment; filename="../../sly.txt"`)
		fmt.Fprint(w, "content")
	})
	id := s.OK("chrome.download.start", args{"url": site.URL + "/sly"}).Text("id")
	got := s.OK("chrome.download.read", args{"id": id}).Get("file")
	expect(t, "the content", string(got.Get("data").Bytes()), "content")
	onDisk := filepath.Join(s.Browser().Profile.Downloads(), got.Text("name"))
	_, err := os.Stat(onDisk)
	must(t, err)
	if listed := s.OK("chrome.download.list", nil).String(); strings.Contains(listed, string(s.Browser().Profile)) {
		t.Errorf("the list names the host's folder: %s", listed)
	}
	for _, name := range []string{"../up.txt", "/tmp/top.txt", `a\b.txt`, ".."} {
		s.Fails(surface.InvalidArgument, "chrome.download.start", args{"url": site.URL + "/sly", "file_name": name})
	}
	s.Fails(surface.CommandFailed, "chrome.download.cancel", args{"id": id})
	s.OK("chrome.download.remove", args{"id": id, "delete_file": true})
	if _, err := os.Stat(onDisk); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the deleted file: %v", err)
	}
	s.Fails(surface.NotFound, "chrome.download.read", args{"id": id})
	failure := s.Fails(surface.CommandFailed, "chrome.download.start", args{"url": site.URL + "/absent", "wait_ms": 60000})
	expect(t, "the reason", failure.Message, "the download failed: server_bad_content")
}

// closedSite is a server that the guard does not allow. It fails the test if it is reached.
func closedSite(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a request got past the guard") }))
	t.Cleanup(server.Close)
	return server.URL
}

func TestDownloadsAndIncognitoWindowsPassTheGuard(t *testing.T) {
	s := shared(t)
	site, closed := s.Serve(), closedSite(t)
	site.Handle("/away", http.RedirectHandler(closed, http.StatusFound))
	for _, address := range []string{closed, site.URL + "/away"} {
		s.Fails(surface.SSRFBlocked, "chrome.download.start", args{"url": address, "wait_ms": 60000})
		s.Fails(surface.SSRFBlocked, "chrome.window.open", args{"url": address, "incognito": true})
	}
	expect(t, "the windows", s.OK("chrome.window.list", nil).Text("count"), "1")
}

func TestADownloadGivesNoFileOfTheHosts(t *testing.T) {
	s := shared(t)
	b, own := s.Browser(), filepath.Join(t.TempDir(), "own.txt")
	must(t, os.WriteFile(own, []byte("the host's"), 0o600))
	// A person can do the same, by opening a file that Chrome does not show.
	copied, err := extension.Call[int](t.Context(), b, "downloads.download", args{"url": "file://" + own})
	must(t, err)
	s.Fails(surface.PermissionDenied, "chrome.download.read", args{"id": strconv.Itoa(copied)})

	id := s.OK("chrome.download.start", args{"url": demo + "/files/prices.csv", "file_name": "linked.csv"}).Text("id")
	s.OK("chrome.download.read", args{"id": id})
	linked := filepath.Join(b.Profile.Downloads(), "linked.csv")
	must(t, errors.Join(os.Remove(linked), os.Symlink(own, linked)))
	defer os.Remove(linked)
	s.Fails(surface.NotFound, "chrome.download.read", args{"id": id})
}

func TestAFileThatAPageMakesCanBeRead(t *testing.T) {
	s := shared(t)
	s.Show(`<a download="made.txt">Save</a><script>document.querySelector("a").href = URL.createObjectURL(new Blob(["made"]))</script>`)
	s.OK("chrome.page.click", args{"selector": "a"})
	becomes(t, s, "chrome.download.list", args{"query": "made"}, "downloads", "state", "complete")
	id := s.OK("chrome.download.list", args{"query": "made"}).Text("downloads.0.id")
	expect(t, "the content", string(s.OK("chrome.download.read", args{"id": id}).Get("file.data").Bytes()), "made")
}
