package browser

import (
	"encoding/base64"
	"html"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

const masked = "[concealed]"

// secrets are the saved passwords that have been put into pages, in each spelling that a page commonly gives them.
type secrets struct {
	mu        sync.Mutex
	spellings []string
}

// Conceal keeps a secret out of every page command's result until the browser stops.
func (b *Browser) Conceal(secret string) {
	if secret == "" {
		return
	}
	quoted, _ := jsontext.AppendQuote(nil, secret) // Invalid UTF-8 is replaced, as a page would replace it.
	query := url.QueryEscape(secret)
	form := strings.NewReplacer("%2A", "*", "~", "%7E").Replace(query)
	component := strings.NewReplacer("+", "%20", "%21", "!", "%27", "'", "%28", "(", "%29", ")", "%2A", "*").Replace(query)
	markup := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	b.secrets.mu.Lock()
	defer b.secrets.mu.Unlock()
	all := append(b.secrets.spellings, //nolint:gocritic // It is assigned back below, once sorted.
		secret, string(quoted[1:len(quoted)-1]), query, form, component, html.EscapeString(secret), markup.Replace(secret),
		strings.ReplaceAll(markup.Replace(secret), `"`, "&quot;"), base64.RawStdEncoding.EncodeToString([]byte(secret)))
	// The longest goes first, so that one secret inside another leaves nothing of either.
	slices.SortFunc(all, func(x, y string) int { return len(y) - len(x) })
	b.secrets.spellings = slices.Compact(all)
}

// HasSecrets reports whether Mask can change anything.
func (b *Browser) HasSecrets() bool {
	b.secrets.mu.Lock()
	defer b.secrets.mu.Unlock()
	return len(b.secrets.spellings) > 0
}

// Mask replaces every concealed secret in text.
func (b *Browser) Mask(text string) string {
	b.secrets.mu.Lock()
	defer b.secrets.mu.Unlock()
	for _, spelling := range b.secrets.spellings {
		text = strings.ReplaceAll(text, spelling, masked)
	}
	return text
}
