package browser

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/network"

	"github.com/ahcp-mesh/ahcp/internal/netguard"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/protocol"
)

// streamPause is how long a response may be silent before it counts as a stream, which nobody waits for.
const streamPause = 500 * time.Millisecond

// Request is one request of a tab. Each hop of a redirect is one.
type Request struct {
	// Number counts the tab's requests from 1.
	Number                  int
	Method, URL             string
	Type                    network.ResourceType
	Headers                 http.Header
	Body                    []byte
	Status                  int
	StatusText, MediaType   string
	Protocol                string
	ResponseHeaders         http.Header
	Size                    int64
	Error                   string
	Started, Answered, Done time.Time
	// Session and ID fetch the response's body. A redirect has no ID.
	Session *protocol.Session
	ID      network.RequestID

	frame    cdp.FrameID
	loader   cdp.LoaderID
	lastData time.Time
	// background is a request that no action waits for.
	background bool
	// outlasted is a request that was still unanswered when a wait ended.
	outlasted bool
}

type requestLog struct {
	count   int
	latest  []*Request
	pending map[network.RequestID]*Request
}

func (t *Tab) watchRequests(s *protocol.Session) {
	during := func(id network.RequestID, note func(*Request)) {
		if r := t.requests.pending[id]; r != nil {
			r.Session = s // A cross-site frame's request begins in its parent's session and ends in its own.
			note(r)
		}
	}
	on(t, s, network.RequestWillBeSent, func(e network.EventRequestWillBeSent) {
		t.Browser.demand.note(e.Request.URL)
		during(e.RequestID, func(hop *Request) {
			hop.answer(e.RedirectResponse)
			t.requests.finish(hop)
			hop.ID = ""
		})
		if r := t.requests.begin(s, e); r.Type == network.ResourceTypeDocument && r.frame == t.main.id {
			t.load.request, t.load.coming = r, r.loader
		}
	})
	on(t, s, network.ResponseReceived, func(e network.EventResponseReceived) {
		during(e.RequestID, func(r *Request) { r.answer(e.Response) })
	})
	on(t, s, network.DataReceived, func(e network.EventDataReceived) {
		during(e.RequestID, func(r *Request) { r.Size, r.lastData = r.Size+e.DataLength, time.Now() })
	})
	on(t, s, network.LoadingFinished, func(e network.EventLoadingFinished) { during(e.RequestID, t.requests.finish) })
	on(t, s, network.LoadingFailed, func(e network.EventLoadingFailed) {
		during(e.RequestID, func(r *Request) {
			r.Error = cmp.Or(e.ErrorText, string(e.BlockedReason), "failed")
			t.requests.finish(r)
			// An aborted navigation shows nothing: it was stopped, or was a download or had no content. Any other shows an error page.
			if r == t.load.request && t.load.fetching() && r.Error == "net::ERR_ABORTED" {
				if t.navigationEnded(t.main); r.Status != 0 && r.Status != http.StatusNoContent && r.Status != http.StatusResetContent {
					t.news.downloadDue = time.Now()
				}
			}
		})
	})
	protocol.On(s, network.WebSocketCreated, func(e network.EventWebSocketCreated) { t.Browser.demand.note(e.URL) })
	protocol.Post(s, network.Enable, network.EnableParams{
		MaxTotalBufferSize: new(int64(32 << 20)), MaxResourceBufferSize: new(int64(8 << 20)), MaxPostDataSize: new(int64(64 << 10)),
	})
}

func (l *requestLog) begin(s *protocol.Session, e network.EventRequestWillBeSent) *Request {
	l.count++
	r := &Request{
		Number: l.count, Method: e.Request.Method, URL: e.Request.URL, Type: e.Type, Headers: headers(e.Request.Headers),
		Started: time.Now(), Session: s, ID: e.RequestID, frame: e.FrameID, loader: e.LoaderID,
	}
	if strings.HasPrefix(r.URL, "data:") {
		r.URL = clip(r.URL)
	}
	for _, part := range e.Request.PostDataEntries {
		r.Body = append(r.Body, part.Bytes...)
	}
	switch r.Type {
	case network.ResourceTypeEventSource, network.ResourceTypePing, network.ResourceTypeMedia, network.ResourceTypePrefetch,
		network.ResourceTypeCSPViolationReport, network.ResourceTypeManifest, network.ResourceTypeOther:
		r.background = true
	case network.ResourceTypeScript:
		r.background = r.loader == "" // A worker's script, whose end a shared worker never reports to the tab.
	case network.ResourceTypeFetch, network.ResourceTypeXHR:
		r.background = l.renewsLongPoll(r)
	}
	if l.pending == nil {
		l.pending = map[network.RequestID]*Request{}
	}
	l.pending[r.ID], l.latest = r, appendBounded(l.latest, r)
	return r
}

// renewsLongPoll reports whether r asks again, at once, for what the server has just held open for a long time.
func (l *requestLog) renewsLongPoll(r *Request) bool {
	const recent, atOnce = 20, time.Second
	path, _, _ := strings.Cut(r.URL, "?")
	for _, earlier := range l.latest[max(0, len(l.latest)-recent):] {
		held := earlier.background || earlier.outlasted || time.Since(earlier.Started) > RequestWait
		if earlierPath, _, _ := strings.Cut(earlier.URL, "?"); earlierPath == path && earlier.Method == r.Method && held {
			if earlier.Done.IsZero() && !earlier.Answered.IsZero() || time.Since(earlier.Done) < atOnce {
				return true
			}
		}
	}
	return false
}

func (r *Request) answer(response *network.Response) {
	if response == nil {
		return
	}
	r.Status, r.StatusText, r.MediaType, r.Protocol = int(response.Status), response.StatusText, response.MimeType, response.Protocol
	r.ResponseHeaders, r.Answered, r.lastData = headers(response.Headers), time.Now(), time.Now()
}

func (l *requestLog) finish(r *Request) {
	r.Done = time.Now()
	delete(l.pending, r.ID)
}

// abandon ends the requests of a document that has gone, of which Chrome says nothing more.
func (l *requestLog) abandon(gone func(*Request) bool) {
	for _, r := range l.pending {
		if gone(r) {
			l.finish(r)
		}
	}
}

// awaited counts the requests begun since a time that are still worth waiting for.
func (l *requestLog) awaited(since time.Time) (n int) {
	for _, r := range l.pending {
		if !r.background && !r.Started.Before(since) && !r.delivered() {
			n++
		}
	}
	return n
}

// delivered reports whether nothing more is to be expected soon. Chrome does not finish a fetch whose body the page never reads.
func (r *Request) delivered() bool {
	if r.Answered.IsZero() {
		return false
	}
	empty := r.Status == http.StatusNoContent || r.ResponseHeaders.Get("Content-Length") == "0"
	return empty && r.Type == network.ResourceTypeFetch || r.MediaType == "text/event-stream" || time.Since(r.lastData) > streamPause
}

// Failed reports whether the request did not get the site's answer.
func (r *Request) Failed() bool { return r.Error != "" || r.refused() }

// refused reports whether the answer is the network guard's and not the site's.
func (r *Request) refused() bool { return r.ResponseHeaders.Get(netguard.RefusedHeader) != "" }

func headers(from network.Headers) http.Header {
	all := make(http.Header, len(from))
	for name, values := range from {
		all[http.CanonicalHeaderKey(name)] = strings.Split(fmt.Sprint(values), "\n") // Chrome joins repeated headers so.
	}
	return all
}

// Requests returns the tab's latest http and https requests, oldest first.
func (t *Tab) Requests() []Request {
	return read(t, func() (all []Request) {
		for _, r := range t.requests.latest {
			if strings.HasPrefix(r.URL, "http") {
				all = append(all, *r)
			}
		}
		return all
	})
}
