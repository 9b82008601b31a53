package validator_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/services/validator"
	"github.com/ahcp-mesh/ahcp/surface"
)

// verify runs a package's tasks against notes that are kept in memory. Adding a note returns the arguments,
// and every command refuses the text "refuse".
func verify(t *testing.T, document []byte, change func(*validator.Trial)) *validator.Report {
	t.Helper()
	kept := ""
	trial := validator.Trial{Document: document, Catalog: notesCatalog()}
	trial.Call = func(_ context.Context, id string, args jsontext.Value) surface.Envelope {
		switch {
		case strings.Contains(string(args), "refuse"):
			return surface.Failure(id, "", surface.Errorf(surface.InvalidArgument, "/text is refused"))
		case id == "notes.note.add":
			kept += string(args)
			return surface.Success(id, "", args)
		case id == "notes.note.clear":
			kept = ""
		}
		return surface.Success(id, "", must(json.Marshal(map[string]string{"text": kept})))
	}
	if change != nil {
		change(&trial)
	}
	return must(validator.Verify(t.Context(), trial))
}

func TestWhatCountsAsProof(t *testing.T) {
	const wipe = `{"command": "notes.note.clear"}`
	for _, c := range []struct {
		name, steps string
		status      validator.TaskStatus
		proves      bool
	}{
		{"an expectation on the command", `{"command": "notes.note.clear", "expect": "output.text == ''"}`, validator.Passed, true},
		{"an expectation later in the task", wipe + `, {"command": "notes.note.list", "expect": "output.text == ''"}`, validator.Passed, true},
		{"an expected failure later in the task", wipe + `, {"command": "notes.note.add", "args": {"text": "refuse"},
			"expect_code": "ahcp.invalid_argument"}`, validator.Passed, true},
		{"no steps", ``, validator.Skipped, false},
		{"no assertion", wipe, validator.Passed, false},
		{"an assertion that reads nothing", `{"command": "notes.note.clear", "expect": "1 == 1",
			"expect_code": "ahcp.ok"}`, validator.Passed, false},
		{"only another feature's command", `{"command": "notes.note.list", "expect": "output.text != ''"}`, validator.Passed, false},
		{"the command was refused", `{"command": "notes.note.clear", "args": {"reason": "refuse"},
			"expect_code": "ahcp.invalid_argument"}`, validator.Passed, false},
		{"a false expectation", `{"command": "notes.note.clear", "expect": "output.text != ''"}`, validator.Failed, false},
		{"an expectation on a missing field", `{"command": "notes.note.clear", "expect": "output.count == 0"}`, validator.Failed, false},
		{"an expectation that is not a boolean", `{"command": "notes.note.clear", "expect": "output.text"}`, validator.Failed, false},
		{"success where failure is expected", `{"command": "notes.note.clear", "expect_code": "ahcp.not_found"}`, validator.Failed, false},
		{"a saved output lacks the field", `{"command": "notes.note.clear", "save_as": "a", "expect": "output.text == ''"},
			{"command": "notes.note.add", "args": {"text": "${steps.a.id}"}}`, validator.Failed, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			steps := []string{"/parity_tasks/1/steps", "[" + c.steps + "]"}
			full := verify(t, notes(steps...), nil)
			if task := full.Tasks[1]; task.Status != c.status || (len(task.Proves) > 0) != c.proves ||
				(task.Failure != "") != (c.status == validator.Failed) {
				t.Errorf("got %+v", task)
			}
			if full.OK != c.proves || (*full.ProvenFeatureCoverage == 1) != c.proves || full.ParityFeatureCoverage != 1 {
				t.Errorf("under the full badge: %s", full.Text())
			}
			if partial := verify(t, notes(append(steps, "/badge", `"partial"`)...), nil); partial.OK != (c.status != validator.Failed) {
				t.Errorf("under the partial badge: %s", partial.Text())
			}
		})
	}
}

func TestSavedOutputsKeepTheirTypesAndDigits(t *testing.T) {
	report := verify(t, notes("/parity_tasks/0/steps", `[
		{"command": "notes.note.add", "args": {"text": "a", "ids": [{"n": 9007199254740993}]}, "save_as": "first"},
		{"command": "notes.note.add", "args": {"text": "${x} ${steps.first.text}${steps.first.ids.0.n}", "n": "${steps.first.ids[0].n}"},
		 "expect": "output.n == 9007199254740993 && output.n != 9007199254740992 && output.text == '${x} a9007199254740993'"},
		{"command": "notes.note.list"}]`), nil)
	if !report.OK {
		t.Error(report.Errors)
	}
}

func TestAFailedExpectationShowsTheOutputWithoutItsSecretsAndOnlyAsProgress(t *testing.T) {
	var seen []validator.Progress
	report := verify(t, notes(
		"/commands/0/output_schema/properties/text/x-secret",
		"true",
		"/parity_tasks/0/steps/0",
		`{"command": "notes.note.add", "args": {"text": "hunter2", "number": 77123}, "save_as": "added", "expect": "!has(output.text)"}`,
	), func(trial *validator.Trial) { trial.Progress = func(p validator.Progress) { seen = append(seen, p) } })
	if len(seen) != 2 || seen[0].Output != `{"number":77123,"text":"[secret]"}` || seen[1].Done != 2 ||
		seen[1].Task.Status != validator.Passed {
		t.Errorf("got %+v", seen)
	}
	if text := string(
		must(report.JSON()),
	); strings.Contains(text, "77123") ||
		!slices.Equal(report.UnprovenFeatures, []string{"note.add", "note.list"}) {
		t.Errorf("got %s", text)
	}
}

func TestACommandThatNothingServesFailsTheFullBadge(t *testing.T) {
	report := verify(t, notes(), func(trial *validator.Trial) { delete(trial.Catalog, "notes.note.clear") })
	if report.OK || *report.DispatchAligned || len(report.Tasks) != 2 {
		t.Errorf("got %s", report.Text())
	}
}
