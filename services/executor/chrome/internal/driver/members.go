package driver

import (
	"fmt"
	"regexp"
	"strings"
)

// hideable are the members that the script uses of elements which may be forms. A field with such a name would take its place.
var hideable = strings.Fields(`
	addEventListener ariaHidden ariaLabelledByElements checkVisibility childElementCount classList className clientHeight clientLeft
	clientTop clientWidth closest dispatchEvent firstChild firstElementChild focus getAnimations getAttribute getAttributeNames
	getBoundingClientRect getClientRects getRootNode hasAttribute hasAttributes innerHTML innerText isConnected isContentEditable
	lastElementChild localName matches nextElementSibling nextSibling offsetHeight offsetParent offsetWidth outerHTML ownerDocument
	parentElement parentNode previousElementSibling previousSibling querySelector querySelectorAll removeAttribute scrollBy
	scrollHeight scrollIntoView scrollLeft scrollTop scrollWidth shadowRoot textContent`)

// unhideMembers rewrites element.localName as element[$localName], where that is the symbol which script/members.js makes.
// Destructuring is not rewritten.
func unhideMembers(source string) string {
	var symbols strings.Builder
	for _, name := range hideable {
		fmt.Fprintf(&symbols, "const $%s = unhide(%[1]q);\n", name)
	}
	use := regexp.MustCompile(`(?:(\?\.)|([^.])\.)(` + strings.Join(hideable, "|") + `)\b`)
	// Each match takes the character before its dot, so in a.b.c the second is left for another pass.
	for use.MatchString(source) {
		source = use.ReplaceAllString(source, "${1}${2}[$$${3}]")
	}
	return symbols.String() + source
}
