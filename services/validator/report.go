package validator

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/surface"
)

// The badges that a report can give besides surface.BadgeFull and surface.BadgePartial.
const (
	// BadgePending is a claim to the full badge of which only gate 4 is still to be checked.
	BadgePending = "pending"
	// BadgeNone is the badge of a package that fails.
	BadgeNone = "none"
)

// Report is the verdict on a package. OK, ParityFeatureCoverage, DispatchAligned and Errors are AHCP's fields.
type Report struct {
	OK       bool   `json:"ok"`
	Software string `json:"software"`
	// Surface and Revision are set when the package is one that a host holds.
	Surface      string `json:"surface,omitzero"`
	Revision     string `json:"revision,omitzero"`
	ClaimedBadge string `json:"claimed_badge"`
	// Badge is what the package has earned.
	Badge        string `json:"badge"`
	FeatureCount int    `json:"feature_count"`
	CommandCount int    `json:"command_count"`
	// ParityFeatureCoverage is the share of the features that a parity task lists.
	ParityFeatureCoverage float64 `json:"parity_feature_coverage"`
	// ProvenFeatureCoverage is the share that running the tasks proved. It is nil if they were not run.
	ProvenFeatureCoverage *float64 `json:"proven_feature_coverage"`
	// DispatchAligned is nil if there was no catalog to check.
	DispatchAligned *bool        `json:"dispatch_aligned"`
	Gates           []GateResult `json:"gates"`
	// Errors and Warnings are the Problems, each as one line.
	Errors     []string            `json:"errors"`
	Warnings   []string            `json:"warnings"`
	Problems   []Problem           `json:"problems"`
	OutOfScope []surface.Exclusion `json:"out_of_scope"`

	// The rest is set by running the tasks.
	VerifiedAt       time.Time    `json:"verified_at,omitzero"`
	Tasks            []TaskResult `json:"tasks,omitzero"`
	UnprovenFeatures []string     `json:"unproven_features,omitzero"`
}

// GateResult says whether a gate holds.
type GateResult struct {
	Gate surface.Gate `json:"gate"`
	Rule string       `json:"rule"`
	// Passed is nil if the gate was not checked.
	Passed *bool `json:"passed"`
}

// TaskStatus says how a parity task ended.
type TaskStatus string

// The ways in which a task ends.
const (
	Passed TaskStatus = "passed"
	Failed TaskStatus = "failed"
	// Skipped is the status of a task that has no steps.
	Skipped TaskStatus = "skipped"
)

// TaskResult is what running a parity task showed.
type TaskResult struct {
	ID     string     `json:"task_id"`
	Title  string     `json:"title"`
	Status TaskStatus `json:"status"`
	// Failure names the step that failed and says how.
	Failure string `json:"failure,omitzero"`
	// Proves lists the features that the task proved.
	Proves     []string `json:"proves"`
	DurationMS int64    `json:"duration_ms"`
}

// Problem is one fault in a package.
type Problem struct {
	// Warning is true for a problem that does not fail the package.
	Warning bool `json:"warning"`
	// Gate is the gate that the problem fails, if any.
	Gate    surface.Gate `json:"gate,omitzero"`
	File    string       `json:"file,omitzero"`
	Line    int          `json:"line,omitzero"`
	Pointer string       `json:"pointer"`
	Message string       `json:"message"`
	// Mend says what to do about it.
	Mend string `json:"mend"`
}

func (p Problem) String() string {
	return p.heading() + ". " + p.Mend
}

// heading is the problem without its mend, in the form that editors follow to the line.
func (p Problem) heading() string {
	var b strings.Builder
	if p.Line > 0 {
		fmt.Fprintf(&b, "%s%d: ", cmp.Or(suffixed(p.File, ":"), "line "), p.Line)
	}
	b.WriteString(suffixed(p.Pointer, ": ") + p.Message)
	if p.Gate != 0 {
		fmt.Fprintf(&b, " (gate %d)", p.Gate)
	}
	return b.String()
}

func suffixed(text, suffix string) string {
	if text == "" {
		return ""
	}
	return text + suffix
}

// add records problems. Any but a warning fails the report.
func (r *Report) add(problems ...Problem) {
	for _, problem := range problems {
		r.Problems = append(r.Problems, problem)
		if problem.Warning {
			r.Warnings = append(r.Warnings, problem.String())
		} else {
			r.Errors = append(r.Errors, problem.String())
			r.OK, r.Badge = false, BadgeNone
		}
	}
}

// JSON writes the report for programs.
func (r *Report) JSON() ([]byte, error) {
	text, err := json.Marshal(r, jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true))
	return append(text, '\n'), err
}
