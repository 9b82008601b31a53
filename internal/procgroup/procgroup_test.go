//go:build unix

package procgroup_test

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
	"testing"

	"github.com/ahcp-mesh/ahcp/internal/procgroup"
)

func TestMain(m *testing.M) {
	if len(os.Args) < 2 || os.Args[1] != "parent" {
		os.Exit(m.Run())
	}
	for _, script := range []string{"true", `trap "" TERM; sleep 600 & wait`, "true"} {
		cmd := exec.CommandContext(context.Background(), "sh", "-c", script)
		cmd.Stdout = os.Stdout
		if end, err := procgroup.Start(cmd); err != nil {
			os.Exit(1)
		} else if script == "true" && cmd.Wait() == nil {
			end()
		}
	}
	os.Stdout.WriteString("started\n")
	_, _ = io.ReadAll(os.Stdin)
}

func TestNothingOutlivesAParentThatIsKilled(t *testing.T) {
	parent := exec.Command(os.Args[0], "parent")
	_, _ = parent.StdinPipe()
	output, _ := parent.StdoutPipe()
	if err := parent.Start(); err != nil {
		t.Fatal(err)
	}
	lines := bufio.NewReader(output)
	if line, _ := lines.ReadString('\n'); line != "started\n" || parent.Process.Kill() != nil {
		t.Fatalf("the parent said %q", line)
	}
	// The pipe ends only when the child and the grandchild, which hold it too, have.
	_, _ = io.ReadAll(lines)
	_ = parent.Wait()
}
