package extension

import (
	"cmp"
	"context"
	"slices"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/surface"
)

// StripTab is a tab with its place in a window.
type StripTab struct {
	*browser.Tab `json:"-"`

	Number    int  `json:"id"`
	WindowID  int  `json:"windowId"`
	Index     int  `json:"index"`
	GroupID   int  `json:"groupId"` // -1 in no group
	Active    bool `json:"active"`
	Pinned    bool `json:"pinned"`
	Incognito bool `json:"incognito"`
	Audible   bool `json:"audible"`
	Sound     struct {
		Muted bool `json:"muted"`
	} `json:"mutedInfo"`
}

// Strip is the tabs of all windows, in order. The executor's own pages are not among them.
type Strip []StripTab

// ReadStrip asks nothing of any page. A tab that is in no strip, such as the developer tools, is left out.
func ReadStrip(ctx context.Context, b *browser.Browser) (Strip, error) {
	numbers, err := TabIDs(ctx, b)
	if err != nil {
		return nil, err
	}
	tabs := map[int]*browser.Tab{}
	for _, t := range b.Tabs() {
		tabs[numbers[t.TargetID]] = t
	}
	strip, err := Call[Strip](ctx, b, "tabs.query", Object{})
	for i := range strip {
		strip[i].Tab = tabs[strip[i].Number]
	}
	slices.SortFunc(strip, func(x, y StripTab) int { return cmp.Or(x.WindowID-y.WindowID, x.Index-y.Index) })
	return slices.DeleteFunc(strip, func(t StripTab) bool { return t.Tab == nil }), err
}

// IDs returns the tab_id of each tab that passes a test.
func (s Strip) IDs(passes func(StripTab) bool) (ids []string) {
	for _, t := range s {
		if passes(t) {
			ids = append(ids, t.ID)
		}
	}
	return ids
}

// FindTab returns the tab with a tab_id, or for "" the current tab.
func FindTab(ctx context.Context, b *browser.Browser, id string) (StripTab, error) {
	t, err := b.Tab(ctx, id)
	if err != nil {
		return StripTab{}, err
	}
	strip, err := ReadStrip(ctx, b)
	if i := slices.IndexFunc(strip, func(other StripTab) bool { return other.Tab == t }); i >= 0 {
		return strip[i], nil
	}
	return StripTab{}, cmp.Or(err, error(surface.Errorf(surface.NotFound, "the tab %s is in no window's tab strip", t.ID)))
}

// AwaitTab returns a tab that the extension API has just made, by that API's id.
func AwaitTab(ctx context.Context, b *browser.Browser, number int) (found StripTab, err error) {
	err = Until(ctx, "open the tab", func() (bool, error) {
		strip, err := ReadStrip(ctx, b)
		if i := slices.IndexFunc(strip, func(t StripTab) bool { return t.Number == number }); i >= 0 {
			found = strip[i]
		}
		return found.Tab != nil, err
	})
	return found, err
}
