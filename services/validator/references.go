package validator

import (
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/surface"
)

// checkReferences checks that ids are unique and that features and commands name each other.
// Like the other checks it passes over empty values, which checkShape has reported.
func (c *check) checkReferences() {
	c.commands = indexIDs(c, c.Commands, "/commands/%d/id", func(command *surface.Command) string { return command.ID })
	c.features = indexIDs(c, c.Features, "/features/%d/feature_id", func(feature *surface.Feature) string { return feature.ID })
	indexIDs(c, c.ParityTasks, "/parity_tasks/%d/task_id", func(task *surface.ParityTask) string { return task.ID })
	c.checkSpelling("", "")

	inFeature := map[string]bool{}
	for i, feature := range c.Features {
		at := pointer("/features/%d", i)
		c.checkSpelling(at, "/$defs/feature")
		c.checkSensitivity(at, feature.Sensitivity)
		for j, id := range feature.Commands {
			inFeature[id] = true
			c.checkCommandExists(pointer("%s/commands/%d", at, j), id)
		}
	}

	tools := map[string]string{}
	for i, command := range c.Commands {
		if command.ID == "" || c.commands[command.ID] != i {
			continue
		}
		// Without any list of features, that one fault has been reported already.
		if !inFeature[command.ID] && c.Features != nil {
			c.fail(pointer("/commands/%d/id", i), fmt.Sprintf("the command %q is in no feature", command.ID),
				`List it in the "commands" of the feature that says how a person does the same.`)
		}
		tool := surface.ToolName(command.ID)
		if other, taken := tools[tool]; taken {
			c.fail(pointer("/commands/%d/id", i), fmt.Sprintf("%q and %q collide: both have the MCP tool name %q", other, command.ID, tool),
				`Rename one, so that they differ in more than "." against "_".`)
		}
		tools[tool] = command.ID
	}
}

func indexIDs[T any](c *check, items []T, place string, idOf func(*T) string) map[string]int {
	index := make(map[string]int, len(items))
	for i := range items {
		id := idOf(&items[i])
		if first, taken := index[id]; taken {
			c.fail(pointer(place, i), fmt.Sprintf("duplicate id %q, first used at %s", id, pointer(place, first)),
				"Rename or remove one of the two.")
		} else if id != "" {
			index[id] = i
		}
	}
	return index
}

func (c *check) checkCommandExists(at jsontext.Pointer, id string) {
	if _, exists := c.commands[id]; !exists && c.isText(at) {
		c.fail(at, fmt.Sprintf("there is no command %q in this package", id),
			orNearest(c, id, c.commands, `Add it to "commands", or remove it here.`))
	}
}

// isText tells a string that was written from the "" that stands for a missing value or one of the wrong type.
func (c *check) isText(at jsontext.Pointer) bool {
	value, _ := surface.Lookup(c.value, at)
	_, ok := value.(string)
	return ok
}

func (c *check) checkSensitivity(owner jsontext.Pointer, sensitivity surface.Sensitivity) {
	if sensitivity != "" && sensitivity != sensitivity.Known() {
		c.warn(owner+"/sensitivity", fmt.Sprintf(`the sensitivity %q counts as "high"`, sensitivity), `Write "low", "operator" or "high".`)
	}
}

func (c *check) checkCode(at jsontext.Pointer, code surface.Code) {
	if _, known := code.Info(); known || !c.isText(at) {
		return
	}
	codes := map[string]bool{}
	for _, info := range surface.Codes() {
		codes[string(info.Code)] = true
	}
	mend := `Use a code from errors.json. A failure of the software itself is "ahcp.command_failed".`
	if prefixed := "ahcp." + string(code); codes[prefixed] {
		mend = fmt.Sprintf("Write %q.", prefixed)
	}
	c.fail(at, fmt.Sprintf("unknown error code %q", code), orNearest(c, string(code), codes, mend))
}
