package access

import (
	"crypto/sha256"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/ahcp-mesh/ahcp/internal/audit"
	"github.com/ahcp-mesh/ahcp/internal/wire"
	"github.com/ahcp-mesh/ahcp/surface"
)

// summarize returns a request as the audit trail keeps it: bytes by their digest, and a field named "secret" masked.
func summarize(request protoreflect.ProtoMessage) jsontext.Value {
	text, err := wire.JSON(request, func(field protoreflect.FieldDescriptor, value protoreflect.Value) any {
		switch {
		case field.Name() == "secret":
			return surface.Masked
		case field.Kind() == protoreflect.BytesKind:
			return fmt.Sprintf("sha256:%x", sha256.Sum256(value.Bytes()))
		}
		return nil
	})
	if err != nil {
		return nil
	}
	return audit.Abridge(text)
}
