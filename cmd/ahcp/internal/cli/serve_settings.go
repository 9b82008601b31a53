package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/go-json-experiment/json"
	"github.com/spf13/pflag"

	"github.com/ahcp-mesh/ahcp/internal/home"
)

const (
	settingsFormat = 1
	// retentionFlag is kept through every start, since forgetting it once would delete history.
	retentionFlag = "audit-retention"
)

// settings are the flags of the last `ahcp serve` without which a later host would be laxer, or keep less.
type settings struct {
	Format int               `json:"format"`
	Flags  map[string]string `json:"flags"`
}

func readSettings(dir home.Dir) (settings, error) {
	kept := settings{Format: settingsFormat, Flags: map[string]string{}}
	text, err := os.ReadFile(dir.Settings())
	if errors.Is(err, fs.ErrNotExist) {
		return kept, nil
	} else if err == nil {
		err = json.Unmarshal(text, &kept)
	}
	if err != nil {
		return kept, fmt.Errorf("reading %s: %w", dir.Settings(), err)
	} else if kept.Format != settingsFormat {
		return kept, fmt.Errorf("%s has format %d, and this release reads format %d: upgrade ahcp", dir.Settings(), kept.Format, settingsFormat)
	}
	return kept, nil
}

// inherit gives the flags that are not set their kept values, and returns what to keep once the host has started.
// A host that resumes takes them all and changes only the retention. Any other takes only that, and replaces the rest.
func (s settings) inherit(flags *pflag.FlagSet, resume bool) (settings, error) {
	next := settings{Format: settingsFormat, Flags: map[string]string{}}
	for _, name := range []string{"mode", "only-allowed-hosts", "approval-ttl", "approval-webhook", retentionFlag} {
		flag, value := flags.Lookup(name), s.Flags[name]
		if value != "" && !flag.Changed && (resume || name == retentionFlag) {
			if err := flags.Set(name, value); err != nil {
				return next, fmt.Errorf("a setting kept from the last start: %w", err)
			}
		}
		if !resume || name == retentionFlag {
			value = flag.Value.String()
		}
		// The mode "open" is the one setting that is laxer than its default.
		if value != "" && value != flag.DefValue && value != "open" {
			next.Flags[name] = value
		}
	}
	return next, nil
}

func (s settings) write(dir home.Dir) error {
	text, err := json.Marshal(s, json.Deterministic(true))
	if err != nil {
		return err
	}
	return home.Write(dir.Settings(), string(text))
}
