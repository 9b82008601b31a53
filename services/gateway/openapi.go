package gateway

import (
	"cmp"
	"context"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/portable"
	"github.com/ahcp-mesh/ahcp/internal/version"
	"github.com/ahcp-mesh/ahcp/internal/wire"
	"github.com/ahcp-mesh/ahcp/services/gateway/catalog"
	"github.com/ahcp-mesh/ahcp/surface"
)

type object = map[string]any

// GetOpenAPI describes POST /ahcp/v1/commands/{id} for each command that the caller may use.
func (s discoveryService) GetOpenAPI(ctx context.Context, request *ahcpv1.GetOpenAPIRequest) (*ahcpv1.GetOpenAPIResponse, error) {
	wanted := selects(ctx, request.GetMatch())
	paths, schemas := object{}, object{"Envelope": portable.Envelope(nil)}
	for c := range s.catalog.After("") {
		if !wanted(c) {
			continue
		}
		name := surface.ToolName(c.ID)
		for suffix, schema := range map[string]jsontext.Value{".args": c.Declared.InputSchema, ".output": c.Declared.OutputSchema} {
			schemas[name+suffix] = portable.Schema(schema, "/components/schemas/"+name+suffix)
		}
		paths["/ahcp/v1/commands/"+c.ID] = object{"post": operation(c, name)}
	}
	header := func(name, description string) object {
		return object{"name": name, "in": "header", "description": description, "schema": object{"type": "string"}}
	}
	document, err := json.Marshal(object{
		"openapi":  "3.1.0",
		"info":     object{"title": "AHCP commands", "version": version.String()},
		"servers":  []object{{"url": s.baseURL()}},
		"security": []object{{"bearer": []string{}}},
		"paths":    paths,
		"components": object{
			"securitySchemes": object{"bearer": object{"type": "http", "scheme": "bearer"}},
			"schemas":         schemas,
			"responses":       object{"Failure": response("A failure. Its code gives the status: see /ahcp/v1/errors.json.", ref("schemas/Envelope"))},
			"parameters": object{
				"CallID":  header(wire.HeaderCallID, "Names the call, so that repeating it never runs it twice."),
				"Session": header(wire.HeaderSession, `One of the agent's sessions, "default" if none is named.`),
				"AGIN":    header(wire.HeaderAGIN, "The identity that the token must have."),
			},
		},
	}, json.Deterministic(true))
	return &ahcpv1.GetOpenAPIResponse{Document: document}, err
}

func operation(c *catalog.Command, name string) object {
	body := object{
		"type":                 "object",
		"properties":           object{"args": ref("schemas/" + name + ".args"), "timeout_ms": object{"type": "integer", "minimum": 1}},
		"additionalProperties": false,
	}
	success := object{"allOf": []object{
		ref("schemas/Envelope"),
		{"type": "object", "properties": object{"output": ref("schemas/" + name + ".output")}, "required": []string{"output"}},
	}}
	return object{
		"operationId":         name,
		"tags":                []string{c.Surface.Name},
		"summary":             cmp.Or(c.Title, c.ID),
		"description":         strings.TrimSpace(c.Description + "\n\nBy hand: " + strings.Join(c.HumanPaths, "; ")),
		"x-ahcp-side-effects": c.SideEffects,
		"x-ahcp-sensitivity":  c.Sensitivity,
		"parameters":          []object{ref("parameters/CallID"), ref("parameters/Session"), ref("parameters/AGIN")},
		"requestBody":         object{"content": jsonContent(body)},
		"responses":           object{"200": response("The command succeeded.", success), "default": ref("responses/Failure")},
	}
}

func ref(component string) object { return object{"$ref": "#/components/" + component} }

func jsonContent(schema object) object { return object{"application/json": object{"schema": schema}} }

func response(description string, schema object) object {
	return object{"description": description, "content": jsonContent(schema)}
}
