package approval

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ahcp-mesh/ahcp/internal/audit"
	"github.com/ahcp-mesh/ahcp/internal/auth"
	"github.com/ahcp-mesh/ahcp/internal/seal"
	"github.com/ahcp-mesh/ahcp/internal/store"
	"github.com/ahcp-mesh/ahcp/services/gateway/policy"
	"github.com/ahcp-mesh/ahcp/surface"
)

const (
	defaultTTL = 30 * time.Minute
	// keepFor is how long an approval that has ended can still be listed.
	keepFor = 24 * time.Hour
	// These keep one agent from burying the approvers.
	maxPending     = 100
	maxPendingArgs = 2 << 20
)

// Config is what a desk needs.
type Config struct {
	Store *store.Store
	Keys  *seal.Keys
	Trail *audit.Trail
	// TTL is how long a request waits, an approval can be used and a denial stands. Zero means half an hour; 12 hours is the most.
	TTL time.Duration
	// URL gives the page of an approval.
	URL func(id string) string
}

// Desk is where calls wait for people. It is also the ApprovalService.
type Desk struct {
	Config
	approvals *store.Mirror[approval]
}

// Open opens the approvals.
func Open(ctx context.Context, config Config) (*Desk, error) {
	// A spent approval admits its own call id again, which is safe only while that id's call record is kept.
	if config.TTL = cmp.Or(config.TTL, defaultTTL); config.TTL < 0 || config.TTL > keepFor/2 {
		return nil, errors.New("an approval's time to live is at most 12h")
	}
	approvals, err := store.OpenMirror[approval](ctx, config.Store, store.BucketConfig{Name: "approvals", History: 8, Announce: Subject}, nil)
	return &Desk{Config: config, approvals: approvals}, err
}

// Ticket ties one call to its approval.
type Ticket struct {
	// ID is the id of the approval that the call last met.
	ID string

	desk   *Desk
	key    string
	call   Call
	callID string
	caller *auth.Principal
}

// Ticket returns the ticket of a call. Args is the exact arguments in canonical form, and call.Args is them masked.
func (d *Desk) Ticket(caller *auth.Principal, callID string, call Call, args []byte) (*Ticket, error) {
	var err error
	if call.Args, err = readable(call.Args); err != nil {
		return nil, err
	}
	key := d.Keys.Digest("approval", call.Agent, call.Session, call.CommandID, call.Revision, string(args))
	return &Ticket{desk: d, key: key[:24], call: call, callID: callID, caller: caller}, nil
}

// Ask returns nil if the call is approved. Otherwise it makes sure that a person has been asked, and fails with what
// the agent is to be told.
func (t *Ticket) Ask(ctx context.Context) error {
	return t.present(ctx, func(*approval) {})
}

// Spend is Ask, and uses the approval up. Only the holder of the call id's claim may call it.
func (t *Ticket) Spend(ctx context.Context) error {
	return t.present(ctx, func(a *approval) {
		a.CallID = t.callID
		a.move(Spent, "spent", t.desk.Trail.Chain(), t.caller, "")
	})
}

func (t *Ticket) present(ctx context.Context, whenApproved func(*approval)) error {
	a, err := t.desk.change(ctx, t.key, func(a *approval) error {
		switch {
		case a.in(Approved):
			whenApproved(a)
		case !a.in(Pending) && !a.in(Denied) && (!a.in(Spent) || a.CallID != t.callID):
			return t.request(a)
		}
		return nil
	})
	if err != nil {
		return err
	}
	t.ID = a.ID
	switch a.State {
	case Pending:
		return surface.Errorf(surface.ApprovalRequired,
			"a person must approve this call, because %s. They can run `ahcp approval approve %s`; then repeat the same call", a.Reason, a.ID).
			With("approval_id", a.ID).With("approval_url", t.desk.URL(a.ID)).With("expires_at", a.ExpiresAt)
	case Denied:
		return surface.Errorf(surface.PermissionDenied, "a person denied this call: %s", cmp.Or(a.Note, "they gave no reason")).
			With("approval_id", a.ID).With("reason", a.Note)
	}
	return nil
}

// request starts a new approval in the place of whatever had ended.
func (t *Ticket) request(a *approval) error {
	pending, size := 0, len(t.call.Args)
	for _, other := range t.desk.approvals.All() {
		if other.Value.Agent == t.call.Agent && other.Value.in(Pending) {
			pending, size = pending+1, size+len(other.Value.Args)
		}
	}
	if pending >= maxPending {
		return policy.RateLimited(time.Minute, "the agent has %d calls waiting for approval, which is its limit", maxPending)
	} else if size > maxPendingArgs {
		return policy.RateLimited(time.Minute, "the arguments of an agent's calls that wait for approval are at most %d MiB", maxPendingArgs>>20)
	}
	t.desk.expire(a)
	now := time.Now().UTC()
	*a = approval{ID: newID(t.key), Call: t.call, Requester: t.caller.Name, RequestedAt: now, ExpiresAt: now.Add(t.desk.TTL), History: a.History}
	a.move(Pending, "requested", t.desk.Trail.Chain(), t.caller, t.call.Reason)
	return nil
}

// Refund makes the approval usable again. It is only for a call that provably never started, before its claim is released.
func (t *Ticket) Refund(ctx context.Context) error {
	_, err := t.desk.change(context.WithoutCancel(ctx), t.key, func(a *approval) error {
		if a.State == Spent && a.ID == t.ID && a.CallID == t.callID {
			a.move(Approved, "refunded", t.desk.Trail.Chain(), t.caller, "the call never started")
			a.CallID = ""
		}
		return nil
	})
	return err
}

// change lets edit move an approval, which is the zero approval if there is none, stores the steps that it took, and audits them.
func (d *Desk) change(ctx context.Context, key string, edit func(*approval) error) (*approval, error) {
	var taken []step
	// A write that was given up on might still land, without its audit event.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	entry, err := d.approvals.Modify(ctx, key, func(a *approval, _ bool) error {
		known := map[string]bool{}
		for _, s := range a.History {
			known[s.Event.ID] = true
		}
		if err := edit(a); err != nil {
			return err
		}
		if taken = slices.DeleteFunc(slices.Clone(a.History), func(s step) bool { return known[s.Event.ID] }); len(taken) == 0 {
			return store.ErrUnchanged
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, s := range taken {
		d.Trail.Record(entry.Value.event(s))
	}
	return &entry.Value, nil
}

func (d *Desk) expire(a *approval) {
	if a.open() && a.lapsed() {
		a.move(Expired, "expired", d.Trail.Chain(), nil, "")
	}
}

// Sweep marks the approvals that have lapsed, so that watchers and the audit hear of it.
func (d *Desk) Sweep(ctx context.Context) error {
	var failures []error
	for _, entry := range d.approvals.All() {
		if entry.Value.open() && entry.Value.lapsed() {
			_, err := d.change(ctx, entry.Key, func(a *approval) error { d.expire(a); return nil })
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}

// Expire forgets the approvals that ended long ago. It is for after the trail has recovered its events.
func (d *Desk) Expire(ctx context.Context) error {
	for _, entry := range d.approvals.All() {
		if !entry.Value.open() && time.Since(entry.Value.ExpiresAt) > keepFor {
			if err := d.approvals.Delete(ctx, entry.Key, entry.Revision); err != nil && !errors.Is(err, store.ErrConflict) {
				return err
			}
		}
	}
	// This removes the earlier versions and the marks that Delete leaves.
	return d.approvals.Expire(ctx, time.Now().Add(-2*keepFor))
}

// Orphans makes the desk an audit.Outbox.
func (d *Desk) Orphans(ctx context.Context, gateway string, since time.Time, found func(audit.Event)) error {
	entries, err := d.approvals.List(ctx)
	for _, entry := range entries {
		for _, s := range entry.Value.History {
			if s.Gateway == gateway && !s.Event.Time.Before(since) {
				found(entry.Value.event(s))
			}
		}
	}
	return err
}
