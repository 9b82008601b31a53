package surface

import (
	"errors"
	"fmt"
)

// Error is a failure that a caller may see. Any other error is reported as Internal and shown only in the log.
type Error struct {
	Code Code
	// Message says what happened and what to do next. It names no internal address and quotes no secret.
	Message string
	// Details holds facts for programs.
	Details map[string]any
	// Retryable is true when the same call may be sent again.
	Retryable bool
}

// Errorf makes an Error that is retryable if its code is.
func Errorf(code Code, format string, args ...any) *Error {
	info, _ := code.Info()
	return &Error{Code: code, Message: fmt.Sprintf(format, args...), Retryable: info.Retryable}
}

// With adds one detail and returns e.
func (e *Error) With(key string, value any) *Error {
	if e.Details == nil {
		e.Details = map[string]any{}
	}
	e.Details[key] = value
	return e
}

func (e *Error) Error() string {
	return string(e.Code) + ": " + e.Message
}

// CodeOf returns OK for nil, the code of an Error in err's chain, or else Internal.
func CodeOf(err error) Code {
	if err == nil {
		return OK
	}
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure.Code
	}
	return Internal
}
