//go:build unix

package install

import (
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

// Gitea is a running Gitea with one account, an administrator's.
type Gitea struct {
	// Addr is HOST:PORT, and URL is that with "http://" before it.
	Addr, URL             string
	User, Password, Token string
}

const giteaSettings = `RUN_MODE = prod
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %d
ROOT_URL = %s/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = %s/gitea.db
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[oauth2]
ENABLED = false
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
`

// StartGitea installs Gitea and runs it on loopback with SQLite until the test ends. Under root it runs as nobody.
func StartGitea(t testing.TB) Gitea {
	t.Helper()
	program := filepath.Join(Conda(t, "gitea=1.25.5"), "gitea")
	// Another user can enter neither t.TempDir nor, it may be, the repository: so a folder of its own, with a copy of the program.
	dir, err := os.MkdirTemp("", "ahcp-gitea-") //nolint:usetesting // see above
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	run(t, exec.Command("cp", program, dir))

	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	g := Gitea{Addr: free.Addr().String(), URL: "http://" + free.Addr().String(), User: "tester", Password: rand.Text()}
	settings := filepath.Join(dir, "app.ini")
	must(t, os.WriteFile(settings, fmt.Appendf(nil, giteaSettings, free.Addr().(*net.TCPAddr).Port, g.URL, dir), 0o600))
	attributes := &syscall.SysProcAttr{Setpgid: true}
	if os.Geteuid() == 0 {
		const nobody = 65534
		attributes.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
		run(t, exec.Command("chown", "-R", fmt.Sprintf("%d:%[1]d", nobody), dir))
	}
	gitea := func(args ...string) *exec.Cmd {
		command := exec.Command(filepath.Join(dir, "gitea"), append([]string{"--work-path", dir, "--config", settings}, args...)...)
		command.Dir, command.SysProcAttr, command.Env = dir, attributes, []string{"HOME=" + dir, "PATH=/usr/local/bin:/usr/bin:/bin"}
		return command
	}
	run(t, gitea("migrate"))
	run(t, gitea("admin", "user", "create", "--admin", "--must-change-password=false",
		"--username", g.User, "--password", g.Password, "--email", "tester@example.test"))
	g.Token = run(t, gitea("admin", "user", "generate-access-token", "--raw", "--scopes", "all", "--username", g.User))

	server := gitea("web")
	server.Stdout, server.Stderr = t.Output(), t.Output()
	must(t, free.Close())
	must(t, server.Start())
	t.Cleanup(func() {
		_ = syscall.Kill(-server.Process.Pid, syscall.SIGKILL)
		_ = server.Wait()
	})
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if response, err := http.Get(g.URL + "/api/healthz"); err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK {
			return g
		}
	}
	t.Fatal("Gitea did not start")
	return g
}
