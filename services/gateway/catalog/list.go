package catalog

import (
	"context"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/ahcp-mesh/ahcp/surface"
)

// published returns every surface but the host's own, in order of name.
func (c *Catalog) published() []*Surface {
	return slices.DeleteFunc(c.Surfaces(), func(s *Surface) bool { return s.Name == surface.Reserved })
}

// After yields the commands in order of surface and then id, from the one after an id, which need not exist any more.
func (c *Catalog) After(commandID string) iter.Seq[*Command] {
	return func(yield func(*Command) bool) {
		for _, s := range c.published() {
			order := strings.Compare(s.Name, surface.NameOf(commandID))
			for _, command := range s.Commands {
				if order < 0 {
					break
				} else if (order > 0 || command.ID > commandID) && !yield(command) {
					return
				}
			}
		}
	}
}

// Core yields the core commands, so that a list which is cut short keeps the ones that matter most: those of one surface,
// then those that their vendors marked, then those of the small surfaces that count as all core.
func (c *Catalog) Core(first string) iter.Seq[*Command] {
	rank := func(command *Command) int {
		return slices.Index([]bool{command.Surface.Name == first, command.Declared.Core, true}, true)
	}
	return func(yield func(*Command) bool) {
		for turn := range 3 {
			for command := range c.After("") {
				if command.Core && rank(command) == turn && !yield(command) {
					return
				}
			}
		}
	}
}

// settle is how long a watcher waits for more changes, so that a thousand surfaces are not a thousand notifications.
const settle = 100 * time.Millisecond

// Watch calls started, and then changed whenever surfaces have come, changed or gone, until ctx ends or either fails.
func (c *Catalog) Watch(ctx context.Context, started, changed func() error) error {
	for tell := started; ; tell = changed {
		c.mu.RLock()
		next := c.changed
		c.mu.RUnlock()
		if err := tell(); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-next:
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(settle):
		}
	}
}
