package strictjson

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"
)

// Member is a member of an object, or an item of an array, which has no name.
type Member struct {
	Name  string
	Value jsontext.Value
}

// Members returns what an object or an array holds, in its order, which a map would lose. Any other value holds nothing.
func Members(value jsontext.Value) []Member {
	dec := jsontext.NewDecoder(bytes.NewBuffer(value))
	open, err := dec.ReadToken()
	isObject := open.Kind() == '{'
	var found []Member
	for err == nil {
		var m Member
		if isObject {
			name, err := dec.ReadToken()
			if err != nil || name.Kind() != '"' {
				break
			}
			m.Name = name.String()
		}
		if m.Value, err = dec.ReadValue(); err == nil {
			found = append(found, Member{m.Name, m.Value.Clone()})
		}
	}
	return found
}

// Object is a JSON object that keeps the order of its members.
type Object []Member

// Get returns a member's value, or nil.
func (o Object) Get(name string) jsontext.Value {
	for _, m := range o {
		if m.Name == name {
			return m.Value
		}
	}
	return nil
}

// Set replaces a member's value, or adds the member at the end.
func (o *Object) Set(name string, value jsontext.Value) {
	for i, m := range *o {
		if m.Name == name {
			(*o)[i].Value = value
			return
		}
	}
	*o = append(*o, Member{name, value})
}

// JSON writes the object.
func (o Object) JSON() jsontext.Value {
	text := []byte{'{'}
	for i, m := range o {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(append(append(text, Quote(m.Name)...), ':'), m.Value...)
	}
	return append(text, '}')
}

// Array writes an array of values.
func Array(items ...jsontext.Value) jsontext.Value {
	text := []byte{'['}
	for i, item := range items {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(text, item...)
	}
	return append(text, ']')
}

// Quote writes a string. Invalid UTF-8 is replaced.
func Quote(text string) jsontext.Value {
	quoted, _ := jsontext.AppendQuote(nil, text)
	return quoted
}

// Unquote reads a string. Any other value gives "".
func Unquote(value jsontext.Value) string {
	text, _ := jsontext.AppendUnquote(nil, bytes.TrimSpace(value))
	return string(text)
}
