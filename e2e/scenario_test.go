package e2e

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v4"

	"github.com/ahcp-mesh/ahcp/surface"
)

// site is a web site of the test's own, which counts its requests.
type site struct {
	*httptest.Server
	requests atomic.Int32
}

func startSite(t *testing.T) *site {
	s := &site{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		if r.URL.Path == "/never" {
			<-r.Context().Done()
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_, _ = io.WriteString(w, "<!doctype html><title>Héllo &amp; welcome</title><h1>Greetings</h1><button>Wave</button>")
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *site) addr() string { return s.Listener.Addr().String() }

type step struct {
	Name, Command, Args, AGIN string
	CallID                    string `yaml:"call_id"`
	TimeoutMS                 int    `yaml:"timeout_ms"`
	Anonymous                 bool
	Code                      surface.Code
	Has, Varies               []string
}

func TestOneScenarioGivesTheSameEnvelopesOnEveryTransport(t *testing.T) {
	allowed, blocked := startSite(t), startSite(t)
	text, err := os.ReadFile("testdata/scenario.yaml")
	must(t, err)
	var steps []step
	must(t, yaml.Load([]byte(strings.NewReplacer("$SITE", allowed.URL, "$BLOCKED", blocked.URL).Replace(string(text))), &steps, yaml.WithKnownFields()))

	m := newMachine(t)
	m.serve("--allow-host", allowed.addr())
	m.echo().end(syscall.SIGKILL)
	transports := m.transports()
	for i, s := range steps {
		// The transports run side by side, so that seven browsers start, and seven timeouts pass, at once.
		var mu sync.Mutex
		var running sync.WaitGroup
		answers := map[string][]string{}
		for name, call := range transports {
			running.Go(func() {
				t.Run(s.Name+"/"+name, func(t *testing.T) {
					answer := s.run(t, call, m.token("agent"), name, name+"-"+cmp.Or(s.CallID, fmt.Sprint(i)))
					mu.Lock()
					defer mu.Unlock()
					answers[answer] = append(answers[answer], name)
				})
			})
		}
		if running.Wait(); len(answers) != 1 {
			t.Fatalf("%s: the transports disagree: %v", s.Name, answers)
		}
	}
	if n := blocked.requests.Load(); n > 0 || len(steps) == 0 {
		t.Errorf("after %d steps, the blocked site has had %d requests", len(steps), n)
	}
}

// run checks a step's envelope, and returns it in canonical form without what may differ.
func (s step) run(t *testing.T, call transport, token, session, callID string) string {
	if s.Anonymous {
		token = ""
	}
	request := surface.Request{CommandID: s.Command, Args: []byte(s.Args), Session: session, CallID: callID, AGIN: s.AGIN}
	request.Timeout = time.Duration(s.TimeoutMS) * time.Millisecond
	envelope := jsontext.Value(call(t, token, request))
	must(t, envelope.Canonicalize(jsontext.CanonicalizeRawInts(false)))
	got := string(envelope)
	for _, text := range append([]string{`"code":"` + string(s.Code) + `"`, `"call_id":"` + callID + `"`}, s.Has...) {
		if !strings.Contains(got, text) {
			t.Errorf("%s is not in %s", text, got)
		}
	}
	for _, key := range append([]string{"call_id", "tab_id"}, s.Varies...) {
		got = regexp.MustCompile(`"`+key+`":"[^"]*"`).ReplaceAllString(got, key)
	}
	return got
}

func TestTruncatedJSONIsAnEnvelopeWhereverACallCanStillBeTold(t *testing.T) {
	m := newMachine(t)
	m.serve()
	for name, call := range m.transports() {
		// JSON-RPC cannot say which request a broken message was, so MCP has its own parse error for that.
		if !strings.HasPrefix(name, "mcp") {
			got := call(t, m.token("agent"), surface.Request{CommandID: "chrome.nav.open_url", Args: []byte(`{"url":"http`)})
			if codeOf(t, got) != surface.InvalidArgument || !strings.Contains(string(got), "cannot be read") {
				t.Errorf("%s: %s", name, got)
			}
		}
	}
}
