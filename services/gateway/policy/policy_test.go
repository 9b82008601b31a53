package policy

import (
	"strings"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"github.com/ahcp-mesh/ahcp/internal/strictjson"
	"github.com/ahcp-mesh/ahcp/surface"
)

func compile(t *testing.T, text string, floor Mode) *Policy {
	t.Helper()
	p, err := Compile(text, floor)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestModesDecideWhatNoRuleDoes(t *testing.T) {
	calls := []Call{
		{Sensitivity: surface.Low},
		{Sensitivity: surface.Operator, SideEffects: []string{"disk"}},
		{Sensitivity: surface.High},
		{Sensitivity: surface.High, SideEffects: []string{"disk"}},
	}
	for _, c := range []struct {
		text  string
		floor Mode
		want  [4]Effect
	}{
		{"{}", "", [4]Effect{Allow, Allow, Ask, Ask}},
		{"{}", Open, [4]Effect{Allow, Allow, Allow, Allow}},
		{"mode: open", "", [4]Effect{Allow, Allow, Allow, Allow}},
		{"mode: open", Guarded, [4]Effect{Allow, Allow, Ask, Ask}},
		{"mode: read-only", Open, [4]Effect{Allow, Deny, Ask, Deny}},
		{`rules: [{when: "true", effect: allow}]`, ReadOnly, [4]Effect{Allow, Deny, Allow, Deny}},
		{`raise: [{command: "*", sensitivity: high}]`, "", [4]Effect{Ask, Ask, Ask, Ask}},
		{`raise: [{command: "*", sensitivity: operator}]`, "", [4]Effect{Allow, Allow, Ask, Ask}},
	} {
		p := compile(t, c.text, c.floor)
		for i, call := range calls {
			if got := p.Decide(call).Effect; got != c.want[i] {
				t.Errorf("%s under %q gives %s for %+v", c.text, c.floor, got, call)
			}
		}
	}
}

func TestTheFirstRuleThatMatchesDecidesAndAnErrorDenies(t *testing.T) {
	p := compile(t, `
rules:
  - {name: exact, when: 'command == "pay.send" && args.account == 9007199254740993', effect: deny}
  - {name: listed, when: 'command == "pay.send" && args.account in [7, 8]', effect: deny}
  - {name: large, when: 'command == "pay.send" && args.lines.exists(l, l.amount > 100)', effect: ask, reason: over 100}
  - {name: parse, when: 'command == "pay.pin" && int(args.pin) > 0', effect: allow}
  - {name: dyn, when: 'command == "pay.flag" ? args.flag : false', effect: allow}
  - {name: ops, when: 'agent == "ops" && surface == "pay" && "money" in side_effects && sensitivity == "high"', effect: allow}
`, "")
	for _, c := range []struct {
		agent, command, args string
		effect               Effect
		rule                 string
	}{
		{"ops", "pay.send", `{"account":9007199254740993,"lines":[]}`, Deny, "exact"},
		{"ops", "pay.send", `{"account":9007199254740992,"lines":[{"amount":100}]}`, Allow, "ops"},
		{"ops", "pay.send", `{"account":1,"lines":[{"amount":100.5}]}`, Ask, "large"},
		{"ops", "pay.send", `{"account":1,"lines":[{"amount":1e3}]}`, Ask, "large"},
		{"ops", "pay.send", `{"account":1,"lines":[{"amount":99999999999999999999999}]}`, Ask, "large"},
		{"ops", "pay.send", `{"account":9007199254740993.0,"lines":[]}`, Deny, "exact"},
		{"ops", "pay.send", `{"account":0.7e1,"lines":[]}`, Deny, "listed"},
		{"ops", "pay.send", `{"account":1}`, Deny, "large"},
		{"ops", "pay.pin", `{"pin":"hunter2"}`, Deny, "parse"},
		{"ops", "pay.flag", `{"flag":"hunter2"}`, Deny, "dyn"},
		{"ops", "pay.flag", `{"flag":["hunter2"]}`, Deny, "dyn"},
		{"other", "pay.list", `{}`, Ask, ""},
	} {
		args, err := strictjson.Decode([]byte(c.args))
		if err != nil {
			t.Fatal(err)
		}
		d := p.Decide(Call{Agent: c.agent, Command: c.command, Args: args, SideEffects: []string{"money"}, Sensitivity: surface.High})
		if d.Effect != c.effect || d.Rule != c.rule || strings.Contains(d.Reason, "hunter2") {
			t.Errorf("%s %s gave %+v", c.command, c.args, d)
		}
	}
}

func TestARuleThatCostsTooMuchDenies(t *testing.T) {
	p := compile(t, `rules: [{when: 'args.l.all(a, args.l.all(b, args.l.all(c, true)))', effect: allow}]`, Open)
	if d := p.Decide(Call{Args: map[string]any{"l": make([]any, 2000)}}); d.Effect != Deny {
		t.Errorf("got %+v", d)
	}
}

func TestAPolicyWithAMistakeIsRefusedWithEveryCause(t *testing.T) {
	for text, causes := range map[string][]string{
		"":                               {"empty"},
		"# only a comment":               {"empty"},
		"rule: []":                       {"line 1", "rule"},
		"mode: open\nmode: guarded":      {"line 2", "mode"},
		"mode: open\n---\nmode: guarded": {"document"},
		"version: 2\nnovelty: true":      {"version 2"},
		"limits: [{calls: 5, per: 60}]":  {"per"},
		"max_in_flight: 0":               {"max_in_flight"},
		`{mode: lax, raise: [{command: a.b, sensitivity: low}], limits: [{calls: 0, per: 1s}],
		  rules: [{name: a, when: "comand == 1", effect: deny}, {when: command, effect: maybe}, {effect: deny}]}`: {
			`not "lax"`, "raise 1", "limit 1", "a: ERROR", "comand", `rule 2: the effect`, `rule 2: "when" gives string`, `rule 3: "when" is missing`,
		},
	} {
		_, err := Compile(text, "")
		for _, cause := range causes {
			if surface.CodeOf(err) != surface.InvalidArgument || !strings.Contains(err.Error(), cause) {
				t.Errorf("%q gave %v, want %q", text, err, cause)
			}
		}
	}
}

func TestACallIsTakenFromEveryAllowanceOrFromNone(t *testing.T) {
	p := compile(t, `limits: [{calls: 3, per: 1m}, {agent: "bot*", command: "mail.*", calls: 1, per: 10s}]`, "")
	l, start := Limiter{allowances: map[allowance]*rate.Limiter{}}, time.Now()
	for _, step := range []struct {
		at             time.Duration
		agent, command string
		wait           int64
	}{
		{0, "bot1", "mail.send", 0},
		{time.Second, "bot1", "mail.read", 9000},
		{time.Second, "bot2", "mail.send", 0},
		{time.Second, "bot1", "tab.list", 0},
		{time.Second, "bot1", "tab.list", 0},
		{time.Second, "bot1", "tab.list", 19000},
		{21 * time.Second, "bot1", "mail.send", 0},
	} {
		var wait int64
		if err := l.spend(p.Limits, step.agent, step.command, start.Add(step.at)); err != nil {
			wait = err.(*surface.Error).Details["retry_after_ms"].(int64) //nolint:errorlint // spend wraps nothing
		}
		if wait < step.wait || wait > step.wait+min(step.wait, 1) {
			t.Errorf("%+v had to wait %d ms", step, wait)
		}
	}
}
