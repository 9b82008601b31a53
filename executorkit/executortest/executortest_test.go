package executortest_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/executorkit/executortest"
)

func subject(t *testing.T, change func(executorkit.Executor)) executortest.Subject {
	type nothing struct{}
	executor, err := executorkit.New(executorkit.Surface{Commands: []executorkit.Command{
		executorkit.Define(executorkit.Spec{ID: "t.quick"},
			func(context.Context, executorkit.Call, nothing) (nothing, error) { return nothing{}, nil }),
		executorkit.Define(executorkit.Spec{ID: "t.slow"}, func(ctx context.Context, _ executorkit.Call, _ nothing) (nothing, error) {
			<-ctx.Done()
			return nothing{}, ctx.Err()
		}),
	}})
	if err != nil {
		t.Fatal(err)
	}
	change(executor)
	return executortest.Subject{
		Serve: executortest.InProcess(executor), Quick: executortest.Call{Command: "t.quick"}, Slow: executortest.Call{Command: "t.slow"},
	}
}

func TestTheGoSDKKeepsEveryRule(t *testing.T) {
	for _, result := range executortest.Check(t.Context(), subject(t, func(executorkit.Executor) {})) {
		if result.Outcome != executortest.Passed {
			t.Errorf("%+v", result)
		}
	}
}

func TestABrokenExecutorFailsTheRuleThatItBreaks(t *testing.T) {
	giving := func(id, output string) func(executorkit.Executor) {
		return func(e executorkit.Executor) {
			e.Handlers[id] = func(ctx context.Context, _ executorkit.Call, _ jsontext.Value) (jsontext.Value, error) {
				if id == "t.slow" {
					<-ctx.Done()
				}
				return jsontext.Value(output), nil
			}
		}
	}
	wrongToken, silent := subject(t, func(executorkit.Executor) {}), executortest.Subject{Patience: 50 * time.Millisecond}
	serve := wrongToken.Serve
	wrongToken.Serve = func(ctx context.Context, addr, _ string) error { return serve(ctx, addr, "another") }
	silent.Serve = func(ctx context.Context, _, _ string) error { <-ctx.Done(); return nil }
	for reason, broken := range map[string]executortest.Subject{
		"breaks its schema":       subject(t, giving("t.quick", `{"extra": 1}`)),
		"is not JSON":             subject(t, giving("t.quick", `{`)),
		"the code ahcp.timeout":   subject(t, giving("t.slow", `{}`)),
		"which its package lacks": subject(t, giving("t.hidden", `{}`)),
		"bearer token":            wrongToken,
		"nothing came":            silent,
	} {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			results := executortest.Check(t.Context(), broken)
			if !slices.ContainsFunc(results, func(r executortest.Result) bool {
				return r.Outcome == executortest.Failed && strings.Contains(r.Reason, reason)
			}) {
				t.Errorf("%+v", results)
			}
		})
	}
}
