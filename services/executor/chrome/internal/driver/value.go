package driver

import (
	"bytes"
	"cmp"
	"errors"

	"github.com/chromedp/cdproto/runtime"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/surface"
)

// deepest is how far a script's value may nest.
const deepest = 64

// deepValue is a value in Chrome's deep serialization (WebDriver BiDi's RemoteValue). Unlike its JSON, that keeps
// dates, maps and sets, and the page cannot redefine how it is made.
type deepValue struct {
	Type  string         `json:"type"`
	Value jsontext.Value `json:"value"`
	// Reference is set on an object that occurs more than once. Only its first occurrence has a value.
	Reference int64 `json:"weakLocalObjectReference"`
}

type valueWriter struct {
	out  *jsontext.Encoder
	seen map[int64]deepValue
	open map[int64]bool
}

// isOpaque reports whether the serialization tells only a value's type.
func isOpaque(value *runtime.RemoteObject) bool {
	return value.DeepSerializedValue == nil || value.DeepSerializedValue.Value == nil
}

// plainJSON writes a script's value as JSON. What JSON has no form for becomes a string that describes it.
func plainJSON(value *runtime.RemoteObject) (jsontext.Value, error) {
	deep := value.DeepSerializedValue
	if deep == nil || isOpaque(value) && value.Description != "" || deep.Type == "node" {
		return jsontext.AppendQuote(nil, value.Description)
	}
	var buffer bytes.Buffer
	w := valueWriter{
		out:  jsontext.NewEncoder(&buffer, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)),
		seen: map[int64]deepValue{},
		open: map[int64]bool{},
	}
	err := w.write(deepValue{Type: string(deep.Type), Value: deep.Value, Reference: deep.WeakLocalObjectReference})
	return bytes.TrimSpace(buffer.Bytes()), err
}

func (w valueWriter) write(v deepValue) error {
	if w.out.OutputOffset() > surface.MaxOutput {
		return surface.OutputTooLarge(int(w.out.OutputOffset()))
	}
	if id := v.Reference; id != 0 {
		if w.open[id] {
			return w.out.WriteToken(jsontext.String("[circular]"))
		}
		if v.Value == nil && w.seen[id].Value != nil {
			v = w.seen[id]
		}
		w.seen[id], w.open[id] = v, true
		defer delete(w.open, id)
	}
	switch {
	case v.Type == "undefined" || v.Type == "null":
		return w.out.WriteToken(jsontext.Null)
	case v.Value == nil:
		return w.out.WriteToken(jsontext.String("[" + v.Type + "]"))
	}
	switch v.Type {
	case "array", "set", "nodelist", "htmlcollection":
		return w.writeList(v.Value)
	case "object", "map":
		return w.writePairs(v.Value)
	case "node":
		var node struct {
			Name string `json:"localName"`
		}
		return errors.Join(decodePart(v.Value, &node), w.out.WriteToken(jsontext.String("<"+cmp.Or(node.Name, "node")+">")))
	case "bigint", "number":
		if digits := bytes.Trim(v.Value, `"`); jsontext.Value(digits).IsValid() {
			return w.out.WriteValue(digits) // NaN and Infinity stay strings.
		}
	}
	return w.out.WriteValue(v.Value)
}

func (w valueWriter) writeList(encoded jsontext.Value) error {
	var items []deepValue
	err := errors.Join(decodePart(encoded, &items), w.out.WriteToken(jsontext.BeginArray))
	for i := 0; i < len(items) && err == nil; i++ {
		err = w.write(items[i])
	}
	return cmp.Or(err, w.out.WriteToken(jsontext.EndArray))
}

func (w valueWriter) writePairs(encoded jsontext.Value) error {
	var pairs [][2]jsontext.Value
	if err := errors.Join(decodePart(encoded, &pairs), w.out.WriteToken(jsontext.BeginObject)); err != nil {
		return err
	}
	for _, pair := range pairs {
		var name string
		var key, value deepValue
		if decodePart(pair[0], &name) != nil && decodePart(pair[0], &key) == nil {
			name = cmp.Or(string(key.Value), key.Type) // A map's key can be anything.
		}
		if err := errors.Join(decodePart(pair[1], &value), w.out.WriteToken(jsontext.String(name))); err != nil {
			return err
		}
		if err := w.write(value); err != nil {
			return err
		}
	}
	return w.out.WriteToken(jsontext.EndObject)
}

func decodePart(encoded jsontext.Value, into any) error {
	return json.Unmarshal(encoded, into, jsontext.AllowInvalidUTF8(true))
}
