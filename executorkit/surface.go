package executorkit

import (
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/surface"
)

// Surface is everything that goes into a surface package.
type Surface struct {
	Software string
	Vendor   string
	Commands []Command
	// Tasks prove the features. A task that lists no features covers those of its steps' commands.
	Tasks []surface.ParityTask
	// Uncovered names the features that have no command yet.
	Uncovered []string
	// OutOfScope lists what is left out on purpose.
	OutOfScope []surface.Exclusion
}

// New writes the surface package and returns its executor. The package claims the full badge only if nothing is
// uncovered and every feature is in a task.
func New(s Surface) (Executor, error) {
	p := surface.Package{
		AHCPVersion: surface.Version,
		Software:    surface.Party{Name: s.Software},
		Vendor:      surface.Party{Name: s.Vendor},
		OutOfScope:  s.OutOfScope,
		Features:    features(s.Commands),
		ParityTasks: withFeatures(s.Tasks, s.Commands),
		Conformance: jsontext.Value(`{"required_parity_coverage":1.0}`),
	}
	for _, name := range s.Uncovered {
		quoted, err := json.Marshal(name)
		if err != nil {
			return Executor{}, err
		}
		p.UncoveredFeatures = append(p.UncoveredFeatures, quoted)
	}
	handlers := make(map[string]Handler, len(s.Commands))
	for _, command := range s.Commands {
		if handlers[command.ID] != nil {
			return Executor{}, fmt.Errorf("%s is defined twice", command.ID)
		}
		declared, err := declare(command)
		if err != nil {
			return Executor{}, fmt.Errorf("%s: %w", command.ID, err)
		}
		handlers[command.ID] = command.handler
		p.Commands = append(p.Commands, declared)
	}
	if p.Badge = surface.BadgeFull; len(s.Uncovered) > 0 || !allInTasks(p.Features, p.ParityTasks) {
		p.Badge, p.Conformance = surface.BadgePartial, jsontext.Value(`{}`)
	}
	document, err := json.Marshal(p)
	return Executor{Document: document, Handlers: handlers}, err
}

func declare(c Command) (surface.Command, error) {
	input, err := schemaOf(c.input)
	if err != nil {
		return surface.Command{}, fmt.Errorf("its arguments: %w", err)
	}
	output, err := schemaOf(c.output)
	if err != nil {
		return surface.Command{}, fmt.Errorf("its output: %w", err)
	}
	return surface.Command{
		ID:          c.ID,
		Title:       c.Title,
		Description: c.Description,
		Core:        c.Core,
		// Never nil, which would take the side effects of the feature's other commands.
		SideEffects:    append([]string{}, c.SideEffects...),
		Sensitivity:    c.Sensitivity.Known(),
		Implementation: jsontext.Value(`"Go function"`),
		Transport:      jsontext.Value(`"grpc"`),
		Runtime:        surface.Shipped,
		InputSchema:    input,
		OutputSchema:   output,
		Errors:         c.Errors,
	}, nil
}

func features(commands []Command) []surface.Feature {
	var all []surface.Feature
	index := map[string]int{}
	for _, c := range commands {
		id := c.featureID()
		if _, seen := index[id]; !seen {
			index[id] = len(all)
			all = append(all, surface.Feature{ID: id, Title: c.Title, HumanPath: c.HumanPath, Sensitivity: surface.Low})
		}
		feature := &all[index[id]]
		feature.Commands = append(feature.Commands, c.ID)
		feature.Sensitivity = feature.Sensitivity.Max(c.Sensitivity)
		feature.SideEffects = appendNew(feature.SideEffects, c.SideEffects...)
	}
	return all
}

func withFeatures(tasks []surface.ParityTask, commands []Command) []surface.ParityTask {
	featureOf := make(map[string]string, len(commands))
	for _, c := range commands {
		featureOf[c.ID] = c.featureID()
	}
	tasks = slices.Clone(tasks)
	for i, task := range tasks {
		if len(task.Features) > 0 {
			continue
		}
		for _, step := range task.Steps {
			if feature, ok := featureOf[step.Command]; ok {
				tasks[i].Features = appendNew(tasks[i].Features, feature)
			}
		}
	}
	return tasks
}

func allInTasks(features []surface.Feature, tasks []surface.ParityTask) bool {
	inTask := map[string]bool{}
	for _, task := range tasks {
		for _, id := range task.Features {
			inTask[id] = true
		}
	}
	return !slices.ContainsFunc(features, func(f surface.Feature) bool { return !inTask[f.ID] })
}

func appendNew(list []string, items ...string) []string {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
