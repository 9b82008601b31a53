package surface

import (
	"crypto/rand"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// DefaultSession is the session of a call that names none.
const DefaultSession = "default"

// Request is one call of a command, on any transport.
type Request struct {
	// CommandID is the command's id, or its tool name.
	CommandID string
	// Args is a JSON object. Empty means {}.
	Args jsontext.Value
	// CallID names the call, so that repeating it is safe. Empty means a new id.
	CallID string
	// Session is one of the agent's sessions. Empty means DefaultSession.
	Session string
	// Timeout is how long the call may take. Zero means the host's default.
	Timeout time.Duration
	// AGIN is the identity that the caller claims. If set, it must be the credential's.
	AGIN string
	// Principal is for whom the agent acts. It is recorded and not checked.
	Principal string
	// OnProgress, if set, is told how far the command has come. It is called before the call returns, one report at a time.
	OnProgress func(Progress)
}

// Progress says how far a call has come.
type Progress struct {
	// Done grows with each report. Total is zero if it is not known.
	Done, Total float64
	// Message says what is happening, for a person.
	Message string
}

// NewCallID returns a call id that no other call has.
func NewCallID() string {
	return "call_" + strings.ToLower(rand.Text())
}

// Envelope is the result of a call, on any transport.
type Envelope struct {
	CommandID string `json:"command_id"`
	OK        bool   `json:"ok"`
	Code      Code   `json:"code"`
	// Output is the command's output, exactly as its executor wrote it.
	Output  jsontext.Value `json:"output,omitzero"`
	Message string         `json:"message,omitzero"`
	// Retryable is set on every failure.
	Retryable *bool `json:"retryable,omitzero"`
	// Details is an object on every failure.
	Details jsontext.Value `json:"details,omitzero"`
	CallID  string         `json:"call_id"`
	// Replayed marks the stored result of an earlier call with the same id.
	Replayed bool `json:"replayed,omitzero"`
}

// Success is the envelope of a call that gave output.
func Success(commandID, callID string, output jsontext.Value) Envelope {
	return Envelope{CommandID: commandID, OK: true, Code: OK, Output: output, CallID: callID}
}

// Failure is the envelope of a call that failed.
func Failure(commandID, callID string, err *Error) Envelope {
	return Envelope{
		CommandID: commandID,
		Code:      err.Code,
		Message:   err.Message,
		Retryable: new(err.Retryable),
		Details:   err.EncodeDetails(),
		CallID:    callID,
	}
}

// Err returns the failure that e carries, or nil.
func (e Envelope) Err() error {
	if e.OK {
		return nil
	}
	return &Error{Code: e.Code, Message: e.Message, Details: DecodeDetails(e.Details), Retryable: e.Retryable != nil && *e.Retryable}
}

// Decode stores the output in v, or returns the failure that e carries.
func (e Envelope) Decode(v any) error {
	if err := e.Err(); err != nil {
		return err
	}
	return json.Unmarshal(e.Output, v)
}

// JSON encodes e. Invalid UTF-8, which a refused request may have put in a message, is replaced.
func (e Envelope) JSON() []byte {
	text, err := json.Marshal(e, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return Failure(e.CommandID, e.CallID, Errorf(Internal, "the result is not valid JSON")).JSON()
	}
	return text
}

// EncodeDetails returns the details as a JSON object. Details that cannot be encoded are left out: the failure still stands.
func (e *Error) EncodeDetails() jsontext.Value {
	details, err := json.Marshal(e.Details, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return jsontext.Value("{}")
	}
	return details
}

// DecodeDetails is the inverse of EncodeDetails. Each value is a jsontext.Value, so that no number is rounded.
func DecodeDetails(details jsontext.Value) map[string]any {
	var members map[string]jsontext.Value
	if json.Unmarshal(details, &members) != nil || len(members) == 0 {
		return nil
	}
	decoded := make(map[string]any, len(members))
	for key, value := range members {
		decoded[key] = value
	}
	return decoded
}
