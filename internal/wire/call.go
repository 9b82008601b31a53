package wire

import (
	"math"
	"strings"
	"time"

	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/surface"
)

// RequestToProto translates a request. A timeout is rounded up, so that a short one does not become the default.
func RequestToProto(r surface.Request) *ahcpv1.CallRequest {
	return &ahcpv1.CallRequest{
		CommandId:      text(r.CommandID),
		Args:           r.Args,
		CallId:         text(r.CallID),
		Session:        text(r.Session),
		TimeoutMs:      CeilMilliseconds(r.Timeout),
		AginId:         text(r.AGIN),
		AgentPrincipal: text(r.Principal),
	}
}

// RequestFromProto translates a request.
func RequestFromProto(r *ahcpv1.CallRequest) surface.Request {
	return surface.Request{
		CommandID: r.GetCommandId(),
		Args:      r.GetArgs(),
		CallID:    r.GetCallId(),
		Session:   r.GetSession(),
		Timeout:   Milliseconds(r.GetTimeoutMs()),
		AGIN:      r.GetAginId(),
		Principal: r.GetAgentPrincipal(),
	}
}

// EnvelopeToProto translates an envelope.
func EnvelopeToProto(e surface.Envelope) *ahcpv1.CallResponse {
	return &ahcpv1.CallResponse{
		CommandId: text(e.CommandID),
		Ok:        &e.OK,
		Code:      string(e.Code),
		Output:    e.Output,
		Message:   text(e.Message),
		Retryable: e.Retryable,
		Details:   e.Details,
		CallId:    text(e.CallID),
		Replayed:  e.Replayed,
	}
}

// EnvelopeFromProto translates an envelope.
func EnvelopeFromProto(r *ahcpv1.CallResponse) surface.Envelope {
	return surface.Envelope{
		CommandID: r.GetCommandId(),
		OK:        r.GetOk(),
		Code:      surface.Code(r.GetCode()),
		Output:    r.GetOutput(),
		Message:   r.GetMessage(),
		Retryable: r.Retryable,
		Details:   r.GetDetails(),
		CallID:    r.GetCallId(),
		Replayed:  r.GetReplayed(),
	}
}

// ProgressToProto translates progress. Its message is cut to what a status line could show.
func ProgressToProto(p surface.Progress) *ahcpv1.Progress {
	return &ahcpv1.Progress{Done: p.Done, Total: p.Total, Message: text(p.Message[:min(len(p.Message), 1024)])}
}

// ProgressFromProto translates progress.
func ProgressFromProto(p *ahcpv1.Progress) surface.Progress {
	return surface.Progress{Done: p.GetDone(), Total: p.GetTotal(), Message: p.GetMessage()}
}

// Milliseconds converts a count that a caller sent. One that would overflow stays out of range instead of wrapping into it.
func Milliseconds(ms int64) time.Duration {
	const most = math.MaxInt64 / int64(time.Millisecond)
	return time.Duration(min(max(ms, -most), most)) * time.Millisecond
}

// CeilMilliseconds counts the milliseconds of d, rounding up.
func CeilMilliseconds(d time.Duration) int64 {
	if d%time.Millisecond > 0 {
		return d.Milliseconds() + 1
	}
	return d.Milliseconds()
}

// text makes s fit for a protobuf string, which must be UTF-8.
func text(s string) string {
	return strings.ToValidUTF8(s, "\uFFFD")
}
