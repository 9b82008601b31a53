package profiletest

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/surface"
)

func TestEverySettingThatIsListedCanBeChangedUnlessItGuardsTheSession(t *testing.T) {
	s := shared(t)
	for _, setting := range s.OK("chrome.settings.list", nil).Get("settings").List() {
		key, was := setting.Text("key"), jsontext.Value(setting.Get("value"))
		if setting.Text("read_only") == "true" {
			s.Fails(surface.PermissionDenied, "chrome.settings.set", args{"key": key, "value": was})
			continue
		}
		other := map[string]any{
			"boolean": setting.Text("value") == "false", "number": 20, "choice": 1.1, "text": "de", "url": demo + "/start",
		}[setting.Text("type")]
		expect(t, key, s.OK("chrome.settings.set", args{"key": key, "value": other}).Text("value"), fmt.Sprint(other))
		s.Fails(surface.InvalidArgument, "chrome.settings.set", args{"key": key, "value": []int{1}})
		s.OK("chrome.settings.set", args{"key": key, "value": was})
	}
	for _, key := range []string{"proxy", "download.default_directory", "session.startup_urls", ""} {
		s.Fails(surface.NotFound, "chrome.settings.set", args{"key": key, "value": "x"})
	}
}

func TestSettingsReachPages(t *testing.T) {
	s := shared(t)
	for key, value := range map[string]any{"intl.selected_languages": "de-DE,en", "webkit.webprefs.default_font_size": 21} {
		defer s.OK("chrome.settings.set", args{"key": key, "value": jsontext.Value(s.OK("chrome.settings.get", args{"key": key}).Get("value"))})
		s.OK("chrome.settings.set", args{"key": key, "value": value})
	}
	s.Show(`<body><script>report(navigator.language + " " + getComputedStyle(document.body).fontSize)</script>`).Expect("de-DE 21px")
}

func TestSitePermissionsTakeEffectOnOneOrigin(t *testing.T) {
	s := shared(t)
	site, other := s.Serve(), s.Serve()
	const asks = `<script>navigator.permissions.query({name: "geolocation"}).then((p) => report(p.state))</script>`
	s.OK("chrome.site_permission.set", args{"url": site.Page("/", asks), "permission": "location", "setting": "allow"})
	s.Open(site.URL)
	site.Expect("granted")
	s.Open(other.Page("/", asks))
	other.Expect("prompt")
	s.OK("chrome.data.clear", args{"types": []string{"site_settings"}})
	s.Open(site.URL)
	site.Expect("prompt")

	s.Fails(surface.CommandFailed, "chrome.site_permission.set", args{"url": demo, "permission": "camera", "setting": "allow"})
	s.Fails(surface.InvalidArgument, "chrome.site_permission.set", args{"url": "https://*.test", "permission": "sound", "setting": "block"})
	for _, address := range []string{"https://Thé.test/a", "http://[::1]:81"} {
		s.OK("chrome.site_permission.set", args{"url": address, "permission": "popups", "setting": "block"})
		expect(t, address, column(s.OK("chrome.site_permission.reset", args{"url": address}).Get("reset"), "permission"), "popups")
	}
}

func TestSearchEnginesRefuseWhatTheSettingsPageWould(t *testing.T) {
	s := shared(t)
	current := s.OK("chrome.search_engine.list", nil).Text("search_engines.0.keyword")
	s.Fails(surface.CommandFailed, "chrome.search_engine.remove", args{"keyword": current})
	s.Fails(surface.CommandFailed, "chrome.search_engine.add", args{"name": "Twin", "keyword": current, "url": demo + "/?q=%s"})
	s.Fails(surface.InvalidArgument, "chrome.search_engine.add", args{"name": " ", "keyword": "blank", "url": demo + "/?q=%s"})
	s.Fails(surface.NotFound, "chrome.search_engine.set_default", args{"keyword": "absent"})
}

func TestAddressesKeepWhatWasGiven(t *testing.T) {
	s := shared(t)
	in := args{"name": "Shop Counter", "street": "1 Quay\nUnit 2", "country": "DE", "phone": "+49 30 901820", "email": "shop@leaf.test"}
	id := s.OK("chrome.address.save", in).Text("id")
	expect(t, "the same again", s.OK("chrome.address.save", in).Text("id"), id)
	edited := s.OK("chrome.address.save", args{"id": id, "email": "", "name": "Back Office"})
	expect(t, "edited", edited.Text("name")+"|"+edited.Text("street")+"|"+edited.Text("email"), "Back Office|1 Quay\nUnit 2|")
	s.Fails(surface.InvalidArgument, "chrome.address.save", args{"city": "Nowhere", "country": "QQ"})
	s.Fails(surface.NotFound, "chrome.address.save", args{"id": "absent", "city": "Nowhere"})
}

func TestCookiesAreThoseThatSitesGet(t *testing.T) {
	s := shared(t)
	site := s.Serve()
	site.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) {
		http.SetCookie(w, &http.Cookie{Name: "theirs", Value: "2", Path: "/deep", HttpOnly: true})
		fmt.Fprintf(w, "<!doctype html><title>%s</title>", r.Header.Get("Cookie"))
	})
	s.OK("chrome.cookie.set", args{"url": site.URL, "name": "ours", "value": "1", "http_only": true, "expires": time.Now().Add(time.Hour)})
	expect(t, "what the site got", s.Open(site.URL+"/echo").Text("title"), "ours=1")
	expect(t, "the values", column(s.OK("chrome.cookie.list", args{"url": site.URL}).Get("cookies"), "value"), "1 2")
	expect(t, "deleted", s.OK("chrome.cookie.delete", args{"url": site.URL}).Text("deleted"), "2")

	wide := s.OK("chrome.cookie.set",
		args{"url": "https://shop.leaf.test", "domain": "leaf.test", "name": "wide", "value": "3", "secure": true})
	expect(t, "its domain", wide.Text("domain"), ".leaf.test")
	s.OK("chrome.cookie.set", args{"url": "https://shop.leaf.test", "name": "__Host-id", "value": "4", "secure": true})
	expect(t, "a look-alike's", s.OK("chrome.cookie.list", args{"url": "https://tealeaf.test"}).Text("count"), "0")
	expect(t, "deleted", s.OK("chrome.cookie.delete", args{"url": "https://shop.leaf.test"}).Text("deleted"), "2")
	s.Fails(surface.InvalidArgument, "chrome.cookie.set", args{"url": demo, "domain": "leaf.test", "name": "a", "value": ""})
	s.Fails(surface.CommandFailed, "chrome.cookie.set", args{"url": demo, "name": "a", "value": "", "same_site": "None"})
}

func TestClearingSparesWhatIsOlderOrNotTicked(t *testing.T) {
	s := shared(t)
	s.OK("chrome.cookie.set", args{"url": demo, "name": "spared", "value": "1"})
	s.Open(demo + "/?clearing=old")
	since := time.Now()
	s.Open(demo + "/?clearing=new")
	s.Fails(surface.InvalidArgument, "chrome.data.clear", args{"types": []string{"history", "passwords"}, "since": since})
	s.OK("chrome.data.clear", args{"types": []string{"history", "downloads", "form_data"}, "since": since})
	expect(t, "the history", column(s.OK("chrome.history.search", args{"query": "clearing"}).Get("entries"), "url"), demo+"/?clearing=old")
	expect(t, "the cookie", s.OK("chrome.cookie.delete", args{"url": demo, "name": "spared"}).Text("deleted"), "1")
}
