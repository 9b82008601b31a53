package strictjson

import (
	"errors"
	"strings"
	"testing"
)

func TestWhatReadersCouldDisagreeOnIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		`{"a":1,"a":2}`:              "duplicate key at /a",
		`{"a":[{"b":1,"\u0062":2}]}`: "duplicate key at /a/0/b",
		`{"a":"` + "\xff" + `"}`:     "invalid JSON",
		`{"a":"\ud800"}`:             "invalid JSON",
		`{"a":1} {"a":2}`:            "more text follows",
		`{"a":[1,`:                   "ends too early",
		`{"a":[1,]}`:                 "invalid JSON",
		``:                           "ends too early",
		`{"password":hunter2}`:       "invalid JSON after byte 12 at /password",
	} {
		_, err := Decode([]byte(text))
		if refused, ok := errors.AsType[*Error](err); !ok || refused.PastLimit || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}

func TestEachLimitIsExact(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	for within, past := range map[string]string{
		nested(MaxDepth):                     nested(MaxDepth + 1),
		strings.Repeat("9", MaxNumberLength): strings.Repeat("9", MaxNumberLength+1),
		"1e400":                              "1e401",
		"1E-400":                             "1E-401",
		"1e+0400":                            "1e99999999999999999999",
	} {
		if _, err := Decode([]byte(within)); err != nil {
			t.Errorf("%.20s… gave %v", within, err)
		}
		_, err := Decode([]byte(past))
		if refused, ok := errors.AsType[*Error](err); !ok || !refused.PastLimit {
			t.Errorf("%.20s… gave %v", past, err)
		}
	}
}

func TestTheCanonicalFormIgnoresLayoutAndKeepsEveryDigit(t *testing.T) {
	value, err := Decode([]byte(`{ "z": [9007199254740993, 1.10, 1e2, null], "a": {"y": "\u0041<", "x": true} }`))
	if err != nil {
		t.Fatal(err)
	}
	const want = `{"a":{"x":true,"y":"A<"},"z":[9007199254740993,1.10,1e2,null]}`
	if got, err := Encode(value); err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}
