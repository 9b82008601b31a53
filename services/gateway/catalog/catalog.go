// Package catalog is a gateway's copy, in memory, of the active surfaces: what a call is resolved in and an agent discovers.
package catalog

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/ahcp-mesh/ahcp/surface"
)

// Catalog holds the active revision of every surface. What it returns never changes.
type Catalog struct {
	mu       sync.RWMutex
	surfaces map[string]*Surface
	// named finds commands by id and by tool name. Two surfaces may have a tool name in common.
	named map[string][]*Command
	// changed is closed and replaced on each change.
	changed chan struct{}
}

// Surface is one revision of a surface.
type Surface struct {
	Name     string
	Revision string
	// Document is the package as it was published.
	Document []byte
	Package  *surface.Package
	// Commands is in order of id.
	Commands []*Command

	index index
	// stems holds the keys of the index, in order.
	stems []string
}

// Command is a command of a Surface.
type Command struct {
	ID, Title, Description string
	surface.Traits
	Declared *surface.Command
	Surface  *Surface

	// Schemas compiles the command's schemas on first use, so that a large catalog loads quickly.
	Schemas func() (Schemas, error)
}

// Schemas are a command's compiled schemas.
type Schemas struct {
	Input, Output *surface.Schema
}

// HasSideEffects reports whether the command declares any.
func (c *Command) HasSideEffects() bool { return len(c.SideEffects) > 0 }

// New returns an empty catalog.
func New() *Catalog {
	return &Catalog{surfaces: map[string]*Surface{}, named: map[string][]*Command{}, changed: make(chan struct{})}
}

// Put makes a revision the active one of its surface. It costs that surface, whatever the size of the catalog.
func (c *Catalog) Put(name, revision string, document []byte) error {
	if current, ok := c.Surface(name); ok && current.Revision == revision {
		return nil
	}
	pkg, err := surface.Parse(document)
	if err != nil {
		return err
	}
	s := &Surface{Name: name, Revision: revision, Document: document, Package: pkg}
	traits := pkg.Traits()
	for i := range pkg.Commands {
		s.Commands = append(s.Commands, newCommand(s, &pkg.Commands[i], traits[pkg.Commands[i].ID]))
	}
	slices.SortFunc(s.Commands, func(a, b *Command) int { return strings.Compare(a.ID, b.ID) })
	s.index = newIndex(s.Commands)
	s.stems = slices.Sorted(maps.Keys(s.index))

	c.mu.Lock()
	defer c.mu.Unlock()
	c.remove(name)
	c.surfaces[name] = s
	for _, command := range s.Commands {
		for _, key := range command.names() {
			c.named[key] = append(c.named[key], command)
		}
	}
	return nil
}

func newCommand(s *Surface, declared *surface.Command, traits surface.Traits) *Command {
	c := &Command{ID: declared.ID, Title: declared.Title, Description: declared.Description, Traits: traits, Declared: declared, Surface: s}
	c.Schemas = sync.OnceValues(func() (Schemas, error) {
		input, inputErr := surface.CompileSchema(declared.InputSchema)
		output, outputErr := surface.CompileSchema(declared.OutputSchema)
		return Schemas{input, output}, errors.Join(inputErr, outputErr)
	})
	return c
}

func (c *Command) names() []string {
	return slices.Compact([]string{c.ID, surface.ToolName(c.ID)})
}

// Remove takes a surface out.
func (c *Catalog) Remove(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.remove(name)
}

// remove is part of every change, and so tells the watchers.
func (c *Catalog) remove(name string) {
	close(c.changed)
	c.changed = make(chan struct{})
	s, ok := c.surfaces[name]
	if !ok {
		return
	}
	delete(c.surfaces, name)
	for _, command := range s.Commands {
		for _, key := range command.names() {
			// Resolve may still be reading the old slice.
			c.named[key] = slices.DeleteFunc(slices.Clone(c.named[key]), func(other *Command) bool { return other == command })
			if len(c.named[key]) == 0 {
				delete(c.named, key)
			}
		}
	}
}

// Surface returns the active revision of a surface.
func (c *Catalog) Surface(name string) (*Surface, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	s, ok := c.surfaces[name]
	return s, ok
}

// Surfaces returns every surface, in order of name.
func (c *Catalog) Surfaces() []*Surface {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.SortedFunc(maps.Values(c.surfaces), func(a, b *Surface) int { return strings.Compare(a.Name, b.Name) })
}

// Visible says which commands a caller may learn of.
type Visible func(commandID string) bool

// Resolve finds a command by its id or its tool name. Only what is visible is suggested in its place.
func (c *Catalog) Resolve(name string, visible Visible) (*Command, error) {
	command, err := c.find(name)
	if command == nil && err == nil {
		return nil, c.unknown(name, visible)
	}
	return command, err
}

// find returns nil if no command has the name.
func (c *Catalog) find(name string) (*Command, error) {
	c.mu.RLock()
	found := c.named[name]
	c.mu.RUnlock()
	switch len(found) {
	case 0:
		return nil, nil
	case 1:
		return found[0], nil
	}
	return nil, surface.Errorf(surface.InvalidArgument, "the tool name %q fits commands of more than one surface: call one by its id", name)
}

// Has reports whether a command is in the catalog.
func (c *Catalog) Has(commandID string) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return len(c.named[commandID]) > 0
}
