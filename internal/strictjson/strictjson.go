// Package strictjson reads JSON so that every reader of the same bytes sees the same value: it refuses
// duplicate keys and invalid UTF-8, keeps every digit of a number, and bounds what parsing can cost.
package strictjson

import (
	"bytes"
	jsonv1 "encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// The limits on any JSON value. Schema validation does exact arithmetic, whose cost grows with a number's exponent.
const (
	MaxDepth        = 128
	MaxNumberLength = 256
	MaxExponent     = 400
)

// Number is a JSON number as it was written.
type Number = jsonv1.Number

// Error says where and why a text is refused. It never quotes a value, which might be a secret.
type Error struct {
	// Pointer is the JSON pointer of the place.
	Pointer string
	// Offset counts the bytes before the place.
	Offset int64
	// Reason is the cause, for a person.
	Reason string
	// PastLimit is true when the text is JSON but passes a limit.
	PastLimit bool
}

func (e *Error) Error() string {
	if e.Pointer == "" {
		return e.Reason
	}
	return e.Reason + " at " + e.Pointer
}

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

// Decode reads one JSON value as nil, bool, string, Number, []any or map[string]any. Its errors are of type *Error.
func Decode(text []byte) (any, error) {
	dec := decoders.Get().(*jsontext.Decoder)
	defer decoders.Put(dec)
	dec.Reset(bytes.NewBuffer(text))

	value, err := readValue(dec)
	if err != nil {
		return nil, describe(err, dec)
	}
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, &Error{Offset: dec.InputOffset(), Reason: "more text follows the JSON value"}
	}
	return value, nil
}

func readValue(dec *jsontext.Decoder) (any, error) {
	token, err := dec.ReadToken()
	if err != nil {
		return nil, err
	}
	if dec.StackDepth() > MaxDepth {
		return nil, &Error{Offset: dec.InputOffset(), Reason: fmt.Sprintf("nested more than %d levels deep", MaxDepth), PastLimit: true}
	}
	switch token.Kind() {
	case '{':
		return readObject(dec)
	case '[':
		return readArray(dec)
	case '"':
		return token.String(), nil
	case '0':
		return checkNumber(token.String(), dec)
	case 't', 'f':
		return token.Bool(), nil
	default:
		return nil, nil
	}
}

func readObject(dec *jsontext.Decoder) (any, error) {
	object := map[string]any{}
	for {
		token, err := dec.ReadToken()
		if err != nil || token.Kind() == '}' {
			return object, err
		}
		key := token.String()
		if object[key], err = readValue(dec); err != nil {
			return nil, err
		}
	}
}

func readArray(dec *jsontext.Decoder) (any, error) {
	array := []any{}
	for dec.PeekKind() != ']' {
		item, err := readValue(dec)
		if err != nil {
			return nil, err
		}
		array = append(array, item)
	}
	_, err := dec.ReadToken()
	return array, err
}

func checkNumber(literal string, dec *jsontext.Decoder) (any, error) {
	reason := ""
	if len(literal) > MaxNumberLength {
		reason = fmt.Sprintf("a number is longer than %d characters", MaxNumberLength)
	} else if at := bytes.IndexAny([]byte(literal), "eE"); at >= 0 {
		if exponent, err := strconv.Atoi(literal[at+1:]); err != nil || exponent > MaxExponent || exponent < -MaxExponent {
			reason = fmt.Sprintf("a number's exponent is beyond ±%d", MaxExponent)
		}
	}
	if reason != "" {
		return nil, &Error{Pointer: string(dec.StackPointer()), Offset: dec.InputOffset(), Reason: reason, PastLimit: true}
	}
	return Number(literal), nil
}

func describe(err error, dec *jsontext.Decoder) *Error {
	if own, ok := errors.AsType[*Error](err); ok {
		return own
	}
	described := &Error{Offset: dec.InputOffset(), Reason: "the JSON text ends too early"}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		described.Pointer, described.Offset = string(syntax.JSONPointer), syntax.ByteOffset
		switch {
		case errors.Is(err, jsontext.ErrDuplicateName):
			described.Reason = "duplicate key"
		case !errors.Is(err, io.ErrUnexpectedEOF):
			described.Reason = fmt.Sprintf("invalid JSON after byte %d", syntax.ByteOffset)
		}
	}
	return described
}
