package validator

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"html"
	"math"
	"strings"
	"unicode"

	"github.com/ahcp-mesh/ahcp/surface"
)

// Text writes the report for a person.
func (r *Report) Text() string {
	var b strings.Builder
	line := func(format string, args ...any) { b.WriteString(printable(fmt.Sprintf(format, args...)) + "\n") }
	for _, problem := range r.Problems {
		line("%s %s", map[bool]string{false: "error:", true: "warning:"}[problem.Warning], problem.heading())
		line("    %s", problem.Mend)
	}
	if len(r.Problems) > 0 {
		line("")
	}
	line("%s: %s, %s", cmp.Or(r.Software, "The package"), count(r.FeatureCount, "feature"), count(r.CommandCount, "command"))
	for _, gate := range r.Gates {
		verdict := "not checked"
		if gate.Passed != nil {
			verdict = map[bool]string{true: "holds", false: "FAILS"}[*gate.Passed]
		}
		line("  gate %d  %-11s  %s", gate.Gate, verdict, gate.Rule)
	}
	proven := "not run"
	if r.ProvenFeatureCoverage != nil {
		proven = percent(*r.ProvenFeatureCoverage)
	}
	line("  coverage declared %s, proven %s", percent(r.ParityFeatureCoverage), proven)
	for _, exclusion := range r.OutOfScope {
		line("  out of scope: %s%s", suffixed(cmp.Or(exclusion.Title, string(exclusion.Unknown)), ": "), exclusion.Reason)
	}
	verdict := map[bool]string{true: "Passed", false: "Failed"}[r.OK]
	line("%s, with %s and %s. Badge: %s.", verdict, count(len(r.Errors), "error"), count(len(r.Warnings), "warning"), r.badgeText())
	return b.String()
}

// printable replaces the characters with which a package's text could steer a terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) {
			return ' '
		} else if unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// percent rounds down, so that only all is 100%.
func percent(share float64) string {
	return fmt.Sprintf("%.0f%%", math.Floor(share*100+1e-9))
}

func (r *Report) badgeText() string {
	switch {
	case r.Badge == BadgeNone:
		return r.Badge
	case r.Badge == BadgePending:
		return "full, pending gate 4"
	case r.ProvenFeatureCoverage == nil:
		return r.Badge + ", declared"
	case r.Badge == surface.BadgeFull:
		return "full, proven"
	}
	return fmt.Sprintf("partial, %s proven", percent(*r.ProvenFeatureCoverage))
}

// SVG draws the badge. Only a proven full badge is green.
func (r *Report) SVG() []byte {
	colour := map[string]string{
		surface.BadgeFull: "#0969da", surface.BadgePartial: "#9a6700", BadgePending: "#6e7781", BadgeNone: "#cf222e",
	}[r.Badge]
	if r.Badge == surface.BadgeFull && r.ProvenFeatureCoverage != nil {
		colour = "#1a7f37"
	}
	const svg = `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="20" role="img" aria-label="%[2]s: %[3]s">
  <title>%[2]s: %[3]s</title>
  <rect width="%[1]d" height="20" rx="3" fill="%[4]s"/>
  <path d="M66 0H3a3 3 0 0 0-3 3v14a3 3 0 0 0 3 3h63z" fill="#424a53"/>
  <g fill="#fff" font-family="Verdana,DejaVu Sans,sans-serif" font-size="11" text-anchor="middle">
    <text x="33" y="14">%[2]s</text>
    <text x="%[5]d" y="14">%[3]s</text>
  </g>
</svg>
`
	text := r.badgeText()
	width := 6*len(text) + 16
	return fmt.Appendf(nil, svg, 66+width, "AHCP "+surface.Version, html.EscapeString(text), colour, 66+width/2)
}

type junitSuite struct {
	XMLName  xml.Name    `xml:"testsuite"`
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Class   string     `xml:"classname,attr"`
	Name    string     `xml:"name,attr"`
	Seconds float64    `xml:"time,attr"`
	Failure *junitNote `xml:"failure"`
	Skipped *junitNote `xml:"skipped"`
}

type junitNote struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// JUnit writes the report for a CI system: a test for each gate, one for the other checks, and one for each task that was run.
// A gate that fails without failing the package is skipped.
func (r *Report) JUnit() ([]byte, error) {
	suite := junitSuite{Name: "AHCP " + cmp.Or(r.Software, "package")}
	add := func(c junitCase, failures []string, skipped string) {
		if len(failures) > 0 {
			c.Failure = &junitNote{failures[0], strings.Join(failures, "\n")}
			suite.Failures++
		} else if skipped != "" {
			c.Skipped = &junitNote{Message: skipped}
			suite.Skipped++
		}
		suite.Tests, suite.Cases = suite.Tests+1, append(suite.Cases, c)
	}
	failures := map[surface.Gate][]string{}
	for _, problem := range r.Problems {
		if !problem.Warning {
			failures[problem.Gate] = append(failures[problem.Gate], problem.String())
		}
	}
	for _, gate := range r.Gates {
		skipped := ""
		if gate.Passed == nil {
			skipped = "not checked"
		} else if !*gate.Passed {
			skipped = "does not hold, and is not claimed"
		}
		add(junitCase{Class: "gates", Name: fmt.Sprintf("gate %d: %s", gate.Gate, gate.Rule)}, failures[gate.Gate], skipped)
	}
	add(junitCase{Class: "package", Name: "the package has no other error"}, failures[0], "")
	for _, task := range r.Tasks {
		c := junitCase{Class: "parity_tasks", Name: task.ID, Seconds: float64(task.DurationMS) / 1000}
		add(c, map[TaskStatus][]string{Failed: {task.Failure}}[task.Status], map[TaskStatus]string{Skipped: "it has no steps"}[task.Status])
	}
	text, err := xml.MarshalIndent(struct {
		XMLName xml.Name `xml:"testsuites"`
		Suite   junitSuite
	}{Suite: suite}, "", "  ")
	return fmt.Appendf(nil, "%s%s\n", xml.Header, text), err
}
