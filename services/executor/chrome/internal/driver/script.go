// Package driver reads web pages and acts on them as a person would.
//
// The work is split between a script in each document's isolated world, which sees the page and judges it, and this
// package, which sends real input, joins frames together and finds out what no script can see.
// Every function here expects its caller to have the tab's turn.
package driver

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/chromedp/cdproto/runtime"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/protocol"
)

//go:embed script/*.js
var modules embed.FS

var (
	importLine = regexp.MustCompile(`(?m)^import [^;]*"\./(\w+\.js)";$`)
	// What is dropped: every document has to parse the rest.
	moduleSyntax = regexp.MustCompile(`(?m)^import [^;]*;\n|^export |^ */\*\*(?:[^*]|\*[^/])*\*/\n|^ *//.*\n`)
)

// Script is what runs at the start of every document. Chrome injects only classic scripts, so the modules are joined
// into one scope, each after those it imports. Their top-level names must differ.
func Script() string {
	var joined strings.Builder
	added := map[string]bool{}
	var add func(name string)
	add = func(name string) {
		if added[name] {
			return
		}
		added[name] = true
		source, err := modules.ReadFile("script/" + name)
		if err != nil {
			panic(err) // The type check refuses an import that is not there.
		}
		for _, imported := range importLine.FindAllSubmatch(source, -1) {
			add(string(imported[1]))
		}
		joined.Write(moduleSyntax.ReplaceAll(source, nil))
	}
	add("members.js")
	add("main.js")
	return "(() => {\n\"use strict\";\n" + unhideMembers(joined.String()) + "})();"
}

// problem is the script's account of why something cannot be done.
type problem struct {
	message string
	kind    string
}

// The kinds of problem. Those that are passing or absent are worth another try.
const (
	lasting   = "lasting"
	passing   = "passing"
	absent    = "absent"
	invalid   = "invalid"
	excessive = "excessive"
)

func (p *problem) Error() string { return p.message }

func kindOf(err error) string {
	if p, ok := errors.AsType[*problem](err); ok {
		return p.kind
	}
	return ""
}

// none is the argument or result of a call that has none.
type none struct{}

// answer is a call to the script that is under way.
type answer[T any] struct {
	document *browser.Document
	reply    protocol.Reply[runtime.CallFunctionOnResult]
	err      error
}

// call runs one of the functions that script/main.js lists.
func call[T any](ctx context.Context, d *browser.Document, name string, argument any) (T, error) {
	if ctx.Err() != nil {
		return *new(T), context.Cause(ctx)
	}
	return ask[T](d, name, argument).wait(ctx)
}

// ask is call without the wait.
func ask[T any](d *browser.Document, name string, argument any) answer[T] {
	encoded, err := json.Marshal(argument)
	if err != nil {
		return answer[T]{err: err}
	}
	return answer[T]{document: d, reply: protocol.Send(d.Session, runtime.CallFunctionOn, callParams(d, name, encoded))}
}

// tell calls a function without an argument, whose answer nobody reads.
func tell(d *browser.Document, name string) {
	protocol.Post(d.Session, runtime.CallFunctionOn, callParams(d, name, jsontext.Value("{}")))
}

func callParams(d *browser.Document, name string, argument jsontext.Value) runtime.CallFunctionOnParams {
	return runtime.CallFunctionOnParams{
		FunctionDeclaration: "ahcp.call",
		UniqueContextID:     d.World.UniqueID,
		Arguments:           []*runtime.CallArgument{{Value: jsontext.Value(`"` + name + `"`)}, {Value: argument}},
		ReturnByValue:       new(true),
		AwaitPromise:        new(true),
	}
}

func (a answer[T]) wait(ctx context.Context) (T, error) {
	var result struct {
		Value   T      `json:"value"`
		Problem string `json:"problem"`
		Kind    string `json:"kind"`
		Refs    int    `json:"refs"`
	}
	if a.err != nil {
		return result.Value, a.err
	}
	reply, err := a.reply.Wait(ctx)
	if err != nil {
		return result.Value, inDocument(a.document, err)
	}
	if thrown := reply.ExceptionDetails; thrown != nil {
		return result.Value, fmt.Errorf("the page script failed: %s", browser.Describe(thrown.Exception))
	}
	if err := json.Unmarshal(reply.Result.Value, &result, jsontext.AllowInvalidUTF8(true)); err != nil {
		return result.Value, fmt.Errorf("decoding the page script's answer: %w", err)
	}
	refs := refsOf(a.document)
	refs.grow(a.document.Tab.Browser, result.Refs)
	if result.Problem != "" {
		return result.Value, &problem{refs.publish(result.Problem), result.Kind}
	}
	return result.Value, nil
}

// inDocument reads the failure of a command that was addressed to a document. Chrome has many ways to say that it has gone.
func inDocument(d *browser.Document, err error) error {
	_, refused := protocol.Refusal(err)
	if refused || errors.Is(err, protocol.ErrDetached) && d.Tab.Session.Err() == nil {
		return fmt.Errorf("%w: %s", browser.ErrNavigated, err.Error())
	}
	return err
}
