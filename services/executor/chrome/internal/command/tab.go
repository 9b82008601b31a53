package command

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/surface"
)

// InTab is embedded in the arguments of a command on one tab. Without an id it means the current tab.
type InTab struct {
	TabID string `json:"tab_id,omitzero"`
}

func (in InTab) tab() string { return in.TabID }

type onTab interface{ tab() string }

// TabCall is a call with its tab.
type TabCall struct {
	Call
	Tab *browser.Tab
}

// OnTab makes a command that has its tab to itself: calls on one tab run in order.
func OnTab[In onTab, Out any](spec executorkit.Spec, run func(context.Context, TabCall, In) (Out, error)) Command {
	spec.Errors = withCodes(spec.Errors, surface.NotFound)
	return Define(spec, func(ctx context.Context, call Call, in In) (out Out, err error) {
		t, err := call.Browser.Tab(ctx, in.tab())
		if err != nil {
			return out, err
		}
		return InTurn(ctx, t, func(ctx context.Context) (Out, error) { return run(ctx, TabCall{Call: call, Tab: t}, in) })
	})
}

// OnPage is OnTab for a command that needs a web page that can answer.
func OnPage[In onTab, Out any](spec executorkit.Spec, run func(context.Context, TabCall, In) (Out, error)) Command {
	spec.Errors = withCodes(spec.Errors, surface.DOMFailed, surface.PermissionDenied)
	return OnTab(spec, func(ctx context.Context, call TabCall, in In) (out Out, err error) {
		if err := errors.Join(call.Tab.Revive(ctx), call.Tab.RefuseIfDialog()); err != nil {
			return out, err
		}
		top, err := call.Tab.Document(ctx)
		if err == nil {
			err = top.RefuseIfPrivileged()
		}
		if err != nil {
			return out, err
		}
		return run(ctx, call, in)
	})
}

// InTurn runs a function in a tab's turn, and masks the concealed secrets in what comes back.
func InTurn[Out any](ctx context.Context, t *browser.Tab, run func(context.Context) (Out, error)) (out Out, err error) {
	ctx, done, err := t.Turn(ctx)
	if err != nil {
		return out, executorkit.Refuse(err)
	}
	defer done()
	out, err = run(ctx)
	if dialog := t.Dialog(); dialog != nil && errors.Is(err, browser.ErrDialog) {
		err = dialog.InTheWay()
	}
	if !t.Browser.HasSecrets() {
		return out, err
	}
	if failure, ok := errors.AsType[*surface.Error](err); ok {
		if message := t.Browser.Mask(failure.Message); message != failure.Message {
			failure.Message, failure.Details = message, nil
		}
	}
	if err != nil {
		return out, err
	}
	return Masked(t.Browser, out)
}

// Masked returns an output with the browser's concealed secrets replaced in all its strings.
func Masked[Out any](b *browser.Browser, out Out) (masked Out, err error) {
	if !b.HasSecrets() {
		return out, nil
	}
	encoded, err := json.Marshal(out, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return masked, err
	}
	var rewritten bytes.Buffer
	decoder, encoder := jsontext.NewDecoder(bytes.NewReader(encoded)), jsontext.NewEncoder(&rewritten)
	for {
		token, err := decoder.ReadToken()
		if errors.Is(err, io.EOF) {
			err = json.Unmarshal(rewritten.Bytes(), &masked)
			return masked, err
		} else if err != nil {
			return masked, err
		}
		kind, length := decoder.StackIndex(decoder.StackDepth())
		isName := kind == '{' && length%2 == 1
		if token.Kind() == '"' && !isName && decoder.StackPointer() != "/file/data" {
			token = jsontext.String(b.Mask(token.String()))
		}
		if err := encoder.WriteToken(token); err != nil {
			return masked, err
		}
	}
}
