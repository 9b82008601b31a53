package store_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/ahcp-mesh/ahcp/internal/store"
	"github.com/ahcp-mesh/ahcp/services/mesh/meshtest"
)

var must = meshtest.Must

type counter struct {
	N int `json:"n"`
}

// A single node never shows a stale read or a replicated stream's conflict, so every test runs on both.
func TestStore(t *testing.T) {
	for name, start := range map[string]func(testing.TB) store.Config{"embedded": meshtest.Embedded, "cluster": meshtest.Cluster} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			config := start(t)
			for name, test := range map[string]func(*testing.T, store.Config){
				"a swap succeeds only on the revision seen":  testSwap,
				"a reader sees its own write":                testReadYourWrites,
				"concurrent modifications are all kept":      testModify,
				"any text is a key":                          testKeys,
				"a lease expires unless it is renewed":       testLease,
				"a mirror follows another writer":            testMirror,
				"a newer record is refused":                  testFormat,
				"a log is read by range, and expires by age": testLog,
				"a blob is stored whole or not at all":       testBlobs,
			} {
				t.Run(name, func(t *testing.T) { test(t, config) })
			}
		})
	}
}

func open(t *testing.T, config store.Config, bucket store.BucketConfig) *store.Bucket[counter] {
	t.Helper()
	b, err := store.OpenBucket[counter](t.Context(), meshtest.Open(t, config), bucket)
	must(t, err)
	return b
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("got the error %v, want %v", got, want)
	}
}

func testSwap(t *testing.T, config store.Config) {
	ctx, b := t.Context(), open(t, config, store.BucketConfig{Name: "swap"})
	first, err := b.Swap(ctx, "k", counter{1}, 0)
	must(t, err)
	_, err = b.Swap(ctx, "k", counter{2}, 0)
	wantError(t, err, store.ErrConflict)
	second, err := b.Swap(ctx, "k", counter{2}, first)
	must(t, err)
	_, err = b.Swap(ctx, "k", counter{3}, first)
	wantError(t, err, store.ErrConflict)
	wantError(t, b.Delete(ctx, "k", first), store.ErrConflict)
	must(t, b.Delete(ctx, "k", second))
	_, err = b.Get(ctx, "k")
	wantError(t, err, store.ErrNotFound)
	_, err = b.Swap(ctx, "k", counter{4}, 0)
	must(t, err)
}

func testReadYourWrites(t *testing.T, config store.Config) {
	open(t, config, store.BucketConfig{Name: "own"})
	// The second opening finds a bucket whose settings the first one changed.
	b := open(t, config, store.BucketConfig{Name: "own"})
	for n := range 200 {
		_, err := b.Put(t.Context(), "k", counter{n})
		must(t, err)
		if entry, err := b.Get(t.Context(), "k"); err != nil || entry.Value.N != n {
			t.Fatalf("wrote %d, and read %+v, %v", n, entry, err)
		}
	}
}

func testModify(t *testing.T, config store.Config) {
	b := open(t, config, store.BucketConfig{Name: "modify"})
	// A key that was deleted is created by another path in the client.
	must(t, b.Delete(t.Context(), "k", 0))
	var writers sync.WaitGroup
	for range 20 {
		writers.Go(func() {
			if _, err := b.Modify(t.Context(), "k", func(c *counter, _ bool) error { c.N++; return nil }); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	if entry, err := b.Get(t.Context(), "k"); err != nil || entry.Value.N != 20 {
		t.Errorf("got %+v, %v", entry, err)
	}
}

func testKeys(t *testing.T, config store.Config) {
	b := open(t, config, store.BucketConfig{Name: "keys"})
	keys := []string{"", " ", "%41", "*", ".", "=41", ">", "A", "a.b", "a\r\nPUB x 0", "agent:ops", "日本語", "\xff"}
	for n, key := range keys {
		_, err := b.Swap(t.Context(), key, counter{n}, 0)
		must(t, err)
	}
	entries, err := b.List(t.Context())
	must(t, err)
	if len(entries) != len(keys) {
		t.Fatalf("got %+v", entries)
	}
	for _, entry := range entries {
		if entry.Key != keys[entry.Value.N] {
			t.Errorf("%q came back as %q", keys[entry.Value.N], entry.Key)
		}
	}
}

func testLease(t *testing.T, config store.Config) {
	m, err := store.OpenMirror[counter](t.Context(), meshtest.Open(t, config), store.BucketConfig{Name: "lease", Lease: time.Second}, nil)
	must(t, err)
	for range 2 {
		_, err = m.Modify(t.Context(), "k", func(c *counter, _ bool) error { c.N++; return nil })
		must(t, err)
	}
	meshtest.Eventually(t, "the watcher hears that the renewed lease has expired", func() bool { return len(m.All()) == 0 })
	_, err = m.Get(t.Context(), "k")
	wantError(t, err, store.ErrNotFound)
}

func testMirror(t *testing.T, config store.Config) {
	b := open(t, config, store.BucketConfig{Name: "mirror"})
	_, err := b.Put(t.Context(), "before", counter{1})
	must(t, err)
	m, err := store.OpenMirror[counter](t.Context(), meshtest.Open(t, config), store.BucketConfig{Name: "mirror"}, nil)
	must(t, err)
	if c, _ := m.Lookup("before"); c.N != 1 {
		t.Error("the mirror opened without what was there")
	}
	_, err = b.Put(t.Context(), "after", counter{2})
	must(t, errors.Join(err, b.Delete(t.Context(), "before", 0)))
	meshtest.Eventually(t, "the mirror has both changes", func() bool { all := m.All(); return len(all) == 1 && all[0].Key == "after" })
}

func testFormat(t *testing.T, config store.Config) {
	b := open(t, config, store.BucketConfig{Name: "format"})
	conn, err := nats.Connect(config.URL, nats.InProcessServer(config.InProcess), nats.UserInfo(config.User, config.Password))
	must(t, err)
	defer conn.Close()
	for key, stored := range map[string]string{"one": `{"v":1,"n":7,"added_later":true}`, "two": `{"v":2,"n":"seven"}`} {
		_, err = conn.Request("$KV.ahcp_format."+key, []byte(stored), meshtest.Patience)
		must(t, err)
	}
	if entry, err := b.Get(t.Context(), "one"); err != nil || entry.Value.N != 7 {
		t.Errorf("format 1 gave %+v, %v", entry, err)
	}
	if _, err := b.Get(t.Context(), "two"); err == nil || !strings.Contains(err.Error(), "upgrade ahcp") {
		t.Errorf("format 2 gave %v", err)
	}
}

func testLog(t *testing.T, config store.Config) {
	ctx := t.Context()
	log, err := store.OpenLog(ctx, meshtest.Open(t, config), "LOG", "log")
	must(t, err)
	read := func(r store.Range) (texts []string) {
		must(t, log.Read(ctx, r, func(m store.Message) error { texts = append(texts, string(m.Data)); return nil }))
		return texts
	}
	want := func(r store.Range, texts ...string) {
		t.Helper()
		if got := read(r); !slices.Equal(got, texts) {
			t.Errorf("%+v gave %v, want %v", r, got, texts)
		}
	}
	want(store.Range{})
	must(t, log.Expire(ctx, time.Now()))
	var times []time.Time
	for _, n := range []int{1, 2, 2, 3, 4} {
		must(t, log.Append(ctx, "topic", fmt.Sprint(n), fmt.Append(nil, n)))
		last, err := log.Last(ctx, "topic")
		must(t, err)
		times = append(times, last.Stored)
	}
	want(store.Range{}, "1", "2", "3", "4")
	want(store.Range{From: 2, To: 3}, "2", "3")
	want(store.Range{Since: times[3]}, "3", "4")

	following, stop := context.WithCancel(ctx)
	defer stop()
	wantError(t, log.Read(following, store.Range{From: 4, Follow: true}, func(m store.Message) error {
		if m.Sequence == 5 {
			stop()
		}
		return log.Append(ctx, "topic", "5", []byte("5"))
	}), context.Canceled)

	must(t, log.Expire(ctx, times[0]))
	want(store.Range{}, "1", "2", "3", "4", "5")
	must(t, log.Expire(ctx, times[3]))
	want(store.Range{}, "3", "4", "5")
	must(t, log.Expire(ctx, time.Now().Add(time.Hour)))
	want(store.Range{})
}

func testBlobs(t *testing.T, config store.Config) {
	blobs, err := store.OpenBlobs(t.Context(), meshtest.Open(t, config), "blobs", 0)
	must(t, err)
	content := bytes.Repeat([]byte("0123456789"), 300_000)
	// Each read follows its write at once, while a replica may still be behind.
	for _, size := range []int{0, 1, 200_000, 3_000_000, 2_999_999, 2_999_998, 2_999_997} {
		must(t, blobs.Put(t.Context(), "whole", bytes.NewReader(content[:size])))
		if got, err := blobs.Get(t.Context(), "whole"); err != nil || !bytes.Equal(got, content[:size]) {
			t.Errorf("of %d bytes got %d, %v", size, len(got), err)
		}
	}
	broken := errors.New("broken")
	wantError(t, blobs.Put(t.Context(), "cut", io.MultiReader(bytes.NewReader(content), iotest.ErrReader(broken))), broken)
	_, err = blobs.Get(t.Context(), "cut")
	wantError(t, err, store.ErrNotFound)
}
