package validator

import (
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/surface"
)

const unearnedBadge = "the full badge is claimed but not earned"

// checkGates checks gates 1 to 4, and returns the share of the features that are in a parity task.
func (c *check) checkGates() (coverage float64) {
	for i, uncovered := range c.UncoveredFeatures {
		c.failGate(surface.GateNothingUncovered, pointer("/uncovered_features/%d", i),
			fmt.Sprintf("uncovered_features holds %.200s", uncovered), "Give it a feature and a command.")
	}
	for i, command := range c.Commands {
		if at := pointer("/commands/%d/runtime", i); command.Runtime != surface.Shipped {
			c.failed[surface.GateAllShipped] = true
			if c.isText(at) {
				c.failGate(surface.GateAllShipped, at, fmt.Sprintf(`the runtime of %q is %q, not "shipped"`, command.ID, command.Runtime), "Ship it.")
			}
		}
		if c.options.Catalog != nil && !c.options.Catalog[command.ID] {
			c.failGate(surface.GateDispatchAligned, pointer("/commands/%d/id", i),
				fmt.Sprintf("the host's dispatch catalog lacks %q", command.ID), "Run an executor that serves it.")
		}
	}

	inTask := map[string]bool{}
	for _, task := range c.ParityTasks {
		for _, id := range task.Features {
			inTask[id] = true
		}
	}
	covered := 0
	for i, feature := range c.Features {
		if feature.Commands != nil && len(feature.Commands) == 0 {
			c.failGate(surface.GateNothingUncovered, pointer("/features/%d/commands", i),
				fmt.Sprintf("the feature %q has no command, so it is uncovered", feature.ID), "Give it a command.")
		}
		if inTask[feature.ID] {
			covered++
			continue
		}
		c.failGate(surface.GateParityCoverage, pointer("/features/%d/feature_id", i),
			fmt.Sprintf("the feature %q is in no parity task, so coverage is under 1.0", feature.ID), `List it in the "features" of a task.`)
	}

	if c.Badge == surface.BadgeFull && len(c.failed) > 0 && !c.failed[surface.GateSchemaValid] {
		c.fail("/badge", unearnedBadge, `Pass the gates, or claim "partial".`)
	}
	if c.Features == nil {
		return 0
	}
	return share(covered, len(c.Features))
}

// share is 1 for none of none, because nothing is then left out.
func share(some, all int) float64 {
	if all == 0 {
		return 1
	}
	return float64(some) / float64(all)
}

// failGate records a gap, which fails the package only if the package claims to have none.
func (c *check) failGate(gate surface.Gate, at jsontext.Pointer, message, mend string) {
	required := c.Badge == surface.BadgeFull || gate == surface.GateParityCoverage && c.options.RequireFullCoverage
	c.failed[gate] = true
	c.problems = append(c.problems, Problem{Warning: !required, Gate: gate, Pointer: string(at), Message: message, Mend: mend})
}

// holds returns nil for a gate that there was nothing to check against.
func (c *check) holds(gate surface.Gate) *bool {
	checked := map[surface.Gate]bool{
		surface.GateNothingUncovered: c.UncoveredFeatures != nil,
		surface.GateAllShipped:       c.Commands != nil,
		surface.GateParityCoverage:   c.Features != nil,
		surface.GateDispatchAligned:  c.Commands != nil && c.options.Catalog != nil,
		surface.GateSchemaValid:      true,
	}
	if !checked[gate] {
		return nil
	}
	return new(!c.failed[gate])
}

func (c *check) gateResults() []GateResult {
	var results []GateResult
	for _, gate := range surface.Gates() {
		results = append(results, GateResult{gate, gate.Rule(), c.holds(gate)})
	}
	return results
}

// earnedBadge is the badge of the package if it passes. It is never more than the package claims.
func (c *check) earnedBadge() string {
	switch {
	case c.Badge != surface.BadgeFull || len(c.Features) == 0:
		return surface.BadgePartial
	case c.options.Catalog == nil:
		return BadgePending
	}
	return surface.BadgeFull
}
