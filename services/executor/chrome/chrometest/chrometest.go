// Package chrometest runs the Chrome executor's commands against a real browser, in process.
//
// A test package calls [Main] from TestMain. Its tests then share one browser through [Shared], or start their own with
// [Start]. The network guard lets a browser reach only the demo site and the sites that [Session.Serve] starts.
package chrometest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/surface"
)

// Patience bounds each call and each wait. It is long, since only a failing test uses it up.
const Patience = 60 * time.Second

// host is an executor with the destinations that its tests have opened.
type host struct {
	*chrome.Executor
	mu      sync.Mutex
	allowed []string
}

// shared is the executor of the test binary, between the start and the end of Main.
var shared *host

// Main runs a package's tests and then stops the browser that they shared.
// With AHCP_TEST_WINDOW set, browsers show their windows where there is a display.
func Main(m *testing.M) {
	dir, err := os.MkdirTemp("", "chrometest")
	if err == nil {
		shared, err = newHost(chrome.Config{Dir: dir})
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := m.Run()
	shared.Close()
	_ = os.RemoveAll(dir) // It is in the system's temporary folder.
	os.Exit(code)
}

func newHost(config chrome.Config) (*host, error) {
	config.Headless = config.Headless || os.Getenv("AHCP_TEST_WINDOW") == ""
	config.Logger = cmp.Or(config.Logger, slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})))
	executor, err := chrome.New(config)
	return &host{Executor: executor}, err
}

// Session makes calls as one session of one agent. A call that does not end as expected fails the test.
type Session struct {
	// Dir holds the profiles. It is empty for the shared browser.
	Dir  string
	Name executorkit.Session

	t    testing.TB
	host *host
}

// Shared returns a session on the package's shared browser, with one new blank tab and no other.
// Its profile has whatever earlier tests left, and tests that use it cannot be parallel.
func Shared(t testing.TB) *Session {
	t.Helper()
	s := &Session{Name: executorkit.Session{Agent: "agent", Name: "shared"}, t: t, host: shared}
	b := s.Browser()
	earlier := b.Tabs()
	s.OK("chrome.tab.open", nil)
	for _, tab := range earlier {
		if err := tab.Close(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

// Start returns a session on an executor of its own, which stops with the test. Without a Dir it has new profiles.
func Start(t testing.TB, config chrome.Config) *Session {
	t.Helper()
	if config.Dir == "" {
		config.Dir = t.TempDir()
	}
	h, err := newHost(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(h.Close)
	return &Session{Dir: config.Dir, Name: executorkit.Session{Agent: "agent", Name: "default"}, t: t, host: h}
}

// As returns another session on the same executor.
func (s *Session) As(agent, name string) *Session {
	other := *s
	other.Name = executorkit.Session{Agent: agent, Name: name}
	return &other
}

// Executor is the executor that runs the session's calls.
func (s *Session) Executor() *chrome.Executor { return s.host.Executor }

// Browser returns the session's browser, starting it if need be.
func (s *Session) Browser() *browser.Browser {
	s.t.Helper()
	b, release, err := s.host.Acquire(s.t.Context(), s.Name)
	if err != nil {
		s.t.Fatal(err)
	}
	release()
	return b
}

// Allow opens a destination to the executor's browsers until the test ends.
func (s *Session) Allow(hostport string) {
	change := func(edit func([]string) []string) {
		s.host.mu.Lock()
		defer s.host.mu.Unlock()
		s.host.allowed = edit(s.host.allowed)
		s.host.Kit().OnNetwork(executorkit.NetworkRules{Allow: s.host.allowed, OnlyAllowed: true})
	}
	change(func(all []string) []string { return append(all, hostport) })
	s.t.Cleanup(func() {
		change(func(all []string) []string {
			return slices.DeleteFunc(all, func(one string) bool { return one == hostport })
		})
	})
}

// Args are a command's arguments.
type Args = map[string]any

// Call runs a command. args is anything that encodes as a JSON object, or nil.
func (s *Session) Call(ctx context.Context, id string, args any) (Output, error) {
	if args == nil {
		args = Args{}
	}
	encoded, err := json.Marshal(args)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	output, err := s.host.Kit().Run(ctx, executorkit.Call{CommandID: id, Session: s.Name}, jsontext.Value(encoded))
	return Output(output), err
}

// OK runs a command that must succeed.
func (s *Session) OK(id string, args any) Output {
	s.t.Helper()
	output, err := s.Call(s.t.Context(), id, args)
	if err != nil {
		s.t.Fatalf("%s %.300s: %v", id, fmt.Sprint(args), err)
	}
	return output
}

// Fails runs a command that must fail with a code.
func (s *Session) Fails(code surface.Code, id string, args any) surface.Error {
	s.t.Helper()
	output, err := s.Call(s.t.Context(), id, args)
	failure, ok := errors.AsType[*surface.Error](err)
	if !ok || failure.Code != code {
		s.t.Fatalf("%s %.300s: got %.500s and the error %v, want %s", id, fmt.Sprint(args), output, err, code)
	}
	return *failure
}

// Open loads a page in the current tab.
func (s *Session) Open(url string) Output {
	s.t.Helper()
	return s.OK("chrome.nav.open_url", Args{"url": url})
}

// Eventually waits until a condition holds, and fails the test if it never does.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}
