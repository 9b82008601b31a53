package driver

import (
	"context"
	"errors"

	"github.com/chromedp/cdproto/runtime"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/protocol"
	"github.com/ahcp-mesh/ahcp/surface"
)

// Evaluated is a script's value and what the script caused.
type Evaluated struct {
	Value jsontext.Value `json:"value"`
	browser.Outcome
}

// Evaluate runs a script among the page's own, as the console does, and awaits its value. It runs at the top, or in
// the frame that an element is or is in.
func Evaluate(ctx context.Context, t *browser.Tab, frame Element, expression string) (out Evaluated, err error) {
	var d *browser.Document
	var world *runtime.ExecutionContextDescription
	err = inspect(ctx, t, frame, func(holder *browser.Document, where locator) error {
		if d, err = documentAt(ctx, holder, where); err != nil {
			return err
		}
		// The world is named by its id from here on, so a navigation cannot put a privileged page in its place.
		if world, err = d.PageWorld(); err != nil {
			return err
		}
		return errors.Join(d.RefuseIfPrivileged(), t.RefuseIfErrorPage())
	})
	if err == nil {
		err = allowScript(d, world.Origin)
	}
	if err != nil {
		return out, err
	}

	w := t.Watch()
	defer w.Close()
	out.Value, err = run(ctx, d, world, expression)
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		browser.StopScript(d.Session)
	}
	if err == nil {
		err = w.Settle(ctx)
	}
	if out.Value == nil {
		out.Value = jsontext.Value("null")
	}
	out.Outcome, err = w.Outcome(ctx, err)
	return out, err
}

// documentAt is the document in an element that is a frame, and otherwise the one that holds the element.
func documentAt(ctx context.Context, holder *browser.Document, where locator) (*browser.Document, error) {
	if where == (locator{}) {
		return holder, nil
	}
	if err := adoptFrames(ctx, holder); err != nil {
		return nil, err
	}
	found, err := call[aimed](ctx, holder, "locate", where)
	if err != nil || found.Frame == "" {
		return holder, err
	}
	if inner := childDocument(holder, found.Frame); inner != nil {
		return inner, nil
	}
	return nil, browser.ErrNavigated
}

func run(ctx context.Context, d *browser.Document, world *runtime.ExecutionContextDescription, expression string) (jsontext.Value, error) {
	const group = "ahcp-evaluate"
	deep := &runtime.SerializationOptions{Serialization: runtime.SerializationOptionsSerializationDeep, MaxDepth: new(int64(deepest))}
	// The console's mode allows await at the top, and declaring a name again. It does not await the last value.
	evaluated, err := protocol.Call(ctx, d.Session, runtime.Evaluate, runtime.EvaluateParams{
		Expression: expression, UniqueContextID: world.UniqueID, ObjectGroup: group, SerializationOptions: deep,
		ReplMode: new(true), UserGesture: new(true),
	})
	value, thrown := evaluated.Result, evaluated.ExceptionDetails
	if err == nil && value.ObjectID != "" {
		defer protocol.Post(d.Session, runtime.ReleaseObjectGroup, runtime.ReleaseObjectGroupParams{ObjectGroup: group})
	}
	// A promise is awaited, and one of the browser's own objects, such as a DOMRect, is asked for its JSON.
	if err == nil && thrown == nil && value.Type == runtime.RemoteObjectTypeObject && value.ObjectID != "" && isOpaque(value) {
		var awaited runtime.CallFunctionOnResult
		awaited, err = protocol.Call(ctx, d.Session, runtime.CallFunctionOn, runtime.CallFunctionOnParams{
			FunctionDeclaration: "x => x.toJSON?.() ?? x", UniqueContextID: world.UniqueID,
			Arguments:   []*runtime.CallArgument{{ObjectID: value.ObjectID}},
			ObjectGroup: group, AwaitPromise: new(true), SerializationOptions: deep,
		})
		value, thrown = awaited.Result, awaited.ExceptionDetails
	}
	if message, refused := protocol.Refusal(err); refused {
		return nil, surface.Errorf(surface.CommandFailed, "the script did not give a value, and may have run in part: %s", message)
	}
	switch {
	case err != nil:
		return nil, err
	case thrown != nil:
		return nil, surface.Errorf(surface.CommandFailed, "the script threw: %.2000s", browser.Describe(thrown.Exception))
	}
	return plainJSON(value)
}
