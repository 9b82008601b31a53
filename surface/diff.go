package surface

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/internal/strictjson"
)

// Impact says what a change means for those who rely on a surface.
type Impact string

// The impacts of a change.
const (
	// Compatible changes need nothing from anyone.
	Compatible Impact = "compatible"
	// Breaking changes can make a caller fail that worked before.
	Breaking Impact = "breaking"
	// Weakening changes take away a protection: an approval, the at-most-once record, a secret's mask or a path's bounds.
	Weakening Impact = "weakening"
)

// Change is one difference between two revisions of a surface.
type Change struct {
	Impact Impact `json:"impact"`
	// Command is empty for a change to the package as a whole.
	Command string `json:"command,omitzero"`
	Message string `json:"message"`
}

func (c Change) String() string {
	if c.Command == "" {
		return fmt.Sprintf("%s: %s", c.Impact, c.Message)
	}
	return fmt.Sprintf("%s: %s: %s", c.Impact, c.Command, c.Message)
}

// NeedsConsent reports whether the change may be published only by someone who says that they mean it.
func (c Change) NeedsConsent() bool { return c.Impact != Compatible }

// Diff lists what changes for callers and operators when after replaces before. Both must be valid.
// Where it cannot tell whether a new schema takes all that the old one took, it says Breaking.
func Diff(before, after *Package) []Change {
	var changes []Change
	if before.Badge != after.Badge {
		changes = append(changes, Change{Compatible, "", fmt.Sprintf("the claimed badge goes from %s to %s", before.Badge, after.Badge)})
	}
	if !reflect.DeepEqual(before.Connection, after.Connection) {
		changes = append(changes, Change{Compatible, "", "the connection to the upstream changes"})
	}
	added := make(map[string]*Command, len(after.Commands))
	for i := range after.Commands {
		added[after.Commands[i].ID] = &after.Commands[i]
	}
	traitsBefore, traitsAfter := before.Traits(), after.Traits()
	for _, old := range before.Commands {
		d := commandDiff{id: old.ID}
		if next, kept := added[old.ID]; kept {
			d.traits(traitsBefore[old.ID], traitsAfter[old.ID])
			d.command(&old, next)
		} else {
			d.note(Breaking, "is removed")
		}
		delete(added, old.ID)
		changes = append(changes, d.changes...)
	}
	for _, command := range after.Commands {
		if added[command.ID] != nil {
			changes = append(changes, Change{Compatible, command.ID, "is added, with sensitivity " + string(traitsAfter[command.ID].Sensitivity)})
		}
	}
	return changes
}

type commandDiff struct {
	id      string
	changes []Change
}

func (d *commandDiff) note(impact Impact, format string, args ...any) {
	d.changes = append(d.changes, Change{impact, d.id, fmt.Sprintf(format, args...)})
}

func (d *commandDiff) traits(old, next Traits) {
	switch {
	case old.Sensitivity == next.Sensitivity:
	case old.Sensitivity.Max(next.Sensitivity) == old.Sensitivity:
		d.note(Weakening, "its sensitivity is lowered from %s to %s", old.Sensitivity, next.Sensitivity)
	default:
		d.note(Compatible, "its sensitivity is raised from %s to %s", old.Sensitivity, next.Sensitivity)
	}
	// Policy can match on any one side effect, so each that goes may take a rule with it.
	if gone := without(old.SideEffects, next.SideEffects); len(gone) > 0 {
		d.note(Weakening, "no longer declares the side effect %s", strings.Join(gone, ", "))
	}
	if gained := without(next.SideEffects, old.SideEffects); len(gained) > 0 {
		d.note(Compatible, "declares the side effect %s", strings.Join(gained, ", "))
	}
}

func (d *commandDiff) command(old, next *Command) {
	if old.Runtime == Shipped && next.Runtime != Shipped {
		d.note(Breaking, "is no longer shipped")
	} else if old.Runtime != Shipped && next.Runtime == Shipped {
		d.note(Compatible, "is now shipped")
	}
	if !sameJSON(old.Implementation, next.Implementation) {
		d.note(Compatible, "its implementation changes")
	}
	if old.Title != next.Title || old.Description != next.Description {
		d.note(Compatible, "its title or description changes")
	}
	d.schema("args", old.InputSchema, next.InputSchema)
	d.schema("output", old.OutputSchema, next.OutputSchema)
}

func (d *commandDiff) schema(side string, old, next jsontext.Value) {
	if sameJSON(old, next) {
		return
	}
	comparison := schemaDiff{output: side == "output", seen: map[[2]string]bool{}}
	// Both have been validated, so both decode.
	comparison.oldRoot, _ = strictjson.Decode(old)
	comparison.nextRoot, _ = strictjson.Decode(next)
	found := comparison.compare(comparison.oldRoot, comparison.nextRoot, side)
	for _, change := range found {
		d.note(change.Impact, "%s", change.Message)
	}
	if len(found) == 0 {
		d.note(Compatible, "the schema of its %s changes", side)
	}
}

func sameJSON(a, b jsontext.Value) bool {
	if bytes.Equal(a, b) {
		return true
	}
	x, errX := strictjson.Decode(a)
	y, errY := strictjson.Decode(b)
	return errX == nil && errY == nil && encode(x) == encode(y)
}

// encode returns the one text of a decoded value.
func encode(value any) string {
	text, _ := strictjson.Encode(value) // What was decoded can be encoded.
	return string(text)
}

// without returns the items of list that others lacks.
func without(list, others []string) []string {
	lacked := make(map[string]bool, len(others))
	for _, item := range others {
		lacked[item] = true
	}
	return slices.DeleteFunc(slices.Clone(list), func(item string) bool { return lacked[item] })
}
