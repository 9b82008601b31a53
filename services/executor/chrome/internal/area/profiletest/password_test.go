package profiletest

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/chrometest"
	"github.com/ahcp-mesh/ahcp/surface"
)

func exported(s *chrometest.Session) string {
	return string(s.OK("chrome.password.export", nil).Get("file.data").Bytes())
}

func TestEachBrowsersPasswordFileIsRead(t *testing.T) {
	const header, password = "name,url,username,password,note\n", `" =a,b;""c"" é"`
	const plain = header + "leaf.test,https://leaf.test/in,clerk," + password + ",\n"
	for name, content := range map[string]string{
		"Chrome":    plain,
		"UTF-16":    utf16File(plain),
		"CR":        strings.ReplaceAll(plain, "\n", "\r") + "\n",
		"Firefox":   `"url","username","password","httpRealm","guid"` + "\r\n" + `"https://leaf.test/in","clerk",` + password + `,,"{1}"`,
		"Safari":    "Title,URL,Username,Password,Notes,OTPAuth\nLeaf,https://leaf.test/in,clerk," + password + ",,\n",
		"Bitwarden": "folder,type,name,notes,login_uri,login_username,login_password\n,login,Leaf,,https://leaf.test/in,clerk," + password,
		"Excel":     "\uFEFFsep=;\r\nMy passwords;;\r\n\r\nURL; User name ;Password\r\n;;\r\n https://leaf.test/in;clerk;" + password + "\r\n",
	} {
		s := shared(t)
		report := s.OK("chrome.password.import", args{"file": file("passwords.csv", content)})
		expect(t, name, report.String(), `{"imported":1,"unchanged":0,"skipped":0}`)
		expect(t, name, exported(s), plain)
	}
}

func TestAnImportSaysWhatItLeftOutAndOverwritesOnlyWhenTold(t *testing.T) {
	s := shared(t)
	s.OK("chrome.password.add", args{"url": "https://kept.test/", "username": "u", "password": "old", "note": "two\nlines"})
	in := args{"file": file("passwords.csv", `url,username,password
https://kept.test/,u,secret1
android://hash@app.test/,u,secret2
https://empty.test/,u,
https://comma.test/,u,secret3,4
https://twice.test/,u,secret5
https://twice.test/other,u,secret6
`)}
	report := s.OK("chrome.password.import", in)
	expect(t, "the lines left out", column(report.Get("problems"), "line"), "2 3 4 5 7")
	if strings.Contains(report.String(), "secret") {
		t.Errorf("the report quotes a password: %s", report)
	}
	expect(t, "before", s.OK("chrome.password.reveal", args{"url": "https://kept.test"}).Text("password"), "old")
	in["overwrite"] = true
	s.OK("chrome.password.import", in)
	const want = "name,url,username,password,note\n" +
		"kept.test,https://kept.test/,u,secret1,\"two\nlines\"\ntwice.test,https://twice.test/,u,secret5,\n"
	expect(t, "after", exported(s), want)

	s = shared(t)
	s.OK("chrome.password.import", args{"file": file("passwords.csv", want)})
	expect(t, "imported again", exported(s), want)
	for _, bad := range []string{
		"url, username, password\nhttps://a.test/, u, p", "a,b\n1,2\n",
		"url,username,password\nhttps://a.test/,u,\"open", "url,username,password\n,,\xe9",
	} {
		s.Fails(surface.InvalidArgument, "chrome.password.import", args{"file": file("passwords.csv", bad)})
	}
}

func TestManyPasswordsAreImportedAndCleared(t *testing.T) {
	s := shared(t)
	s.OK("chrome.password.import", args{"file": file("passwords.csv", manyPasswords(60))})
	expect(t, "imported", s.OK("chrome.password.list", nil).Text("count"), "60")
	expect(t, "the last", s.OK("chrome.password.reveal", args{"url": "https://site59.test"}).Text("password"), "password59")
	s.Fails(surface.TooLarge, "chrome.password.import", args{"file": file("passwords.csv", manyPasswords(3001))})
	expect(t, "cleared", shared(t).OK("chrome.password.list", nil).Text("count"), "0")
}

func manyPasswords(count int) string {
	lines := []string{"url,username,password"}
	for i := range count {
		lines = append(lines, fmt.Sprintf("https://site%d.test/,clerk,password%[1]d", i))
	}
	return strings.Join(lines, "\n")
}

func TestChangingOneSitesPasswordLeavesThatOfARelatedSite(t *testing.T) {
	s := shared(t)
	for _, host := range []string{"a", "b", "c"} {
		s.OK("chrome.password.add", args{"url": "https://" + host + ".example.com/", "username": "u", "password": "same"})
	}
	s.Fails(surface.CommandFailed, "chrome.password.add", args{"url": "https://a.example.com/x", "username": "u", "password": "other"})
	s.OK("chrome.password.update", args{"url": "https://a.example.com/", "password": "new"})
	s.OK("chrome.password.remove", args{"url": "https://b.example.com/"})
	s.OK("chrome.password.update", args{"url": "https://c.example.com/", "new_username": "v"})
	expect(t, "the passwords", exported(s),
		"name,url,username,password,note\na.example.com,https://a.example.com/,u,new,\nc.example.com,https://c.example.com/,v,same,\n")
	s.Fails(surface.NotFound, "chrome.password.reveal", args{"url": "http://a.example.com/"})
}

const signIn = `<form action="/in"><input name="user" id="user"><input name="password" id="password" type="password">
	<button>Sign in</button></form><h1>Welcome</h1>`

// The site is on loopback, which Chrome trusts as it does https. On plain http it would fill nothing anyway.
func TestChromeItselfGivesNoPageASavedPassword(t *testing.T) {
	s := shared(t)
	site := s.Serve()
	s.OK("chrome.password.add", args{"url": site.URL, "username": "clerk", "password": "not-for-scripts"})
	s.Open(site.Page("/", signIn))
	const asked = `navigator.credentials.get({password: true, mediation: "silent"}).then((c) => c?.password ?? "", () => "")`
	// The answer comes after Chrome has looked in its store for the form, which it saw first.
	expect(t, "what the page is given", s.OK("chrome.page.evaluate", args{"expression": asked}).Text("value"), "")
	s.OK("chrome.page.click", args{"selector": "h1"})
	expect(t, "the field", s.OK("chrome.page.evaluate", args{"expression": "password.value"}).Text("value"), "")
}

func TestAFilledPasswordReachesItsSiteAndNoResult(t *testing.T) {
	s := shared(t)
	const secret = "only-for-the-site"
	site, other := s.Serve(), s.Serve()
	received := make(chan string, 1)
	site.HandleFunc("/in", func(w http.ResponseWriter, r *http.Request) {
		received <- r.URL.RawQuery
		fmt.Fprintf(w, `<!doctype html><title>%s</title><a href="/receipt?%[1]s">Receipt</a>`, secret)
	})
	site.HandleFunc("/receipt", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Disposition", "attachment; filename=receipt.txt")
		fmt.Fprint(w, r.URL.RawQuery)
	})
	s.OK("chrome.password.add", args{"url": site.URL, "username": "clerk", "password": secret})

	s.Open(other.Page("/", signIn))
	s.Fails(surface.NotFound, "chrome.password.fill", nil)
	s.Fails(surface.PermissionDenied, "chrome.password.fill", args{"url": site.URL})
	s.Open(site.Page("/", signIn))
	s.Fails(surface.DOMFailed, "chrome.password.fill", args{"password_field": args{"selector": "#user"}})
	s.OK("chrome.password.fill", nil)
	s.Fails(surface.PermissionDenied, "chrome.page.evaluate", args{"expression": "password.value"})
	s.OK("chrome.page.click", args{"selector": "button"})
	expect(t, "the site got", <-received, "user=clerk&password="+secret)

	s.OK("chrome.page.click", args{"selector": "a"})
	becomes(t, s, "chrome.download.list", args{"query": "receipt"}, "downloads", "state", "complete")
	receipt := s.OK("chrome.download.list", args{"query": "receipt"}).Text("downloads.0.id")
	s.Fails(surface.PermissionDenied, "chrome.download.read", args{"id": receipt})
	results := s.OK("chrome.tab.duplicate", nil).String() + s.OK("chrome.tab.close", nil).String()
	for _, id := range []string{"tab.list", "tab.list_closed", "history.search", "download.list", "password.list"} {
		results += s.OK("chrome."+id, nil).String()
	}
	if strings.Contains(results, secret) {
		t.Errorf("the password is in %s", results)
	}
}

func TestNoCommandOpensOrUsesAPrivilegedPageOrAFile(t *testing.T) {
	s := shared(t)
	own := filepath.Join(t.TempDir(), "own.txt")
	must(t, os.WriteFile(own, []byte("the host's"), 0o600))
	for _, address := range []string{"file://" + own, "chrome://password-manager/passwords", "javascript:alert(1)", "view-source:" + demo} {
		for _, id := range []string{"window.open", "download.start", "reading_list.add"} {
			s.Fails(surface.SSRFBlocked, "chrome."+id, args{"url": address})
		}
		s.Fails(surface.SSRFBlocked, "chrome.search_engine.add", args{"name": "n", "keyword": "k", "url": address + "?%s"})
		s.Fails(surface.InvalidArgument, "chrome.settings.set", args{"key": "homepage", "value": address})
	}

	// A person has left the password manager open.
	visit(t, s, "chrome://password-manager/passwords")
	for _, id := range []string{"page.read_structure", "page.screenshot", "tab.duplicate"} {
		s.Fails(surface.PermissionDenied, "chrome."+id, nil)
	}
	s.OK("chrome.tab.close", nil)
	s.OK("chrome.address.list", nil)
	if closed := s.OK("chrome.tab.list_closed", nil).String(); strings.Contains(closed, "chrome:") {
		t.Errorf("these can be reopened: %s", closed)
	}
}
