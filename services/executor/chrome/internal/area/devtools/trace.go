package devtools

import (
	"context"
	"sync"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/tracing"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/command"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/protocol"
	"github.com/ahcp-mesh/ahcp/surface"
)

func traceCommand() command.Command {
	return command.Define(executorkit.Spec{
		ID:          "chrome.devtools.trace",
		Title:       "Record a performance trace",
		Description: "start begins to record the whole browser. stop returns the trace, which the Performance panel and Perfetto open.",
		HumanPath:   "Developer tools → Performance → Record → Stop → Save trace",
		SideEffects: []string{"browser"},
		Sensitivity: surface.High, // A trace holds response headers and every address, of every tab.
		Errors:      []surface.Code{surface.CommandFailed},
	}, trace)
}

type traceArgs struct {
	Action string `json:"action" jsonschema:"enum=start,enum=stop"`
}

type traceOutput struct {
	Recording bool          `json:"recording"`
	File      *surface.File `json:"file,omitzero"`
	Truncated bool          `json:"truncated,omitzero" jsonschema_description:"The buffer filled up before stop."`
}

type recorder struct {
	mu        sync.Mutex
	recording bool
}

func trace(ctx context.Context, call command.Call, in traceArgs) (traceOutput, error) {
	r := browser.Attached[recorder](&call.Browser.Attachments)
	r.mu.Lock()
	defer r.mu.Unlock()
	switch start := in.Action == "start"; {
	case start && r.recording:
		return traceOutput{}, command.Refuse(surface.CommandFailed, "a trace is being recorded already: stop it first")
	case !start && !r.recording:
		return traceOutput{}, command.Refuse(surface.CommandFailed, "no trace is being recorded: start one first")
	case !start:
		r.recording = false
		return stopTrace(ctx, call)
	}
	const bufferKB = 100 << 10
	err := protocol.Do(ctx, call.Browser.Root(), tracing.Start, tracing.StartParams{
		TransferMode: tracing.StartTransferModeReturnAsStream,
		TraceConfig: &tracing.TraceConfig{TraceBufferSizeInKb: bufferKB, ExcludedCategories: []string{"*"}, IncludedCategories: []string{
			"devtools.timeline", "disabled-by-default-devtools.timeline", "disabled-by-default-devtools.timeline.frame",
			"disabled-by-default-v8.cpu_profiler", "v8.execute", "blink.user_timing", "loading", "latencyInfo",
		}},
	})
	r.recording = err == nil
	return traceOutput{Recording: r.recording}, err
}

func stopTrace(ctx context.Context, call command.Call) (traceOutput, error) {
	root := call.Browser.Root()
	complete := make(chan tracing.EventTracingComplete, 1)
	defer protocol.On(root, tracing.TracingComplete, func(e tracing.EventTracingComplete) {
		select {
		case complete <- e:
		default:
		}
	})()
	if err := protocol.Do(ctx, root, tracing.End, cdp.Empty{}); err != nil {
		return traceOutput{}, err
	}
	select {
	case done := <-complete:
		stream := protocol.OpenStream(ctx, root, done.Stream)
		defer stream.Close()
		file, err := call.Save(ctx, "trace.json", "application/json", stream)
		return traceOutput{File: &file, Truncated: done.DataLossOccurred}, err
	case <-root.Done():
		return traceOutput{}, root.Err()
	case <-ctx.Done():
		return traceOutput{}, context.Cause(ctx)
	}
}
