package mesh

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome"
)

// Chrome is an operator's choices for the Chrome surface. The zero value is the defaults.
type Chrome struct {
	// Path names the browser. Empty means the first on PATH or in a usual place.
	Path        string
	Headless    bool
	IdleTimeout time.Duration
	MaxBrowsers int
}

// Find returns the browser's path, or says what to install.
func (c Chrome) Find() (string, error) { return chrome.Find(c.Path) }

// Try starts the browser on a throw-away profile, and stops it.
func (c Chrome) Try(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "ahcp-doctor-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	// What Chrome said is kept from agents, and goes to the log. Here it is the answer.
	var log bytes.Buffer
	executor, err := chrome.New(chrome.Config{Dir: dir, ExecPath: c.Path, Headless: true, Logger: slog.New(slog.NewTextHandler(&log, nil))})
	if err != nil {
		return err
	}
	// The bookmarks need the embedded extension too, which some builds of Chrome refuse.
	call := executorkit.Call{CommandID: "chrome.bookmark.list", Session: executorkit.Session{Agent: "doctor", Name: "doctor"}}
	_, err = executor.Kit().Run(ctx, call, nil)
	executor.Close()
	if err != nil && log.Len() > 0 {
		return fmt.Errorf("its log says:\n%s", bytes.TrimSpace(log.Bytes()))
	}
	return err
}

// openChrome starts no browser: each starts with its session's first call.
func (h *Host) openChrome(context.Context) error {
	c := h.config.Chrome
	if c == nil {
		return nil
	}
	executor, err := chrome.New(chrome.Config{
		Dir:         h.config.Home.Chrome(),
		ExecPath:    c.Path,
		Headless:    c.Headless,
		IdleTimeout: c.IdleTimeout,
		MaxBrowsers: c.MaxBrowsers,
		Logger:      h.config.Logger,
	})
	if err != nil {
		return err
	}
	h.onStopDo(executor.Close)
	h.config.Executors = append([]executorkit.Executor{executor.Kit()}, h.config.Executors...)
	return nil
}
