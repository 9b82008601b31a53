// Package tabgroup has the commands on groups of tabs.
package tabgroup

import (
	"cmp"
	"context"
	"slices"

	"github.com/invopop/jsonschema"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/command"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/extension"
	"github.com/ahcp-mesh/ahcp/surface"
)

// Area is the tab groups.
func Area() command.Area {
	writes, missing := []string{"tab"}, []surface.Code{surface.NotFound, surface.CommandFailed}
	const id = `"group_id":"${steps.group.group_id}"`
	return command.Area{
		Commands: []command.Command{
			command.Define(executorkit.Spec{
				ID:          "chrome.tab_group.list",
				Title:       "List the tab groups",
				HumanPath:   "Tab strip → the groups' labels",
				Sensitivity: surface.Low,
			}, list),
			command.Define(executorkit.Spec{
				ID:          "chrome.tab_group.create",
				Title:       "Group tabs",
				Description: "Puts tabs into a new group, with a name and a colour.",
				HumanPath:   "Right-click the tab → Add tab to new group",
				SideEffects: writes,
				Sensitivity: surface.Low,
				Errors:      missing,
			}, create),
			command.Define(executorkit.Spec{
				ID:          "chrome.tab_group.update",
				Title:       "Change a tab group",
				Description: "Renames, recolours, collapses or expands a group, or adds tabs to it.",
				HumanPath:   "Right-click the group's label",
				SideEffects: writes,
				Sensitivity: surface.Low,
				Errors:      missing,
			}, update),
			command.Define(executorkit.Spec{
				ID:          "chrome.tab_group.ungroup",
				Title:       "Ungroup tabs",
				Description: "Dissolves a group, or takes some tabs out of it. The tabs stay open.",
				HumanPath:   "Right-click the group's label → Ungroup",
				SideEffects: writes,
				Sensitivity: surface.Low,
				Errors:      missing,
			}, ungroup),
		},
		Tasks: []surface.ParityTask{command.Task("group-tabs", "Put a tab in a group, rename the group and dissolve it",
			command.Saved("tab", command.Visit("/teas.html")),
			command.Saved("group", command.Step("chrome.tab_group.create", `{"tab_ids":["${steps.tab.tab_id}"],"title":"Tea"}`, "")),
			command.Step("chrome.tab_group.update", `{`+id+`,"title":"Green tea","color":"green"}`, "output.color == 'green'"),
			command.Step("chrome.tab_group.list", `{}`, "output.groups.exists(g, g.title == 'Green tea' && g.tab_ids == [steps.tab.tab_id])"),
			command.Step("chrome.tab_group.ungroup", `{`+id+`}`, ""),
			command.Step("chrome.tab_group.list", `{}`, "!output.groups.exists(g, g.group_id == steps.group.group_id)"),
		)},
		OutOfScope: []surface.Exclusion{
			{Title: "Closed tab groups, split view and vertical tabs", Reason: "Chrome offers them to no program. They only arrange the window."},
		},
	}
}

// Look is the arguments that say how a group appears. The extension API takes them as they are.
type Look struct {
	Title     *string `json:"title,omitzero" jsonschema:"maxLength=500"`
	Color     color   `json:"color,omitzero"`
	Collapsed *bool   `json:"collapsed,omitzero"`
}

type color string

// JSONSchemaExtend lists Chrome's colours in a command's schema.
func (color) JSONSchemaExtend(schema *jsonschema.Schema) {
	schema.Enum = []any{"grey", "blue", "red", "yellow", "green", "pink", "purple", "cyan", "orange"}
}

type group struct {
	GroupID   int      `json:"group_id,string"`
	WindowID  int      `json:"window_id,string"`
	Title     string   `json:"title"`
	Color     string   `json:"color"`
	Collapsed bool     `json:"collapsed"`
	TabIDs    []string `json:"tab_ids"`
}

type listOutput struct {
	Groups []group `json:"groups"`
	Count  int     `json:"count"`
}

func list(ctx context.Context, call command.Call, _ command.None) (out listOutput, err error) {
	strip, err := extension.ReadStrip(ctx, call.Browser)
	if err != nil {
		return out, err
	}
	found, err := extension.Call[[]struct {
		ID        int    `json:"id"`
		WindowID  int    `json:"windowId"`
		Title     string `json:"title"`
		Color     string `json:"color"`
		Collapsed bool   `json:"collapsed"`
	}](ctx, call.Browser, "tabGroups.query", extension.Object{})
	for _, g := range found {
		members := strip.IDs(func(t extension.StripTab) bool { return t.GroupID == g.ID })
		out.Groups = append(out.Groups, group{g.ID, g.WindowID, g.Title, g.Color, g.Collapsed, members})
	}
	out.Count = len(out.Groups)
	return out, err
}

func find(ctx context.Context, call command.Call, id int) (group, error) {
	all, err := list(ctx, call, command.None{})
	if i := slices.IndexFunc(all.Groups, func(g group) bool { return g.GroupID == id }); i >= 0 {
		return all.Groups[i], nil
	}
	return group{}, cmp.Or(err, error(surface.Errorf(surface.NotFound, "there is no tab group %d: chrome.tab_group.list shows them", id)))
}

// numbers gives the extension API's ids of some tabs, and the window of the first.
func numbers(ctx context.Context, b *browser.Browser, ids []string) (all []int, windowID int, err error) {
	strip, err := extension.ReadStrip(ctx, b)
	for _, id := range ids {
		i := slices.IndexFunc(strip, func(t extension.StripTab) bool { return t.ID == id })
		if i < 0 {
			return nil, 0, cmp.Or(err, command.Refuse(surface.NotFound, "there is no tab %.40q: chrome.tab.list shows those that are open", id))
		}
		if !slices.Contains(all, strip[i].Number) {
			all, windowID = append(all, strip[i].Number), cmp.Or(windowID, strip[i].WindowID)
		}
	}
	return all, windowID, err
}

type createArgs struct {
	TabIDs []string `json:"tab_ids" jsonschema:"minItems=1,maxItems=1000"`
	Look
}

func create(ctx context.Context, call command.Call, in createArgs) (group, error) {
	tabs, windowID, err := numbers(ctx, call.Browser, in.TabIDs)
	if err != nil {
		return group{}, err
	}
	// Left to itself, Chrome would move the tabs to the window that is in front.
	where := extension.Object{"tabIds": tabs, "createProperties": extension.Object{"windowId": windowID}}
	id, err := extension.Call[int](ctx, call.Browser, "tabs.group", where)
	if err != nil {
		return group{}, err
	}
	return update(ctx, call, updateArgs{Named: Named{id}, Look: in.Look})
}

// Named is the argument that names a group.
type Named struct {
	GroupID int `json:"group_id,string" jsonschema:"pattern=^[0-9]+$,maxLength=10"`
}

type updateArgs struct {
	Named
	Look
	AddTabIDs []string `json:"add_tab_ids,omitzero" jsonschema:"maxItems=1000"`
}

func update(ctx context.Context, call command.Call, in updateArgs) (group, error) {
	tabs, _, err := numbers(ctx, call.Browser, in.AddTabIDs)
	if err == nil && len(tabs) > 0 {
		err = extension.Do(ctx, call.Browser, "tabs.group", extension.Object{"tabIds": tabs, "groupId": in.GroupID})
	}
	if err == nil {
		err = extension.Do(ctx, call.Browser, "tabGroups.update", in.GroupID, in.Look)
	}
	if err != nil {
		return group{}, err
	}
	return find(ctx, call, in.GroupID)
}

type ungroupArgs struct {
	Named
	TabIDs []string `json:"tab_ids,omitzero" jsonschema:"minItems=1,maxItems=1000" jsonschema_description:"By default, all."`
}

type ungroupOutput struct {
	TabIDs []string `json:"tab_ids" jsonschema_description:"The tabs that left the group."`
}

func ungroup(ctx context.Context, call command.Call, in ungroupArgs) (ungroupOutput, error) {
	g, err := find(ctx, call, in.GroupID)
	if err != nil {
		return ungroupOutput{}, err
	}
	if in.TabIDs == nil {
		in.TabIDs = g.TabIDs
	} else if i := slices.IndexFunc(in.TabIDs, func(id string) bool { return !slices.Contains(g.TabIDs, id) }); i >= 0 {
		return ungroupOutput{}, command.Refuse(surface.NotFound, "the group has no tab %.40q", in.TabIDs[i])
	}
	tabs, _, err := numbers(ctx, call.Browser, in.TabIDs)
	if err != nil {
		return ungroupOutput{}, err
	}
	return ungroupOutput{in.TabIDs}, extension.Do(ctx, call.Browser, "tabs.ungroup", tabs)
}
