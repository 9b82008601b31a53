package page_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"
	"time"

	cdppage "github.com/chromedp/cdproto/page"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/chrometest"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/extension"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/protocol"
	"github.com/ahcp-mesh/ahcp/surface"
)

func slowly(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(100 * time.Millisecond)
		fmt.Fprint(w, text)
	}
}

func never(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func attachment(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Disposition", `attachment; filename="report.csv"`)
	fmt.Fprint(w, "a,b\n")
}

func TestContentFetchedAfterLoadOrAfterAClickIsWaitedFor(t *testing.T) {
	a := arrive(t)
	a.Handle("/first", slowly("/second"))
	a.Handle("/second", slowly("Arrived"))
	a.HandleFunc("/poll", never)
	a.HandleFunc("/events", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		http.NewResponseController(w).Flush()
		never(w, r)
	})
	opened := a.Open(a.Page("/", `<body onload="load('on load')"><button onclick="setTimeout(load, 0, 'on click')">Load</button><script>
		const get = (path) => fetch(path, { cache: "no-store" }).then((response) => response.text());
		const load = async (when) => document.body.append(await get(await get("/first")) + " " + when);
		new EventSource("/events");
	</script>`))
	has(t, a.view(), "Arrived on load")
	a.eval(`setTimeout(() => { fetch("/poll"); report("polling") }, 100)`)
	a.Expect("polling")
	clicked := a.do("click", args{"selector": "button"})
	has(t, clicked.Text("changes"), "Arrived on click")
	same(t, opened.Text("loading")+clicked.Text("loading"), "")
}

func TestALongPollThatAClickRenewsIsNotWaitedFor(t *testing.T) {
	a := arrive(t)
	news := make(chan struct{}, 1)
	a.HandleFunc("/tell", func(http.ResponseWriter, *http.Request) { news <- struct{}{} })
	a.HandleFunc("/poll", func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-news:
		case <-r.Context().Done():
		}
	})
	opened := a.Open(a.Page("/", `<button onclick="fetch('/tell')">Tell</button>
		<script type="module">for (let n = 0; ; n++) await fetch("/poll?" + n)</script>`))
	same(t, opened.Text("loading"), "true") // The first cannot be told from a slow answer.
	same(t, a.do("click", args{"selector": "button"}).Text("loading"), "")
}

func TestAClickTellsWhereItLed(t *testing.T) {
	a := arrive(t)
	a.Page("/next", `<title>Next</title><a id="same" href="#part">Part</a><a id="empty" href="/empty">Empty</a><iframe name="f"></iframe>
		<a id="framed" target="f" href="/slow">Framed</a><form action="/posted" method="post"><input id="q" name="q"></form>`)
	a.Handle("/slow", slowly("In the frame"))
	a.HandleFunc("/empty", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	a.HandleFunc("POST /posted", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "Sold out", http.StatusConflict) })
	next := chrometest.CrossSite("other", a.URL+"/next")
	a.Open(a.Page("/", `<a href="`+next+`">Next</a>`))
	result := a.do("click", args{"selector": "a"})
	same(t, result.Text("navigated")+result.Text("url")+result.Text("title")+result.Text("status"), "true"+next+"Next200")
	same(t, a.do("click", args{"selector": "#same"}).Text("url"), next+"#part")
	same(t, a.do("click", args{"selector": "#empty"}).Text("navigated"), "false")
	a.do("click", args{"selector": "#framed"})
	has(t, a.view(), "In the frame")
	same(t, a.do("press", args{"selector": "#q", "key": "Enter"}).Text("status"), "409")
	has(t, a.Fails(surface.NavigationFailed, "chrome.nav.reload", nil).Message, "resubmit")
	same(t, a.OK("chrome.nav.reload", args{"resubmit": true}).Text("status"), "409")
}

func TestAPopupIsReportedAndDoesNotBecomeTheCurrentTab(t *testing.T) {
	a := arrive(t)
	popup := a.Page("/popup", `<button onclick="report('popup'); window.close()">Done</button>`)
	a.Open(a.Page("/", `<title>Opener</title><button onclick="window.open('/popup')">Script</button>
		<a id="blank" href="/popup" target="_blank">Link</a><a id="plain" href="/popup">Middle</a>`))
	for _, in := range []args{{"selector": "button"}, {"selector": "#blank"}, {"selector": "#plain", "button": "middle"}} {
		opened := a.do("click", in).Get("opened_tabs.0")
		same(t, opened.Text("url"), popup)
		has(t, a.view(), `"Opener"`)
		has(t, a.do("read_structure", args{"tab_id": opened.Text("tab_id")}).Text("text"), `button "Done"`)
		a.do("click", args{"tab_id": opened.Text("tab_id"), "selector": "button"})
		a.Expect("popup")
	}
	chrometest.Eventually(t, "the popups closed", func() bool { return a.OK("chrome.tab.list", nil).Text("count") == "1" })
}

func TestWhenTheCurrentTabClosesItselfNoOtherIsUsedUnannounced(t *testing.T) {
	a := visit(t, `<button onclick="report('opener'); window.open('/popup')">Go</button>`)
	a.Page("/popup", `<button onclick="window.close()">Go</button>`)
	a.OK("chrome.tab.activate", args{"tab_id": a.do("click", args{"selector": "button"}).Text("opened_tabs.0.tab_id")})
	a.do("click", args{"selector": "button"})
	chrometest.Eventually(t, "the popup closed", func() bool { return a.OK("chrome.tab.list", nil).Text("count") == "1" })
	has(t, a.Fails(surface.NotFound, "chrome.page.click", args{"selector": "button"}).Message, "has closed")
	a.Expect("opener")
	a.view()
}

func TestDialogsAreReportedAndAnsweredOnlyOnRequest(t *testing.T) {
	a := visit(t, `<button onclick="alert('Hello'); report(confirm('Sure?'));
		report(prompt('Name?', 'none')); this.append('!')">Ask</button>`)
	a.view()
	same(t, a.do("click", args{"selector": "button"}).Text("dialog"), `{"type":"alert","message":"Hello"}`)
	has(t, a.Fails(surface.DOMFailed, "chrome.page.read_structure", nil).Message, "Hello", "chrome.dialog.respond")
	a.Fails(surface.DOMFailed, "chrome.nav.open_url", args{"url": a.URL})
	same(t, a.OK("chrome.tab.list", nil).Text("tabs.0.dialog.message"), "Hello")
	same(t, a.OK("chrome.dialog.respond", args{"accept": true}).Text("dialog.type"), "confirm")
	same(t, a.OK("chrome.dialog.respond", args{"accept": false}).Text("dialog.default_text"), "none")
	has(t, a.OK("chrome.dialog.respond", args{"accept": true, "text": "Room 5"}).Text("changes"), "Ask!")
	a.Expect("false", "Room 5")
	a.Fails(surface.NotFound, "chrome.dialog.respond", args{"accept": true})

	same(t, a.Open(a.Page("/early", `<script>alert("Early")</script>Late`)).Text("dialog.message"), "Early")
	a.OK("chrome.dialog.respond", args{"accept": true})
	has(t, a.view(), "Late")
}

func TestLeavingAPageThatObjects(t *testing.T) {
	const objecting = `<body onbeforeunload="return 'stay'"><input><a href="/away">Away</a>`
	a := visit(t, objecting)
	away := a.Page("/away", `<script>report("away")</script>`+objecting)
	same(t, a.do("click", args{"selector": "a"}).Text("dialog.type"), "beforeunload")
	same(t, a.OK("chrome.dialog.respond", args{"accept": false}).Text("navigated"), "false")
	asked := a.Open(away)
	same(t, asked.Text("dialog.type")+asked.Text("url"), "beforeunload"+a.URL+"/")
	a.Expect()
	same(t, a.OK("chrome.dialog.respond", args{"accept": true}).Text("url"), away)
	a.Expect("away")

	a.do("click", args{"selector": "input"})
	kept := a.OK("chrome.tab.close", nil)
	same(t, kept.Text("closed")+kept.Text("dialog.type"), "falsebeforeunload")
	a.OK("chrome.dialog.respond", args{"accept": false})
	same(t, a.OK("chrome.tab.close", args{"force": true}).Text("closed"), "true")
	same(t, a.OK("chrome.tab.list", nil).Text("count"), "0")
	a.Open(away)
	if a.Browser().Headless {
		same(t, a.eval("[innerWidth, innerHeight]"), "[1280,720]")
	}
}

func TestHTTPAuthenticationIsADialog(t *testing.T) {
	a := arrive(t)
	a.HandleFunc("/private", func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "guest" || password != "open up" {
			w.Header().Set("WWW-Authenticate", `Basic realm="Cellar"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		fmt.Fprint(w, "Welcome in")
	})
	asked := a.Open(a.URL + "/private")
	same(t, asked.Text("status")+asked.Text("dialog.type"), "401auth")
	has(t, a.OK("chrome.dialog.respond", args{"accept": true, "username": "guest", "password": "wrong"}).Text("dialog.message"), "Cellar")
	same(t, a.OK("chrome.dialog.respond", args{"accept": true, "username": "guest", "password": "open up"}).Text("status"), "200")
	has(t, a.view(), "Welcome in")
}

func TestDownloadsAreReportedAndLeaveThePageInPlace(t *testing.T) {
	a := visit(t, `<a id="served" href="/file">File</a><a id="named" href="/" download="report.csv">Named</a>
		<a id="tab" href="/file" target="_blank">Tab</a>
		<button onclick="Object.assign(document.createElement('a'),
			{ href: window.URL.createObjectURL(new Blob(['x'])), download: 'report.csv' }).click()">Made</button>`)
	a.HandleFunc("/file", attachment)
	results := []chrometest.Output{a.Open(a.URL + "/file")}
	for _, selector := range []string{"#served", "#named", "button", "#tab"} {
		results = append(results, a.do("click", args{"selector": selector}))
	}
	for i, result := range results {
		same(t, fmt.Sprint(i, len(result.Get("downloads").List()), result.Text("downloads.0.file_name"), result.Text("navigated")),
			fmt.Sprint(i, 1, "report.csv", "false"))
	}
}

func TestASubresourceThatNeverEndsDoesNotHangANavigation(t *testing.T) {
	a := arrive(t)
	a.HandleFunc("/never", never)
	stuck := a.Page("/", `<img src="/never"><button onclick="report('clicked')">Go</button><script src="/never?2"></script>`)
	same(t, a.Open(stuck).Text("loading"), "true")
	same(t, a.click(`"Go"`).Text("loading"), "")
	a.Expect("clicked")

	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if _, err := a.Call(ctx, "chrome.nav.open_url", args{"url": a.URL + "/never?3"}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a site that never answers gave %v", err)
	}
	has(t, a.view(), `"Go"`)
}

func TestHTTPErrorsHaveTheirStatusAndResetsFail(t *testing.T) {
	a := visit(t, `<a href="/reset">Reset</a>`)
	a.HandleFunc("/broken", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "It broke", http.StatusInternalServerError)
	})
	a.HandleFunc("/bare", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
	a.HandleFunc("/reset", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	a.Fails(surface.NavigationFailed, "chrome.page.click", args{"selector": "a"})
	same(t, a.Open(a.URL+"/broken").Text("status"), "500")
	has(t, a.view(), "It broke")
	same(t, a.Open(a.URL+"/bare").Text("status"), "502")
	has(t, a.Fails(surface.NavigationFailed, "chrome.nav.open_url", args{"url": a.URL + "/reset"}).Message, "closed the connection")
	a.Fails(surface.NavigationFailed, "chrome.tab.open", args{"url": a.URL + "/reset"})
	same(t, a.OK("chrome.tab.list", nil).Text("count"), "1")
}

func TestACertificateWarningCanBeReadButNotClickedAway(t *testing.T) {
	a := arrive(t)
	untrusted := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the site was reached") }))
	untrusted.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	untrusted.StartTLS()
	defer untrusted.Close()
	a.Allow(untrusted.Listener.Addr().String())
	has(t, a.Fails(surface.NavigationFailed, "chrome.nav.open_url", args{"url": untrusted.URL}).Message, "ERR_CERT_AUTHORITY_INVALID")
	a.Fails(surface.PermissionDenied, "chrome.page.click", args{"ref": a.ref("button")})
	a.Fails(surface.PermissionDenied, "chrome.page.type", args{"text": "proceed"})
	a.Fails(surface.PermissionDenied, "chrome.page.evaluate", args{"expression": "1"})
}

func TestAHungTabStopsNoOtherAndCanBeLeftOrClosed(t *testing.T) {
	a := visit(t, `Healthy`)
	hanging := a.Page("/hang", `<button onclick="report('hanging'); for (;;);">Hang</button>`)
	hang := func(tab string) {
		ctx, cancel := context.WithCancel(t.Context())
		done := make(chan error)
		go func() {
			_, err := a.Call(ctx, "chrome.page.click", args{"tab_id": tab, "selector": "button"})
			done <- err
		}()
		a.Expect("hanging")
		has(t, a.view(), "Healthy")
		same(t, a.OK("chrome.tab.list", nil).Text("count"), "2")
		cancel()
		if <-done == nil {
			t.Error("the click on the hung page succeeded")
		}
	}
	tab := a.OK("chrome.tab.open", args{"url": hanging, "background": true}).Text("tab_id")
	hang(tab)
	a.OK("chrome.nav.open_url", args{"tab_id": tab, "url": hanging})
	hang(tab)
	a.OK("chrome.tab.close", args{"tab_id": tab})
	same(t, a.OK("chrome.tab.list", nil).Text("count"), "1")
}

func TestACrashedTabIsReportedOnceAndLoadedAgain(t *testing.T) {
	a := visit(t, `<button onclick="report('clicked')">Go</button>`)
	ref, tab := a.ref(`"Go"`), a.Browser().Current()
	protocol.Post(tab.Session, cdppage.Crash, struct{}{})
	chrometest.Eventually(t, "the list shows the crash", func() bool { return a.OK("chrome.tab.list", nil).Text("tabs.0.crashed") == "true" })
	chrometest.Eventually(t, "the dump is in the profile", func() bool {
		dumps, _ := filepath.Glob(a.Browser().Profile.Path("crashes", "*", "*.dmp"))
		return len(dumps) > 0
	})
	has(t, a.Fails(surface.SessionLost, "chrome.page.click", args{"ref": ref}).Message, "crashed", "loaded again")
	a.refused("click", args{"ref": ref}, "Read the page again")
	a.click(`"Go"`)
	a.Expect("clicked")
	protocol.Post(tab.Session, cdppage.Crash, struct{}{})
	chrometest.Eventually(t, "it crashed again", tab.Crashed)
	same(t, a.OK("chrome.tab.close", nil).Text("closed"), "true")
}

func TestFrozenAndDiscardedTabsAreWoken(t *testing.T) {
	a := visit(t, `<button onclick="setTimeout(report, 0, 'clicked')">Go</button>`)
	b, tab := a.Browser(), a.Browser().Current()
	a.OK("chrome.tab.open", nil)
	frozen := cdppage.SetWebLifecycleStateParams{State: cdppage.SetWebLifecycleStateStateFrozen}
	if err := protocol.Do(t.Context(), tab.Session, cdppage.SetWebLifecycleState, frozen); err != nil {
		t.Fatal(err)
	}
	same(t, a.OK("chrome.tab.list", nil).Text("count"), "2")
	a.do("click", args{"tab_id": tab.ID, "selector": "button"})
	a.Expect("clicked")

	ids, err := extension.TabIDs(t.Context(), b)
	if err == nil {
		_, err = extension.Call[any](t.Context(), b, "tabs.discard", ids[tab.TargetID])
	}
	if err != nil {
		t.Fatal(err)
	}
	same(t, a.OK("chrome.tab.list", nil).Text("count"), "2")
	chrometest.Eventually(t, "the page has gone", tab.Crashed)
	has(t, a.Fails(surface.SessionLost, "chrome.page.read_structure", args{"tab_id": tab.ID}).Message, "discarded")
	a.do("click", args{"tab_id": tab.ID, "selector": "button"})
	a.Expect("clicked")
}

func TestAPageWithoutScriptsCanBeUsed(t *testing.T) {
	a := arrive(t)
	a.HandleFunc("/sandboxed", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Security-Policy", "sandbox allow-forms")
		fmt.Fprint(w, `<!doctype html><form action="/report" method="post" enctype="text/plain"><input name="q">
			<select name="s"><option>a<option>b<option>c</select><input type="date" name="d"><button>Send</button></form>`)
	})
	a.Open(a.URL + "/sandboxed")
	a.do("fill_form", args{"fields": []args{
		{"selector": "[name=q]", "value": "x"}, {"selector": "select", "value": "b"}, {"selector": "[name=d]", "value": "2030-01-02"},
	}})
	a.click(`"Send"`)
	a.Expect("q=x\r\ns=b\r\nd=2030-01-02\r\n")
}
