// Package policy decides which calls run, which are refused, which a person must approve, and how fast an agent may call.
package policy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/ext"
	"go.yaml.in/yaml/v4"

	"github.com/ahcp-mesh/ahcp/surface"
)

// Mode decides the calls that no rule does.
type Mode string

// The modes.
const (
	// Open allows every call.
	Open Mode = "open"
	// Guarded asks a person about commands of high sensitivity. It is the default.
	Guarded Mode = "guarded"
	// ReadOnly is Guarded, and refuses every command with side effects whatever the rules say.
	ReadOnly Mode = "read-only"
)

// strictness is 0 for no mode, and -1 for a word that is none.
func (m Mode) strictness() int {
	return slices.Index([]Mode{"", Open, Guarded, ReadOnly}, m)
}

// Check fails if m is neither a mode nor empty.
func (m Mode) Check() error {
	if m.strictness() < 0 {
		return fmt.Errorf("the mode is %s, %s or %s, not %q", Guarded, Open, ReadOnly, string(m))
	}
	return nil
}

// Effect is what is decided for a call.
type Effect string

// The effects.
const (
	Allow Effect = "allow"
	Deny  Effect = "deny"
	Ask   Effect = "ask"
)

const (
	documentFormat     = 1
	maxDocument        = 256 << 10
	defaultMaxInFlight = 256
	// costLimit bounds one rule. It allows many passes over the largest arguments.
	costLimit = 20_000_000
)

// document is a policy as an operator writes it.
type document struct {
	Version     int     `yaml:"version"`
	Mode        Mode    `yaml:"mode"`
	Raise       []raise `yaml:"raise"`
	Rules       []rule  `yaml:"rules"`
	Limits      []limit `yaml:"limits"`
	MaxInFlight int     `yaml:"max_in_flight"`
}

// raise treats some commands as more sensitive than their vendor says.
type raise struct {
	Command     string              `yaml:"command"`
	Sensitivity surface.Sensitivity `yaml:"sensitivity"`
}

type rule struct {
	Name   string `yaml:"name"`
	When   string `yaml:"when"`
	Effect Effect `yaml:"effect"`
	Reason string `yaml:"reason"`

	program cel.Program
}

// limit gives each agent that it matches an allowance, shared by the commands that it matches.
type limit struct {
	Agent   string `yaml:"agent"`
	Command string `yaml:"command"`
	Calls   int    `yaml:"calls"`
	Per     string `yaml:"per"`
	Burst   int    `yaml:"burst"`

	period time.Duration
}

// Policy is a compiled policy. It never changes.
type Policy struct {
	document
}

// Compile reads a policy from YAML or JSON, and names every problem. The mode in force is the stricter of
// the policy's and floor; if neither is given, it is Guarded.
func Compile(text string, floor Mode) (*Policy, error) {
	if len(text) > maxDocument {
		return nil, surface.Errorf(surface.TooLarge, "a policy is at most %d KiB", maxDocument>>10)
	}
	var p Policy
	if err := p.read([]byte(text)); err != nil {
		return nil, surface.Errorf(surface.InvalidArgument, "the policy cannot be read: %v", err)
	}
	if err := errors.Join(p.Mode.Check(), p.checkRaises(), p.compileRules(), p.checkLimits()); err != nil {
		return nil, surface.Errorf(surface.InvalidArgument, "the policy is not valid:\n%v", err)
	}
	if floor.strictness() > p.Mode.strictness() {
		p.Mode = floor
	}
	p.Mode = cmp.Or(p.Mode, Guarded)
	return &p, nil
}

func (d *document) read(text []byte) error {
	// The version is read first, because a newer policy's fields are unknown here.
	var versions []struct {
		Version int `yaml:"version"`
	}
	switch err := yaml.Load(text, &versions, yaml.WithAllDocuments()); {
	case err != nil:
		return err
	case len(versions) == 0:
		return errors.New("it is empty; a policy with no rules is written {}")
	case versions[0].Version > documentFormat:
		return fmt.Errorf("it has version %d, and this release reads version %d", versions[0].Version, documentFormat)
	}
	d.MaxInFlight = defaultMaxInFlight
	return yaml.Load(text, d, yaml.WithKnownFields(), yaml.WithUniqueKeys())
}

func (d *document) checkRaises() error {
	var problems []error
	for i, r := range d.Raise {
		if r.Command == "" || r.Sensitivity != surface.Operator && r.Sensitivity != surface.High {
			problems = append(problems, fmt.Errorf("raise %d needs a command glob, and the sensitivity operator or high", i+1))
		}
	}
	return errors.Join(problems...)
}

func (d *document) compileRules() error {
	if len(d.Rules) == 0 {
		return nil
	}
	env, err := cel.NewEnv(
		cel.Variable("agent", cel.StringType),
		cel.Variable("session", cel.StringType),
		cel.Variable("command", cel.StringType),
		cel.Variable("surface", cel.StringType),
		cel.Variable("sensitivity", cel.StringType),
		cel.Variable("side_effects", cel.ListType(cel.StringType)),
		cel.Variable("args", cel.MapType(cel.StringType, cel.DynType)),
		cel.CrossTypeNumericComparisons(true),
		cel.OptionalTypes(),
		cel.ASTValidators(cel.ValidateRegexLiterals()),
		ext.Strings(),
	)
	if err != nil {
		return err
	}
	var problems []error
	for i := range d.Rules {
		r := &d.Rules[i]
		r.Name = cmp.Or(r.Name, fmt.Sprintf("rule %d", i+1))
		if !slices.Contains([]Effect{Allow, Deny, Ask}, r.Effect) {
			problems = append(problems, fmt.Errorf("%s: the effect is allow, deny or ask, not %q", r.Name, r.Effect))
		}
		if err := r.compile(env); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", r.Name, err))
		}
	}
	return errors.Join(problems...)
}

func (r *rule) compile(env *cel.Env) (err error) {
	if strings.TrimSpace(r.When) == "" {
		return errors.New(`"when" is missing: for a rule that matches every call, write "true"`)
	}
	checked, issues := env.Compile(r.When)
	if issues.Err() != nil {
		return issues.Err()
	}
	if result := checked.OutputType(); !result.IsExactType(cel.BoolType) && !result.IsExactType(cel.DynType) {
		return fmt.Errorf(`"when" gives %s, not true or false`, result)
	}
	r.program, err = env.Program(checked, cel.CostLimit(costLimit), cel.EvalOptions(cel.OptOptimize))
	return err
}

func (d *document) checkLimits() error {
	var problems []error
	for i := range d.Limits {
		l := &d.Limits[i]
		l.Agent, l.Command, l.Burst = cmp.Or(l.Agent, "*"), cmp.Or(l.Command, "*"), cmp.Or(l.Burst, l.Calls)
		var err error
		if l.period, err = time.ParseDuration(l.Per); err != nil || l.Calls < 1 || l.period < time.Millisecond || l.Burst < 1 {
			problems = append(problems, fmt.Errorf(`limit %d needs "calls" of at least 1, and "per" as a time such as 1s or 10m`, i+1))
		}
	}
	if d.MaxInFlight < 1 {
		problems = append(problems, errors.New("max_in_flight is at least 1"))
	}
	return errors.Join(problems...)
}
