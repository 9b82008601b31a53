package page_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/chrometest"
	"github.com/ahcp-mesh/ahcp/surface"
)

func TestNestedCrossSiteFramesWithBordersAndScrolling(t *testing.T) {
	a := arrive(t)
	inner := a.Page("/inner", `<div style="height:700px"></div><button onclick="report('inner ' + event.isTrusted)">Deep</button>
		<input aria-label="Deep field" oninput="report(this.value)">`)
	middle := a.Page("/middle", `<button onclick="report('middle')">Near</button><div style="height:900px"></div>
		<iframe style="border:25px solid;padding:9px;scale:0.8" src="`+chrometest.CrossSite("two", inner)+`"></iframe>`)
	a.Open(a.Page("/", `<body onclick="report('top')"><input id="outer" oninput="report('outer ' + this.value)">
		<iframe srcdoc="<button onclick=&quot;parent.postMessage(1)&quot;>Same</button>"></iframe><div style="height:1500px"></div>
		<iframe title="Widget" style="border:40px solid;width:600px;height:400px" src="`+chrometest.CrossSite("one", middle)+`"></iframe>
		<script>onmessage = () => report("same")</script>`))
	outline := a.whole()
	has(t, body(outline), "iframe \"Widget\" @e\n button \"Near\" @e\n iframe \"\" @e\n  button \"Deep\" @e")
	lacks(t, a.view(), "Near")

	for _, name := range []string{`"Deep"`, `"Near"`, `"Same"`} {
		a.do("click", args{"ref": refIn(t, outline, name)})
	}
	a.Expect("inner true", "middle", "same")
	a.do("fill", args{"ref": refIn(t, outline, `"Deep field"`), "value": "x"})
	a.do("type", args{"text": "y"})
	has(t, a.view(), `value="xy"`)
	a.do("fill", args{"selector": "#outer", "value": "z"})
	a.do("fill", args{"selector": "[aria-label='Deep field']", "value": "w"})
	a.Expect("x", "xy", "outer z", "w")
	same(t, a.do("evaluate", args{"ref": refIn(t, outline, `"Widget"`), "expression": "location.pathname"}).Text("value"), "/middle")
	has(t, a.do("read_text", nil).Text("text"), "Near", "Deep")

	a.eval(`document.body.insertAdjacentHTML("beforeend", '<div id="veil" style="position:fixed;inset:0"></div>')`)
	a.refused("click", args{"ref": refIn(t, outline, `"Deep"`)}, "veil")
}

func TestOpenAndClosedShadowRoots(t *testing.T) {
	a := visit(t, `<div id="one"><i>slotted</i></div><div id="two"><b slot="s">light</b><u>unslotted</u></div>
		<p><template shadowrootmode="closed">declared</template></p>`+strings.Repeat("<div>", 100)+`<span id="deep"></span>
		<script>
			function fill(host, mode, html) { const root = host.attachShadow({ mode }); root.innerHTML = html; return root }
			fill(one, "open", '<button onclick="report(1)">Open <slot></slot></button>');
			const closed = fill(two, "closed", '<slot name="s"></slot><button onclick="report(2)">Closed</button><span></span>');
			fill(closed.querySelector("span"), "closed", '<input id="in" aria-label="Inner" oninput="report(this.value)">');
			fill(deep, "closed", "far down");
		</script>`)
	a.do("fill", args{"selector": "#in", "value": "3"})
	a.click(`button "Open slotted"`)
	a.click(`button "Closed"`)
	a.Expect("3", "1", "2")
	outline := a.view()
	has(t, outline, "light", "declared", "far down", `value="3"`)
	lacks(t, outline, "unslotted")
	a.eval(`fill(document.body.appendChild(document.createElement("div")), "closed", "late"); 0`)
	has(t, a.view(), "late")
}

func TestAButtonUnderAnOverlay(t *testing.T) {
	a := visit(t, `<button onclick="report('button')">Buy</button>
		<div id="consent" style="position:fixed;inset:0" onclick="report('overlay')">We use cookies</div>`)
	a.refused("click", args{"selector": "button"}, `covered by div "We use cookies"`)
	a.eval(`setTimeout(() => consent.remove(), 200)`)
	a.do("click", args{"selector": "button", "wait_ms": 30000})
	a.Expect("button")
}

func TestAClickIsWithheldFromWhatAppearsAtTheLastMoment(t *testing.T) {
	a := visit(t, `<button onpointermove="trap.hidden = false" onclick="report('button')">Buy</button>
		<div id="trap" hidden style="position:fixed;inset:0" onpointerdown="report('down')" onclick="report('click')">Trap</div>`)
	a.refused("click", args{"selector": "button"}, "Trap")
}

func TestAButtonUnderAStickyBarOrOnTheMoveIsReached(t *testing.T) {
	a := visit(t, `<div style="position:fixed;inset:0 0 40% 0;background:gray" onclick="report('bar')"></div>
		<div style="height:2000px"></div><button id="under" onclick="report('under')">Under</button><div style="height:2000px"></div>
		<button id="slide" style="position:fixed;bottom:0;left:0;transition:left 0.4s linear"
			onclick="report(getComputedStyle(this).left)">Slide</button>`)
	a.do("click", args{"selector": "#under"})
	a.eval(`slide.style.left = "900px"; getComputedStyle(slide).left`)
	a.do("click", args{"selector": "#slide", "wait_ms": 30000})
	a.Expect("under", "900px")
}

func TestWhatCannotBeClickedSaysWhy(t *testing.T) {
	a := visit(t, `<body onpointerdown="report('pressed')"><button id="off" disabled>Off</button>
		<fieldset disabled><button id="set">Set</button></fieldset>
		<div id="aria" role="button" aria-disabled="true">Aria</div><button id="gone" hidden>Gone</button><p>One<p>Two`)
	for selector, reason := range map[string]string{
		"#off": "is disabled", "#set": "is disabled", "#aria": "is disabled",
		"#gone": "is not visible", "#none": "no element", "p": "2 elements match",
	} {
		a.refused("click", args{"selector": selector}, reason)
	}
	a.refused("click", args{"x": 9000, "y": 5}, "outside the viewport")
	for _, in := range []args{{}, {"x": 1}, {"selector": "p:::"}, {"ref": "button"}, {"ref": "e1", "selector": "p"}} {
		a.Fails(surface.InvalidArgument, "chrome.page.click", in)
	}
}

func TestWhateverAPersonCouldClickGetsARef(t *testing.T) {
	a := visit(t, `<div id="plain">Listener</div><span style="cursor:pointer" class="say">Styled</span>
		<i id="trash" style="display:inline-block;width:20px;height:20px"></i><b data-action="archive" class="say">Data</b>
		<svg width="200" height="60"><circle id="dot" cx="20" cy="20" r="15"/>
			<path id="wire" d="M60 5 L60 55 L190 55" fill="none" stroke="red" stroke-width="4"/></svg>
		<ul id="menu"><li>First<li>Second</ul><div id="chips"><span>Red</span> <span>Blue</span></div>
		<p style="width:170px;font:16px monospace">Some words and <a href="#x" onclick="report('wrapped')">a b</a> more words here</p>
		<div role="listbox" aria-label="City" style="height:40px;overflow:auto" onclick="report(event.target.textContent)">`+
		strings.Repeat(`<div role="option">Other</div>`, 40)+`<div role="option">Zagreb</div></div><p id="late">Late</p>
		<script>
			for (const e of [plain, trash, dot, wire]) e.addEventListener("click", () => report(e.id));
			for (const e of [menu, chips]) e.addEventListener("click", (event) => report(event.target.textContent));
			document.addEventListener("click", (event) => event.target.matches(".say") && report(event.target.textContent));
		</script>`)
	outline := a.view()
	for _, line := range []string{
		`clickable "Listener"`, `clickable "Styled"`, `clickable "trash"`, `clickable "Data"`, `clickable "dot"`, `clickable "wire"`,
		`clickable "Second"`, `clickable "Blue"`, `link "a b"`, `option "Zagreb"`,
	} {
		a.do("click", args{"ref": refIn(t, outline, line)})
	}
	a.Expect("plain", "Styled", "trash", "Data", "dot", "wire", "Second", "Blue", "wrapped", "Zagreb")
	same(t, a.eval(`document.querySelector("a").getClientRects().length`), "2")
	a.eval(`late.addEventListener("mousedown", () => report("late"))`)
	a.click(`clickable "Late"`)
	a.Expect("late")

	// Collecting the garbage of many reads of this page has crashed the tab.
	for range 9 {
		a.view()
	}
	a.eval("for (let i = 0; i < 1e6; i++) window.garbage = [i, {}]")
}

func TestTheLinksOfAnImageMapAreClicked(t *testing.T) {
	a := visit(t, `<img usemap="#map" src="http://demo.ahcp.test/icon.svg" width="200" height="200"><map name="map">
		<area href="#" alt="North" coords="0,0,30,20" onclick="report('north')">
		<area href="#" alt="Lake" shape="circle" coords="170,170,6" onclick="report('lake')"></map>`)
	a.click(`link "Lake"`)
	a.click(`link "North"`)
	a.Expect("lake", "north")
}

func TestAHungFrameDoesNotHoldUpItsPage(t *testing.T) {
	a := arrive(t)
	frame := chrometest.CrossSite("hung", a.Page("/frame", `<script>onmessage = () => { report("hanging"); for (;;); }</script>`))
	a.Open(a.Page("/", `<button onclick="frames[0].postMessage(1, '*')">Go</button><iframe src="`+frame+`"></iframe>`))
	a.do("click", args{"selector": "button"})
	a.Expect("hanging")
	has(t, a.view(), `button "Go"`, "could not be read")
}

func TestARowIsClickedBesideItsButton(t *testing.T) {
	a := visit(t, `<div id="row" style="text-align:center" onclick="report(event.target.localName)"><button>Delete</button></div>`)
	a.do("click", args{"selector": "#row"})
	a.Expect("div")
}

func TestARefNeverComesToMeanAnotherRow(t *testing.T) {
	const script = `<script>
		let names = ["Ash", "Birch", "Cedar"];
		const row = (name, i) => ROW;
		const replace = () => (list.innerHTML = names.map(row).join(""));
		const recycle = () => list.querySelectorAll("b").forEach((b, i) => (b.firstChild.data = names[i]));
		list.onclick = (event) => report(event.target.closest("#list > *, tr").querySelector("b").textContent);
		replace();
	</script>`
	for container, row := range map[string]string{
		"ul":    "`<li><b>${name}</b> <button>Delete</button></li>`",
		"table": "`<tr><td>${i + 1}<td><b>${name}</b><td><button>Delete</button></tr>`",
		"div":   "`<div class=card><span>Tree</span> <b>${name}</b> <div><button>Delete</button></div></div>`",
	} {
		for _, render := range []string{"replace", "recycle"} {
			t.Run(container+"/"+render, func(t *testing.T) {
				a := visit(t, fmt.Sprintf(`<%s id="list"></%[1]s>`, container)+strings.Replace(script, "ROW", row, 1))
				deleteBirch := func() string {
					_, rest, _ := strings.Cut(a.whole(), "Birch")
					return refIn(t, rest, `button "Delete"`)
				}
				old := deleteBirch()
				a.eval(`names = ["Birch", "Cedar", "Dogwood"]; ` + render + "()")
				a.refused("click", args{"ref": old}, "ead the page again")
				a.do("click", args{"ref": deleteBirch()})
				a.Expect("Birch")
				a.refused("click", args{"ref": old}, "ead the page again")
			})
		}
	}
}

func TestARefOutlivesAChangeOfCountButNotANavigation(t *testing.T) {
	a := visit(t, `<ul><li>Assam <span id="n">1</span> <button onclick="report(++n.textContent)">More</button><li>Sencha <span>2</span></ul>`)
	ref := a.ref(`"More"`)
	a.do("click", args{"ref": ref})
	a.do("click", args{"ref": strings.TrimPrefix(ref, "@")})
	a.Expect("2", "3")
	a.OK("chrome.nav.reload", nil)
	a.view()
	a.refused("click", args{"ref": ref}, "navigated")
}

func TestButtonsCountsModifiersAndPoints(t *testing.T) {
	a := visit(t, `<div id="pad" style="position:absolute;left:100px;top:100px;width:200px;height:100px" ondblclick="report('double')"
		onclick="report(['click', event.offsetX, event.offsetY, event.shiftKey])" onauxclick="event.button == 1 && report('middle')"
		oncontextmenu="report('menu'); return false"></div>`)
	a.do("click", args{"selector": "#pad", "count": 2})
	a.do("click", args{"selector": "#pad", "button": "right"})
	a.do("click", args{"selector": "#pad", "button": "middle"})
	a.do("click", args{"selector": "#pad", "x": 5, "y": 6, "modifiers": []string{"Shift"}})
	a.do("click", args{"x": 110, "y": 120})
	a.Expect("click,100,50,false", "click,100,50,false", "double", "menu", "middle", "click,5,6,true", "click,10,20,false")
}

func TestAHoverMenuOpensAndIsUsed(t *testing.T) {
	a := visit(t, `<style>.menu a { display: none } .menu:hover a { display: block }</style>
		<div class="menu">Products<a href="#" onclick="report('teapots')">Teapots</a></div>`)
	changes := a.do("hover", args{"ref": refIn(t, a.view(), `hoverable "Products"`)}).Text("changes")
	a.do("click", args{"ref": refIn(t, changes, `link "Teapots"`)})
	a.Expect("teapots")
}

func TestDraggingDrawingAndSliding(t *testing.T) {
	a := visit(t, `<div id="card" draggable="true" ondragstart="event.dataTransfer.setData('text/plain', 'card')">Card</div>
		<div id="knob" onpointerdown="held = true">Knob</div><p id="slot" onpointerup="held && report('knob'); held = false">Slot</p>
		<input type="range" id="level" style="width:216px" value="0" onchange="report(this.value)">
		<canvas id="pad" onpointerdown="line = []" onpointermove="event.buttons && line.push(event.offsetX + ':' + event.offsetY)"
			onpointerup="report([...new Set(line)].join(' '))"></canvas><div style="height:2000px"></div>
		<div id="bin" ondragover="event.preventDefault()" ondrop="report(event.dataTransfer.getData('text/plain'))">Bin</div>
		<script>let held, line</script>`)
	outline := a.whole()
	has(t, outline, "[draggable]", "[drop target]", "canvas")
	a.do("drag", args{"from": args{"selector": "#knob"}, "to": args{"selector": "#slot"}})
	a.do("drag", args{"from": args{"selector": "#level", "x": 8, "y": 8}, "to": args{"selector": "#level", "x": 158, "y": 8}})
	a.do("mouse", args{"selector": "#pad", "path": []args{{"x": 10, "y": 10}, {"x": 50, "y": 20}, {"x": 30, "y": 90}}})
	a.do("drag", args{"from": args{"ref": refIn(t, outline, `"Card"`)}, "to": args{"ref": refIn(t, outline, `"Bin"`)}})
	a.Expect("knob", "75", "10:10 50:20 30:90", "card")
}

func TestScrollingThePageAndABox(t *testing.T) {
	a := visit(t, `<div id="box" style="height:100px;overflow:auto" onwheel="report('wheel ' + event.deltaY)">
		<p style="height:900px">Top</div>
		<div style="height:1000px"></div><p id="end">The end</p><div style="height:1000px"></div>`)
	has(t, a.view(), "scrollable @e", "px below")
	same(t, a.do("scroll", args{"selector": "#box", "direction": "down", "pixels": 120}).Text("y"), "120")
	a.Expect("wheel 120")
	has(t, a.do("scroll", nil).Text("changes"), "The end")
	same(t, a.do("scroll", args{"direction": "top"}).Text("y"), "0")
	has(t, a.do("scroll", args{"selector": "#end"}).Text("changes"), "The end")
	same(t, a.eval("box.scrollTop"), "120")
}
