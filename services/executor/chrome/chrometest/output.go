package chrometest

import (
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Output is a command's output, as JSON.
type Output []byte

// Get returns the part at a path like "tabs.0.url", or nil if there is none.
func (o Output) Get(path string) Output {
	for step := range strings.SplitSeq(path, ".") {
		var members map[string]jsontext.Value
		if i, err := strconv.Atoi(step); err == nil && i < len(o.List()) {
			o = o.List()[i]
		} else if json.Unmarshal(o, &members) == nil {
			o = Output(members[step])
		} else {
			return nil
		}
	}
	return o
}

// Text returns the part at a path: a string as it is, anything else as JSON, and "" if there is none.
func (o Output) Text(path string) string { return o.Get(path).String() }

// String is a string as it is, and anything else as JSON.
func (o Output) String() string {
	if text, err := jsontext.AppendUnquote(nil, o); err == nil {
		return string(text)
	}
	return string(o)
}

// List returns the items of an array, and nil for anything else.
func (o Output) List() (items []Output) {
	var values []jsontext.Value
	_ = json.Unmarshal(o, &values) // What is not an array has no items.
	for _, value := range values {
		items = append(items, Output(value))
	}
	return items
}

// Bytes decodes a base64 string, such as a file's data.
func (o Output) Bytes() (data []byte) {
	_ = json.Unmarshal(o, &data) // What is not base64 has no bytes.
	return data
}
