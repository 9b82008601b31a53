package browser

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/runtime"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/protocol"
)

// logLength is how many console messages and how many requests a tab remembers.
const logLength = 1000

// ConsoleMessage is one line of a tab's console.
type ConsoleMessage struct {
	Time   time.Time `json:"time"`
	Level  string    `json:"level" jsonschema:"enum=debug,enum=info,enum=warning,enum=error"`
	Text   string    `json:"text"`
	Source string    `json:"source,omitzero"`
}

func (t *Tab) watchConsole(s *protocol.Session) {
	say := func(kind, text, address string, line int64) {
		if t.main.privileged() {
			return
		}
		level := "info"
		switch kind {
		case "error", "assert":
			level = "error"
		case "warning":
			level = kind
		case "debug", "verbose":
			level = "debug"
		}
		if address != "" {
			address = fmt.Sprintf("%s:%d", clip(address), line+1)
		}
		t.console = appendBounded(t.console, ConsoleMessage{time.Now(), level, clip(t.Browser.Mask(text)), address})
	}
	on(t, s, runtime.ConsoleAPICalled, func(e runtime.EventConsoleAPICalled) {
		words := make([]string, len(e.Args))
		for i, argument := range e.Args {
			words[i] = Describe(argument)
		}
		caller := new(runtime.CallFrame)
		if e.StackTrace != nil && len(e.StackTrace.CallFrames) > 0 {
			caller = e.StackTrace.CallFrames[0]
		}
		say(string(e.Type), strings.Join(words, " "), caller.URL, caller.LineNumber)
	})
	on(t, s, runtime.ExceptionThrown, func(e runtime.EventExceptionThrown) {
		thrown := e.ExceptionDetails
		say("error", thrown.Text+" "+Describe(thrown.Exception), thrown.URL, thrown.LineNumber)
	})
	on(t, s, log.EntryAdded, func(e log.EventEntryAdded) { say(string(e.Entry.Level), e.Entry.Text, e.Entry.URL, e.Entry.LineNumber) })
	protocol.Post(s, log.Enable, cdp.Empty{})
}

// Describe writes a script's value as the console shows it.
func Describe(value *runtime.RemoteObject) string {
	var text string
	switch {
	case value == nil:
		return ""
	case value.Type == runtime.RemoteObjectTypeString && json.Unmarshal(value.Value, &text, jsontext.AllowInvalidUTF8(true)) == nil:
		return text
	case value.Preview == nil || value.Subtype != "" && value.Subtype != runtime.RemoteObjectSubtypeArray:
		return cmp.Or(value.Description, string(value.Value), string(value.Subtype), string(value.Type))
	}
	var parts []string
	for _, property := range value.Preview.Properties {
		if value.Subtype == runtime.RemoteObjectSubtypeArray {
			parts = append(parts, property.Value)
		} else {
			parts = append(parts, property.Name+": "+property.Value)
		}
	}
	if value.Preview.Overflow {
		parts = append(parts, "…")
	}
	if value.Subtype == runtime.RemoteObjectSubtypeArray {
		return "[" + strings.Join(parts, ", ") + "]"
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

// Console returns the tab's latest console messages, oldest first.
func (t *Tab) Console() []ConsoleMessage {
	return read(t, func() []ConsoleMessage { return slices.Clone(t.console) })
}

func appendBounded[T any](list []T, item T) []T {
	return append(list[max(0, len(list)+1-logLength):], item)
}
