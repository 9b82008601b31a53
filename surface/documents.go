package surface

import (
	_ "embed"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// PackageSchema is the JSON Schema of a Package. The validator checks against these very bytes.
//
//go:embed package.schema.json
var PackageSchema string

// Where a host publishes the documents of the kit, under /ahcp/v1/.
const (
	ProtocolPath   = "protocol.json"
	SchemaPath     = "schema/ahcp.surface.schema.json"
	ErrorsPath     = "errors.json"
	TransportsPath = "transports.json"
	SamplePath     = "samples/browser.surface.json"
	LastReportPath = "conformance/last-report.json"
)

const basePath = "/ahcp/v1/"

// Gate is one of the five conditions of the full badge.
type Gate int

// The gates, numbered as AHCP numbers them.
const (
	GateNothingUncovered Gate = iota + 1
	GateAllShipped
	GateParityCoverage
	GateDispatchAligned
	GateSchemaValid
)

// Gates lists the gates in order.
func Gates() []Gate {
	return []Gate{GateNothingUncovered, GateAllShipped, GateParityCoverage, GateDispatchAligned, GateSchemaValid}
}

// Rule says what the gate asks for.
func (g Gate) Rule() string {
	return map[Gate]string{
		GateNothingUncovered: "uncovered_features is empty",
		GateAllShipped:       `every command has runtime "shipped"`,
		GateParityCoverage:   "every feature is in a parity task",
		GateDispatchAligned:  "the host's dispatch catalog holds every command",
		GateSchemaValid:      "the package is valid against the surface schema",
	}[g]
}

// Documents returns, by path, the documents that are the same on every host.
func Documents() (map[string][]byte, error) {
	documents := map[string][]byte{SchemaPath: []byte(PackageSchema)}
	for path, content := range map[string]object{ProtocolPath: protocol(), ErrorsPath: errorCodes(), TransportsPath: transports()} {
		content["ahcp_version"] = Version
		text, err := json.Marshal(content, json.Deterministic(true), jsontext.WithIndent("  "))
		if err != nil {
			return nil, err
		}
		documents[path] = append(text, '\n')
	}
	return documents, nil
}

type object = map[string]any

func protocol() object {
	var rules []string
	for _, gate := range Gates() {
		rules = append(rules, gate.Rule())
	}
	return object{
		"name":             "AHCP",
		"title":            "Agent-Human Capability Parity",
		"version":          Version,
		"axiom":            "In any software, an agent can reach whatever depth a human can.",
		"full_badge_rules": rules,
		"documents": object{
			"protocol":    basePath + ProtocolPath,
			"schema":      basePath + SchemaPath,
			"errors":      basePath + ErrorsPath,
			"transports":  basePath + TransportsPath,
			"sample":      basePath + SamplePath,
			"last_report": basePath + LastReportPath,
		},
	}
}

func errorCodes() object {
	var codes []Code
	for _, info := range Codes() {
		codes = append(codes, info.Code)
	}
	field := func(kind, description string) object { return object{"type": kind, "description": description} }
	return object{
		"codes": Codes(),
		"result_envelope": object{
			"type":     "object",
			"required": []string{"command_id", "ok", "code", "call_id"},
			"if":       object{"properties": object{"ok": object{"const": true}}},
			"then":     object{"required": []string{"output"}},
			"else":     object{"required": []string{"message", "retryable", "details"}},
			"properties": object{
				"command_id": field("string", "The command that was called."),
				"ok":         field("boolean", "Whether it succeeded."),
				"code":       object{"enum": codes, "description": "How the call ended."},
				"output":     object{"description": "The command's output, which satisfies its output_schema."},
				"message":    field("string", "What happened and what to do next."),
				"retryable":  field("boolean", "Whether the same call may be sent again."),
				"details":    field("object", "Facts about a failure, for programs. An addition of this host."),
				"call_id":    field("string", "The call's id. An addition of this host."),
				"replayed":   field("boolean", "Marks the stored result of an earlier call with this id. An addition of this host."),
			},
		},
	}
}

func transports() object {
	toolCall := object{"tool_name": "{command_id}", "args": object{}}
	return object{
		"credential": "authorization: Bearer {token}",
		"bindings": object{
			"http": object{
				"method":  "POST",
				"path":    basePath + "commands/{command_id}",
				"body":    object{"args": object{}},
				"headers": []string{"x-agentnet-agin-id", "x-agentnet-call-id", "x-ahcp-session"},
			},
			"mcp": object{
				"method": "tools/call",
				"name":   "{command_id}",
				"meta":   object{"agentnet": []string{"agin_id", "agent_principal", "call_id"}, "ahcp": []string{"session"}},
				"path":   "/mcp",
				"stdio":  "ahcp mcp",
			},
			"cli":     object{"command": "ahcp call {command_id} --args '{json}'"},
			"builtin": object{"call": toolCall, "path": basePath + "tool_calls", "command": "ahcp run {file}"},
			"grpc":    object{"method": "ahcp.v1.CommandService/Call"},
		},
		"discovery": object{
			"surface":     basePath + "surface.json",
			"one_surface": basePath + "surfaces/{name}/surface.json",
			"search":      basePath + "commands?query={words}",
			"protocol":    basePath + ProtocolPath,
		},
	}
}
