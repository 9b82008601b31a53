package policy

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/ahcp-mesh/ahcp/surface"
)

// Call is what a policy knows of a call.
type Call struct {
	Agent, Session, Command string
	SideEffects             []string
	// Sensitivity is the vendor's.
	Sensitivity surface.Sensitivity
	// Args is what strictjson.Decode gave.
	Args any
}

// Decision is what a policy says of a call.
type Decision struct {
	Effect Effect
	// Rule is the name of the rule that decided, or empty if the mode did.
	Rule string
	// Reason is for the agent and the approver. It never quotes the arguments.
	Reason string
	// Sensitivity is the vendor's, or what the policy raised it to.
	Sensitivity surface.Sensitivity
}

// Decide decides a call.
func (p *Policy) Decide(call Call) Decision {
	return p.decide(call, nil)
}

// Explain decides a call, and lists each thing that it considered. The list may quote the arguments.
func (p *Policy) Explain(call Call) (Decision, []string) {
	var steps []string
	decision := p.decide(call, func(step string) { steps = append(steps, step) })
	return decision, steps
}

// trace is told each step of a decision. A nil trace costs nothing.
type trace func(step string)

func (t trace) note(parts ...string) {
	if t != nil {
		t(strings.Join(parts, ""))
	}
}

func (p *Policy) decide(call Call, steps trace) Decision {
	d := Decision{Sensitivity: call.Sensitivity}
	for _, r := range p.Raise {
		if raised := d.Sensitivity.Max(r.Sensitivity); raised != d.Sensitivity && surface.Match(r.Command, call.Command) {
			steps.note(r.Command, " raises the sensitivity to ", string(raised))
			d.Sensitivity = raised
		}
	}
	if p.Mode == ReadOnly && len(call.SideEffects) > 0 {
		steps.note("the mode is read-only, and the command has side effects")
		d.Effect, d.Reason = Deny, "the host is in read-only mode, and the command has side effects"
		return d
	}
	if p.applyRules(call, &d, steps) {
		return d
	}
	steps.note("no rule matches; the mode is ", string(p.Mode), " and the sensitivity is ", string(d.Sensitivity))
	if d.Effect = Allow; p.Mode != Open && d.Sensitivity == surface.High {
		d.Effect, d.Reason = Ask, "the command's sensitivity is high"
	}
	return d
}

// applyRules lets the first rule that matches decide. A rule that cannot be evaluated denies.
func (p *Policy) applyRules(call Call, d *Decision, steps trace) (decided bool) {
	if len(p.Rules) == 0 {
		return false
	}
	variables := map[string]any{
		"agent":        call.Agent,
		"session":      call.Session,
		"command":      call.Command,
		"surface":      surface.NameOf(call.Command),
		"sensitivity":  string(d.Sensitivity),
		"side_effects": call.SideEffects,
		"args":         call.Args,
	}
	for _, r := range p.Rules {
		result, _, err := r.program.Eval(variables)
		if err == nil && result.Value() == false {
			steps.note(r.Name, ": does not match")
			continue
		}
		d.Rule = r.Name
		if err == nil && result.Value() == true {
			steps.note(r.Name, ": matches, and says ", string(r.Effect))
			d.Effect, d.Reason = r.Effect, cmp.Or(r.Reason, fmt.Sprintf("the policy's rule %q says so", r.Name))
			return true
		}
		steps.note(r.Name, ": gives no true or false, which denies: ", fmt.Sprint(cmp.Or[any](err, result)))
		d.Effect, d.Reason = Deny, fmt.Sprintf("the policy's rule %q cannot be evaluated for this call; `ahcp policy test` shows why", r.Name)
		return true
	}
	return false
}
