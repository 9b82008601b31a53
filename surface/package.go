package surface

import (
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// The badges that a package may claim.
const (
	BadgeFull    = "full"
	BadgePartial = "partial"
)

// MaxPackage is the size of the largest package.
const MaxPackage = 48 << 20

// Shipped is the runtime of a command that is really there.
const Shipped = "shipped"

// Package describes one piece of software: what a person can do in it, and the commands that do the same.
// In it and in its parts, Unknown keeps the fields that this host does not know.
type Package struct {
	AHCPVersion       string           `json:"ahcp_version"`
	Badge             string           `json:"badge"`
	Software          Party            `json:"software"`
	Vendor            Party            `json:"vendor"`
	Connection        *Connection      `json:"connection,omitzero"`
	Features          []Feature        `json:"features"`
	UncoveredFeatures []jsontext.Value `json:"uncovered_features"`
	OutOfScope        []Exclusion      `json:"out_of_scope,omitempty"`
	Commands          []Command        `json:"commands"`
	ParityTasks       []ParityTask     `json:"parity_tasks"`
	Conformance       jsontext.Value   `json:"conformance"`
	Unknown           jsontext.Value   `json:",embed"`
}

// Party is the software or its vendor. In JSON it is a name, or an object with one.
type Party struct {
	Name    string         `json:"name"`
	Unknown jsontext.Value `json:",embed"`
}

// UnmarshalJSONFrom reads either form.
func (p *Party) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() == '"' {
		return json.UnmarshalDecode(dec, &p.Name)
	}
	type object Party
	return json.UnmarshalDecode(dec, (*object)(p))
}

// Feature is one thing that a person can do.
type Feature struct {
	ID          string         `json:"feature_id"`
	Title       string         `json:"title"`
	HumanPath   string         `json:"human_path"`
	Commands    []string       `json:"commands"`
	SideEffects []string       `json:"side_effects"`
	Sensitivity Sensitivity    `json:"sensitivity"`
	Unknown     jsontext.Value `json:",embed"`
}

// Exclusion is something that the vendor leaves out on purpose. In JSON it is an object, or a sentence that is its Reason.
type Exclusion struct {
	Title   string         `json:"title,omitzero"`
	Reason  string         `json:"reason"`
	Unknown jsontext.Value `json:",embed"`
}

// UnmarshalJSONFrom reads either form.
func (e *Exclusion) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() == '"' {
		return json.UnmarshalDecode(dec, &e.Reason)
	}
	type object Exclusion
	return json.UnmarshalDecode(dec, (*object)(e))
}

// Command is one thing that an agent can call.
type Command struct {
	ID          string `json:"id"`
	Title       string `json:"title,omitzero"`
	Description string `json:"description,omitzero"`
	// Core puts the command in the default MCP tool list.
	Core bool `json:"core,omitzero"`
	// SideEffects and Sensitivity are nil and empty when they come from the features. See Package.Traits.
	SideEffects    []string       `json:"side_effects,omitzero"`
	Sensitivity    Sensitivity    `json:"sensitivity,omitzero"`
	Implementation jsontext.Value `json:"implementation"`
	Transport      jsontext.Value `json:"transport"`
	Runtime        string         `json:"runtime"`
	InputSchema    jsontext.Value `json:"input_schema"`
	OutputSchema   jsontext.Value `json:"output_schema"`
	Errors         []Code         `json:"errors"`
	Unknown        jsontext.Value `json:",embed"`
}

// ParityTask is a piece of work that exercises some features.
type ParityTask struct {
	ID       string         `json:"task_id"`
	Title    string         `json:"title"`
	Features []string       `json:"features"`
	Steps    []Step         `json:"steps,omitempty"`
	Unknown  jsontext.Value `json:",embed"`
}

// Step is one call of a parity task.
type Step struct {
	Command string `json:"command"`
	// Args may take a saved output as "${steps.NAME.field}".
	Args   jsontext.Value `json:"args,omitzero"`
	SaveAs string         `json:"save_as,omitzero"`
	// Expect is a CEL expression over output and steps that must be true.
	Expect string `json:"expect,omitzero"`
	// ExpectCode is the code that the call must end with. Empty means OK.
	ExpectCode Code           `json:"expect_code,omitzero"`
	Unknown    jsontext.Value `json:",embed"`
}

// Parse reads a package from JSON. It checks the types of the fields and nothing more: that is the validator's work.
func Parse(document []byte) (*Package, error) {
	var p Package
	if err := json.Unmarshal(document, &p); err != nil {
		return nil, fmt.Errorf("reading the surface package: %w", err)
	}
	return &p, nil
}

// Traits is what a command is like, once what it takes from its features is filled in.
type Traits struct {
	SideEffects []string
	// Sensitivity is Low, Operator or High.
	Sensitivity Sensitivity
	HumanPaths  []string
	Core        bool
}

// allCoreLimit is the size up to which a surface that marks no command as core counts as all core.
const allCoreLimit = 20

// Traits returns the traits of each command by id. A command that states no side effects or sensitivity of its own has
// the union and the highest of its features'. One that has neither is High, and has unknown side effects.
func (p *Package) Traits() map[string]Traits {
	features := map[string][]*Feature{}
	for i := range p.Features {
		for _, id := range p.Features[i].Commands {
			features[id] = append(features[id], &p.Features[i])
		}
	}
	allCore := len(p.Commands) <= allCoreLimit && !slices.ContainsFunc(p.Commands, func(c Command) bool { return c.Core })

	traits := make(map[string]Traits, len(p.Commands))
	for _, command := range p.Commands {
		t := inherit(features[command.ID])
		t.Core = command.Core || allCore
		if command.SideEffects != nil {
			t.SideEffects = command.SideEffects
		}
		if command.Sensitivity != "" {
			t.Sensitivity = command.Sensitivity.Known()
		}
		traits[command.ID] = t
	}
	return traits
}

func inherit(features []*Feature) Traits {
	if len(features) == 0 {
		return Traits{SideEffects: []string{"unknown"}, Sensitivity: High}
	}
	t := Traits{Sensitivity: Low}
	for _, feature := range features {
		t.SideEffects = append(t.SideEffects, feature.SideEffects...)
		t.Sensitivity = t.Sensitivity.Max(feature.Sensitivity)
		t.HumanPaths = append(t.HumanPaths, feature.HumanPath)
	}
	slices.Sort(t.SideEffects)
	t.SideEffects = slices.Compact(t.SideEffects)
	return t
}
