// Package render writes results as compact text, for models and for people.
package render

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/internal/strictjson"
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
		if details := strictjson.Members(e.Details); len(details) > 0 {
			w.WriteByte('\n')
			w.block(details)
		}
	}
	text := cmp.Or(w.String(), "ok")
	if e.Replayed {
		text = "[replayed: the stored result of the first call with this id]\n" + text
	}
	return text, w.files
}

type writer struct {
	strings.Builder
	files []surface.File
}

func (w *writer) top(value jsontext.Value) {
	if value.Kind() != '{' {
		w.inline(value)
		return
	}
	var labelled []strictjson.Member
	var text jsontext.Value
	for _, m := range w.fields(value) {
		if m.Name == "text" && m.Value.Kind() == '"' && len(m.Value) > len(`""`) {
			text = m.Value
		} else {
			labelled = append(labelled, m)
		}
	}
	w.block(labelled)
	if text != nil {
		if len(labelled) > 0 {
			w.WriteByte('\n')
		}
		w.inline(text)
	}
}

// block writes a line for each member, and under one that is a list of objects a line for each item.
func (w *writer) block(fields []strictjson.Member) {
	for i, m := range fields {
		if i > 0 {
			w.WriteByte('\n')
		}
		w.WriteString(m.Name + ":")
		var items []strictjson.Member
		if m.Value.Kind() == '[' {
			items = strictjson.Members(m.Value)
		}
		if len(items) == 0 || items[0].Value.Kind() != '{' {
			w.WriteByte(' ')
			w.inline(m.Value)
			continue
		}
		for _, item := range items {
			w.WriteString("\n- ")
			w.inline(item.Value)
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
		w.list("[", strictjson.Members(value), "]")
	default:
		w.Write(value)
	}
}

func (w *writer) list(opening string, items []strictjson.Member, closing string) {
	w.WriteString(opening)
	for i, m := range items {
		if i > 0 {
			w.WriteString(", ")
		}
		if opening == "{" {
			w.WriteString(m.Name + ": ")
		}
		w.inline(m.Value)
	}
	w.WriteString(closing)
}

// fields returns an object's members. If it is a file, it keeps the file and leaves out its data.
func (w *writer) fields(object jsontext.Value) []strictjson.Member {
	all := strictjson.Members(object)
	const fileMembers = 4
	var file surface.File
	if len(all) != fileMembers || json.Unmarshal(object, &file, json.RejectUnknownMembers(true)) != nil || file.MediaType == "" {
		return all
	}
	w.files = append(w.files, file)
	return slices.DeleteFunc(all, func(m strictjson.Member) bool { return m.Name == "data" })
}
