package page_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/chrometest"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/driver"
	"github.com/ahcp-mesh/ahcp/surface"
)

func TestAScriptGivesItsLastValueAsJSON(t *testing.T) {
	a := visit(t, `<p id="p">Text</p><script>var own = 7</script>`)
	for _, c := range [][2]string{
		{"own", "7"}, {"const x = 1; x + 1", "2"}, {"const x = 5; x", "5"}, {"undefined", "null"}, {"null", "null"}, {`""`, `""`}, {"[]", "[]"},
		{"({})", "{}"}, {"false", "false"}, {"typeof ahcp", `"undefined"`}, {"await Promise.resolve(3)", "3"},
		{"new Promise((done) => setTimeout(done, 10, { b: [1, null], a: 'x' }))", `{"b":[1,null],"a":"x"}`},
		{"9007199254740993n", "9007199254740993"}, {"[NaN, 1.5]", `["NaN",1.5]`}, {`"\ud83d"`, "\"\ufffd\""},
		{"[new Date(0), new Set([1]), new Map([[1, 2]]), p, () => 1]", `["1970-01-01T00:00:00.000Z",[1],{"1":2},"<p>","[function]"]`},
		{"p", `"p#p"`}, {"const o = { n: 1 }; o.self = o; [o, o]", `[{"n":1,"self":"[circular]"},{"n":1,"self":"[circular]"}]`},
		{"new DOMRect(1, 2, 3, 4)", `{"x":1,"y":2,"width":3,"height":4,"top":2,"right":4,"bottom":6,"left":1}`},
	} {
		same(t, string(a.do("evaluate", args{"expression": c[0]}).Get("value")), c[1])
	}
	for script, reason := range map[string]string{"missing()": "ReferenceError", "1 +": "SyntaxError", "Promise.reject('no')": "no"} {
		has(t, a.Fails(surface.CommandFailed, "chrome.page.evaluate", args{"expression": script}).Message, reason)
	}
	same(t, a.do("evaluate", args{"expression": "location = '/?next'"}).Text("url"), a.URL+"/?next")
}

func TestAScriptThatNeverEndsIsStoppedWithItsCall(t *testing.T) {
	a := visit(t, `Still here`)
	ctx, cancel := context.WithCancel(t.Context())
	a.HandleFunc("/looping", func(http.ResponseWriter, *http.Request) { cancel() })
	const loop = `const request = new XMLHttpRequest(); request.open("GET", "/looping", false); request.send(); for (;;);`
	if _, err := a.Call(ctx, "chrome.page.evaluate", args{"expression": loop}); !errors.Is(err, context.Canceled) {
		t.Errorf("the call ended with %v", err)
	}
	has(t, a.view(), "Still here")
}

func TestASavedPasswordAndAnAgentsScriptNeverMeet(t *testing.T) {
	const secret = "s3cret &pass"
	s := chrometest.Start(t, chrome.Config{}) // A secret stays masked for as long as its browser runs.
	a := agent{s, s.Serve(), t}
	a.Open(a.Page("/", `<form action="/done"><input id="user"><input type="password" id="pass" name="p" oninput="report(this.value)"></form>
		<button id="show" onclick="pass.type = 'text'; console.log(pass.value);
			fetch('/report', { method: 'POST', body: btoa('u:' + pass.value) })">Show</button>
		<button id="send" onclick="document.forms[0].submit()">Send</button>`))
	a.Page("/done", `<script>document.write(new URLSearchParams(location.search).get("p"))</script>`)
	fill := func(selector, origin string) surface.Code {
		target := driver.Target{Element: driver.Element{Selector: selector}}
		_, err := driver.FillSecret(t.Context(), a.Browser().Current(), target, origin, secret, driver.Patience{})
		return surface.CodeOf(err)
	}
	a.eval("1")
	same(t, string(fill("#pass", a.URL)), string(surface.PermissionDenied))
	a.OK("chrome.nav.reload", nil)
	same(t, string(fill("#pass", "https://other.example")), string(surface.PermissionDenied))
	same(t, string(fill("#user", a.URL)), string(surface.DOMFailed))
	a.Expect()
	same(t, string(fill("#pass", a.URL)), string(surface.OK))
	a.Expect(secret)

	a.Fails(surface.PermissionDenied, "chrome.page.evaluate", args{"expression": "pass.value"})
	other := a.OK("chrome.tab.open", args{"url": a.URL, "background": true}).Text("tab_id")
	a.Fails(surface.PermissionDenied, "chrome.page.evaluate", args{"expression": "1", "tab_id": other})
	a.Fails(surface.PermissionDenied, "chrome.page.wait_for", args{"selector": "[value^=s]"})
	a.Fails(surface.PermissionDenied, "chrome.page.type", args{"text": "x"})
	a.do("screenshot", nil)
	a.do("click", args{"selector": "#show"})
	a.Fails(surface.PermissionDenied, "chrome.page.screenshot", nil)
	a.Fails(surface.PermissionDenied, "chrome.page.press", args{"selector": "#pass", "key": "Control+a"})
	results := a.view() + a.OK("chrome.devtools.response_body", args{"url": "/report"}).String()
	results += a.do("click", args{"selector": "#send"}).String()
	for _, id := range strings.Fields("page.read_structure page.read_text page.read_html devtools.console devtools.network tab.list") {
		results += a.OK("chrome."+id, nil).String()
	}
	results += string(a.OK("chrome.devtools.har", nil).Get("file.data").Bytes())
	lacks(t, results, "s3cret", "dTpzM2NyZXQ")
	same(t, a.do("find", args{"text": "s3c"}).Text("count"), "0")
}
