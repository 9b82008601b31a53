package gateway_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/client"
	"github.com/ahcp-mesh/ahcp/executorkit"
	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/audit"
	"github.com/ahcp-mesh/ahcp/services/mesh"
	"github.com/ahcp-mesh/ahcp/services/mesh/meshtest"
	"github.com/ahcp-mesh/ahcp/surface"
)

var (
	must       = meshtest.Must
	eventually = meshtest.Eventually
)

// job tells a command of the lab how to behave.
type job struct {
	Value    jsontext.Value `json:"value,omitzero"`
	Password string         `json:"password,omitzero" jsonschema:"maxLength=64" jsonschema_extras:"x-secret=true"`
	// Hold waits until the test lets the call go, or the call ends.
	Hold bool `json:"hold,omitzero"`
	// Fail is a code, or "refuse", "error" or "panic".
	Fail string `json:"fail,omitzero"`
	// Steps is how many reports of progress it makes.
	Steps int `json:"steps,omitzero"`
	// Copy is returned as a new file.
	Copy *surface.File `json:"copy,omitzero"`
}

type report struct {
	Value    jsontext.Value `json:"value,omitzero"`
	Password string         `json:"password,omitzero" jsonschema_extras:"x-secret=true"`
	Run      int            `json:"run"`
	Session  string         `json:"session"`
	File     *surface.File  `json:"file,omitzero"`
}

// lab is a surface whose commands differ only in what they declare, and that remembers what really ran.
type lab struct {
	mu        sync.Mutex
	runs      []executorkit.Call
	cancelled int
	// release lets one held call go for each value, and all when it is closed.
	release chan struct{}
}

func newLab() *lab { return &lab{release: make(chan struct{})} }

func (l *lab) executor(t testing.TB, title string) executorkit.Executor {
	t.Helper()
	command := func(id string, sensitivity surface.Sensitivity, sideEffects ...string) executorkit.Command {
		spec := executorkit.Spec{ID: id, Title: title, HumanPath: "Menu → " + id, Sensitivity: sensitivity, SideEffects: sideEffects}
		return executorkit.Define(spec, l.run)
	}
	executor, err := executorkit.New(executorkit.Surface{Software: "Lab", Vendor: "ahcp", Commands: []executorkit.Command{
		command("lab.read", surface.Low),
		command("lab.write", surface.Operator, "disk"),
		command("lab.reveal", surface.High),
		command("lab.erase", surface.High, "disk"),
	}})
	must(t, err)
	return executor
}

func (l *lab) run(ctx context.Context, call executorkit.Call, in job) (report, error) {
	if in.Fail == "refuse" {
		return report{}, executorkit.Refuse(surface.Errorf(surface.SSRFBlocked, "refused"))
	}
	l.mu.Lock()
	l.runs = append(l.runs, call)
	out := report{Value: in.Value, Password: in.Password, Run: len(l.runs), Session: call.Session.Agent + "/" + call.Session.Name}
	l.mu.Unlock()
	for step := range in.Steps {
		call.Progress(executorkit.Progress{Done: float64(step + 1), Total: float64(in.Steps), Message: "working"})
	}
	if in.Hold {
		select {
		case <-l.release:
		case <-ctx.Done():
			l.mu.Lock()
			defer l.mu.Unlock()
			l.cancelled++
			return report{}, ctx.Err()
		}
	}
	switch in.Fail {
	case "":
	case "panic":
		panic("at 10.9.8.7")
	case "error":
		return report{}, errors.New("dial 10.9.8.7")
	default:
		return report{}, surface.Errorf(surface.Code(in.Fail), "the software refused %s", in.Password).With("echo", in.Password)
	}
	if in.Copy == nil {
		return out, nil
	}
	content, err := call.Open(ctx, *in.Copy)
	if err != nil {
		return report{}, err
	}
	defer content.Close()
	file, err := call.Save(ctx, "copy-"+in.Copy.Name, in.Copy.MediaType, content)
	out.File = &file
	return out, err
}

func (l *lab) ran() []executorkit.Call {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.runs)
}

func (l *lab) awaitRuns(t *testing.T, n int) {
	t.Helper()
	eventually(t, "the executor has the calls", func() bool { return len(l.ran()) >= n })
}

func (l *lab) awaitCancelled(t *testing.T, n int) {
	t.Helper()
	eventually(t, "the cancellation reaches the executor", func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		return l.cancelled == n
	})
}

func (l *lab) wantRuns(t *testing.T, n int) {
	t.Helper()
	if runs := l.ran(); len(runs) != n {
		t.Fatalf("%d calls ran, want %d: %+v", len(runs), n, runs)
	}
}

// startLab starts a host that serves a new lab.
func startLab(t testing.TB, config mesh.Config) (*meshtest.Host, *lab) {
	t.Helper()
	l := newLab()
	config.Executors = []executorkit.Executor{l.executor(t, "Do a job")}
	return meshtest.Start(t, config), l
}

func request(commandID, args, callID string) surface.Request {
	return surface.Request{CommandID: commandID, Args: []byte(args), CallID: callID}
}

// want ends the test unless an envelope has a code, and holds each of the texts.
func want(t *testing.T, got surface.Envelope, code surface.Code, texts ...string) surface.Envelope {
	t.Helper()
	whole := string(got.JSON())
	if got.Code != code || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(whole, text) }) {
		t.Fatalf("want %s with %q, got %.2000s", code, texts, whole)
	}
	return got
}

func envelopeOf(t *testing.T, response meshtest.Response) (envelope surface.Envelope) {
	t.Helper()
	if err := json.Unmarshal([]byte(response.Body), &envelope); err != nil || response.Status != envelope.Code.HTTPStatus() {
		t.Fatalf("not an envelope with its status: %+v", response)
	}
	return envelope
}

// inBackground makes a call, and gives its envelope when it ends.
func inBackground(ctx context.Context, c *client.Client, r surface.Request) <-chan surface.Envelope {
	done := make(chan surface.Envelope, 1)
	go func() { done <- c.Call(ctx, r) }()
	return done
}

func setPolicy(t *testing.T, h *meshtest.Host, document string) {
	t.Helper()
	_, err := ahcpv1.NewPolicyServiceClient(h.Admin.Conn()).SetPolicy(t.Context(), &ahcpv1.SetPolicyRequest{Document: document})
	must(t, err)
}

// export returns the whole audit trail as JSON Lines.
func export(t *testing.T, admin *client.Client) []byte {
	t.Helper()
	stream, err := ahcpv1.NewAuditServiceClient(admin.Conn()).StreamEvents(t.Context(), &ahcpv1.StreamEventsRequest{})
	must(t, err)
	var lines []byte
	for {
		response, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return lines
		}
		must(t, err)
		lines = append(lines, response.GetLines()...)
	}
}

// events returns the audit events whose type matches a glob, oldest first.
func events(t *testing.T, admin *client.Client, typeGlob string) (found []audit.Event) {
	t.Helper()
	for text := range bytes.Lines(export(t, admin)) {
		line, err := audit.ParseLine(text)
		must(t, err)
		if surface.Match(typeGlob, line.Type) {
			found = append(found, line.Event)
		}
	}
	return found
}
