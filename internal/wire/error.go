package wire

import (
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/surface"
)

// pairs matches AHCP codes with gRPC codes. In either direction the first match wins.
var pairs = [...]struct {
	ahcp surface.Code
	grpc codes.Code
}{
	{surface.InvalidArgument, codes.InvalidArgument},
	{surface.Unauthenticated, codes.Unauthenticated},
	{surface.PermissionDenied, codes.PermissionDenied},
	{surface.SSRFBlocked, codes.PermissionDenied},
	{surface.NotFound, codes.NotFound},
	{surface.NotFound, codes.Unimplemented},
	{surface.Conflict, codes.Aborted},
	{surface.TooLarge, codes.ResourceExhausted},
	{surface.RateLimited, codes.ResourceExhausted},
	{surface.ApprovalRequired, codes.FailedPrecondition},
	{surface.Unavailable, codes.Unavailable},
	{surface.Timeout, codes.DeadlineExceeded},
	{surface.Timeout, codes.Canceled},
}

// FailureToProto translates an error.
func FailureToProto(err *surface.Error) *ahcpv1.Failure {
	return &ahcpv1.Failure{Code: text(string(err.Code)), Message: text(err.Message), Details: err.EncodeDetails()}
}

// FailureFromProto translates an error.
func FailureFromProto(f *ahcpv1.Failure) *surface.Error {
	err := surface.Errorf(surface.Code(f.GetCode()), "%s", f.GetMessage())
	err.Details = surface.DecodeDetails(f.GetDetails())
	return err
}

// Public returns what a caller may see of err, and reports whether that is all of it.
// When it is not, the cause belongs in the log.
func Public(err error) (public *surface.Error, whole bool) {
	if failure, ok := errors.AsType[*surface.Error](err); ok {
		return failure, true
	}
	if errors.Is(err, context.DeadlineExceeded) || status.Code(err) == codes.DeadlineExceeded {
		return surface.Errorf(surface.Timeout, "the deadline passed"), true
	}
	if errors.Is(err, context.Canceled) || status.Code(err) == codes.Canceled {
		return surface.Errorf(surface.Timeout, "the call was cancelled"), true
	}
	return surface.Errorf(surface.Internal, "an internal error occurred; its cause is in the log, which an operator can read"), false
}

// ToStatus turns an AHCP error into the gRPC error that carries it.
func ToStatus(err *surface.Error) error {
	code := codes.Internal
	for _, pair := range pairs {
		if pair.ahcp == err.Code {
			code = pair.grpc
			break
		}
	}
	plain := status.New(code, text(err.Message))
	if detailed, failed := plain.WithDetails(FailureToProto(err)); failed == nil {
		return detailed.Err()
	}
	return plain.Err()
}

// FromStatus returns the AHCP error that a gRPC error carries, or the nearest to it.
func FromStatus(err error) *surface.Error {
	s := status.Convert(err)
	for _, detail := range s.Details() {
		if failure, ok := detail.(*ahcpv1.Failure); ok {
			return FailureFromProto(failure)
		}
	}
	for _, pair := range pairs {
		if pair.grpc == s.Code() {
			return surface.Errorf(pair.ahcp, "%s", s.Message())
		}
	}
	return surface.Errorf(surface.Internal, "%s", s.Message())
}

// StatusError is an error that is already a gRPC error.
type StatusError interface {
	error
	GRPCStatus() *status.Status
}

// FromHost reports whether a gRPC error is a host's answer, and not the transport's.
func FromHost(err error) bool {
	return len(status.Convert(err).Details()) > 0
}
