package gateway

import (
	"bytes"
	"cmp"
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/internal/auth"
	"github.com/ahcp-mesh/ahcp/internal/portable"
	"github.com/ahcp-mesh/ahcp/services/gateway/catalog"
	"github.com/ahcp-mesh/ahcp/surface"
)

// The host's own commands, with which an agent finds the others. Being commands, they work on every transport.
const (
	searchID   = surface.Reserved + ".search"
	describeID = surface.Reserved + ".describe"
)

func (g *Gateway) addOwnSurface() (err error) {
	g.own, err = executorkit.New(executorkit.Surface{Software: "ahcp", Vendor: "ahcp", Commands: []executorkit.Command{
		executorkit.Define(executorkit.Spec{
			ID:          searchID,
			Title:       "Search the commands",
			Description: "Find commands by what they do. Many more exist than are listed as tools.",
			HumanPath:   "Look through the menus",
			Sensitivity: surface.Low,
		}, g.search),
		executorkit.Define(executorkit.Spec{
			ID:          describeID,
			Title:       "Describe a command",
			Description: "Get a command's description and the schemas of its arguments and output.",
			HumanPath:   "Read the help",
			Sensitivity: surface.Low,
		}, g.describeCommand),
	}})
	if err != nil {
		return err
	}
	return g.catalog.Put(surface.Reserved, "", g.own.Document)
}

// ownCommands returns the host's own commands, in the order in which an agent needs them.
func (g *Gateway) ownCommands() []*catalog.Command {
	own, _ := g.catalog.Surface(surface.Reserved)
	describe, search := own.Commands[0], own.Commands[1]
	return []*catalog.Command{search, describe}
}

type searchArgs struct {
	Query string `json:"query" jsonschema:"maxLength=1000" jsonschema_description:"What you want to do, in a few words."`
	Limit int    `json:"limit,omitzero" jsonschema:"minimum=1,maximum=100,default=10"`
}

type searchOutput struct {
	Commands []match `json:"commands"`
}

type match struct {
	ID    string `json:"id"`
	Title string `json:"title"`
}

func (g *Gateway) search(ctx context.Context, _ executorkit.Call, args searchArgs) (output searchOutput, err error) {
	for _, c := range g.catalog.Search(args.Query, cmp.Or(args.Limit, 10), selects(ctx, nil)) {
		output.Commands = append(output.Commands, match{c.ID, c.Title})
	}
	return output, nil
}

type describeArgs struct {
	CommandID string `json:"command_id" jsonschema:"maxLength=256"`
}

type description struct {
	ID           string              `json:"id"`
	Title        string              `json:"title"`
	Description  string              `json:"description,omitzero"`
	HumanPaths   []string            `json:"human_paths"`
	SideEffects  []string            `json:"side_effects"`
	Sensitivity  surface.Sensitivity `json:"sensitivity"`
	InputSchema  jsontext.Value      `json:"input_schema"`
	OutputSchema jsontext.Value      `json:"output_schema"`
	Errors       []surface.Code      `json:"errors"`
	Example      jsontext.Value      `json:"example" jsonschema_description:"Arguments from a parity task, or else made up."`
}

func (g *Gateway) describeCommand(ctx context.Context, _ executorkit.Call, args describeArgs) (description, error) {
	caller := auth.FromContext(ctx)
	c, err := g.catalog.Resolve(args.CommandID, caller.Granted)
	if err != nil {
		return description{}, err
	}
	if c.Surface.Name != surface.Reserved && !caller.Granted(c.ID) {
		return description{}, surface.Errorf(surface.PermissionDenied, "the token's grants do not cover %s", c.ID)
	}
	return description{
		ID:           c.ID,
		Title:        c.Title,
		Description:  c.Description,
		HumanPaths:   c.HumanPaths,
		SideEffects:  c.SideEffects,
		Sensitivity:  c.Sensitivity,
		InputSchema:  c.Declared.InputSchema,
		OutputSchema: c.Declared.OutputSchema,
		Errors:       c.Declared.Errors,
		Example:      example(c),
	}, nil
}

// example prefers the arguments of a parity task's step that stands alone and is meant to succeed, since those are known to work.
func example(c *catalog.Command) jsontext.Value {
	const longest = 400
	for _, task := range c.Surface.Package.ParityTasks {
		for _, step := range task.Steps {
			usable := step.Command == c.ID && cmp.Or(step.ExpectCode, surface.OK) == surface.OK && !bytes.Contains(step.Args, []byte("${steps."))
			if usable && len(step.Args) > len("{}") && len(step.Args) <= longest {
				return step.Args
			}
		}
	}
	return portable.Arguments(c.Declared.InputSchema).Example()
}
