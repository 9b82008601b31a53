package password

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/browser"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/command"
	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/extension"
	"github.com/ahcp-mesh/ahcp/surface"
)

// login is one user name and password on one site.
type login struct {
	URL      string `json:"url"`
	Username string `json:"username"`
	Password string `json:"password"`
	Note     string `json:"note"`
	// realm is the site that Chrome files it under, like "https://example.com/".
	realm string
	// entry is its row in the password manager.
	entry int
}

type key struct{ realm, username string }

func (l login) key() key { return key{l.realm, l.Username} }

// entry is a row of the password manager. Related sites with the same user name and password share one.
type entry struct {
	ID    int `json:"id"`
	Sites []struct {
		Name  string `json:"name"`
		Realm string `json:"signonRealm"`
		URL   string `json:"url"`
	} `json:"affiliatedDomains"`
	Username  string `json:"username"`
	Password  string `json:"password"`
	Note      string `json:"note"`
	IsPasskey bool   `json:"isPasskey"`
	// Federation is set for "Sign in with…", which has no password.
	Federation string `json:"federationText"`
}

// store is Chrome's password store, which one caller has at a time.
type store struct {
	page     extension.Page
	database string
}

type turn struct{ sync.Mutex }

func openStore(b *browser.Browser) (s store, done func()) {
	t := browser.Attached[turn](&b.Attachments)
	t.Lock()
	return store{extension.PasswordManager(b), b.Profile.ChromeFile("Login Data")}, t.Unlock
}

func loginsOf(entries []entry) (logins []login) {
	for _, e := range entries {
		for _, site := range e.Sites {
			if !e.IsPasskey && e.Federation == "" {
				logins = append(logins, login{site.URL, e.Username, e.Password, e.Note, site.Realm, e.ID})
			}
		}
	}
	slices.SortStableFunc(logins, func(x, y login) int {
		return cmp.Or(cmp.Compare(x.realm, y.realm), cmp.Compare(x.Username, y.Username))
	})
	return logins
}

func (s store) entries(ctx context.Context) ([]entry, error) {
	return extension.In[[]entry](ctx, s.page, "passwordsPrivate.getSavedPasswordList")
}

// list leaves the passwords and notes out.
func (s store) list(ctx context.Context) ([]login, error) {
	entries, err := s.entries(ctx)
	return loginsOf(entries), err
}

// reveal returns the logins that share an entry with any of some, with their passwords and notes.
func (s store) reveal(ctx context.Context, some ...login) ([]login, error) {
	if len(some) == 0 {
		return nil, nil
	}
	var ids []int
	for _, l := range some {
		ids = append(ids, l.entry)
	}
	slices.Sort(ids)
	entries, err := extension.In[[]entry](ctx, s.page, "passwordsPrivate.requestCredentialsDetails", slices.Compact(ids))
	return loginsOf(entries), err
}

// revealAll returns every login with its password and note.
func (s store) revealAll(ctx context.Context) ([]login, error) {
	all, err := s.list(ctx)
	if err != nil {
		return nil, err
	}
	return s.reveal(ctx, all...)
}

// realms asks Chrome which site it would file each address under. That is "" for one that it cannot read.
func (s store) realms(ctx context.Context, addresses ...string) (realms []string, err error) {
	var calls [][]any
	for _, address := range addresses {
		calls = append(calls, []any{address})
	}
	answers, err := extension.Each[struct {
		Realm string `json:"signonRealm"`
	}](ctx, s.page, "passwordsPrivate.getUrlCollection", calls)
	for _, answer := range answers {
		if answer.Missing {
			return nil, answer.Err()
		}
		realms = append(realms, answer.Value.Realm)
	}
	return realms, err
}

func (s store) realm(ctx context.Context, address string) (string, error) {
	u, err := browser.ParseWebURL(address)
	if err != nil {
		return "", err
	}
	realms, err := s.realms(ctx, u.String())
	if err != nil {
		return "", err
	} else if realms[0] == "" {
		return "", command.Refuse(surface.InvalidArgument, "/url is not an address that Chrome saves passwords for")
	}
	return realms[0], nil
}

// find returns one login of a site with its password. The user name may be left out if the site has only one.
func (s store) find(ctx context.Context, address string, username *string) (login, error) {
	realm, err := s.realm(ctx, address)
	if err != nil {
		return login{}, err
	}
	isOther := func(l login) bool { return l.realm != realm || username != nil && l.Username != *username }
	all, err := s.list(ctx)
	if err == nil {
		all, err = s.reveal(ctx, slices.DeleteFunc(all, isOther)...)
	}
	switch all = slices.DeleteFunc(all, isOther); {
	case err != nil:
		return login{}, err
	case len(all) == 0:
		return login{}, command.Refuse(surface.NotFound, "no such password is saved for %s: chrome.password.list shows the logins", realm)
	case len(all) > 1 && username == nil:
		return login{}, command.Refuse(surface.InvalidArgument, "%s has %d saved logins: give /username", realm, len(all))
	}
	return all[0], nil
}

// add saves logins whose keys are free, and waits until the list, which lags, has them.
func (s store) add(ctx context.Context, logins ...login) error {
	var calls [][]any
	for _, l := range logins {
		calls = append(calls, []any{extension.Object{
			"url": l.URL, "username": l.Username, "password": l.Password, "note": l.Note, "useAccountStore": false,
		}})
	}
	if err := s.write(ctx, "passwordsPrivate.addPassword", calls); err != nil {
		return err
	}
	return s.until(ctx, "save the password", logins, true)
}

// remove deletes logins. Chrome deletes whole entries, so the other sites of each are saved again.
func (s store) remove(ctx context.Context, logins ...login) error {
	sharing, err := s.reveal(ctx, logins...)
	if err != nil || len(sharing) == 0 {
		return err
	}
	// Giving up halfway would lose those other sites' passwords.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), surface.DefaultTimeout)
	defer cancel()
	if err := s.removeEntries(ctx, sharing); err != nil {
		return err
	}
	doomed := keysOf(logins)
	return s.add(ctx, slices.DeleteFunc(sharing, func(l login) bool { return doomed[l.key()] })...)
}

func (s store) removeEntries(ctx context.Context, logins []login) error {
	var calls [][]any
	asked := map[int]bool{}
	for _, l := range logins {
		if !asked[l.entry] {
			asked[l.entry], calls = true, append(calls, []any{l.entry, "DEVICE_AND_ACCOUNT"})
		}
	}
	if err := s.write(ctx, "passwordsPrivate.removeCredential", calls); err != nil {
		return err
	}
	return s.until(ctx, "delete the password", logins, false)
}

// write asks for changes, which Chrome then makes in the background.
func (s store) write(ctx context.Context, function string, calls [][]any) error {
	answers, err := extension.Each[command.None](ctx, s.page, function, calls)
	for _, answer := range answers {
		err = cmp.Or(err, answer.Err())
	}
	const many, quiet = 50, 200 * time.Millisecond
	if err != nil || len(calls) < many {
		return err
	}
	// While its page is open, the password manager regroups every login after each change: a minute for a thousand.
	// So it stays closed until the database has gone quiet. Only the speed depends on that.
	s.page.Close()
	for busy := true; busy && ctx.Err() == nil; busy = s.writtenWithin(quiet) {
		time.Sleep(quiet)
	}
	return context.Cause(ctx)
}

func (s store) writtenWithin(period time.Duration) bool {
	info, err := os.Stat(s.database)
	return err == nil && time.Since(info.ModTime()).Abs() < period
}

// until waits for logins to be all present or all absent.
func (s store) until(ctx context.Context, what string, logins []login, present bool) error {
	return extension.Until(ctx, what, func() (bool, error) {
		all, err := s.list(ctx)
		listed := keysOf(all)
		return !slices.ContainsFunc(logins, func(l login) bool { return listed[l.key()] != present }), err
	})
}

// replace gives a login another user name, password or note.
func (s store) replace(ctx context.Context, old, edited login) error {
	entries, err := extension.In[[]extension.Object](ctx, s.page, "passwordsPrivate.requestCredentialsDetails", []int{old.entry})
	if err != nil || len(entries) != 1 {
		return cmp.Or(err, error(surface.Errorf(surface.NotFound, "the password has just been deleted")))
	}
	if sites, _ := entries[0]["affiliatedDomains"].([]any); len(sites) > 1 {
		// An edit of the entry would change the password of its other sites too.
		if err := s.remove(ctx, old); err != nil {
			return err
		}
		return s.add(context.WithoutCancel(ctx), edited)
	}
	maps.Copy(entries[0], extension.Object{"username": edited.Username, "password": edited.Password, "note": edited.Note})
	if err := s.page.Do(ctx, "passwordsPrivate.changeCredential", entries[0]); err != nil {
		return err
	}
	return extension.Until(ctx, "change the password", func() (bool, error) {
		// While the list lags, an entry that it names may be gone.
		now, err := s.find(ctx, old.realm, &edited.Username)
		if code := surface.CodeOf(err); code == surface.NotFound || code == surface.CommandFailed {
			return false, nil
		}
		return now.Password == edited.Password && now.Note == edited.Note, err
	})
}

func keysOf(logins []login) map[key]bool {
	keys := make(map[key]bool, len(logins))
	for _, l := range logins {
		keys[l.key()] = true
	}
	return keys
}

// Clear deletes every saved password.
func Clear(ctx context.Context, b *browser.Browser) error {
	s, done := openStore(b)
	defer done()
	all, err := s.list(ctx)
	if err != nil {
		return err
	}
	return s.removeEntries(ctx, all)
}
