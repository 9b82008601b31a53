// Package render writes results as compact text, for models and for people.
package render

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/surface"
)

// Envelope returns the text of a result, and the files of its output, whose data the text leaves out.
// Strings are written as they are, without quotes or escapes, and an output's "text" comes last, with no label.
func Envelope(e surface.Envelope) (string, []surface.File) {
	var w writer
	if e.OK {
		w.top(e.Output)
	} else {
		fmt.Fprintf(&w, "%s: %s", e.Code, e.Message)
		if details := members(e.Details); len(details) > 0 {
			w.WriteByte('\n')
			w.block(details, "")
		}
	}
	if w.Len() == 0 {
		return "ok", nil
	}
	return w.String(), w.files
}

// JSON returns the text of any JSON value.
func JSON(value jsontext.Value) string {
	var w writer
	w.top(value)
	return w.String()
}

type writer struct {
	strings.Builder
	files []surface.File
}

type member struct {
	name  string
	value jsontext.Value
}

// members returns the members of an object in order, or the items of an array without names.
func members(value jsontext.Value) []member {
	dec := jsontext.NewDecoder(bytes.NewBuffer(value))
	open, err := dec.ReadToken()
	isObject := open.Kind() == '{'
	var found []member
	for err == nil {
		var m member
		if isObject {
			name, err := dec.ReadToken()
			if err != nil || name.Kind() != '"' {
				break
			}
			m.name = name.String()
		}
		if m.value, err = dec.ReadValue(); err == nil {
			found = append(found, member{m.name, m.value.Clone()})
		}
	}
	return found
}

func (w *writer) top(value jsontext.Value) {
	if value.Kind() != '{' {
		w.inline(value)
		return
	}
	var labelled []member
	var text jsontext.Value
	for _, m := range w.fields(value) {
		if m.name == "text" && m.value.Kind() == '"' && len(m.value) > len(`""`) {
			text = m.value
		} else {
			labelled = append(labelled, m)
		}
	}
	w.block(labelled, "")
	if text != nil {
		if len(labelled) > 0 {
			w.WriteByte('\n')
		}
		w.inline(text)
	}
}

// block writes a line for each member, and under one that is a list of objects a line for each item.
func (w *writer) block(fields []member, indent string) {
	for i, m := range fields {
		if i > 0 {
			w.WriteByte('\n')
		}
		w.WriteString(indent + m.name + ":")
		var items []member
		if m.value.Kind() == '[' {
			items = members(m.value)
		}
		if len(items) == 0 || items[0].value.Kind() != '{' {
			w.WriteByte(' ')
			w.inline(m.value)
			continue
		}
		for _, item := range items {
			w.WriteString("\n" + indent + "- ")
			w.inline(item.value)
		}
	}
}

func (w *writer) inline(value jsontext.Value) {
	switch value.Kind() {
	case '"':
		if text, _ := jsontext.AppendUnquote(nil, bytes.TrimSpace(value)); len(text) > 0 {
			w.Write(text)
		} else {
			w.WriteString(`""`)
		}
	case '{':
		w.list("{", w.fields(value), "}")
	case '[':
		w.list("[", members(value), "]")
	default:
		w.Write(value)
	}
}

func (w *writer) list(opening string, items []member, closing string) {
	w.WriteString(opening)
	for i, m := range items {
		if i > 0 {
			w.WriteString(", ")
		}
		if opening == "{" {
			w.WriteString(m.name + ": ")
		}
		w.inline(m.value)
	}
	w.WriteString(closing)
}

// fields returns an object's members. If it is a file, it keeps the file and leaves out its data.
func (w *writer) fields(object jsontext.Value) []member {
	all := members(object)
	const fileMembers = 4
	var file surface.File
	if len(all) != fileMembers || json.Unmarshal(object, &file, json.RejectUnknownMembers(true)) != nil || file.MediaType == "" {
		return all
	}
	w.files = append(w.files, file)
	return slices.DeleteFunc(all, func(m member) bool { return m.name == "data" })
}
