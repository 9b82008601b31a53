// Package preferences writes the settings that a profile must have before Chrome starts on it.
package preferences

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/google/renameio/v2"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/command"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/launch"
)

// Area has no commands.
func Area() command.Area {
	return command.Area{Hooks: browser.Hooks{BeforeLaunch: seed}}
}

// seed gives a new profile its first preferences.
func seed(profile launch.Profile) error {
	path := filepath.Join(profile.UserData(), "Default", "Preferences")
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	type group = map[string]any
	const never = 2
	encoded, err := json.Marshal(group{
		"download":                   group{"default_directory": profile.Downloads(), "prompt_for_download": false},
		"savefile":                   group{"default_directory": profile.Downloads()},
		"credentials_enable_service": false,
		// A bar that came with the first bookmark would change the viewport.
		"bookmark_bar": group{"show_on_all_tabs": false},
		// Each of these would contact a site that no page asked for.
		"net":                   group{"network_prediction_options": never},
		"search":                group{"suggest_enabled": false},
		"safebrowsing":          group{"enabled": false},
		"alternate_error_pages": group{"enabled": false},
		"signin":                group{"allowed": false, "allowed_on_next_startup": false},
	})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(path, encoded, 0o600)
}
