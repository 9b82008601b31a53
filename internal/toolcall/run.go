package toolcall

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/internal/wire"
	"github.com/ahcp-mesh/ahcp/surface"
)

// Caller runs calls.
type Caller interface {
	Call(ctx context.Context, request surface.Request) surface.Envelope
	// Refuse answers a request that could not be read whole.
	Refuse(ctx context.Context, request surface.Request, cause error) surface.Envelope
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
	for i, request := range requests {
		envelope := caller.Call(ctx, request)
		if !envelope.OK && slices.ContainsFunc(requests[:i], func(r surface.Request) bool { return r.CallID == "" }) {
			envelope.Message += fmt.Sprintf(". This is tool call %d, and those before it would run again: send only the rest", i+1)
		}
		if result.Envelopes = append(result.Envelopes, envelope); !envelope.OK {
			break
		}
	}
	return result
}

// CallAny is the tool that calls a command which is not listed as a tool.
const CallAny = "ahcp_call"

// Unwrap turns a call of CallAny into the call that it asks for, and leaves any other as it is. The arguments of CallAny are
// a model's, so they cannot replace a call id or a session that the model's runtime has set.
func Unwrap(request *surface.Request) error {
	if request.CommandID != CallAny && request.CommandID != surface.Reserved+".call" {
		return nil
	}
	outer, inner := *request, request.Args
	if request.Args = nil; len(inner) == 0 {
		inner = []byte("{}")
	}
	err := Read(inner, "command_id", request)
	if request.CallID = cmp.Or(outer.CallID, request.CallID); err == nil && outer.Session != "" && request.Session != outer.Session {
		return surface.Errorf(surface.InvalidArgument, `this call's session is %.256q: leave out "session"`, outer.Session)
	}
	return err
}

func readToolCall(text []byte, request *surface.Request) error {
	if err := Read(text, "tool_name", request); err != nil {
		return err
	}
	return Unwrap(request)
}

// readAll returns the requests. With an error, the last of them is as much as was read of the bad one.
func readAll(text []byte, batch bool, defaults surface.Request) ([]surface.Request, error) {
	if !batch {
		err := readToolCall(text, &defaults)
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
		failure, failed := errors.AsType[*surface.Error](readToolCall(item, &request))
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
