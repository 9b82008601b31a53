package audit

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/internal/strictjson"
	"github.com/ahcp-mesh/ahcp/surface"
)

// The limits on what one event keeps.
const (
	maxArgs    = 16 << 10
	maxString  = 512
	maxMessage = 1024
)

// Abridge returns arguments, whose secrets are already masked, as an event keeps them: whole if they are small,
// otherwise with long strings cut, otherwise as their size alone.
func Abridge(masked jsontext.Value) jsontext.Value {
	if len(masked) <= maxArgs {
		return masked
	}
	if value, err := strictjson.Decode(masked); err == nil {
		if text, err := strictjson.Encode(cutStrings(value)); err == nil && len(text) <= maxArgs {
			return text
		}
	}
	return fmt.Appendf(nil, `{"omitted_bytes":%d}`, len(masked))
}

func cutStrings(value any) any {
	switch value := value.(type) {
	case string:
		return Cut(value, maxString)
	case map[string]any:
		for key, member := range value {
			value[key] = cutStrings(member)
		}
	case []any:
		for i, item := range value {
			value[i] = cutStrings(item)
		}
	}
	return value
}

// Cut returns text, or its first bytes and its size.
func Cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return fmt.Sprintf("%s… (%d bytes)", strings.ToValidUTF8(text[:limit], ""), len(text))
}

// Failed notes how a request failed.
func (e *Event) Failed(code surface.Code, message string) {
	e.Code, e.Message = code, Cut(message, maxMessage)
}
