package strictjson

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

var exactNumbers = json.WithMarshalers(json.MarshalToFunc(func(enc *jsontext.Encoder, n Number) error {
	return enc.WriteValue(jsontext.Value(n))
}))

// Encode writes a value that Decode returned, with sorted keys, no white space and each number as it was written.
// So two texts encode alike exactly when they differ only in key order, white space and string escapes.
func Encode(value any) (jsontext.Value, error) {
	return json.Marshal(value, exactNumbers, json.Deterministic(true))
}
