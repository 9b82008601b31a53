package validator

import (
	"bytes"
	"context"
	"crypto/rand"

	"github.com/ahcp-mesh/ahcp/internal/store"
)

// archive keeps the last verification of each surface.
type archive struct {
	latest  *store.Bucket[archived]
	reports *store.Blobs
}

// archived points at a report, which may be too large for a record.
type archived struct {
	Revision string `json:"revision"`
	Blob     string `json:"blob"`
}

func openArchive(ctx context.Context, s *store.Store) (*archive, error) {
	latest, err := store.OpenBucket[archived](ctx, s, store.BucketConfig{Name: "verifications"})
	if err != nil {
		return nil, err
	}
	reports, err := store.OpenBlobs(ctx, s, "reports", 0)
	return &archive{latest, reports}, err
}

func (a *archive) put(ctx context.Context, surfaceName, revision string, report []byte) error {
	next, previous := archived{revision, rand.Text()}, archived{}
	if err := a.reports.Put(ctx, next.Blob, bytes.NewReader(report)); err != nil {
		return err
	}
	_, err := a.latest.Modify(ctx, surfaceName, func(record *archived, _ bool) error {
		previous, *record = *record, next
		return nil
	})
	if err != nil || previous.Blob == "" {
		return err
	}
	return a.reports.Delete(ctx, previous.Blob)
}

// get fails with store.ErrNotFound unless the last verification was of this revision.
func (a *archive) get(ctx context.Context, surfaceName, revision string) ([]byte, error) {
	entry, err := a.latest.Get(ctx, surfaceName)
	if err != nil {
		return nil, err
	} else if entry.Value.Revision != revision {
		return nil, store.ErrNotFound
	}
	return a.reports.Get(ctx, entry.Value.Blob)
}
