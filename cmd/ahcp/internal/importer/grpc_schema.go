package importer

import (
	"math"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/ahcp-mesh/ahcp/internal/upstream"
)

// messageSchema is the JSON Schema of a message in protobuf's JSON mapping. It takes each field under one name, its own,
// so that a policy which reads the field cannot be passed by spelling it otherwise.
type messageSchema struct {
	root, defs object
	pending    []protoreflect.MessageDescriptor
	parts      int
	// missing names a type that the descriptors lack, if there is one.
	missing string
}

func protoSchema(message protoreflect.MessageDescriptor) *messageSchema {
	s := &messageSchema{defs: object{}}
	if s.root = s.wellKnown(message); upstream.IsBare(message) {
		s.root = arguments(object{"value": s.root}, []string{"value"})
	} else if s.root == nil {
		s.root = s.message(message)
	}
	for i := 0; i < len(s.pending) && s.parts < maxParts; i++ {
		s.defs[string(s.pending[i].FullName())] = s.message(s.pending[i])
	}
	if len(s.defs) > 0 {
		s.root["$defs"] = s.defs
	}
	return s
}

func comment(of protoreflect.Descriptor) string {
	return strings.Join(strings.Fields(of.ParentFile().SourceLocations().ByDescriptor(of).LeadingComments), " ")
}

func (s *messageSchema) message(message protoreflect.MessageDescriptor) object {
	if message.IsPlaceholder() {
		s.missing = string(message.FullName())
	}
	properties, required := object{}, []string(nil)
	for i := range message.Fields().Len() {
		field := message.Fields().Get(i)
		var schema object
		switch s.parts++; {
		case field.IsMap():
			schema = object{"type": "object", "additionalProperties": s.value(field.MapValue())}
		case field.IsList():
			schema = object{"type": "array", "items": s.value(field)}
		default:
			schema = s.value(field)
		}
		description := comment(field) + " " + text(schema["description"])
		if oneof := field.ContainingOneof(); oneof != nil && oneof.Fields().Len() > 1 {
			description += " Give at most one field of the group " + string(oneof.Name()) + "."
		}
		if description = strings.Join(strings.Fields(description), " "); description != "" {
			schema["description"] = shorten(description, 1000)
		}
		if options, _ := field.Options().(*descriptorpb.FieldOptions); options.GetDebugRedact() {
			schema["x-secret"] = true
		}
		if properties[field.TextName()] = withSecrecy(field.TextName(), schema); field.Cardinality() == protoreflect.Required {
			required = append(required, field.TextName())
		}
	}
	return arguments(properties, required)
}

// value is the schema of one value of a field.
func (s *messageSchema) value(field protoreflect.FieldDescriptor) object {
	switch field.Kind() {
	case protoreflect.MessageKind, protoreflect.GroupKind:
		if known := s.wellKnown(field.Message()); known != nil {
			return known
		}
		name := string(field.Message().FullName())
		if s.defs[name] == nil {
			s.defs[name], s.pending = object{"type": "object"}, append(s.pending, field.Message())
		}
		return object{"$ref": "#/$defs/" + name}
	case protoreflect.EnumKind:
		return s.enum(field.Enum())
	case protoreflect.BoolKind:
		return object{"type": "boolean"}
	case protoreflect.StringKind:
		return object{"type": "string"}
	case protoreflect.BytesKind:
		return typed("string", "Base64.")
	case protoreflect.FloatKind, protoreflect.DoubleKind:
		return object{"type": []any{"number", "string"}, "pattern": "^(NaN|-?Infinity)$"}
	case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Sfixed32Kind:
		return object{"type": "integer", "minimum": math.MinInt32, "maximum": math.MaxInt32}
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		return object{"type": "integer", "minimum": 0, "maximum": uint32(math.MaxUint32)}
	}
	return object{"type": []any{"integer", "string"}, "pattern": "^-?[0-9]+$", "description": "A 64-bit integer. Output has it as a string."}
}

func (s *messageSchema) enum(enum protoreflect.EnumDescriptor) object {
	if enum.IsPlaceholder() {
		s.missing = string(enum.FullName())
	} else if enum.FullName() == "google.protobuf.NullValue" {
		return object{"type": "null"}
	}
	var names []any
	for i := range enum.Values().Len() {
		names = append(names, string(enum.Values().Get(i).Name()))
	}
	return object{"type": "string", "enum": names}
}

// wellKnown returns nil for a message that is written as its fields are.
func (s *messageSchema) wellKnown(message protoreflect.MessageDescriptor) object {
	switch message.FullName() {
	case "google.protobuf.Timestamp":
		return typed("string", `A time in RFC 3339, such as "2030-01-02T03:04:05Z".`)
	case "google.protobuf.Duration":
		return typed("string", `Seconds with an "s", such as "1.5s".`)
	case "google.protobuf.FieldMask":
		return typed("string", "Paths of fields in lowerCamelCase, joined by commas.")
	case "google.protobuf.Struct":
		return object{"type": "object"}
	case "google.protobuf.ListValue":
		return object{"type": "array"}
	case "google.protobuf.Value":
		return object{}
	case "google.protobuf.Any":
		return typed("object", `A message, with the URL of its type in "@type".`)
	}
	if upstream.IsBare(message) && message.Fields().Len() == 1 {
		return s.value(message.Fields().Get(0))
	}
	return nil
}
