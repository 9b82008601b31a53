package validator

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/internal/strictjson"
	"github.com/ahcp-mesh/ahcp/surface"
)

// Trial is a live surface that is to be verified.
type Trial struct {
	// Document is its package.
	Document []byte
	// Catalog holds the ids that its executors serve.
	Catalog map[string]bool
	// Call runs a command in the scratch session that all the tasks share.
	Call func(ctx context.Context, commandID string, args jsontext.Value) surface.Envelope
	// Progress, if set, is told of each task as it ends.
	Progress func(Progress)
}

// Progress says how far a verification has come.
type Progress struct {
	Task        TaskResult
	Done, Total int
	// Output is the start of the output that failed an expectation, without its secrets. No report keeps it.
	Output string
}

// Verify validates a package and then runs its parity tasks in order. It fails only if ctx ends.
//
// A feature is proven by a task that lists it, passes and asserts something, and in which one of the feature's commands
// succeeded. The report passes if no task fails and, under a claim to the full badge, every feature is proven.
func Verify(ctx context.Context, trial Trial) (*Report, error) {
	report, normalized := Validate(trial.Document, Options{Catalog: trial.Catalog})
	report.VerifiedAt, report.ProvenFeatureCoverage = time.Now().UTC().Truncate(time.Second), new(0.0)
	// Tasks are worth running when commands are missing, to show what that breaks, but not when the package is unsound.
	if slices.ContainsFunc(report.Problems, func(p Problem) bool {
		return !p.Warning && p.Gate != surface.GateDispatchAligned && p.Message != unearnedBadge
	}) {
		return report, nil
	}
	p, err := surface.Parse(normalized)
	if err != nil {
		return nil, err
	}
	r := runner{Trial: trial, commands: map[string]*surface.Command{}, featureCommands: map[string][]string{}}
	for i, command := range p.Commands {
		r.commands[command.ID] = &p.Commands[i]
	}
	for _, feature := range p.Features {
		r.featureCommands[feature.ID] = feature.Commands
	}

	proven := map[string]bool{}
	for i, task := range p.ParityTasks {
		result, failure := r.runTask(ctx, task)
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		progress := Progress{Task: result, Done: i + 1, Total: len(p.ParityTasks)}
		if failure != nil {
			progress.Output = failure.output
			report.add(Problem{
				Pointer: fmt.Sprintf("/parity_tasks/%d/steps/%d", i, failure.step),
				Message: fmt.Sprintf("the task %q failed at %s", task.ID, strings.TrimSuffix(result.Failure, ".")),
				Mend:    "Mend the command, or the step.",
			})
		}
		for _, id := range result.Proves {
			proven[id] = true
		}
		report.Tasks = append(report.Tasks, result)
		if trial.Progress != nil {
			trial.Progress(progress)
		}
	}
	report.addProof(p, proven)
	return report, nil
}

func (r *Report) addProof(p *surface.Package, proven map[string]bool) {
	r.ProvenFeatureCoverage, r.UnprovenFeatures = new(share(len(proven), len(p.Features))), []string{}
	for i, feature := range p.Features {
		if proven[feature.ID] {
			continue
		}
		r.UnprovenFeatures = append(r.UnprovenFeatures, feature.ID)
		r.add(Problem{
			Warning: p.Badge != surface.BadgeFull,
			Pointer: fmt.Sprintf("/features/%d", i),
			Message: fmt.Sprintf("the feature %q is not proven", feature.ID),
			Mend:    `It needs a task that lists it, runs one of its commands, has an "expect" that reads an output, and passes.`,
		})
	}
}

type runner struct {
	Trial
	commands        map[string]*surface.Command
	featureCommands map[string][]string
}

// stepFailure says how a step failed.
type stepFailure struct {
	step            int
	message, output string
}

// taskState is what the steps of a task have done so far.
type taskState struct {
	saved     object
	succeeded map[string]bool
	asserted  bool
}

func (r runner) runTask(ctx context.Context, task surface.ParityTask) (result TaskResult, failure *stepFailure) {
	result = TaskResult{ID: task.ID, Title: task.Title, Status: Skipped}
	defer func(start time.Time) { result.DurationMS = time.Since(start).Milliseconds() }(time.Now())

	state := taskState{saved: object{}, succeeded: map[string]bool{}}
	for i, step := range task.Steps {
		if failure := r.runStep(ctx, step, &state); failure != nil {
			failure.step = i
			result.Status, result.Failure = Failed, fmt.Sprintf("step %d, %s: %s", i+1, step.Command, failure.message)
			return result, failure
		}
		result.Status = Passed
	}
	for _, id := range task.Features {
		if state.asserted && slices.ContainsFunc(r.featureCommands[id], func(command string) bool { return state.succeeded[command] }) {
			result.Proves = append(result.Proves, id)
		}
	}
	return result, nil
}

func (r runner) runStep(ctx context.Context, step surface.Step, state *taskState) *stepFailure {
	args, err := state.args(step)
	if err != nil {
		return &stepFailure{message: err.Error()}
	}
	envelope := r.Call(ctx, step.Command, args)
	switch wanted := cmp.Or(step.ExpectCode, surface.OK); {
	case envelope.Code == wanted:
	case wanted == surface.OK:
		return &stepFailure{message: envelope.Err().Error()}
	default:
		return &stepFailure{message: fmt.Sprintf("it ended with %s, not %s", envelope.Code, wanted)}
	}

	var output any = object{}
	if envelope.OK {
		state.succeeded[step.Command] = true
		if output, err = strictjson.Decode(envelope.Output); err != nil {
			return &stepFailure{message: "its output cannot be read: " + err.Error()}
		}
	}
	if step.SaveAs != "" {
		state.saved[step.SaveAs] = output
	}
	expect := compileExpectation(step.Expect)
	if err := expect.check(ctx, output, state.saved); err != nil {
		return &stepFailure{message: fmt.Sprintf("expected %s, but %v", step.Expect, err), output: r.excerpt(step.Command, output)}
	}
	state.asserted = state.asserted || asserts(step, &expect)
	return nil
}

func (s *taskState) args(step surface.Step) (jsontext.Value, error) {
	if len(step.Args) == 0 {
		return jsontext.Value("{}"), nil
	}
	written, err := strictjson.Decode(step.Args)
	if err != nil {
		return nil, err
	}
	args, err := substitute(written, func(path []string) (any, error) {
		if value, found := surface.Lookup(s.saved, join(path)); found {
			return value, nil
		}
		return nil, fmt.Errorf("the saved outputs have no steps.%s", strings.Join(path, "."))
	})
	if err != nil {
		return nil, err
	}
	return strictjson.Encode(args)
}

func (r runner) excerpt(commandID string, output any) string {
	schema, err := surface.CompileSchema(r.commands[commandID].OutputSchema)
	if err != nil {
		return ""
	}
	masked, _ := schema.Mask(output)
	text, _ := strictjson.Encode(masked) // What was decoded can be encoded.
	return fmt.Sprintf("%.1000s", text)
}
