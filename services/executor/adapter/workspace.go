package adapter

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/ahcp-mesh/ahcp/executorkit"
)

// workspaces is the folder that holds what one surface's sessions store.
type workspaces string

// workspace is the folders of one session. Home and temp lie outside work, where no argument can name them:
// a caller who could write a program's settings could make it run anything.
type workspace struct{ work, home, temp string }

func (w workspaces) folder(session executorkit.Session) string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%d:%s%s", len(session.Agent), session.Agent, session.Name))
	return filepath.Join(string(w), fmt.Sprintf("%x", digest[:16]))
}

func (w workspaces) open(session executorkit.Session) (workspace, error) {
	folder := w.folder(session)
	space := workspace{filepath.Join(folder, "work"), filepath.Join(folder, "home"), filepath.Join(folder, "tmp")}
	for _, dir := range []string{space.work, space.home, space.temp} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return workspace{}, fmt.Errorf("making the session's workspace: %w", err)
		}
	}
	return space, nil
}

func (w workspaces) erase(session executorkit.Session) error {
	return os.RemoveAll(w.folder(session))
}

// holds reports whether a path stays inside the workspace, through symbolic links too. The file need not exist.
func (w workspace) holds(path string) bool {
	root, err := os.OpenRoot(w.work)
	if err != nil || !filepath.IsLocal(path) {
		return false
	}
	defer root.Close()
	// The system resolves "a/../b" through a, and many programs do not.
	for _, reading := range []string{path, filepath.Clean(path)} {
		if _, err := root.Stat(reading); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return false
		}
	}
	return true
}

// plainPath writes a relative path so that no program takes it for an option, a URL, a remote host or a pipe.
func plainPath(path string) string {
	if strings.IndexAny(path, "-+@|~<>! \t") == 0 || strings.Contains(path, ":") && !strings.HasPrefix(path, "./") {
		return "./" + path
	}
	return path
}
