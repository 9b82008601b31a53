package wire

import (
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Override returns what to write for a field's value, or for one item of a list, or nil to write the value itself.
type Override func(protoreflect.FieldDescriptor, protoreflect.Value) any

// JSON writes a message for people and scripts. It differs from protojson in what they would otherwise trip over: bytes,
// which in this API hold JSON, are written as that JSON, 64-bit integers are numbers, and only unset messages and empty
// bytes are left out. The override may be nil.
func JSON(message proto.Message, override Override) (jsontext.Value, error) {
	return json.Marshal(object{message.ProtoReflect(), override})
}

type object struct {
	message  protoreflect.Message
	override Override
}

func (o object) MarshalJSONTo(enc *jsontext.Encoder) error {
	descriptor := o.message.Descriptor()
	if strings.HasPrefix(string(descriptor.FullName()), "google.protobuf.") {
		text, err := protojson.Marshal(o.message.Interface())
		if err != nil {
			return err
		}
		return enc.WriteValue(text)
	}
	if err := enc.WriteToken(jsontext.BeginObject); err != nil {
		return err
	}
	for i := range descriptor.Fields().Len() {
		field := descriptor.Fields().Get(i)
		if !o.message.Has(field) && (field.HasPresence() || field.Kind() == protoreflect.BytesKind && !field.IsList()) {
			continue
		}
		if err := enc.WriteToken(jsontext.String(string(field.Name()))); err != nil {
			return err
		}
		if err := json.MarshalEncode(enc, o.field(field)); err != nil {
			return err
		}
	}
	return enc.WriteToken(jsontext.EndObject)
}

func (o object) field(field protoreflect.FieldDescriptor) any {
	value := o.message.Get(field)
	switch {
	case field.IsList():
		items := make([]any, value.List().Len())
		for i := range items {
			items[i] = o.single(field, value.List().Get(i))
		}
		return items
	case field.IsMap():
		members := map[string]any{}
		for key, member := range value.Map().Range {
			members[key.String()] = o.single(field.MapValue(), member)
		}
		return members
	}
	return o.single(field, value)
}

func (o object) single(field protoreflect.FieldDescriptor, value protoreflect.Value) any {
	if o.override != nil {
		if replaced := o.override(field, value); replaced != nil {
			return replaced
		}
	}
	switch field.Kind() {
	case protoreflect.MessageKind:
		return object{value.Message(), o.override}
	case protoreflect.BytesKind:
		return jsontext.Value(value.Bytes())
	case protoreflect.EnumKind:
		if known := field.Enum().Values().ByNumber(value.Enum()); known != nil {
			return known.Name()
		}
	}
	return value.Interface()
}
