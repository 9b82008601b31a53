// Package home is the layout of $AGENTX_HOME, the folder in which a host keeps its state.
package home

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/adrg/xdg"
	"github.com/natefinch/atomic"
)

// format is the version of the layout, kept in the file "format".
const format = "1"

// Dir is the absolute path of a host's folder.
type Dir string

// Find returns $AGENTX_HOME, or else a folder among the user's data.
func Find() (Dir, error) {
	path, err := filepath.Abs(cmp.Or(os.Getenv("AGENTX_HOME"), filepath.Join(xdg.DataHome, "agentx")))
	return Dir(path), err
}

// Path returns the path of something inside the folder.
func (d Dir) Path(parts ...string) string {
	return filepath.Join(append([]string{string(d)}, parts...)...)
}

// Store is the folder of the embedded JetStream.
func (d Dir) Store() string { return d.Path("store") }

// Chrome is the folder of the browser profiles.
func (d Dir) Chrome() string { return d.Path("chrome") }

// Log is the log of a host that a client command started.
func (d Dir) Log() string { return d.Path("host.log") }

// Settings holds the flags that outlast the host that was given them.
func (d Dir) Settings() string { return d.Path("settings.json") }

// Token is the file that holds one of the tokens that the first start writes.
func (d Dir) Token(name string) string { return d.Path("tokens", name) }

// Key is the file that holds one of the host's keys.
func (d Dir) Key(name string) string { return d.Path("keys", name) }

// Prepare creates the folder, and refuses one that a newer release laid out.
func (d Dir) Prepare() error {
	found, err := ReadOrCreate(d.Path("format"), func() (string, error) { return format, nil })
	if err != nil {
		return fmt.Errorf("preparing the host's folder: %w", err)
	}
	if found != format {
		return fmt.Errorf("%s has format %q, and this release reads format %s: upgrade ahcp", d, found, format)
	}
	// The store's own files are readable by the group, so the folder that holds them must not be.
	return os.MkdirAll(d.Store(), 0o700)
}

// Read returns a file's text without the white space around it.
func Read(path string) (string, error) {
	text, err := os.ReadFile(path)
	return strings.TrimSpace(string(text)), err
}

// Write replaces a file in one step. Only its owner can read it.
func Write(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomic.WriteFile(path, strings.NewReader(text+"\n"))
}

// ReadOrCreate returns a file's text, first writing what create gives if there is no such file.
func ReadOrCreate(path string, create func() (string, error)) (string, error) {
	text, err := Read(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return text, err
	}
	if text, err = create(); err != nil {
		return "", err
	}
	return text, Write(path, text)
}
