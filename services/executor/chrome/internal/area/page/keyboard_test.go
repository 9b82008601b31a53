package page_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/chrometest"
	"github.com/ahcp-mesh/ahcp/surface"
)

// reportInput makes a page report each input event with the value that its listeners see.
const reportInput = `<script>
	document.addEventListener("input", ({ target, isTrusted }) => {
		report([isTrusted, target.value ?? target.innerText.trim()].join(" "));
	}, true);
</script>`

func TestEveryKindOfFieldIsReplacedWithTrustedEvents(t *testing.T) {
	fields := []struct{ html, value string }{
		{`<input value="old">`, "añ😀 文 Ă"},
		{`<input value="old">`, ""},
		{`<input type="email" value="a@b.example">`, "c@d.example"},
		{`<input type="number" value="1">`, "-2.5"},
		{`<textarea>old</textarea>`, "two\nlines"},
		{`<div contenteditable><p>old</p><p>text</p></div>`, "new"},
		{`<input type="date">`, "2030-01-31"},
		{`<input type="date" value="2020-12-31">`, "2031-02-28"},
		{`<input type="date" value="2020-12-31">`, ""},
		{`<input type="time">`, "23:59"},
		{`<input type="datetime-local">`, "2030-12-31T00:05"},
		{`<input type="month">`, "2030-12"},
		{`<input type="week">`, "2030-W07"},
		{`<input type="range">`, "73"},
		{`<input type="range" value="100">`, "0"},
	}
	page := reportInput
	for i, field := range fields {
		page += fmt.Sprintf(`<section id="f%d">%s</section>`, i, field.html)
	}
	a := visit(t, page)
	for i, field := range fields {
		result := a.do("fill", args{"selector": fmt.Sprintf("#f%d > *", i), "value": field.value})
		same(t, strings.Join(slices.Compact(a.Reports()), ", "), "true "+field.value)
		same(t, result.Text("value")+result.Text("note"), field.value)
	}
}

// A framework keeps the value that it last set, and takes an event for a change only if the field differs from that.
func TestAFrameworkControlledFieldSeesTheChange(t *testing.T) {
	a := visit(t, `<input id="text"><input id="day" type="date"><script>
		const native = Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value");
		for (const field of [text, day]) {
			let tracked = "";
			Object.defineProperty(field, "value", { get: () => native.get.call(field), set: (v) => native.set.call(field, (tracked = v)) });
			field.oninput = () => field.value !== tracked && report((field.value = field.value));
		}</script>`)
	a.do("fill", args{"selector": "#text", "value": "kept"})
	a.do("fill", args{"selector": "#day", "value": "2030-03-04"})
	a.Expect("kept", "2030-03-04")
}

func TestAValueThatThePageCutsOrReformatsIsToldAsItIs(t *testing.T) {
	a := visit(t, `<input id="short" maxlength="4"><input id="loud" oninput="this.value = this.value.toUpperCase()">
		<input id="deaf" onbeforeinput="return false"><input id="level" type="range" max="10">`)
	for selector, want := range map[string][2]string{"#short": {"abcdef", "abcd"}, "#loud": {"abc", "ABC"}, "#level": {"99", "10"}} {
		result := a.do("fill", args{"selector": selector, "value": want[0]})
		same(t, result.Text("value"), want[1])
		has(t, result.Text("note"), "does not hold exactly")
	}
	a.refused("fill", args{"selector": "#deaf", "value": "x"}, "did not take the value")
}

func TestAFieldThatCannotTakeTheValueIsLeftAlone(t *testing.T) {
	a := visit(t, reportInput+`<input id="fixed" readonly value="a"><input id="off" disabled value="b">
		<input id="day" type="date" value="2020-01-01">
		<input id="count" type="number" value="3"><select id="size"><option>S<option disabled>XL</select><p id="text">Text</p>
		<input type="radio" id="only" checked>`)
	before := a.whole()
	a.refused("fill", args{"selector": "#fixed", "value": "x"}, "is read-only")
	a.refused("type", args{"selector": "#fixed", "text": "x"}, "is read-only")
	a.refused("fill", args{"selector": "#off", "value": "x"}, "is disabled")
	a.refused("fill", args{"selector": "#day", "value": "31/12/2030"}, "like 2030-12-31")
	a.refused("fill", args{"selector": "#count", "value": "many"}, "takes a number")
	a.refused("fill", args{"selector": "#text", "value": "x"}, "not a field")
	a.refused("select", args{"selector": "#size", "value": "M"}, `It has ["S", "XL"]`)
	a.refused("select", args{"selector": "#size", "value": "XL"}, "is disabled")
	a.refused("check", args{"selector": "#only", "checked": false}, "cannot be unticked")
	a.refused("check", args{"selector": "#text", "checked": true}, "not a checkbox")
	same(t, a.whole(), before)
}

func TestOptionsAreChosenByValueOrLabelWithOneTrustedChange(t *testing.T) {
	a := visit(t, `<select id="one"><option value="s">Small<option value="m">Medium<option value="l">Large</select>
		<select id="many" multiple><option>A<option>B<option>C</select>
		<script>onchange = (e) => report([e.isTrusted, ...[...e.target.selectedOptions].map((o) => o.value)]);
			onkeydown = () => report("key")</script>`)
	same(t, a.do("select", args{"selector": "#one", "value": "Medium"}).Text("value"), "Medium")
	a.do("select", args{"selector": "#one", "value": "m"})
	a.do("select", args{"selector": "#one", "value": "s"})
	a.do("select", args{"selector": "#one", "value": "l"})
	a.do("select", args{"selector": "#many", "values": []string{"C", "B"}})
	a.Expect("true,m", "true,s", "true,l", "true,B,C")
}

func TestTickingClicksOnlyWhenItMustAndChecksTheResult(t *testing.T) {
	a := visit(t, `<input type="checkbox" id="plain"><label><input type="checkbox" id="styled" hidden>Styled</label>
		<div role="switch" aria-checked="false" onclick="report('switch'); this.ariaChecked = true">Dark</div>
		<input type="checkbox" id="stuck" onclick="return false"><input type="checkbox" id="partly">
		<script>partly.indeterminate = true; onchange = (e) => report([e.target.id, e.target.checked])</script>`)
	for _, checked := range []bool{true, true, false} {
		a.do("check", args{"selector": "#plain", "checked": checked})
	}
	a.do("check", args{"ref": a.ref(`checkbox "Styled"`), "checked": true})
	a.do("check", args{"ref": a.ref(`switch "Dark"`), "checked": true})
	a.do("check", args{"selector": "#partly", "checked": false})
	a.Expect("plain,true", "plain,false", "styled,true", "switch", "partly,true", "partly,false")
	a.refused("check", args{"selector": "#stuck", "checked": true}, "did not let")
}

func TestAFormIsFilledInOneCallUpToItsFirstFailure(t *testing.T) {
	a := visit(t, reportInput+`<input id="who"><select id="size"><option>S<option>M</select>
		<input type="checkbox" id="gift"><input id="off" disabled>`)
	result := a.do("fill_form", args{"fields": []args{
		{"selector": "#who", "value": "Room 2"}, {"selector": "#size", "value": "M"}, {"selector": "#gift", "value": "true"},
	}})
	a.Expect("true Room 2", "true M", "true on")
	same(t, result.Text("fields.1.value"), "M")
	failure := a.Fails(surface.DOMFailed, "chrome.page.fill_form", args{"wait_ms": 0, "fields": []args{
		{"selector": "#who", "value": "Room 3"}, {"selector": "#off", "value": "x"}, {"selector": "#size", "value": "S"},
	}})
	has(t, failure.Message, "/fields/1", "disabled")
	a.Expect("true Room 3")
}

func TestACodeEditorsHiddenInputIsAField(t *testing.T) {
	a := visit(t, `<div style="position:relative;height:80px"><pre style="position:absolute;inset:0;z-index:1">old code</pre>
		<textarea aria-label="Source" style="height:1px;padding:0;border:0" oninput="report(this.value); this.value = ''"
			onkeydown="event.key == 'a' && report('select all')"></textarea></div>`)
	has(t, a.do("fill", args{"ref": a.ref(`textbox "Source"`), "value": "new code"}).Text("note"), "read the page")
	a.Expect("select all", "new code")
}

func TestAFormThatChromeRefusesToSendSaysWhichFieldIsWrong(t *testing.T) {
	a := visit(t, `<form onsubmit="report('sent'); return false"><input aria-label="City" required><button>Send</button></form>`)
	invalid := a.do("click", args{"selector": "button"}).Text("invalid")
	a.do("fill", args{"ref": refIn(t, invalid, `textbox "City"`), "value": "Porto"})
	a.Expect()
	same(t, a.do("click", args{"selector": "button"}).Text("invalid"), "")
	a.Expect("sent")
}

func TestKeysShortcutsAndAnyScriptsCharacters(t *testing.T) {
	a := visit(t, `<form onsubmit="report('sent ' + field.value); return false"><input id="field" value="x"></form>
		<p id="poem">Steam <b>rises</b>
		slowly</p>`)
	same(t, a.do("type", args{"selector": "#field", "text": "Aé Ă文😀e\u0301"}).Text("value"), "xAé Ă文😀e\u0301")
	a.do("press", args{"key": "Control+A"})
	a.do("type", args{"text": "abcd"})
	a.do("press", args{"key": "backspace", "count": 2})
	a.do("press", args{"key": "Shift+c"})
	a.do("press", args{"key": "Enter"})
	a.Expect("sent abC")

	a.eval(`onkeydown = (e) => report([e.key, e.code, e.keyCode, e.ctrlKey, e.shiftKey].join(" ")); 0`)
	a.do("press", args{"key": "Control+Shift+k"})
	a.do("press", args{"key": "+"})
	a.do("press", args{"key": "Space"})
	a.Expect("Control ControlLeft 17 true false", "Shift ShiftLeft 16 true true", "K KeyK 75 true true",
		"+ Equal 187 false true", "  Space 32 false false")
	for _, key := range []string{"Hello", "a+b", "Control+"} {
		a.Fails(surface.InvalidArgument, "chrome.page.press", args{"key": key})
	}
	a.do("select_text", args{"selector": "#poem", "text": "rises slow"})
	same(t, a.eval("String(getSelection())"), "rises slow")
}

func TestTheClipboardGoesBothWaysAndIsNoTab(t *testing.T) {
	a := visit(t, `<textarea id="in" onpaste="report(event.clipboardData.getData('text'))"></textarea><p id="out">from the page</p>`)
	a.OK("chrome.clipboard.write", args{"text": "two\nlínes"})
	a.do("press", args{"selector": "#in", "key": "ControlOrMeta+v"})
	a.Expect("two\nlínes")
	a.do("select_text", args{"selector": "#out"})
	a.do("press", args{"key": "ControlOrMeta+c"})
	same(t, a.OK("chrome.clipboard.read", nil).Text("text"), "from the page")
	same(t, a.OK("chrome.tab.list", nil).Text("count"), "1")
}

func TestOnADesktopOnlyWhatTheSessionCopiedIsPasted(t *testing.T) {
	s := chrometest.Start(t, chrome.Config{})
	a := agent{s, s.Serve(), t}
	a.Open(a.Page("/", `<input id="in" onpaste="report(event.clipboardData.getData('text'))"><p>Mine</p>
		<button onclick="navigator.clipboard.writeText('Theirs').then(() => report('copied'))">Copy</button>`))
	a.Browser().Headless = false // The clipboard is then taken to be the desktop's.
	paste := args{"selector": "#in", "key": "ControlOrMeta+v"}
	a.do("click", args{"selector": "button"})
	a.Expect("copied")
	a.Fails(surface.PermissionDenied, "chrome.page.press", paste)
	a.Fails(surface.PermissionDenied, "chrome.page.press", args{"key": "Shift+Insert"})
	a.Fails(surface.PermissionDenied, "chrome.page.click", args{"selector": "#in", "button": "middle"})
	a.do("select_text", args{"selector": "p"})
	a.do("press", args{"key": "ControlOrMeta+c"})
	a.do("press", paste)
	a.Expect("Mine")
}
