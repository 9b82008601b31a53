// Package toolcall reads calls that are written as JSON objects, and runs the builtin binding: tool calls, alone or in order.
package toolcall

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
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

// Caller runs calls.
type Caller interface {
	Call(ctx context.Context, request surface.Request) surface.Envelope
	// Refuse answers a request that could not be read whole.
	Refuse(ctx context.Context, request surface.Request, cause error) surface.Envelope
}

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

// Result is the answer to one tool call, or to an array of them.
type Result struct {
	Envelopes []surface.Envelope
	// Batch is true if the request was an array.
	Batch bool
}

// JSON is one envelope, or an array of them, as the request was.
func (r Result) JSON() []byte {
	if !r.Batch {
		return r.Envelopes[0].JSON()
	}
	texts := make([][]byte, len(r.Envelopes))
	for i, envelope := range r.Envelopes {
		texts[i] = envelope.JSON()
	}
	return slices.Concat([]byte("["), bytes.Join(texts, []byte(",")), []byte("]"))
}

// Last is the envelope that ended the run. For an empty array it is a success.
func (r Result) Last() surface.Envelope {
	if len(r.Envelopes) == 0 {
		return surface.Success("", "", nil)
	}
	return r.Envelopes[len(r.Envelopes)-1]
}

// Run runs {"tool_name", "args"}, or an array of them in order until one fails. Nothing runs unless all can be read.
// Each call starts from defaults; in an array, the default call id is given the suffix "/1", "/2" and so on.
func Run(ctx context.Context, caller Caller, text []byte, defaults surface.Request) Result {
	result := Result{Batch: jsontext.Value(text).Kind() == '['}
	requests, err := readAll(text, result.Batch, defaults)
	if err != nil {
		result.Envelopes = append(result.Envelopes, caller.Refuse(ctx, requests[len(requests)-1], err))
		return result
	}
	for _, request := range requests {
		if result.Envelopes = append(result.Envelopes, caller.Call(ctx, request)); !result.Last().OK {
			break
		}
	}
	return result
}

// readAll returns the requests. With an error, the last of them is as much as was read of the bad one.
func readAll(text []byte, batch bool, defaults surface.Request) ([]surface.Request, error) {
	if !batch {
		err := Read(text, "tool_name", &defaults)
		return []surface.Request{defaults}, err
	}
	var requests []surface.Request
	dec := lenient(text)
	_, err := dec.ReadToken()
	for err == nil && dec.PeekKind() != ']' {
		if len(requests) == MaxBatch {
			return []surface.Request{defaults}, surface.Errorf(surface.TooLarge, "an array holds at most %d tool calls; none ran", MaxBatch)
		}
		var item jsontext.Value
		if item, err = dec.ReadValue(); err != nil {
			break
		}
		request := defaults
		if request.CallID != "" {
			request.CallID += fmt.Sprintf("/%d", len(requests)+1)
		}
		failure, failed := errors.AsType[*surface.Error](Read(item, "tool_name", &request))
		if requests = append(requests, request); failed {
			failure.Message = fmt.Sprintf("tool call %d: %s; none ran", len(requests), failure.Message)
			return requests, failure
		}
	}
	if err != nil || !atEnd(dec) {
		return []surface.Request{defaults}, malformed(text, "")
	}
	return requests, nil
}

// Remote is the Caller of a host in another process. A request that cannot be read is refused without troubling the host.
type Remote func(ctx context.Context, request surface.Request) surface.Envelope

// Call calls the host.
func (r Remote) Call(ctx context.Context, request surface.Request) surface.Envelope {
	return r(ctx, request)
}

// Refuse makes the envelope that the host would.
func (Remote) Refuse(_ context.Context, request surface.Request, cause error) surface.Envelope {
	public, _ := wire.Public(cause)
	return surface.Failure(request.CommandID, cmp.Or(request.CallID, surface.NewCallID()), public)
}
