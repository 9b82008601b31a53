package catalog

import (
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/surface"
)

// Served reports whether a live executor serves a command.
type Served func(commandID string) bool

// View returns the part of the surface's package that is visible, or nil if none is. It keeps the full badge only if
// it is the whole package and every command is served.
func (s *Surface) View(visible Visible, served Served) *surface.Package {
	view := *s.Package
	view.Commands = keep(view.Commands, func(c surface.Command) bool { return visible(c.ID) })
	if len(view.Commands) == 0 {
		return nil
	}
	whole := len(view.Commands) == len(s.Commands)
	if !whole || slices.ContainsFunc(view.Commands, func(c surface.Command) bool { return !served(c.ID) }) {
		view.Badge = surface.BadgePartial
	}
	if whole {
		return &view
	}

	view.Conformance, view.Features, view.ParityTasks = jsontext.Value("{}"), nil, nil
	shown := map[string]bool{}
	for _, feature := range s.Package.Features {
		if feature.Commands = keep(feature.Commands, visible); len(feature.Commands) > 0 {
			view.Features, shown[feature.ID] = append(view.Features, feature), true
		}
	}
	for _, task := range s.Package.ParityTasks {
		task.Features = keep(task.Features, func(id string) bool { return shown[id] })
		if len(task.Features) > 0 && !slices.ContainsFunc(task.Steps, func(step surface.Step) bool { return !visible(step.Command) }) {
			view.ParityTasks = append(view.ParityTasks, task)
		}
	}
	return &view
}

// Merge returns one package with the View of every surface. The ids of features and tasks begin with their surface's name.
func (c *Catalog) Merge(visible Visible, served Served) (*surface.Package, error) {
	merged := &surface.Package{
		AHCPVersion: surface.Version,
		Badge:       surface.BadgeFull,
		Software:    surface.Party{Name: "ahcp host"},
		Vendor:      surface.Party{Name: "ahcp"},
		Conformance: jsontext.Value("{}"),
	}
	var parts []part
	for _, s := range c.published() {
		view := s.View(visible, served)
		if view == nil {
			continue
		}
		parts = append(parts, part{s.Name, s.Revision, view.Badge, view.Software, view.Vendor})
		add(merged, view, s.Name+".")
	}
	if len(parts) == 0 {
		merged.Badge = surface.BadgePartial
	}
	var err error
	merged.Unknown, err = json.Marshal(map[string]any{"surfaces": parts})
	return merged, err
}

// part describes one of the surfaces in a merged package.
type part struct {
	Name     string        `json:"name"`
	Revision string        `json:"revision"`
	Badge    string        `json:"badge"`
	Software surface.Party `json:"software"`
	Vendor   surface.Party `json:"vendor"`
}

func add(merged, view *surface.Package, prefix string) {
	if view.Badge != surface.BadgeFull {
		merged.Badge = surface.BadgePartial
	}
	merged.Commands = append(merged.Commands, view.Commands...)
	merged.UncoveredFeatures = append(merged.UncoveredFeatures, view.UncoveredFeatures...)
	merged.OutOfScope = append(merged.OutOfScope, view.OutOfScope...)
	for _, feature := range view.Features {
		feature.ID = prefix + feature.ID
		merged.Features = append(merged.Features, feature)
	}
	for _, task := range view.ParityTasks {
		task.ID, task.Features = prefix+task.ID, slices.Clone(task.Features)
		for i := range task.Features {
			task.Features[i] = prefix + task.Features[i]
		}
		merged.ParityTasks = append(merged.ParityTasks, task)
	}
}

func keep[T any](items []T, wanted func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !wanted(item) })
}
