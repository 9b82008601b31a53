package launch

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Find returns the browser that setting names or, if it is empty, the first on PATH or in a usual place.
func Find(setting string) (string, error) {
	if setting != "" {
		path, err := exec.LookPath(setting)
		if err != nil {
			return "", fmt.Errorf("the browser that is configured cannot be run: %w", err)
		}
		return path, nil
	}
	const (
		macChromium = "Applications/Chromium.app/Contents/MacOS/Chromium"
		macChrome   = "Applications/Google Chrome.app/Contents/MacOS/Google Chrome"
	)
	home, _ := os.UserHomeDir() // Without one, the last two candidates are the two before them.
	for _, candidate := range []string{
		"chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome",
		"/usr/bin/chromium", "/opt/google/chrome/chrome", "/snap/bin/chromium",
		"/" + macChromium, "/" + macChrome, filepath.Join("/", home, macChromium), filepath.Join("/", home, macChrome),
	} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", errors.New("neither Chromium nor Google Chrome is installed: install one " +
		"(Debian: apt install chromium; Fedora: dnf install chromium; macOS: brew install --cask google-chrome)")
}
