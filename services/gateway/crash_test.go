package gateway_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/client"
	"github.com/ahcp-mesh/ahcp/executorkit"
	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/audit"
	"github.com/ahcp-mesh/ahcp/internal/home"
	"github.com/ahcp-mesh/ahcp/services/mesh"
	"github.com/ahcp-mesh/ahcp/surface"
)

// A host is killed at its first step, then a new one at its second, and so on until one gets through the whole story.
// The steps are the moments before and after each write of a record, an approval or the audit, and around each execution.
func TestAHostKilledAtAnyStepRunsNothingTwiceAndLosesNothingAcknowledged(t *testing.T) {
	if dir := os.Getenv("DOOMED_HOME"); dir != "" {
		serveDoomed(t, home.Dir(dir))
	}
	step := 1
	for killed := true; killed && !t.Failed(); step++ {
		t.Run(fmt.Sprint("step ", step), func(t *testing.T) {
			v := &victim{t: t, home: home.Dir(t.TempDir())}
			v.start(step)
			v.tellStory()
			killed = v.killed
		})
	}
	// Nine writes of records, one of the audit and two executions, each with two steps.
	if step <= 24 && !t.Failed() {
		t.Errorf("the story had only %d steps, so the kills are missing their marks", step)
	}
}

// fuse kills the process when it has burnt down.
type fuse struct {
	net.Conn
	left *atomic.Int32
	// awaited counts the writes whose acknowledgement is a step yet to come.
	awaited atomic.Int32
}

func (f *fuse) step() {
	if f.left.Add(-1) == 0 {
		self, _ := os.FindProcess(os.Getpid())
		_ = self.Kill()
		select {}
	}
}

func (f *fuse) Write(p []byte) (int, error) {
	for _, subject := range []string{"PUB $KV.ahcp_calls_", "PUB $KV.ahcp_approvals.", "PUB ahcp.audit."} {
		if bytes.Contains(p, []byte(subject)) {
			f.step()
			f.awaited.Add(1)
		}
	}
	return f.Conn.Write(p)
}

func (f *fuse) Read(p []byte) (int, error) {
	n, err := f.Conn.Read(p)
	if bytes.Contains(p[:n], []byte(`{"stream":`)) && f.awaited.Load() > 0 {
		f.awaited.Add(-1)
		f.step()
	}
	return n, err
}

// serveDoomed is the child process: a host whose executor notes each execution in a file.
func serveDoomed(t *testing.T, dir home.Dir) {
	f := &fuse{left: new(atomic.Int32)}
	executor := newLab().executor(t, "Do a job")
	for id, handler := range executor.Handlers {
		executor.Handlers[id] = func(ctx context.Context, call executorkit.Call, args jsontext.Value) (jsontext.Value, error) {
			f.step()
			defer f.step()
			effects, err := os.OpenFile(dir.Path("effects"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
			must(t, err)
			defer effects.Close()
			fmt.Fprintln(effects, call.ID)
			return handler(ctx, call, args)
		}
	}
	_, err := mesh.Start(t.Context(), mesh.Config{
		Home:      dir,
		Listen:    mesh.Listen{HTTP: "127.0.0.1:0", GRPC: "127.0.0.1:0"},
		Executors: []executorkit.Executor{executor},
		Logger:    slog.Default(),
		TapStore:  func(conn net.Conn) net.Conn { f.Conn = conn; return f },
	})
	must(t, err)
	steps, _ := strconv.Atoi(os.Getenv("DOOMED_STEP"))
	f.left.Store(int32(steps))
	fmt.Println("ready")
	// The parent holds the other end, so this process never outlives it.
	_, _ = os.Stdin.Read(make([]byte, 1))
	os.Exit(1)
}

// victim is the parent's side of a doomed host.
type victim struct {
	t            *testing.T
	home         home.Dir
	process      *exec.Cmd
	agent, admin *client.Client
	killed       bool
}

// start starts a host that dies at a step, or never if that is zero.
func (v *victim) start(step int) {
	t := v.t
	process := exec.Command(os.Args[0], "-test.run=^TestAHostKilledAtAnyStep")
	process.Env, process.Stderr = append(os.Environ(), "DOOMED_HOME="+string(v.home), fmt.Sprint("DOOMED_STEP=", step)), t.Output()
	_, err := process.StdinPipe()
	must(t, err)
	stdout, err := process.StdoutPipe()
	must(t, err)
	must(t, process.Start())
	v.process = process
	t.Cleanup(func() {
		_ = process.Process.Kill()
		_ = process.Wait()
	})
	if line, _ := bufio.NewReader(stdout).ReadString('\n'); line != "ready\n" {
		t.Fatalf("the host said %q", line)
	}
	var host home.Host
	text, err := os.ReadFile(v.home.Path("host.json"))
	must(t, err)
	must(t, json.Unmarshal(text, &host))
	connect := func(name string) *client.Client {
		token, err := home.Read(v.home.Token(name))
		must(t, err)
		c, err := client.New(host.GRPC, token)
		must(t, err)
		t.Cleanup(func() { c.Close() })
		return c
	}
	v.agent, v.admin = connect("agent"), connect("admin")
}

func (v *victim) restart() {
	_ = v.process.Process.Kill()
	_ = v.process.Wait()
	v.start(0)
}

// persist does something, and again after a restart if the host died before it answered.
func (v *victim) persist(do func() surface.Code) {
	if code := do(); !v.killed && (code == surface.Unavailable || code == surface.OutcomeUnknown) {
		v.killed = true
		v.restart()
		do()
	}
}

func (v *victim) call(r surface.Request) (envelope surface.Envelope) {
	v.persist(func() surface.Code {
		envelope = v.agent.Call(v.t.Context(), r)
		return envelope.Code
	})
	return envelope
}

func (v *victim) operate(do func() error) {
	var err error
	v.persist(func() surface.Code {
		err = do()
		return surface.CodeOf(err)
	})
	must(v.t, err)
}

func (v *victim) hold(r surface.Request) string {
	var approval client.Approval
	must(v.t, json.Unmarshal(want(v.t, v.call(r), surface.ApprovalRequired).Details, &approval))
	return approval.ID
}

func (v *victim) tellStory() {
	t := v.t
	write, erase, refused := request("lab.write", "", "write"), request("lab.erase", "", "erase"), request("lab.reveal", "", "refused")
	answers := map[string]surface.Envelope{write.CallID: v.call(write)}
	// Asking for a checkpoint has the trail written now.
	v.operate(func() error {
		_, err := ahcpv1.NewAuditServiceClient(v.admin.Conn()).GetCheckpoint(t.Context(), &ahcpv1.GetCheckpointRequest{})
		return v.admin.Explain(err)
	})
	approved, denied := v.hold(erase), v.hold(refused)
	v.operate(func() error { return approve(t, v.admin, approved) })
	v.operate(func() error { return deny(t, v.admin, denied, "no") })
	answers[erase.CallID] = v.call(erase)
	// Whatever is still queued for the audit trail dies here.
	v.restart()

	want(t, v.agent.Call(t.Context(), refused), surface.PermissionDenied, denied)
	text, _ := os.ReadFile(v.home.Path("effects"))
	effects := string(text)
	for _, r := range []surface.Request{write, erase} {
		answer, runs := answers[r.CallID], strings.Count(effects, r.CallID)
		if runs > 1 || answer.OK && runs != 1 || !answer.OK && answer.Code != surface.OutcomeUnknown {
			t.Errorf("%s ran %d times, and the agent was told %s", r.CallID, runs, answer.JSON())
		}
		if answer.Replayed = true; !bytes.Equal(v.agent.Call(t.Context(), r).JSON(), answer.JSON()) {
			t.Errorf("%s is no longer answered with %s", r.CallID, answer.JSON())
		}
	}
	if after, _ := os.ReadFile(v.home.Path("effects")); string(after) != effects || strings.Contains(effects, refused.CallID) {
		t.Errorf("what ran was %q, and then %q", effects, after)
	}

	wanted := []string{
		"call write " + string(answers["write"].Code), "call erase " + string(answers["erase"].Code),
		"approval.requested " + approved, "approval.approved " + approved, "approval.requested " + denied, "approval.denied " + denied,
	}
	if strings.Contains(effects, erase.CallID) {
		wanted = append(wanted, "approval.spent "+approved)
	}
	v.wantAuditedOnce(wanted)
}

func (v *victim) wantAuditedOnce(wanted []string) {
	t := v.t
	for _, event := range wanted {
		count := 0
		eventually(t, event+" is audited", func() bool {
			for _, e := range events(t, v.admin, "*") {
				if !e.Replayed && (event == e.Type+" "+e.ApprovalID || event == e.Type+" "+e.CallID+" "+string(e.Code)) {
					count++
				}
			}
			return count > 0
		})
		if count != 1 {
			t.Errorf("%s is audited %d times", event, count)
		}
	}
	response, err := ahcpv1.NewAuditServiceClient(v.admin.Conn()).GetCheckpoint(t.Context(), &ahcpv1.GetCheckpointRequest{})
	must(t, err)
	checkpoint, err := audit.ParseCheckpoint(response.GetDocument())
	must(t, err)
	if report, err := audit.Verify(bytes.NewReader(export(t, v.admin)), checkpoint.PublicKey, checkpoint.Heads); err != nil || !report.OK {
		t.Errorf("the trail does not verify: %+v, %v", report, err)
	}
}
