package browser

import (
	"time"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/target"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/protocol"
)

// news is what a tab has caused and no result has told yet. What comes too late for one action goes with the next.
type news struct {
	tabs      []*Tab
	downloads []Download
	chooser   bool
	// tabDue and downloadDue are when the page asked for one that has not appeared.
	tabDue, downloadDue time.Time
}

// Download is a download that has begun.
type Download struct {
	URL      string `json:"url"`
	FileName string `json:"file_name"`
}

// FileChooser is a file input that is waiting for files.
type FileChooser struct {
	Session  *protocol.Session
	Node     cdp.BackendNodeID
	Multiple bool
}

func (t *Tab) watchNews(s *protocol.Session) {
	on(t, s, page.WindowOpen, func(page.EventWindowOpen) { t.news.tabDue = time.Now() })
	on(t, s, page.FileChooserOpened, func(e page.EventFileChooserOpened) {
		t.chooser = &FileChooser{Session: s, Node: e.BackendNodeID, Multiple: e.Mode == page.FileChooserOpenedModeSelectMultiple}
		t.news.chooser = true
	})
	if t.Browser.Headless {
		protocol.Post(s, page.SetInterceptFileChooserDialog, page.SetInterceptFileChooserDialogParams{Enabled: true})
	}
}

// interceptFileChooser keeps the system's file dialog shut during an action. Between actions it is the person's.
func (t *Tab) interceptFileChooser(enabled bool) {
	if t.Browser.Headless {
		return
	}
	told := map[*protocol.Session]bool{}
	for _, d := range t.Documents() {
		if !told[d.Session] {
			told[d.Session] = true
			protocol.Post(d.Session, page.SetInterceptFileChooserDialog, page.SetInterceptFileChooserDialogParams{Enabled: enabled})
		}
	}
}

// TakeFileChooser returns the file input that last asked for files, or nil, and forgets it.
func (t *Tab) TakeFileChooser() *FileChooser {
	return read(t, func() *FileChooser {
		chooser := t.chooser
		t.chooser, t.news.chooser = nil, false
		return chooser
	})
}

// announce makes a new tab news of the tab that opened it. A middle click names no opener, so then it is news of a tab
// that is expecting one. The caller holds the monitor.
func (b *Browser) announce(opened *Tab, opener target.ID) {
	for _, t := range b.tabs {
		if t.TargetID == opener || opener == "" && time.Since(t.news.tabDue) < announcedWait {
			t.news.tabs, t.news.tabDue = appendBounded(t.news.tabs, opened), time.Time{}
			return
		}
	}
}

// ExpectDownload makes the action in progress wait for a download to begin, unless one just has.
func (t *Tab) ExpectDownload() {
	t.Browser.update(func() { t.news.downloadDue = time.Now() })
}

func (b *Browser) watchDownloads() {
	protocol.On(b.Root(), cdpbrowser.DownloadWillBegin, func(e cdpbrowser.EventDownloadWillBegin) {
		b.update(func() {
			b.downloading[e.GUID] = true
			for _, t := range b.tabs {
				if f := t.frames[e.FrameID]; f != nil {
					t.news.downloads = appendBounded(t.news.downloads, Download{URL: clip(e.URL), FileName: label(e.SuggestedFilename)})
					t.navigationEnded(f)
				}
			}
		})
	})
	protocol.On(b.Root(), cdpbrowser.DownloadProgress, func(e cdpbrowser.EventDownloadProgress) {
		b.update(func() {
			if b.lastActive = time.Now(); e.State != cdpbrowser.DownloadProgressStateInProgress {
				delete(b.downloading, e.GUID)
			}
		})
	})
	events := cdpbrowser.SetDownloadBehaviorParams{Behavior: cdpbrowser.SetDownloadBehaviorBehaviorDefault, EventsEnabled: new(true)}
	protocol.Post(b.Root(), cdpbrowser.SetDownloadBehavior, events)
}
