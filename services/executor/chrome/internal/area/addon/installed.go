package addon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/chromedp/cdproto/extensions"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/renameio/v2"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/area/preferences"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/extension"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/journal"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/launch"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/protocol"
	"github.com/ahcp-mesh/ahcp/surface"
)

// listVersion is that of the list of installed extensions. A later version may add members without raising it.
const listVersion = 1

// installed is an extension that a command installed. Chrome remembers its state and keeps its data, but does not
// load it again by itself.
type installed struct {
	ID     string `json:"id"`
	Folder string `json:"folder"`
	// Manifest has been vetted. It is written into the folder at each load.
	Manifest jsontext.Value `json:"manifest"`
}

type installedList struct {
	Version    int         `json:"version"`
	Extensions []installed `json:"extensions"`
}

func listPath(profile launch.Profile) string { return profile.Path("extensions.json") }

func (e installed) dir(profile launch.Profile) string { return profile.Path("extensions", e.Folder) }

func readList(profile launch.Profile) ([]installed, error) {
	data, err := os.ReadFile(listPath(profile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var list installedList
	if err == nil {
		err = json.Unmarshal(data, &list)
	}
	if list.Version > listVersion {
		return nil, fmt.Errorf("%s has the format version %d, which needs a newer ahcp", listPath(profile), list.Version)
	}
	return list.Extensions, err
}

// relist drops an id from the list, with its files, and adds others.
func relist(profile launch.Profile, id string, added ...installed) error {
	before, err := readList(profile)
	if err != nil {
		return err
	}
	after := slices.DeleteFunc(slices.Clone(before), func(e installed) bool { return e.ID == id })
	data, err := json.Marshal(installedList{listVersion, append(after, added...)})
	if err == nil {
		err = renameio.WriteFile(listPath(profile), data, 0o600)
	}
	for _, e := range before {
		if e.ID == id && err == nil {
			err = os.RemoveAll(e.dir(profile))
		}
	}
	return err
}

// change is a state that an extension was put in.
type change struct {
	ID      string `json:"id"`
	Enabled bool   `json:"enabled"`
	New     bool   `json:"new,omitzero"`
}

func changes() journal.Book[change] {
	return journal.Book[change]{Name: "extensions", Shadows: preferences.File}
}

func restore(ctx context.Context, b *browser.Browser, pending []change) error {
	all, failures := readList(b.Profile)
	for _, e := range all {
		isNew := slices.ContainsFunc(pending, func(c change) bool { return c.ID == e.ID && c.New })
		var err error
		switch {
		case isNew:
			_, err = e.introduce(ctx, b)
		case remembered(b.Profile, e.ID):
			_, err = load(ctx, b, e.dir(b.Profile), e.Manifest)
		default: // A person has removed it.
			err = relist(b.Profile, e.ID)
		}
		failures = errors.Join(failures, err)
	}
	for _, c := range pending {
		if err := setEnabled(ctx, b, c.ID, c.Enabled); surface.CodeOf(err) != surface.NotFound {
			failures = errors.Join(failures, err)
		}
	}
	return failures
}

// remembered reports whether Chrome's preferences have an extension. Which file holds them depends on the system.
func remembered(profile launch.Profile, id string) bool {
	return slices.ContainsFunc([]string{preferences.File, "Secure Preferences"}, func(name string) bool {
		var prefs struct {
			Extensions struct {
				Settings map[string]jsontext.Value `json:"settings"`
			} `json:"extensions"`
		}
		data, _ := os.ReadFile(profile.ChromeFile(name)) // A file that is missing remembers nothing.
		return json.Unmarshal(data, &prefs) == nil && prefs.Extensions.Settings[id] != nil
	})
}

func load(ctx context.Context, b *browser.Browser, dir string, manifest []byte) (id string, err error) {
	if err := os.WriteFile(filepath.Join(dir, manifestName), manifest, 0o600); err != nil {
		return "", err
	}
	loaded, err := protocol.Call(ctx, b.Root(), extensions.LoadUnpacked, extensions.LoadUnpackedParams{Path: dir})
	if reason, refused := protocol.Refusal(err); refused {
		return "", invalid("is not an extension that Chrome loads: %s", strings.ReplaceAll(reason, dir, ""))
	}
	return loaded.ID, err
}

// readsFiles matches a manifest that asks for something through which an extension could read the host's files.
var readsFiles = regexp.MustCompile(`(?i)<all_urls>|file:|"(activeTab|downloads|pageCapture|tabCapture)"`)

// introduce loads an extension that Chrome has no record of. Chrome lets one that is loaded from a folder read any file,
// and only an installed one can be denied that. So an empty stand-in with the same id is installed and denied first.
// The extension then sees its installation as an update, which is why those that could read nothing are spared this.
func (e installed) introduce(ctx context.Context, b *browser.Browser) (id string, err error) {
	if readsFiles.Match(e.Manifest) {
		if id, err = e.denyFiles(ctx, b); err != nil {
			return id, err
		}
	}
	loaded, err := load(ctx, b, e.dir(b.Profile), e.Manifest)
	if err != nil {
		return id, err
	}
	return loaded, setEnabled(ctx, b, loaded, true)
}

func (e installed) denyFiles(ctx context.Context, b *browser.Browser) (id string, err error) {
	var standIn struct {
		ManifestVersion int      `json:"manifest_version"`
		Name            string   `json:"name"`
		Version         string   `json:"version"`
		Key             string   `json:"key,omitzero"`
		Locale          string   `json:"default_locale,omitzero"`
		Hosts           []string `json:"host_permissions"`
	}
	if err := json.Unmarshal(e.Manifest, &standIn); err != nil {
		return "", invalid("has a %s that cannot be read: %v", manifestName, err)
	}
	standIn.Hosts = []string{"file:///*"} // Without it, Chrome would not tell whether the access is on.
	manifest, err := json.Marshal(standIn)
	if err != nil {
		return "", err
	}
	if id, err = load(ctx, b, e.dir(b.Profile), manifest); err != nil {
		return "", err
	}
	denial := extension.Object{"extensionId": id, "fileAccess": false}
	if err := extension.Extensions(b).Do(ctx, "developerPrivate.updateExtensionConfiguration", denial); err != nil {
		return id, err
	}
	return id, extension.Until(ctx, "deny the extension the host's files", func() (bool, error) {
		now, err := find(ctx, b, id)
		if surface.CodeOf(err) == surface.NotFound { // It is being reloaded.
			return false, nil
		}
		return !now.FileAccess.IsActive && !now.DisableReasons.Reloading, err
	})
}
