// Package preferences writes the settings that a profile must have before Chrome starts on it.
package preferences

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/natefinch/atomic"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/command"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/launch"
)

// File is Chrome's name for a profile's settings.
const File = "Preferences"

// Area has no commands.
func Area() command.Area {
	return command.Area{Hooks: browser.Hooks{BeforeLaunch: prepare}}
}

// initial are a new profile's preferences. A person may change them.
func initial(profile launch.Profile) map[string]any {
	const never = 2
	return map[string]any{
		"savefile.default_directory": profile.Downloads(),
		"credentials_enable_service": false,
		// A bar that came with the first bookmark would change the viewport.
		"bookmark_bar.show_on_all_tabs": false,
		// Each of these would contact a site that no page asked for.
		"net.network_prediction_options":          never,
		"search.suggest_enabled":                  false,
		"safebrowsing.enabled":                    false,
		"alternate_error_pages.enabled":           false,
		"profile.password_manager_leak_detection": false,
		"signin.allowed":                          false,
		"signin.allowed_on_next_startup":          false,
	}
}

// enforced are set at every launch, since the session's safety rests on them.
func enforced(profile launch.Profile) map[string]any {
	return map[string]any{
		"download.default_directory":   profile.Downloads(),
		"download.prompt_for_download": false,
		// Chrome would otherwise hand a saved password to a page, and so to an agent's script, that nobody approved.
		"password_manager.password_manager_blocklist": []string{"*"},
		"credentials_enable_autosignin":               false,
	}
}

func prepare(profile launch.Profile) error {
	path := profile.ChromeFile(File)
	document, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	wanted := []map[string]any{enforced(profile)}
	if jsontext.Value(document).Kind() != '{' || !jsontext.Value(document).IsValid() {
		// Chrome too starts afresh from a file that it cannot read.
		document, wanted = []byte("{}"), append(wanted, initial(profile))
	}
	changed := false
	for _, values := range wanted {
		for key, value := range values {
			encoded, err := json.Marshal(value)
			if err != nil {
				return err
			}
			if patched, differs := set(document, strings.Split(key, "."), encoded); differs {
				document, changed = patched, true
			}
		}
	}
	if !changed {
		return nil
	}
	return write(path, document)
}

// set returns an object with a value at a path, and whether that changes it. Every other value keeps its digits.
func set(object jsontext.Value, path []string, value jsontext.Value) (patched jsontext.Value, differs bool) {
	if len(path) == 0 {
		had, wanted := object.Clone(), value.Clone()
		return value, had.Canonicalize() != nil || wanted.Canonicalize() != nil || string(had) != string(wanted)
	}
	var members map[string]jsontext.Value
	if json.Unmarshal(object, &members) != nil || members == nil {
		members = map[string]jsontext.Value{}
	}
	if members[path[0]], differs = set(members[path[0]], path[1:], value); !differs {
		return object, false
	}
	patched, _ = json.Marshal(members) // They have just been read or written as JSON.
	return patched, true
}

// write keeps the file's date, by which the journals tell what Chrome has written.
func write(path string, document []byte) error {
	before, missing := os.Stat(path)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), atomic.WriteFile(path, bytes.NewReader(document))); err != nil || missing != nil {
		return err
	}
	return os.Chtimes(path, before.ModTime(), before.ModTime())
}
