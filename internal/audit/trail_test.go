package audit_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ahcp-mesh/ahcp/internal/audit"
	"github.com/ahcp-mesh/ahcp/internal/seal"
	"github.com/ahcp-mesh/ahcp/internal/store"
	"github.com/ahcp-mesh/ahcp/services/mesh/meshtest"
)

var must = meshtest.Must

type mesh struct {
	t     *testing.T
	store store.Config
	keys  *seal.Keys
}

func newMesh(t *testing.T) mesh {
	keys, err := seal.Parse(seal.Generate())
	must(t, err)
	return mesh{t, meshtest.Embedded(t), keys}
}

// open starts another gateway's chain, and returns it with what closes it.
func (m mesh) open() (*audit.Trail, func()) {
	trail, err := audit.Open(m.t.Context(), audit.Config{Store: meshtest.Open(m.t, m.store), Keys: m.keys, Logger: slog.Default()})
	must(m.t, err)
	stop := sync.OnceFunc(func() { must(m.t, trail.Close(context.Background(), true)) })
	m.t.Cleanup(stop)
	return trail, stop
}

func (m mesh) verify(trail *audit.Trail) audit.Report {
	checkpoint, err := trail.Checkpoint(m.t.Context())
	must(m.t, err)
	var export bytes.Buffer
	must(m.t, trail.Stream(m.t.Context(), audit.Filter{}, false, func() error { return nil }, func(lines []byte) error {
		export.Write(lines)
		return nil
	}))
	report, err := audit.Verify(&export, checkpoint.PublicKey, checkpoint.Heads)
	must(m.t, err)
	return report
}

func call(agent, command string, n int) audit.Event {
	event := audit.NewEvent(audit.TypeCall, nil)
	event.Agent, event.CommandID, event.CallID = agent, command, fmt.Sprint(n)
	return event
}

func TestGatewaysThatWriteAtOnceLoseNothing(t *testing.T) {
	m := newMesh(t)
	const gateways, each = 3, 20_000
	var writers sync.WaitGroup
	var trail *audit.Trail
	for range gateways {
		own, _ := m.open()
		trail = own
		writers.Go(func() {
			for n := range each {
				if err := own.Admit(t.Context()); err != nil {
					t.Error(err)
				}
				own.Record(call("a", "x.y", n))
			}
			if err := own.Flush(t.Context()); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	if report := m.verify(trail); !report.OK || report.Events != gateways*(each+1) {
		t.Errorf("got %+v", report)
	}
}

func TestPagesOfAQueryHoldEachMatchOnceNewestFirst(t *testing.T) {
	trail, _ := newMesh(t).open()
	var want []string
	for n := range 300 {
		event := call([]string{`agent "one"`, "other"}[n%2], []string{"tab.list", "tab.open", "page.read"}[n%3], n)
		// The text that is looked for is in the wrong field of every event.
		event.Message = `agent "one" tab.list`
		if n%2 == 0 && n%3 != 2 {
			want = append(want, event.CallID)
		}
		if trail.Record(event); n%11 == 0 {
			must(t, trail.Flush(t.Context()))
		}
	}
	slices.Reverse(want)
	for _, size := range []int{1, 7, 100, 1000} {
		var got []string
		for cursor, more := "", true; more && len(got) <= len(want); more = cursor != "" {
			page, next, err := trail.List(t.Context(), audit.Filter{Agent: `agent "one"`, Command: "tab.*"}, size, cursor)
			must(t, err)
			for _, text := range page {
				line, err := audit.ParseLine(text)
				must(t, err)
				got = append(got, line.CallID)
			}
			cursor = next
		}
		if !slices.Equal(got, want) {
			t.Errorf("pages of %d gave %v", size, got)
		}
	}
	if page, _, err := trail.List(t.Context(), audit.Filter{Since: time.Now().Add(time.Second)}, 10, ""); err != nil || len(page) > 0 {
		t.Errorf("the future holds %d events, %v", len(page), err)
	}
}

func TestRetentionRemovesOldEventsAndTheTrailStillVerifies(t *testing.T) {
	m := newMesh(t)
	old, stop := m.open()
	old.Record(call("a", "x.old", 1))
	stop()
	trail, _ := m.open()
	must(t, trail.RecordDurably(t.Context(), call("a", "x.old", 2)))
	horizon := time.Now()
	must(t, trail.RecordDurably(t.Context(), call("a", "x.new", 3)))

	for range 2 {
		must(t, trail.Expire(t.Context(), horizon))
	}
	if report := m.verify(trail); !report.OK || report.Events != 2 || !report.RetainedSince.Equal(horizon) {
		t.Errorf("want the new call and one word of retention, got %+v", report)
	}
}

func TestAChainPurgedFromTheStreamIsNoticed(t *testing.T) {
	m := newMesh(t)
	trail, _ := m.open()
	// No chain follows this one, so only the list of chains remembers it.
	last, stop := m.open()
	stop()
	conn, err := nats.Connect("", nats.InProcessServer(m.store.InProcess), nats.UserInfo(m.store.User, m.store.Password))
	must(t, err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	must(t, err)
	stream, err := js.Stream(t.Context(), audit.Stream)
	must(t, err)
	if stream.DeleteMsg(t.Context(), 1) == nil {
		t.Error("the stream let one message be deleted")
	}
	must(t, stream.Purge(t.Context(), jetstream.WithPurgeSubject(audit.Subject+"."+last.Chain())))
	if report := m.verify(trail); report.Events != 1 || len(report.Problems) != 1 || !strings.Contains(report.Problems[0], last.Chain()) {
		t.Errorf("got %+v", report)
	}
}
