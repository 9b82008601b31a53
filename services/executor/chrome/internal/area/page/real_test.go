//go:build full

package page_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/accessibility"
	"github.com/chromedp/cdproto/cdp"
	"github.com/go-json-experiment/json"

	"github.com/ahcp-mesh/ahcp/internal/install"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/driver"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/protocol"
)

// arriveAtLibraries serves widget libraries from npm under /npm/, and the pages of testdata/ that use them.
func arriveAtLibraries(t *testing.T) (a agent, tools string) {
	modules := install.NPM(t, "@shoelace-style/shoelace@2.20.1", "jquery@3.7.1", "jquery-ui@1.14.1",
		"quill@2.0.3", "tinymce@7.9.1", "swagger-ui-dist@5.29.0")
	a = arrive(t)
	a.Handle("/npm/", http.StripPrefix("/npm/", http.FileServer(http.Dir(modules))))
	pages, _ := filepath.Glob("testdata/*.html")
	for _, path := range pages {
		html, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		a.Page("/"+filepath.Base(path), string(html))
	}
	return a, filepath.Dir(filepath.Dir(modules))
}

// debianManuals unpacks documentation packages without installing them, and returns their usr/share.
func debianManuals(t *testing.T, tools string) string {
	dir := filepath.Join(tools, "debian-manuals")
	if _, err := os.Stat(dir); err != nil {
		const script = `apt-get download python3.11-doc git-doc debian-reference-en && for p in *.deb; do dpkg -x "$p" all; done && mv all "$0"`
		unpack := exec.Command("sh", "-c", script, dir)
		unpack.Dir = t.TempDir()
		if output, err := unpack.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
	}
	return filepath.Join(dir, "usr/share")
}

// agreement counts controls by role and name, in our outline and in Chrome's accessibility tree.
type agreement struct{ ours, chromes, both int }

const comparedRoles = "link|button|textbox|searchbox|combobox|spinbutton|slider|checkbox|radio|switch|tab|option|" +
	"menuitem|menuitemcheckbox|menuitemradio|treeitem"

var controlInOutline = regexp.MustCompile(`\b(` + comparedRoles + `) ("(?:[^"\\]|\\.)*") @e\d`)

// compared is a control as both sides write it. Long names are cut, and icon fonts' glyphs are no part of ours.
func compared(role, name string) string {
	name = regexp.MustCompile(`[\x{e000}-\x{f8ff}]`).ReplaceAllString(name, "")
	return fmt.Sprintf("%s %.150q", role, strings.Join(strings.Fields(name), " "))
}

func (a agent) chromesControls() map[string]int {
	type value struct {
		Value any `json:"value"`
	}
	type node struct {
		ID       string   `json:"nodeId"`
		Ignored  bool     `json:"ignored"`
		Role     value    `json:"role"`
		Name     value    `json:"name"`
		Children []string `json:"childIds"`
	}
	getTree := cdp.Command[accessibility.GetFullAXTreeParams, struct {
		Nodes []node `json:"nodes"`
	}]{Method: accessibility.CommandGetFullAXTree}
	standardRole := map[string]string{
		"DisclosureTriangle": "button", "Date": "textbox", "ColorWell": "textbox", "doc-noteref": "link", "doc-backlink": "link",
	}
	isCompared := regexp.MustCompile(`^(` + comparedRoles + `)$`)

	controls := map[string]int{}
	for _, d := range a.Browser().Current().Documents() {
		tree, err := protocol.Call(a.t.Context(), d.Session, getTree, accessibility.GetFullAXTreeParams{FrameID: d.Frame})
		if err != nil {
			a.t.Fatal(err)
		}
		nodes := map[string]node{}
		for _, n := range tree.Nodes {
			nodes[n.ID] = n
		}
		var visit func(n node)
		visit = func(n node) {
			role, _ := n.Role.Value.(string)
			name, _ := n.Name.Value.(string)
			if standard := standardRole[role]; standard != "" {
				role = standard
			}
			if !n.Ignored && isCompared.MatchString(role) {
				controls[compared(role, name)]++
			}
			if role == "MenuListPopup" || n.Role.Value == "Date" {
				return // We list a native widget's parts on its own line.
			}
			for _, id := range n.Children {
				visit(nodes[id])
			}
		}
		visit(tree.Nodes[0])
	}
	return controls
}

func (total *agreement) add(a agent, page string) {
	chromes := a.chromesControls()
	var here agreement
	var onlyOurs, onlyChromes []string
	for _, n := range chromes {
		here.chromes += n
	}
	for _, found := range controlInOutline.FindAllStringSubmatch(a.whole(), -1) {
		var name string
		if err := json.Unmarshal([]byte(found[2]), &name); err != nil {
			a.t.Fatal(err)
		}
		control := compared(found[1], name)
		if here.ours++; chromes[control] > 0 {
			chromes[control]--
			here.both++
		} else {
			onlyOurs = append(onlyOurs, control)
		}
	}
	for control, n := range chromes {
		if n > 0 {
			onlyChromes = append(onlyChromes, control)
		}
	}
	a.t.Logf("%s: %v\n\tonly ours: %.600s\n\tonly Chrome's: %.600s",
		page, here, strings.Join(onlyOurs, ", "), strings.Join(onlyChromes, ", "))
	*total = agreement{total.ours + here.ours, total.chromes + here.chromes, total.both + here.both}
}

func (total agreement) String() string {
	return fmt.Sprintf("%d of our %d controls (%.1f%%) are Chrome's by role and name; they are %.1f%% of its %d",
		total.both, total.ours, 100*float64(total.both)/float64(total.ours), 100*float64(total.both)/float64(total.chromes), total.chromes)
}

// require allows for what differs on purpose: we list what can be seen, and Chrome what a screen reader is told.
func (total agreement) require(t *testing.T, what string, least float64) {
	t.Logf("%s: %v", what, total)
	if float64(total.both) < least*float64(max(total.ours, total.chromes)) || total.both == 0 {
		t.Errorf("%s agree less than %.0f%%", what, 100*least)
	}
}

// requireAllText checks that the outline has every word that Chrome renders.
func (a agent) requireAllText(page string) {
	var written strings.Builder
	for line := range strings.Lines(a.whole()) {
		_, theirs := driver.SplitLine(line)
		written.WriteString(theirs + " ")
	}
	word := regexp.MustCompile(`[\pL\pN]+`)
	letters := strings.Join(word.FindAllString(written.String(), -1), "")
	for _, shown := range slices.Compact(slices.Sorted(slices.Values(word.FindAllString(a.eval("document.body.innerText"), -1)))) {
		if !strings.Contains(letters, shown) {
			a.t.Errorf("%s: the outline lacks %q", page, shown)
		}
	}
}

func TestRolesAndNamesAgreeWithChromesOwnTree(t *testing.T) {
	a, tools := arriveAtLibraries(t)
	a.Handle("/share/", http.StripPrefix("/share/", http.FileServer(http.Dir(debianManuals(t, tools)))))
	var manuals, widgets agreement
	for _, page := range []string{
		"doc/python3.11/html/", "doc/python3.11/html/library/stdtypes.html", "doc/python3.11/html/tutorial/classes.html",
		"doc/python3.11/html/search.html", "doc/git-doc/user-manual.html", "doc/git-doc/git-log.html", "debian-reference/ch02.en.html",
	} {
		same(t, a.Open(a.URL+"/share/"+page).Text("status"), "200")
		manuals.add(a, page)
		a.requireAllText(page)
	}
	lastWords := map[string]string{"shoelace": "Fresh harvest", "jquery-ui": "Steamed", "editors": "Old memo", "swagger": "Send a report"}
	for page, ready := range lastWords {
		a.Open(a.URL + "/" + page + ".html")
		a.do("wait_for", args{"text": ready})
		widgets.add(a, page)
	}
	manuals.require(t, "manuals", 0.99)
	widgets.require(t, "widgets", 0.90)
}

func TestWidgetLibrariesAndEditorsCanBeUsed(t *testing.T) {
	a, _ := arriveAtLibraries(t)
	fill := func(after, value string) { a.do("fill", args{"ref": a.ref(after), "value": value}) }

	a.Open(a.URL + "/shoelace.html")
	fill(`textbox "Name"`, "Room 8")
	a.click(`combobox "Tea"`)
	a.click(`option "Sencha"`)
	for _, control := range []string{`checkbox "Gift"`, `switch "Express"`, `radio "Large"`} {
		a.do("check", args{"ref": a.ref(control)})
	}
	fill(`slider "Heat"`, "80")
	a.click(`button "Send"`)
	a.Expect("fast,on,gift,on,heat,80,note,,size,l,tea,sencha,who,Room 8")

	a.Open(a.URL + "/jquery-ui.html")
	a.click(`textbox "Day"`)
	a.click(`link "15"`)
	fill(`"Herb"`, "Mal")
	a.do("wait_for", args{"text": "Mallow"})
	a.click(`"Mallow"`)
	a.click(`hint="Size"`)
	a.click(`option "Large"`)
	a.do("drag", args{"from": args{"ref": a.ref(`"Pour"`)}, "to": args{"ref": a.ref(`"Steep"`), "x": 20, "y": 16}})
	a.Expect("2030-01-15", "Mallow", "Large", "BoilSteepPour")

	a.Open(a.URL + "/editors.html")
	a.do("wait_for", args{"text": "Old memo"})
	a.do("fill", args{"selector": ".ql-editor", "value": "Dear all"})
	a.do("select_text", args{"selector": ".ql-editor", "text": "all"})
	a.click(`button "bold"`)
	fill(`textbox "Rich Text Area`, "New memo")
	a.do("press", args{"key": "ControlOrMeta+a"})
	a.click(`button "Italic"`)
	a.click(`button "Send both"`)
	a.Expect("<p>Dear <strong>all</strong></p>", "<p><em>New memo</em></p>")

	a.Open(a.URL + "/swagger.html")
	a.click(`button "POST`)
	a.do("wait_for", args{"text": "Try it out"})
	a.click(`button "Try it out"`)
	a.do("wait_for", args{"selector": "textarea"})
	fill(`textbox "`, "from React")
	a.click(`button "Execute"`)
	a.Expect("from React")
}
