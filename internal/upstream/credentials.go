package upstream

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/surface"
)

const (
	// minSecret is the length below which a value is not masked: it would be found in any text.
	minSecret = 4
	// maxSecrets bounds what is remembered of credentials that have been rotated.
	maxSecrets = 256
)

// expand fills in the credentials of some settings, and leaves out a setting whose optional credential is missing.
// It reads them anew each time, so that a file can be rotated.
func (u *Upstream) expand(settings map[string]string) (values map[string]string, err error) {
	if len(settings) == 0 {
		return nil, nil
	}
	values = make(map[string]string, len(settings))
	for name, template := range settings {
		complete := true
		value := surface.ExpandCredentials(template, func(c surface.Credential) string {
			secret, cause := u.read(c)
			if complete = complete && cause == nil; cause != nil && !c.Optional {
				err = &Unsent{surface.Errorf(surface.Unavailable, "the credential for %s is missing, so nothing ran: %v", name, cause)}
			}
			return secret
		})
		if complete {
			values[name] = value
		}
	}
	return values, err
}

func (u *Upstream) read(c surface.Credential) (string, error) {
	var secret string
	switch {
	case c.Source == "file":
		content, err := os.ReadFile(From(u.folder, c.Name))
		if secret = strings.TrimSpace(strings.TrimPrefix(string(content), "\uFEFF")); err != nil || secret == "" {
			return "", errors.New("the file that the package names is empty or cannot be read")
		}
	case strings.EqualFold(c.Name, "AHCP_TOKEN"):
		return "", errors.New("AHCP_TOKEN is for the host alone")
	default:
		if secret = strings.TrimSpace(os.Getenv(c.Name)); secret == "" {
			return "", errors.New("set " + c.Name + " in the executor's environment")
		}
	}
	encoded := base64.StdEncoding.EncodeToString([]byte(secret))
	if len(secret) >= minSecret {
		quoted, _ := jsontext.AppendQuote(nil, secret) // Bytes that are not UTF-8 are replaced, as an upstream would.
		u.remember(secret, encoded, url.QueryEscape(secret), url.PathEscape(secret), string(quoted[1:len(quoted)-1]))
	}
	if !c.Base64 {
		return secret, nil
	}
	if _, password, _ := strings.Cut(secret, ":"); len(password) >= minSecret {
		u.remember(password)
	}
	return encoded, nil
}

func (u *Upstream) remember(forms ...string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if !slices.ContainsFunc(forms, func(form string) bool { return !slices.Contains(u.secrets, form) }) {
		return
	}
	all := slices.Concat(forms, u.secrets[:min(len(u.secrets), maxSecrets)])
	slices.SortFunc(all, func(a, b string) int { return 2*(len(b)-len(a)) + strings.Compare(a, b) })
	u.secrets = slices.Compact(all)
}

func (u *Upstream) known() []string {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.secrets
}

// Scrub masks the credentials in a text.
func (u *Upstream) Scrub(text string) string {
	for _, secret := range u.known() {
		text = strings.ReplaceAll(text, secret, surface.Masked)
	}
	return text
}

// ScrubJSON masks the credentials in the strings and names of valid JSON, however they are escaped. All else stays as it is written.
func (u *Upstream) ScrubJSON(value jsontext.Value) jsontext.Value {
	if len(u.known()) == 0 {
		return value
	}
	var scrubbed jsontext.Value
	copied := 0
	for dec := jsontext.NewDecoder(bytes.NewBuffer(value)); ; {
		if dec.PeekKind() != '"' {
			if _, err := dec.ReadToken(); err != nil {
				return append(scrubbed, value[copied:]...)
			}
			continue
		}
		quoted, err := dec.ReadValue()
		if err != nil {
			return nil
		}
		text, _ := jsontext.AppendUnquote(nil, quoted)
		if clean := u.Scrub(string(text)); clean != string(text) {
			end := int(dec.InputOffset())
			scrubbed, _ = jsontext.AppendQuote(append(scrubbed, value[copied:end-len(quoted)]...), clean)
			copied = end
		}
	}
}

// Screen passes a file on, and fails if it holds a credential. Masking one would corrupt the file.
func (u *Upstream) Screen(file io.Reader) io.Reader {
	if secrets := u.known(); len(secrets) > 0 {
		return io.TeeReader(file, &screen{secrets: secrets})
	}
	return file
}

type screen struct {
	secrets []string
	// recent is the end of what has passed, in which a credential may have begun.
	recent []byte
}

func (s *screen) Write(p []byte) (int, error) {
	s.recent = append(s.recent, p...)
	if slices.ContainsFunc(s.secrets, func(secret string) bool { return bytes.Contains(s.recent, []byte(secret)) }) {
		return 0, surface.Errorf(surface.CommandFailed, "the command ran, but the file that it gave holds the executor's credential")
	}
	s.recent = append(s.recent[:0], s.recent[max(0, len(s.recent)-len(s.secrets[0])):]...)
	return len(p), nil
}
