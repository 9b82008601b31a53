package importer_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/cmd/ahcp/internal/importer"
	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/internal/netguard"
	"github.com/ahcp-mesh/ahcp/internal/strictjson"
	"github.com/ahcp-mesh/ahcp/internal/upstream"
	"github.com/ahcp-mesh/ahcp/services/executor/adapter"
	"github.com/ahcp-mesh/ahcp/surface"
)

// lab is an imported package with the adapter that serves it. Like a gateway, it checks arguments and output against the schemas.
type lab struct {
	t *testing.T
	*importer.Result
	pkg      *surface.Package
	config   adapter.Config
	executor executorkit.Executor
	session  executorkit.Session
	log      *strings.Builder
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func serve(t *testing.T, description *importer.Description) lab {
	t.Helper()
	l := lab{t: t, Result: must(importer.Write(description, nil))(t), log: &strings.Builder{}}
	l.pkg, l.session = must(surface.Parse(l.Document))(t), executorkit.Session{Agent: "agent", Name: "default"}
	logger := slog.New(slog.NewTextHandler(l.log, nil))
	l.config = adapter.Config{Document: l.Document, Dir: t.TempDir(), Workspaces: t.TempDir(), Logger: logger}
	l.executor = must(adapter.New(l.config))(t)
	return l.as("default")
}

func reach(t *testing.T, connection surface.Connection) *upstream.Upstream {
	return must(upstream.New(connection, ".", netguard.New(netguard.Config{})))(t)
}

// as returns the lab of another session, which ends with the test.
func (l lab) as(session string) lab {
	l.session.Name = session
	l.t.Cleanup(func() { _ = l.executor.EndSession(context.Background(), l.session, true) })
	return l
}

func (l lab) command(id string) surface.Command {
	l.t.Helper()
	i := slices.IndexFunc(l.pkg.Commands, func(c surface.Command) bool { return c.ID == id })
	if i < 0 {
		l.t.Fatalf("there is no command %s among %v", id, ids(l.pkg))
	}
	return l.pkg.Commands[i]
}

func ids(p *surface.Package) (all []string) {
	for _, command := range p.Commands {
		all = append(all, command.ID)
	}
	return all
}

func (l lab) call(id, args string) (jsontext.Value, error) {
	l.t.Helper()
	violations := func(schema, value jsontext.Value) []surface.Violation {
		return must(surface.CompileSchema(schema))(l.t).Validate(must(strictjson.Decode(value))(l.t))
	}
	if found := violations(l.command(id).InputSchema, jsontext.Value(args)); found != nil {
		return nil, executorkit.Refuse(surface.Errorf(surface.InvalidArgument, "%v", found))
	}
	output, err := l.executor.Run(l.t.Context(), executorkit.Call{CommandID: id, Session: l.session}, jsontext.Value(args))
	if err == nil && violations(l.command(id).OutputSchema, output) != nil {
		l.t.Errorf("the output of %s breaks its schema: %s", id, output)
	}
	return output, err
}

// gives makes a call whose output must hold each of the texts.
func (l lab) gives(id, args string, texts ...string) string {
	l.t.Helper()
	output, err := l.call(id, args)
	if err != nil || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(string(output), text) }) {
		l.t.Errorf("%s %s\n gave %.1000s, %v\n want %s", id, args, output, err, texts)
	}
	return string(output)
}

// fails makes a call that must fail with a code, and returns its envelope as text.
func (l lab) fails(id, args string, code surface.Code, texts ...string) string {
	l.t.Helper()
	output, err := l.call(id, args)
	failure, _ := errors.AsType[*surface.Error](err)
	if failure == nil || failure.Code != code {
		l.t.Fatalf("%s %s gave %s, %v; want %s", id, args, output, err, code)
	}
	envelope := string(surface.Failure(id, "", failure).JSON())
	if slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(envelope, text) }) {
		l.t.Errorf("%s %s gave %s; want %s", id, args, envelope, texts)
	}
	return envelope
}

// traits checks a command's sensitivity, and whether it only reads.
func (l lab) traits(id string, sensitivity surface.Sensitivity, reads bool) {
	l.t.Helper()
	if got := l.pkg.Traits()[l.command(id).ID]; got.Sensitivity != sensitivity || (len(got.SideEffects) == 0) != reads {
		l.t.Errorf("%s is %+v; want %s, and only reading: %v", id, got, sensitivity, reads)
	}
}

func (l lab) lists(source, reason string) {
	l.t.Helper()
	if !slices.ContainsFunc(l.Unsupported,
		func(u importer.Unsupported) bool { return u.Source == source && strings.Contains(u.Reason, reason) }) {
		l.t.Errorf("%s is not unsupported because of %q: %v", source, reason, l.Unsupported)
	}
}
