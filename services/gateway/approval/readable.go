package approval

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/internal/strictjson"
	"github.com/ahcp-mesh/ahcp/surface"
)

// maxShown is the size of the largest arguments that are put before an approver.
const maxShown = 256 << 10

// readable returns masked arguments as an approver sees them: exactly, unless they are large, when each inline file is
// shown by its digest. Nothing else is ever hidden from an approver, so what is still too large is refused.
func readable(masked jsontext.Value) (jsontext.Value, error) {
	if len(masked) <= maxShown {
		return masked, nil
	}
	value, err := strictjson.Decode(masked)
	if err != nil {
		return nil, err
	}
	digestFiles(value)
	if masked, err = strictjson.Encode(value); err == nil && len(masked) > maxShown {
		return nil, surface.Errorf(surface.TooLarge,
			"the call needs approval, and its arguments are over the %d KiB that an approver is shown: pass large content as a file", maxShown>>10)
	}
	return masked, err
}

func digestFiles(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			digestFiles(item)
		}
	case map[string]any:
		if encoded, ok := value["data"].(string); ok && value["name"] != nil {
			if data, err := base64.StdEncoding.DecodeString(encoded); err == nil {
				value["data"] = fmt.Sprintf("[%d bytes, sha256:%x]", len(data), sha256.Sum256(data))
			}
		}
		for _, member := range value {
			digestFiles(member)
		}
	}
}
