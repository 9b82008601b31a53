package e2e

import (
	"encoding/binary"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unicode/utf16"
)

func (m *machine) createToken(name string, flags ...string) string {
	m.t.Helper()
	var created struct {
		Token string `json:"token"`
	}
	m.ahcp(append([]string{"token", "create", name}, flags...)...).ok().into(&created)
	return created.Token
}

const askAboutWrites = `# Ask before anything is written.
rules:
  - name: writes
    when: size(side_effects) > 0
    effect: ask
    reason: écrire is dangerous
`

func TestAPersonApprovesACallThatWaitsThroughAKill(t *testing.T) {
	m := newMachine(t)
	server := m.serve()
	m.echo()
	person := m.as(m.createToken("person", "--role", "approver"))
	m.ahcp("policy", "set", m.file("policy.yaml", askAboutWrites)).ok(`"rules":1`)
	m.ahcp("policy", "test", "echo.write", "--json=false").ok("writes: matches", "ask: écrire is dangerous")
	m.ahcp("policy", "test", "echo.write", "--policy", m.file("draft.yaml", "mode: read-only")).ok(`"effect":"deny"`)

	watcher := person.start("ahcp", "approval", "watch", "--json=false")
	waiting := m.start("ahcp", "call", "echo.write", "--wait", "--args", `{"text":"\u001b[2J\u009b\u202e\nforged"}`)
	waiting.says("ahcp approval approve apr_")
	id := regexp.MustCompile(`apr_\w+`).FindString(waiting.output.String())
	watcher.says("Expires")
	if shown := watcher.output.String(); strings.ContainsAny(shown, "\x1b\u009b\u202e") || strings.Contains(shown, "\nforged") {
		t.Errorf("an agent's text can drive the approver's terminal: %q", shown)
	}
	if page := m.fetch("GET", "/console/approvals/"+id, "", ""); !strings.Contains(page.Body, "ahcp approval approve "+id) {
		t.Errorf("the approval's page: %+v", page)
	}

	addr := m.host().GRPC
	server.end(syscall.SIGKILL)
	m.serve("--grpc", addr)
	eventually(t, "the executor is back", func() bool { return m.ahcp("call", "echo.say", "--args", `{"text":""}`).code == 0 })
	person.ahcp("approval", "list").ok(id, "écrire is dangerous")
	person.ahcp("approval", "approve", id).ok(`"state":"approved"`)
	if waiting.says(`"ok":true`); waiting.wait() != 0 {
		t.Error("the approved call failed")
	}

	denied := m.start("ahcp", "call", "echo.write", "--wait", "--args", `{"text":"again"}`)
	denied.says("ahcp approval approve apr_")
	person.ahcp("approval", "deny", regexp.MustCompile(`apr_\w+`).FindString(denied.output.String()), "--reason", "once is enough").ok()
	if denied.says("a person denied this call: once is enough"); denied.wait() != 1 {
		t.Error("the denied call did not fail")
	}
	m.ahcp("audit", "list", "--type", "approval.*", "--agent", "agin_person", "--since", "1h", "--json=false").ok("approval.approved", "approval.denied")
	m.ahcp("audit", "verify").ok(`"ok":true`, `"chains":2`)
}

func TestTokensAndRateLimitsFromTheCommandLine(t *testing.T) {
	m := newMachine(t)
	m.serve()
	m.echo()
	bot := m.as(m.createToken("bot", "--role", "agent", "--agin-id", "agin_bot_7", "--allow", "echo.say", "--ttl", "1h"))
	say := []string{"call", "echo.say", "--args", `{"text":"hi"}`}
	bot.ahcp(append(say, "--agin-id", "agin_bot_7")...).ok()
	bot.ahcp("call", "echo.write", "--args", `{"text":"hi"}`).exits(1, "ahcp.permission_denied")
	m.ahcp("token", "create", "wide", "--role", "agent", "--allow", "").exits(1, "is not a grant")

	m.pipe(`{"limits":[{"agent":"agin_bot_*","calls":1,"per":"1h"}]}`, "policy", "set", "-").ok()
	bot.ahcp(say...).ok()
	bot.ahcp(say...).exits(1, "ahcp.rate_limited", "retry_after_ms")
	m.ahcp(say...).ok()
	m.pipe("rules: [{when: nonsense(, effect: deny}]", "policy", "set", "-").exits(1, "rule 1")
	m.ahcp("policy", "show").ok("agin_bot_*")

	m.ahcp("token", "revoke", "bot").ok()
	bot.ahcp(say...).exits(1, "ahcp.unauthenticated")
	m.ahcp("audit", "list", "--type", "change*", "--json=false").ok("CreateToken", "RevokeToken", "SetPolicy", "change.failed")
}

func TestAnExportIsVerifiedAnywhereAndTamperingShows(t *testing.T) {
	m := newMachine(t)
	m.serve()
	tail := m.start("ahcp", "audit", "tail", "--since", "1h", "--command", "ahcp.*")
	for _, query := range []string{"first", "second", "third"} {
		m.ahcp("call", "ahcp.search", "--args", `{"query":"`+query+`"}`).ok()
		tail.says(query)
	}
	checkpoint := m.file("checkpoint.json", m.ahcp("audit", "checkpoint").ok().stdout)
	export := m.ahcp("audit", "export").ok().stdout
	key, err := os.ReadFile(m.home.Key("audit.pub"))
	must(t, err)
	m.ahcp("audit", "verify", m.file("trail.jsonl", export)).ok()

	elsewhere := newMachine(t)
	verify := func(lines []string, flags ...string) result {
		return elsewhere.pipe(strings.Join(lines, ""), append([]string{"audit", "verify", "-"}, flags...)...)
	}
	lines := slices.Collect(strings.Lines(export))
	last := len(lines) - 1
	verify(lines).exits(1, "--key or --checkpoint")
	verify(lines, "--key", strings.TrimSpace(string(key))).ok()
	verify(lines, "--checkpoint", checkpoint).ok()
	verify([]string{strings.Replace(export, "second", "edited", 1)}, "--checkpoint", checkpoint).exits(1, "was edited")
	verify(slices.Concat(lines[:last-1], lines[last:]), "--checkpoint", checkpoint).exits(1, "removed, repeated or moved")
	verify(slices.Concat(lines[:last-1], lines[last:], lines[last-1:last]), "--checkpoint", checkpoint).exits(1, "removed, repeated or moved")
	verify(lines[:last], "--checkpoint", checkpoint).exits(1, "the chain was cut")
}

func TestFilesAsWindowsSavesThemGiveTheSameResult(t *testing.T) {
	m := newMachine(t)
	m.serve()
	m.echo()
	for name, save := range map[string]func(string) string{
		"UTF-8 with a BOM and CRLF": func(text string) string { return "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") },
		"UTF-16": func(text string) string {
			encoded, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\uFEFF"+text)))
			return string(encoded)
		},
	} {
		t.Log(name)
		m.ahcp("call", "echo.say", "--args", "@"+m.file("args.json", save("{\n\"text\": \"é\"\n}\n"))).ok(`{"text":"é"}`)
		m.ahcp("run", m.file("calls.json", save("\n[{\"tool_name\": \"echo.say\",\n\"args\": {\"text\": \"é\"}}]\n"))).ok(`{"text":"é"}`)
		m.ahcp("policy", "test", "echo.write", "--policy", m.file("policy.yaml", save(askAboutWrites))).ok("écrire is dangerous")
	}
}
