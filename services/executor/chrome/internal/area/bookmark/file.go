package bookmark

import (
	"fmt"
	"strings"

	"golang.org/x/net/html"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/command"
	"github.com/ahcp-mesh/ahcp/surface"
)

// mostImported is how many bookmarks and folders one file may hold.
const mostImported = 100_000

// item is a bookmark or folder of a file in Netscape's format, which every browser exports.
type item struct {
	line       int
	title, url string
	folder     bool
	// home is the id of the permanent folder that this one stands for, if any.
	home     string
	children []*item
}

// parseFile goes by the tags and not by a parsed document: the format leaves most of its elements open.
func parseFile(text string) (root *item, err error) {
	root = &item{folder: true}
	var open []*item          // the folders whose lists have begun
	var naming, heading *item // the item whose title is being read, and the folder whose list may follow
	line, count, isBookmarks := 1, 0, false
	for tokens := html.NewTokenizer(strings.NewReader(text)); tokens.Next() != html.ErrorToken; {
		at := line
		line += strings.Count(string(tokens.Raw()), "\n")
		token, current := tokens.Token(), root
		if len(open) > 0 {
			current = open[len(open)-1]
		}
		switch start := token.Type == html.StartTagToken; {
		case token.Type == html.DoctypeToken:
			isBookmarks = strings.HasPrefix(strings.ToLower(token.Data), "netscape-bookmark-file")
		case token.Type == html.TextToken:
			if naming != nil {
				naming.title += token.Data
			}
		case start && (token.Data == "a" || token.Data == "h3"):
			naming, heading = newItem(token, at), nil
			if naming.folder {
				heading = naming
			}
			current.children = append(current.children, naming)
			count++
		case start && token.Data == "dl":
			if heading != nil {
				current = heading
			}
			open, naming, heading = append(open, current), nil, nil
		case token.Type == html.EndTagToken && token.Data == "dl":
			open, naming, heading = open[:max(0, len(open)-1)], nil, nil
		case token.Data == "a" || token.Data == "h3" || token.Data == "dt" || token.Data == "dd":
			naming = nil
		}
		if count > mostImported || len(open) > deepest {
			return nil, command.Refuse(surface.TooLarge, "/file may hold %d bookmarks, in folders nested %d deep", mostImported, deepest)
		}
	}
	switch {
	case !isBookmarks:
		return nil, command.Refuse(surface.InvalidArgument,
			"/file is not a browser's HTML export of bookmarks, which begins with <!DOCTYPE NETSCAPE-Bookmark-file-1>")
	case len(open) > 0:
		return nil, command.Refuse(surface.InvalidArgument, "/file ends inside a folder, at line %d: it has been cut short", line)
	}
	return root, nil
}

func newItem(tag html.Token, line int) *item {
	it := &item{line: line, folder: tag.Data == "h3"}
	for _, attribute := range tag.Attr {
		switch isSet := it.folder && strings.EqualFold(attribute.Val, "true"); {
		case attribute.Key == "href" && !it.folder:
			it.url = strings.TrimSpace(attribute.Val)
		case attribute.Key == "personal_toolbar_folder" && isSet:
			it.home = barID
		case attribute.Key == "unfiled_bookmarks_folder" && isSet:
			it.home = otherID
		}
	}
	return it
}

const fileHead = `<!DOCTYPE NETSCAPE-Bookmark-file-1>
<META HTTP-EQUIV="Content-Type" CONTENT="text/html; charset=UTF-8">
<TITLE>Bookmarks</TITLE>
<H1>Bookmarks</H1>
<DL><p>
`

// formatFile lays the file out as Chrome does: the bar is a folder, and the other bookmarks are at the top.
func formatFile(root node) (text string, count int) {
	var out strings.Builder
	var list func(nodes []node, indent string)
	list = func(nodes []node, indent string) {
		for _, n := range nodes {
			added, title := n.Added.Time().Unix(), html.EscapeString(n.Title)
			switch {
			case n.URL != "":
				fmt.Fprintf(&out, "%s<DT><A HREF=\"%s\" ADD_DATE=\"%d\">%s</A>\n", indent, escapeAddress(n.URL), added, title)
				count++
			case n.ParentID == rootID && n.ID != barID:
				list(n.Children, indent)
			default:
				toolbar := ""
				if n.ID == barID {
					toolbar = ` PERSONAL_TOOLBAR_FOLDER="true"`
				}
				fmt.Fprintf(&out, "%s<DT><H3 ADD_DATE=\"%d\"%s>%s</H3>\n%[1]s<DL><p>\n", indent, added, toolbar, title)
				list(n.Children, indent+"    ")
				out.WriteString(indent + "</DL><p>\n")
			}
		}
	}
	out.WriteString(fileHead)
	list(root.Children, "    ")
	return out.String() + "</DL><p>\n", count
}

// escapeAddress leaves a query's ampersands alone, as Chrome does, unless that would read back as another address.
func escapeAddress(address string) string {
	light := strings.ReplaceAll(address, `"`, "&quot;")
	tokens := html.NewTokenizer(strings.NewReader(`<a href="` + light + `">`))
	if tokens.Next(); newItem(tokens.Token(), 0).url == address {
		return light
	}
	return html.EscapeString(address)
}
