// Package bookmark has the commands on Chrome's bookmarks.
package bookmark

import (
	"cmp"
	"context"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/command"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/extension"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/paging"
	"github.com/ahcp-mesh/ahcp/surface"
)

const manager = "Menu → Bookmarks and lists → Bookmark manager"

// The folders that every profile has.
const (
	rootID  = "0"
	barID   = "1"
	otherID = "2"
)

// Area is the bookmarks.
func Area() command.Area {
	writes, missing := []string{"profile"}, []surface.Code{surface.NotFound, surface.CommandFailed}
	return command.Area{
		Commands: []command.Command{
			command.Define(executorkit.Spec{
				ID:          "chrome.bookmark.add",
				Title:       "Add a bookmark",
				Description: "Saves a page among the bookmarks (favourites), by default at the end of Other bookmarks.",
				HumanPath:   "Address bar → star → Done",
				SideEffects: writes,
				Sensitivity: surface.Low,
				Errors:      append(missing, surface.SSRFBlocked),
			}, add),
			command.Define(executorkit.Spec{
				ID:          "chrome.bookmark.create_folder",
				Title:       "Create a bookmark folder",
				HumanPath:   manager + " → ⋮ → Add new folder",
				SideEffects: writes,
				Sensitivity: surface.Low,
				Errors:      missing,
			}, createFolder),
			command.Define(executorkit.Spec{
				ID:          "chrome.bookmark.list",
				Title:       "List the bookmarks",
				Description: "Lists every bookmark in the bookmark manager's order, or with parent_id the bookmarks and folders in one folder.",
				HumanPath:   manager,
				Sensitivity: surface.Low,
				Errors:      missing,
			}, list),
			command.Define(executorkit.Spec{
				ID:          "chrome.bookmark.search",
				Title:       "Search the bookmarks",
				Description: "Finds bookmarks and folders by words of their title or address.",
				HumanPath:   manager + " → Search bookmarks",
				Sensitivity: surface.Low,
			}, search),
			command.Define(executorkit.Spec{
				ID:          "chrome.bookmark.update",
				Title:       "Edit a bookmark",
				Description: "Renames a bookmark or folder, or changes a bookmark's address.",
				HumanPath:   manager + " → ⋮ on the bookmark → Edit",
				SideEffects: writes,
				Sensitivity: surface.Low,
				Errors:      append(missing, surface.SSRFBlocked),
			}, update),
			command.Define(executorkit.Spec{
				ID:          "chrome.bookmark.move",
				Title:       "Move a bookmark",
				Description: "Puts a bookmark or folder into another folder, or reorders it within its own.",
				HumanPath:   manager + " → drag the bookmark",
				SideEffects: writes,
				Sensitivity: surface.Low,
				Errors:      missing,
			}, move),
			command.Define(executorkit.Spec{
				ID:          "chrome.bookmark.remove",
				Title:       "Delete a bookmark",
				Description: "Removes a bookmark or a folder. A folder that is not empty needs recursive.",
				HumanPath:   manager + " → ⋮ on the bookmark → Delete",
				SideEffects: writes,
				Sensitivity: surface.Operator,
				Errors:      missing,
			}, remove),
			command.Define(executorkit.Spec{
				ID:    "chrome.bookmark.import",
				Title: "Import bookmarks",
				Description: "Reads the HTML file that Chrome, Edge, Firefox or Safari exports. Folders of the same name are merged, " +
					"and a bookmark that its folder already has is not added again.",
				HumanPath:   manager + " → ⋮ → Import bookmarks",
				SideEffects: writes,
				Sensitivity: surface.Operator,
				Errors:      append(missing, surface.TooLarge),
			}, importFile),
			command.Define(executorkit.Spec{
				ID:          "chrome.bookmark.export",
				Title:       "Export bookmarks",
				Description: "Backs up all bookmarks as the HTML file that browsers import.",
				HumanPath:   manager + " → ⋮ → Export bookmarks",
				Sensitivity: surface.Low,
			}, exportFile),
		},
		Tasks: []surface.ParityTask{command.Task("keep-bookmarks", "Bookmark a page, file it in a folder, back it up and restore it",
			command.Saved("added", command.Step("chrome.bookmark.add", `{"title":"Teas","url":"`+command.DemoSite+`/teas.html"}`, "")),
			command.Step("chrome.bookmark.list", `{}`, "output.bookmarks.exists(b, b.id == steps.added.id && b.title == 'Teas')"),
			command.Saved("folder", command.Step("chrome.bookmark.create_folder", `{"title":"Shops","parent_id":"1"}`, "output.folder")),
			command.Step("chrome.bookmark.move", `{"id":"${steps.added.id}","parent_id":"${steps.folder.id}"}`, ""),
			command.Step("chrome.bookmark.update", `{"id":"${steps.added.id}","title":"Harbour list"}`, ""),
			command.Step("chrome.bookmark.search", `{"query":"harbour list"}`, "output.bookmarks.exists(b, b.parent_id == steps.folder.id)"),
			command.Saved("backup", command.Step("chrome.bookmark.export", `{}`, "")),
			command.Step("chrome.bookmark.remove", `{"id":"${steps.folder.id}","recursive":true}`, ""),
			command.Step("chrome.bookmark.search", `{"query":"harbour list"}`, "output.count == 0"),
			command.Step("chrome.bookmark.import", `{"file":"${steps.backup.file}"}`, "output.imported == 1"),
			command.Step("chrome.bookmark.list", `{}`, "output.bookmarks.exists(b, b.title == 'Harbour list' && b.path.endsWith('/Shops'))"),
		)},
		Hooks: changes().Patching(patchFile),
	}
}

// node is a bookmark or folder as the extension API has it.
type node struct {
	ID       string           `json:"id"`
	ParentID string           `json:"parentId"`
	Index    int              `json:"index"`
	Title    string           `json:"title"`
	URL      string           `json:"url"`
	Added    extension.Millis `json:"dateAdded"`
	Children []node           `json:"children"`
}

type bookmark struct {
	ID       string `json:"id"`
	Title    string `json:"title"`
	URL      string `json:"url,omitzero"`
	Folder   bool   `json:"folder,omitzero"`
	ParentID string `json:"parent_id"`
	Index    int    `json:"index"`
	Path     string `json:"path,omitzero" jsonschema_description:"In a list of all bookmarks, the folders that it is in."`
}

func (n node) shown(b *browser.Browser) bookmark {
	return bookmark{ID: n.ID, Title: b.Mask(n.Title), URL: b.Mask(n.URL), Folder: n.URL == "", ParentID: n.ParentID, Index: n.Index}
}

// Named is the argument that names a bookmark or folder.
type Named struct {
	ID string `json:"id" jsonschema:"pattern=^[0-9]+$,maxLength=18"`
}

// InFolder is the argument that names a folder.
type InFolder struct {
	ParentID string `json:"parent_id,omitzero" jsonschema:"pattern=^[0-9]+$,maxLength=18" jsonschema_description:"1: the bar; 2: the others."`
}

// Place is the arguments that say where a bookmark or folder goes.
type Place struct {
	InFolder
	Index *int `json:"index,omitzero" jsonschema:"minimum=0,maximum=1000000" jsonschema_description:"From 0. By default, last."`
}

// draft is what the extension API makes a node from.
type draft struct {
	ParentID string `json:"parentId,omitzero"`
	Index    *int   `json:"index,omitzero"`
	Title    string `json:"title"`
	URL      string `json:"url,omitzero"`
}

// write calls a function that returns the node that it changed, and journals the outcome.
func write(ctx context.Context, b *browser.Browser, reorders bool, change func() (node, error)) (bookmark, error) {
	var n node
	err := changes().Record(b, func() (made []outcome, err error) {
		if n, err = change(); err != nil {
			return nil, err
		}
		made = []outcome{outcomeOf(n)}
		if reorders {
			var siblings []node
			siblings, err = extension.Call[[]node](ctx, b, "bookmarks.getChildren", n.ParentID)
			for _, sibling := range siblings {
				made[0].Order = append(made[0].Order, sibling.ID)
			}
		}
		return made, err
	})
	return n.shown(b), err
}

func create(ctx context.Context, b *browser.Browser, at Place, title, address string) (bookmark, error) {
	return write(ctx, b, at.Index != nil, func() (node, error) {
		return extension.Call[node](ctx, b, "bookmarks.create", draft{cmp.Or(at.ParentID, otherID), at.Index, title, address})
	})
}

type addArgs struct {
	Title string `json:"title" jsonschema:"maxLength=10000"`
	URL   string `json:"url" jsonschema:"maxLength=100000"`
	Place
}

func add(ctx context.Context, call command.Call, in addArgs) (bookmark, error) {
	u, err := browser.ParseWebURL(in.URL)
	if err != nil {
		return bookmark{}, err
	}
	return create(ctx, call.Browser, in.Place, in.Title, u.String())
}

type folderArgs struct {
	Title string `json:"title" jsonschema:"maxLength=10000"`
	Place
}

func createFolder(ctx context.Context, call command.Call, in folderArgs) (bookmark, error) {
	if err := refuseIfTooDeep(ctx, call.Browser, cmp.Or(in.ParentID, otherID), 1); err != nil {
		return bookmark{}, err
	}
	return create(ctx, call.Browser, in.Place, in.Title, "")
}

// deepest is how far folders may nest. Chrome cannot read back a file that nests much further, and then starts empty.
const deepest = 50

// refuseIfTooDeep checks that a folder has room below it for more levels of folders.
func refuseIfTooDeep(ctx context.Context, b *browser.Browser, id string, levels int) error {
	for ; id != rootID && levels <= deepest; levels++ {
		found, err := extension.Call[[1]node](ctx, b, "bookmarks.get", id)
		if err != nil {
			return err
		}
		id = found[0].ParentID
	}
	if levels > deepest {
		return command.Refuse(surface.TooLarge, "bookmark folders may be nested %d deep", deepest)
	}
	return nil
}

// levels is how deep the folders go, n included.
func (n node) levels() (levels int) {
	if n.URL != "" {
		return 0
	}
	for _, child := range n.Children {
		levels = max(levels, child.levels())
	}
	return levels + 1
}

func subtree(ctx context.Context, b *browser.Browser, id string) (node, error) {
	found, err := extension.Call[[1]node](ctx, b, "bookmarks.getSubTree", id)
	return found[0], err
}

type updateArgs struct {
	Named
	Title *string `json:"title,omitzero" jsonschema:"maxLength=10000"`
	URL   *string `json:"url,omitzero" jsonschema:"maxLength=100000"`
}

func update(ctx context.Context, call command.Call, in updateArgs) (bookmark, error) {
	edits := extension.Object{}
	if in.Title != nil {
		edits["title"] = *in.Title
	}
	if in.URL != nil {
		u, err := browser.ParseWebURL(*in.URL)
		if err != nil {
			return bookmark{}, err
		}
		edits["url"] = u.String()
	}
	if len(edits) == 0 {
		return bookmark{}, command.Refuse(surface.InvalidArgument, "give /title, /url or both")
	}
	return write(ctx, call.Browser, false, func() (node, error) {
		return extension.Call[node](ctx, call.Browser, "bookmarks.update", in.ID, edits)
	})
}

type moveArgs struct {
	Named
	Place
}

func move(ctx context.Context, call command.Call, in moveArgs) (bookmark, error) {
	if in.Place == (Place{}) {
		return bookmark{}, command.Refuse(surface.InvalidArgument, "give /parent_id, /index or both")
	}
	b := call.Browser
	return write(ctx, b, true, func() (node, error) {
		n, err := subtree(ctx, b, in.ID)
		if err != nil {
			return n, err
		}
		parent := cmp.Or(in.ParentID, n.ParentID)
		if err := refuseIfTooDeep(ctx, b, parent, n.levels()); err != nil {
			return n, err
		}
		to := extension.Object{"parentId": parent}
		if in.Index != nil && parent == n.ParentID && *in.Index > n.Index {
			to["index"] = *in.Index + 1 // Chrome counts the place that the node is leaving.
		} else if in.Index != nil {
			to["index"] = *in.Index
		}
		return extension.Call[node](ctx, b, "bookmarks.move", in.ID, to)
	})
}

type removeArgs struct {
	Named
	Recursive bool `json:"recursive,omitzero"`
}

func remove(ctx context.Context, call command.Call, in removeArgs) (out bookmark, err error) {
	b := call.Browser
	err = changes().Record(b, func() ([]outcome, error) {
		n, err := subtree(ctx, b, in.ID)
		if err != nil {
			return nil, err
		}
		if len(n.Children) > 0 && !in.Recursive {
			return nil, command.Refuse(surface.InvalidArgument, "the folder holds %d items: set /recursive to delete them too", len(n.Children))
		}
		if err := extension.Do(ctx, b, "bookmarks.removeTree", in.ID); err != nil {
			return nil, err
		}
		out = n.shown(b)
		return removalOf(n), nil
	})
	return out, err
}

type listArgs struct {
	InFolder
	Folders bool `json:"folders,omitzero" jsonschema_description:"Lists the folders too."`
	paging.Args
}

type listOutput struct {
	Bookmarks []bookmark `json:"bookmarks"`
	paging.Info
}

func list(ctx context.Context, call command.Call, in listArgs) (out listOutput, err error) {
	b := call.Browser
	if in.ParentID != "" {
		return listOf(ctx, b, in.Args, "bookmarks.getChildren", in.ParentID)
	}
	out.Bookmarks, out.Info, err = paging.All(ctx, b, in.Args, func() (all []bookmark, err error) {
		var walk func(folder node, path string)
		walk = func(folder node, path string) {
			for _, n := range folder.Children {
				item := n.shown(b)
				if item.Path = path; in.Folders || !item.Folder {
					all = append(all, item)
				}
				if item.Folder {
					walk(n, path+"/"+item.Title)
				}
			}
		}
		root, err := subtree(ctx, b, rootID)
		walk(root, "")
		return all, err
	})
	return out, err
}

type searchArgs struct {
	Query string `json:"query" jsonschema:"minLength=1,maxLength=2000"`
	paging.Args
}

func search(ctx context.Context, call command.Call, in searchArgs) (listOutput, error) {
	return listOf(ctx, call.Browser, in.Args, "bookmarks.search", in.Query)
}

func listOf(ctx context.Context, b *browser.Browser, page paging.Args, function, argument string) (out listOutput, err error) {
	out.Bookmarks, out.Info, err = paging.All(ctx, b, page, func() (all []bookmark, err error) {
		nodes, err := extension.Call[[]node](ctx, b, function, argument)
		for _, n := range nodes {
			all = append(all, n.shown(b))
		}
		return all, err
	})
	return out, err
}
