package adapter

import (
	"bytes"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/internal/strictjson"
	"github.com/ahcp-mesh/ahcp/surface"
)

// discretion knows which of a command's values are secret, so that what the software says of a failure does not give them away.
type discretion struct {
	// inputSchema is nil if no argument is secret.
	inputSchema  func() (*surface.Schema, error)
	secretOutput bool
}

func discretionOf(command *surface.Command) discretion {
	marker := []byte(`"x-secret"`)
	d := discretion{secretOutput: bytes.Contains(command.OutputSchema, marker)}
	if text := command.InputSchema; bytes.Contains(text, marker) {
		d.inputSchema = sync.OnceValues(func() (*surface.Schema, error) { return surface.CompileSchema(text) })
	}
	return d
}

// quote adds what the software said to a failure, as a detail and, in short, to the message. A message reaches logs and the audit,
// so a call that has secrets keeps it out of there: it may hold one in any encoding.
func (d discretion) quote(failure *surface.Error, detail, said string, args jsontext.Value) *surface.Error {
	said = strings.ToValidUTF8(said, "\uFFFD")
	var secrets []any
	if d.inputSchema != nil {
		schema, err := d.inputSchema()
		if err != nil {
			return failure
		}
		values, _ := strictjson.Decode(args) // The gateway has decoded them.
		_, secrets = schema.Mask(values)
	}
	if len(secrets) > 0 || d.secretOutput {
		return failure.With(detail, brief(withoutSecrets(said, secrets)))
	}
	if said = brief(strings.TrimSpace(said)); said != "" {
		lines := strings.Split(said, "\n")
		failure.Message += fmt.Sprintf(": %.500s", strings.Join(lines[max(0, len(lines)-3):], "\n"))
	}
	return failure.With(detail, said)
}

func brief(text string) string { return fmt.Sprintf("%.8192s", text) }

func withoutSecrets(text string, secrets []any) string {
	for _, secret := range secrets {
		switch secret := secret.(type) {
		case map[string]any:
			text = withoutSecrets(text, slices.Collect(maps.Values(secret)))
		case []any:
			text = withoutSecrets(text, secret)
		default:
			encoded, _ := strictjson.Encode(secret) // What was decoded can be encoded.
			for _, form := range []string{strings.Trim(string(encoded), `"`), argumentText(secret), url.QueryEscape(argumentText(secret))} {
				if form != "" {
					text = strings.ReplaceAll(text, form, surface.Masked)
				}
			}
		}
	}
	return text
}
