package auth

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ahcp-mesh/ahcp/internal/home"
	"github.com/ahcp-mesh/ahcp/internal/store"
	"github.com/ahcp-mesh/ahcp/surface"
)

// Token is the record of a token. It holds a hash, and not the token.
type Token struct {
	Principal
	SHA256    string    `json:"sha256"`
	CreatedAt time.Time `json:"created_at"`
	RevokedAt time.Time `json:"revoked_at,omitzero"`
}

// Tokens is the set of stored tokens. Each gateway follows it in memory, so a revocation reaches them all at once.
type Tokens struct {
	records *store.Mirror[Token]

	mu     sync.RWMutex
	byHash map[string]*Token
	byName map[string]*Token
}

// OpenTokens opens the stored tokens.
func OpenTokens(ctx context.Context, s *store.Store) (*Tokens, error) {
	t := &Tokens{byHash: map[string]*Token{}, byName: map[string]*Token{}}
	var err error
	t.records, err = store.OpenMirror(ctx, s, store.BucketConfig{Name: "tokens"}, t.index)
	return t, err
}

func (t *Tokens) index(entry store.Entry[Token]) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if old, ok := t.byName[entry.Key]; ok {
		delete(t.byHash, old.SHA256)
	}
	if !entry.Deleted {
		t.byName[entry.Key], t.byHash[entry.Value.SHA256] = &entry.Value, &entry.Value
	}
}

func (t *Tokens) lookup(token string) (*Principal, error) {
	t.mu.RLock()
	record, ok := t.byHash[hash(token)]
	t.mu.RUnlock()
	if !ok {
		return nil, unknownToken()
	}
	if !record.RevokedAt.IsZero() {
		return nil, surface.Errorf(surface.Unauthenticated, "the token was revoked: ask an operator for a new one")
	}
	return &record.Principal, nil
}

// Create stores a new token, and returns it for the only time.
func (t *Tokens) Create(ctx context.Context, p Principal) (token string, record Token, err error) {
	p.AGIN = cmp.Or(p.AGIN, "agin_"+p.Name)
	if err := check(p); err != nil {
		return "", Token{}, err
	}
	token = newToken()
	entry, err := t.records.Modify(ctx, p.Name, func(record *Token, exists bool) error {
		if exists && record.RevokedAt.IsZero() && !record.expired() {
			return surface.Errorf(surface.Conflict, "there is a token named %q: revoke it first, or choose another name", p.Name)
		}
		*record = newRecord(p, token)
		return nil
	})
	return token, entry.Value, err
}

// Revoke ends a token.
func (t *Tokens) Revoke(ctx context.Context, name string) (Token, error) {
	entry, err := t.records.Modify(ctx, name, func(record *Token, exists bool) error {
		if !exists {
			return surface.Errorf(surface.NotFound, "there is no token named %q: `ahcp token list` shows them", name)
		}
		if !record.RevokedAt.IsZero() {
			return store.ErrUnchanged
		}
		record.RevokedAt = time.Now().UTC()
		return nil
	})
	return entry.Value, err
}

// List returns every token, in order of name.
func (t *Tokens) List() []store.Entry[Token] {
	return t.records.All()
}

// EnsureFile keeps a token in a file. If the file is missing, a new token replaces whichever had the name, and issued is true.
// If the store is new, it learns the file's token. A revoked token stays revoked.
func (t *Tokens) EnsureFile(ctx context.Context, path string, p Principal) (issued bool, err error) {
	token, err := home.Read(path)
	if issued = errors.Is(err, fs.ErrNotExist) || err == nil && token == ""; issued {
		token = newToken()
	} else if err != nil {
		return false, err
	}
	_, err = t.records.Modify(ctx, p.Name, func(record *Token, exists bool) error {
		if exists && !issued {
			return store.ErrUnchanged
		}
		*record = newRecord(p, token)
		return nil
	})
	if err != nil || !issued {
		return false, err
	}
	return true, home.Write(path, token)
}

func newToken() string { return storedPrefix + rand.Text() }

func newRecord(p Principal, token string) Token {
	return Token{Principal: p, SHA256: hash(token), CreatedAt: time.Now().UTC()}
}

// hash needs no salt or stretching, because a token is 130 random bits.
func hash(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}

const nameCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-@"

func check(p Principal) error {
	switch {
	case p.Name == "" || len(p.Name) > 128 || strings.Trim(p.Name, nameCharacters) != "":
		return surface.Errorf(surface.InvalidArgument, `a token's name is 1 to 128 letters, digits, ".", "_", "-" or "@"`)
	case !slices.Contains(Roles(), p.Role):
		return surface.Errorf(surface.InvalidArgument, "%q is not a role: use one of %v", p.Role, Roles())
	case !surface.IsName(p.AGIN):
		return surface.Errorf(surface.InvalidArgument, "an AGIN is %s", surface.NameRule)
	}
	for _, glob := range p.Allow {
		if glob == "" || strings.ContainsAny(glob, " ,?[]{}") {
			return surface.Errorf(surface.InvalidArgument, `%q is not a grant: give one command id, in which "*" may stand for any text`, glob)
		}
	}
	return p.checkGrants(surface.InvalidArgument)
}
