package validator

import (
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/surface"
)

// checkTasks checks that the parity tasks can be run.
func (c *check) checkTasks() {
	var expects []string
	for _, task := range c.ParityTasks {
		for _, step := range task.Steps {
			expects = append(expects, step.Expect)
		}
	}
	compiled := eachDistinct(expects, compileExpectation)

	for i, task := range c.ParityTasks {
		at := pointer("/parity_tasks/%d", i)
		c.checkSpelling(at, "/$defs/task")
		for j, id := range task.Features {
			if _, exists := c.features[id]; !exists && c.isText(pointer("%s/features/%d", at, j)) {
				c.fail(pointer("%s/features/%d", at, j), fmt.Sprintf("there is no feature %q in this package", id),
					orNearest(c, id, c.features, `Add it to "features", or remove it here.`))
			}
		}
		saved, asserted := map[string]bool{}, false
		for j, step := range task.Steps {
			c.checkStep(pointer("%s/steps/%d", at, j), step, compiled[j], saved)
			asserted = asserted || asserts(step, compiled[j]) || compiled[j].err != nil
		}
		if len(task.Steps) > 0 && !asserted {
			c.warn(at, fmt.Sprintf("the task %q asserts nothing, so it proves nothing", task.ID), `Give a step an "expect" that reads its output.`)
		}
		compiled = compiled[len(task.Steps):]
	}
}

// checkStep checks one step, and adds what it saves to the names that the steps before it saved.
func (c *check) checkStep(at jsontext.Pointer, step surface.Step, expect *expectation, saved map[string]bool) {
	c.checkSpelling(at, "/$defs/step")
	c.checkCommandExists(at+"/command", step.Command)
	c.checkCode(at+"/expect_code", step.ExpectCode)
	checkSaved := func(at jsontext.Pointer, name string) {
		if !saved[name] {
			c.fail(at, fmt.Sprintf("no earlier step of this task saves its output as %q", name),
				orNearest(c, name, saved, fmt.Sprintf(`Add "save_as": %q to the step whose output is meant.`, name)))
		}
	}

	args, given := surface.Lookup(c.value, at+"/args")
	if !given {
		args = object{}
	}
	var taken []string
	_, _ = substitute(args, func(path []string) (any, error) { // This lookup does not fail.
		taken = append(taken, path[0])
		return "", nil
	})
	for _, name := range slices.Compact(slices.Sorted(slices.Values(taken))) {
		checkSaved(at+"/args", name)
	}
	if i, exists := c.commands[step.Command]; exists && c.inputs[i] != nil && len(taken) == 0 && step.ExpectCode != surface.InvalidArgument {
		for _, violation := range c.inputs[i].Validate(args) {
			c.warn(at+pointer("/args%s", violation.Pointer), violation.Message+", so the step will fail", "Follow the command's input_schema.")
		}
	}

	if step.SaveAs != "" {
		saved[step.SaveAs] = true
	}
	if expect.err != nil {
		c.fail(at+"/expect", "expect does not compile: "+expect.err.Error(), `Write CEL over output and steps, such as "output.count == 1".`)
	}
	for _, name := range expect.steps {
		checkSaved(at+"/expect", name)
	}
}
