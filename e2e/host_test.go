package e2e

import (
	"net"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/ahcp-mesh/ahcp/internal/home"
)

func TestRacingClientsStartOneHost(t *testing.T) {
	m := newMachine(t)
	results := make([]result, 8)
	var racers sync.WaitGroup
	for i := range results {
		racers.Go(func() { results[i] = m.ahcp("call", "ahcp.search", "--args", `{"query":"tab"}`) })
	}
	racers.Wait()
	for _, r := range results {
		r.ok(`"ok":true`)
	}
	var verdict struct {
		Chains int `json:"chains"`
	}
	if m.ahcp("audit", "verify").ok().into(&verdict); verdict.Chains != 1 {
		t.Errorf("%d hosts were started", verdict.Chains)
	}
}

func TestTheFirstStartWritesPrivateTokensAndHostJSON(t *testing.T) {
	m := newMachine(t)
	server := m.serve()
	if host := m.host(); host.PID != server.command.Process.Pid || !strings.HasPrefix(host.HTTP, "127.0.0.1:") {
		t.Errorf("host.json holds %+v", host)
	}
	for _, path := range []string{m.home.Token("admin"), m.home.Token("agent"), m.home.Key("host"), m.home.Store()} {
		info, err := os.Stat(path)
		must(t, err)
		if info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has the mode %v", path, info.Mode())
		}
	}
	m.ahcp("token", "list").ok(`"agin_id":"agin_example_public_id"`)
	for _, path := range []string{"/healthz", "/readyz"} {
		if response := m.fetch("GET", path, "", ""); response.Status != 200 {
			t.Errorf("%s: %+v", path, response)
		}
	}
}

func TestStatusAndStop(t *testing.T) {
	m := newMachine(t)
	m.ahcp("status").exits(1, "no host is running", "ahcp serve")
	m.ahcp("stop").ok(`"stopped":false`)

	server := m.serve("--allow-host", "LocalHost:3000")
	m.ahcp("status").ok(`"running":true`, `"mode":"guarded"`, `"allowed_hosts":["localhost:3000"]`)
	m.ahcp("status", "--json=false").ok("HTTP and MCP", m.host().HTTP)
	m.ahcp("stop").ok(`"stopped":true`)
	if m.home.Occupied() {
		t.Error("stop returned while the host still held its folder")
	}
	if code := server.wait(); code != 0 {
		t.Errorf("the host exited with %d", code)
	}
	if log := server.output.String(); strings.Contains(log, "level=ERROR") || strings.Contains(log, "level=WARN") {
		t.Errorf("a clean run logged trouble:\n%s", log)
	}
}

func TestAKilledHostIsStartedAgainWithTheSameTokens(t *testing.T) {
	m := newMachine(t)
	server := m.serve()
	token := m.token("agent")
	server.end(syscall.SIGKILL)
	m.ahcp("status").exits(1, "no host is running")
	m.with("AHCP_TOKEN="+token).ahcp("call", "ahcp.search", "--args", `{"query":"tab"}`).ok()
}

func TestAHostThatCannotStartSaysWhy(t *testing.T) {
	m := newMachine(t)
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()

	m.ahcp("serve", "--http", taken.Addr().String()).exits(1, "another program listens on "+taken.Addr().String(), "--http")
	m.ahcp("serve", "--grpc", "0.0.0.0:0").exits(1, "not on loopback", "--tls-cert")
	m.ahcp("serve", "--mode", "lax").exits(2, "guarded, open or read-only")
	m.ahcp("serve", "--allow-host", "http://x/y").exits(1, "http://x/y")
	m.with("AHCP_MODE=lax").ahcp("call", "ahcp.search").exits(1, "did not start", "guarded, open or read-only")

	server := m.serve()
	m.ahcp("serve").exits(1, "another host is running")
	m.ahcp("status").ok()
	server.end(syscall.SIGTERM)

	must(t, os.Remove(m.home.Key("host")))
	m.ahcp("serve").exits(1, "not the key that the store was written with")
	must(t, home.Write(m.home.Path("format"), "2"))
	m.ahcp("serve").exits(1, "upgrade ahcp")
}

func TestAHostThatAClientStartsTakesAnotherPortIfItsOwnIsInUse(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	newMachine(t).with("AHCP_GRPC="+taken.Addr().String()).ahcp("search", "tab").ok()
}

func TestAnAddressOrATokenInTheEnvironmentNeverFallsBackToATokenFile(t *testing.T) {
	m := newMachine(t)
	m.serve()
	m.with("AHCP_ADDR="+m.host().GRPC).ahcp("token", "list").exits(1, "no credential")
	m.with("AHCP_TOKEN=").ahcp("token", "list").exits(1, "no credential")
	m.with("AHCP_TOKEN=wrong").ahcp("call", "ahcp.search").exits(1, "ahcp.unauthenticated")
	m.with("AHCP_TOKEN="+m.token("agent")).ahcp("token", "list").exits(1, "ahcp.permission_denied")
}

func TestMistakesOfUsageExitWithTwo(t *testing.T) {
	m := newMachine(t)
	for _, args := range [][]string{
		{"frobnicate"}, {"call"}, {"call", "a.b", "--nope"}, {"call", "a.b", "--timeout", "soon"}, {"token"}, {"token", "mint"},
		{"token", "create", "x"}, {"audit", "list", "--since", "lately"}, {"mcp", "--names", "fancy"},
	} {
		m.ahcp(args...).exits(2, "Usage:")
	}
	if m.home.Occupied() {
		t.Error("a mistake of usage started a host")
	}
}

func TestAnExecutorOutlastsARestartOfTheHost(t *testing.T) {
	m := newMachine(t)
	server := m.serve()
	m.echo()
	addr := m.host().GRPC
	server.end(syscall.SIGKILL)
	m.serve("--grpc", addr)
	eventually(t, "the executor is back", func() bool { return m.ahcp("call", "echo.say", "--args", `{"text":"again"}`).code == 0 })
}

func TestAHostThatAClientStartsIsNoLaxerThanTheLastOneServed(t *testing.T) {
	m := newMachine(t)
	kept := func() string {
		text, err := home.Read(m.home.Settings())
		must(t, err)
		return text
	}
	restartByClient := func() {
		m.ahcp("stop").ok()
		m.ahcp("search", "tab").ok()
	}
	m.serve("--mode", "read-only", "--audit-retention", "8760h")
	for range 2 {
		restartByClient()
		m.ahcp("status").ok(`"mode":"read-only"`)
	}

	m.ahcp("stop").ok()
	m.serve("--mode", "open")
	restartByClient()
	if m.ahcp("status").ok(`"mode":"guarded"`); !strings.Contains(kept(), `"audit-retention":"8760h0m0s"`) {
		t.Errorf("the retention was forgotten: %s", kept())
	}
	m.ahcp("stop").ok()
	must(t, home.Write(m.home.Settings(), `{"format":1,"flags":{"audit-retention":"1h"}}`))
	m.ahcp("serve").exits(1, "retention is at least")
	must(t, home.Write(m.home.Settings(), `{"format":2}`))
	m.ahcp("serve").exits(1, "upgrade ahcp")
}

func TestAHostThatAClientStartsFindsAFileInTheClientsFolder(t *testing.T) {
	newMachine(t).with("AHCP_SURFACE=../surfaces/git/git.surface.yaml").ahcp("search", "git commit").ok(`"git.`)
}

func TestWordsAreArgumentsWhateverElseIsGiven(t *testing.T) {
	m := newMachine(t)
	m.serve()
	m.echo()
	for _, none := range []string{"null", " ", "{}"} {
		m.ahcp("call", "echo.say", "--args", none, "text=kept").ok(`"text":"kept"`)
	}
	m.with("AHCP_TOKEN=wrong").ahcp("call", "echo.say", "text=a").exits(1, "ahcp.unauthenticated", `"command_id":"echo.say"`)
	m.ahcp("audit", "list", "--code", "unauthenticated").ok(`"command_id":"echo.say"`)
	m.ahcp("audit", "list", "--code", "denied").exits(1, "not a result code")
}
