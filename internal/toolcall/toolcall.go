// Package toolcall reads calls that are written as JSON objects, and runs the builtin binding: tool calls, alone or in order.
package toolcall

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/internal/strictjson"
	"github.com/ahcp-mesh/ahcp/internal/wire"
	"github.com/ahcp-mesh/ahcp/surface"
)

// MaxBatch is the number of calls in the longest array.
const MaxBatch = 1000

// MaxText is the size of the largest request: the largest arguments, and room for what surrounds them.
const MaxText = surface.MaxArgs + 64<<10

// Read reads an object with "args" and optionally "call_id", "session" and "timeout_ms" into request.
// If nameMember is not empty, that member is required and names the command. The arguments are not judged here:
// that is for the call pipeline, so that every transport says the same of them.
func Read(text []byte, nameMember string, request *surface.Request) error {
	dec := lenient(text)
	if token, err := dec.ReadToken(); err != nil || token.Kind() != '{' {
		return malformed(text, "a call is a JSON object")
	}
	var seen []string
	var problem error
	for dec.PeekKind() != '}' {
		token, err := dec.ReadToken()
		if err != nil {
			return malformed(text, "")
		}
		name := token.String()
		value, err := dec.ReadValue()
		if err != nil {
			return malformed(text, "")
		}
		// Reading goes on past a bad member, so that the refusal still names the command.
		if slices.Contains(seen, name) {
			err = surface.Errorf(surface.InvalidArgument, "the request has %q twice", name)
		} else if err = readMember(name, value, nameMember, request); err == nil {
			seen = append(seen, name)
		}
		if problem == nil {
			problem = err
		}
	}
	if !atEnd(dec) {
		return malformed(text, "")
	}
	if problem == nil && nameMember != "" && !slices.Contains(seen, nameMember) {
		return surface.Errorf(surface.InvalidArgument, "the request has no %q to name the command", nameMember)
	}
	return problem
}

func readMember(name string, value jsontext.Value, nameMember string, request *surface.Request) error {
	var err error
	want := "a string"
	switch {
	case name == "args":
		request.Args = value.Clone()
	case name == nameMember && name != "":
		err = json.Unmarshal(value, &request.CommandID)
	case name == "call_id":
		err = readOverride(value, &request.CallID)
	case name == "session":
		err = readOverride(value, &request.Session)
	case name == "timeout_ms":
		var ms int64
		want, err = "a whole number", json.Unmarshal(value, &ms)
		request.Timeout = wire.Milliseconds(ms)
	default:
		return surface.Errorf(surface.InvalidArgument,
			`the request has the unknown field %.64q: a command's arguments go inside "args"`, name)
	}
	if err != nil {
		return surface.Errorf(surface.InvalidArgument, "the request's %q must be %s", name, want)
	}
	return nil
}

// readOverride lets null and "" leave the field as the transport set it.
func readOverride(value jsontext.Value, field *string) error {
	var text string
	err := json.Unmarshal(value, &text)
	if text != "" {
		*field = text
	}
	return err
}

func lenient(text []byte) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// atEnd reads a closing bracket, and reports whether nothing follows.
func atEnd(dec *jsontext.Decoder) bool {
	if _, err := dec.ReadToken(); err != nil {
		return false
	}
	_, err := dec.ReadToken()
	return errors.Is(err, io.EOF)
}

// malformed explains why text is not JSON or, if it is, gives the other reason.
func malformed(text []byte, otherwise string) error {
	if _, err := strictjson.Decode(text); err != nil {
		return Unreadable("the request", err)
	}
	return surface.Errorf(surface.InvalidArgument, "%s", otherwise)
}

// Unreadable is the failure of JSON that strictjson refused.
func Unreadable(what string, cause error) *surface.Error {
	code := surface.InvalidArgument
	if refused, ok := errors.AsType[*strictjson.Error](cause); ok && refused.PastLimit {
		code = surface.TooLarge
	}
	return surface.Errorf(code, "%s cannot be read: %v", what, cause)
}
