package validator_test

import (
	"encoding/xml"
	"strings"
	"testing"

	"github.com/ahcp-mesh/ahcp/internal/strictjson"
)

func TestTheJSONReportHasAHCPsFields(t *testing.T) {
	report := must(strictjson.Decode(must(validate(notes()).JSON()))).(map[string]any)
	for field, want := range map[string]string{
		"ok": "true", "parity_feature_coverage": "1", "dispatch_aligned": "null", "errors": "[]", "proven_feature_coverage": "null",
	} {
		if value, present := report[field]; !present || string(must(strictjson.Encode(value))) != want {
			t.Errorf("%s is %v, want %s", field, value, want)
		}
	}
}

func TestAPackagesTextStaysTextInEveryReport(t *testing.T) {
	report := validate(notes("/software", `"<b>\u001b[2J&"`, "/commands/0/runtime", `"]]><x>"`, "/out_of_scope", `["Sync\u001b."]`))
	if text := report.Text(); strings.Contains(text, "\x1b") || !strings.Contains(text, "out of scope: Sync") {
		t.Errorf("got %q", text)
	}
	var junit struct {
		Suite struct {
			Tests    int `xml:"tests,attr"`
			Failures int `xml:"failures,attr"`
			Skipped  int `xml:"skipped,attr"`
		} `xml:"testsuite"`
	}
	if err := xml.Unmarshal(
		must(report.JUnit()),
		&junit,
	); err != nil || junit.Suite.Tests != 6 || junit.Suite.Failures != 2 ||
		junit.Suite.Skipped != 1 {
		t.Errorf("got %+v, %v", junit, err)
	}
}

func TestTheBadgeSaysNoMoreThanWasShown(t *testing.T) {
	for want, svg := range map[string][]byte{
		"none":                 validate(notes("/vendor", "")).SVG(),
		"partial, declared":    validate(notes("/badge", `"partial"`)).SVG(),
		"full, pending gate 4": validate(notes()).SVG(),
		"full, proven":         verify(t, notes(), nil).SVG(),
		"partial, 66% proven":  verify(t, notes("/badge", `"partial"`, "/parity_tasks/1/steps", ""), nil).SVG(),
	} {
		var badge struct {
			Title string `xml:"title"`
		}
		if err := xml.Unmarshal(svg, &badge); err != nil || badge.Title != "AHCP 1.0: "+want {
			t.Errorf("got %q, %v; want %q", badge.Title, err, want)
		}
	}
}
