package e2e

import (
	"testing"

	"github.com/ahcp-mesh/ahcp/executorkit/executortest"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome"
)

func TestTheChromeExecutorKeepsTheExecutorProtocol(t *testing.T) {
	executor, err := chrome.New(chrome.Config{Dir: t.TempDir(), Headless: true})
	if err != nil {
		t.Fatal(err)
	}
	defer executor.Close()
	executortest.Run(t, executortest.Subject{
		Serve: executortest.InProcess(executor.Kit()),
		Quick: executortest.Call{Command: "chrome.tab.list"},
		Slow:  executortest.Call{Command: "chrome.page.evaluate", Args: `{"expression": "new Promise(() => {})"}`},
	})
}
