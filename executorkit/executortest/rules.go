package executortest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/surface"
)

// rule is one thing that the protocol asks of an executor.
type rule struct {
	text  string
	check func(*suite, context.Context) error
	slow  bool
}

func rules() []rule {
	return []rule{
		{text: "it publishes its package, and takes a lease on commands that are in it", check: (*suite).announces},
		{text: "it refuses a stream without the lease's secret", check: (*suite).refusesStrangers},
		{text: "it answers a call with output that fits the command's schema", check: (*suite).answers},
		{text: "it fails a command that it does not serve as unavailable, and goes on", check: (*suite).failsUnknown},
		{text: "it passes over an instruction that it does not know, and the cancelling of what is not running", check: (*suite).passesOver},
		{text: "it answers each of many calls once, on each gateway's own stream", check: (*suite).servesMany},
		{text: "it runs calls side by side, and answers one that is cancelled", check: (*suite).cancels, slow: true},
		{text: "it ends a call at its deadline", check: (*suite).timesOut, slow: true},
		{text: "it outlasts a gateway that goes in the middle of a call", check: (*suite).outlastsGateway},
		{text: "it ends a session, known or not, and can begin it again", check: (*suite).endsSessions},
		{text: "it renews its lease", check: (*suite).renews},
		{text: "it publishes and takes a lease again when the host has lost them", check: (*suite).recovers},
		{text: "it releases its lease when it is told to stop, and ends without an error", check: (*suite).stops},
	}
}

// suite is the state of one run.
type suite struct {
	Subject
	host *host
	// running ends when the executor has, and exit is then its error.
	running context.Context
	exit    error
	stop    func()

	lease *ahcpv1.Lease
	// output is the schema of the quick call's output.
	output *surface.Schema
}

// await waits until the executor has brought the registry to a state.
func (s *suite) await(ctx context.Context, reached func(state) bool) (state, error) {
	for {
		// The cause is read first, so that whatever the executor did before it ended is seen.
		cause := cmp.Or(context.Cause(s.running), context.Cause(ctx))
		now := s.host.change(func(*state) {})
		if now.fault != nil || reached(now) {
			return now, now.fault
		} else if cause != nil {
			return now, cause
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func (s *suite) announces(ctx context.Context) error {
	now, err := s.await(ctx, func(now state) bool { return now.lease != nil })
	if err != nil {
		return err
	}
	s.lease = now.lease
	for _, id := range now.lease.GetCommands() {
		i := slices.IndexFunc(now.published.Commands, func(c surface.Command) bool { return c.ID == id })
		if i < 0 {
			return fmt.Errorf("its lease has the command %s, which its package lacks", id)
		} else if id == s.Quick.Command {
			s.output, err = surface.CompileSchema(now.published.Commands[i].OutputSchema)
		}
	}
	if err == nil && s.output == nil {
		return fmt.Errorf("its lease lacks the command of the quick call, %q", s.Quick.Command)
	}
	return err
}

func (s *suite) refusesStrangers(ctx context.Context) error {
	for _, secret := range []string{"", s.lease.GetSecret() + "x", s.lease.GetSecret()[1:], s.host.token} {
		if err := s.connect(ctx, secret).quick(1).expect(succeeds, 1).err; status.Code(err) != codes.Unauthenticated {
			return fmt.Errorf("want the status Unauthenticated, before any headers; got %v", cmp.Or[any](err, "an answer"))
		}
	}
	return nil
}

func (s *suite) answers(ctx context.Context) error {
	const id = 1<<63 + 1
	return s.accepted(ctx).quick(id).expect(s.fitsSchema, id).err
}

func (s *suite) failsUnknown(ctx context.Context) error {
	g := s.accepted(ctx).call(1, Call{Command: s.lease.GetSurface() + ".no.such.command"}, "quick", time.Minute)
	return g.expect(failsWith(surface.Unavailable, true), 1).quick(2).expect(s.fitsSchema, 2).err
}

func (s *suite) passesOver(ctx context.Context) error {
	g := s.accepted(ctx).send(&ahcpv1.ExecuteRequest{Id: 1}).cancel(2).quick(3).expect(s.fitsSchema, 3)
	return g.cancel(3).quick(4).expect(s.fitsSchema, 4).err
}

func (s *suite) servesMany(ctx context.Context) error {
	first, second := s.accepted(ctx), s.accepted(ctx)
	var ids []uint64
	for id := range uint64(min(s.lease.GetCapacity(), 16)) {
		first.quick(id + 1)
		second.quick(id + 1)
		ids = append(ids, id+1)
	}
	for _, g := range []*gateway{first, second} {
		// A second answer to any of them would come before this one's.
		g.expect(s.fitsSchema, ids...).quick(99).expect(s.fitsSchema, 99)
	}
	return cmp.Or(first.err, second.err)
}

func (s *suite) cancels(ctx context.Context) error {
	g := s.accepted(ctx).call(1, s.Slow, "slow", surface.MaxTimeout)
	if s.lease.GetCapacity() > 1 {
		g.quick(2).expect(s.fitsSchema, 2)
	}
	return g.cancel(1).expect(failsWith(surface.Timeout, false), 1).err
}

func (s *suite) timesOut(ctx context.Context) error {
	return s.accepted(ctx).call(1, s.Slow, "slow", 200*time.Millisecond).expect(failsWith(surface.Timeout, false), 1).err
}

func (s *suite) outlastsGateway(ctx context.Context) error {
	brief, leave := context.WithCancel(ctx)
	defer leave()
	g := s.accepted(brief).call(1, cmp.Or(s.Slow, s.Quick), "slow", surface.MaxTimeout)
	if s.Slow.Command != "" && s.lease.GetCapacity() > 1 {
		// Once this is answered, the slow call has arrived.
		g.quick(2).expect(s.fitsSchema, 2)
	}
	leave()
	return cmp.Or(g.err, s.accepted(ctx).quick(1).expect(s.fitsSchema, 1).err)
}

func (s *suite) endsSessions(ctx context.Context) error {
	g := s.accepted(ctx).endSession(1, "quick").endSession(2, "slow").endSession(3, "never used").expect(succeeds, 1, 2, 3)
	return g.quick(4).expect(s.fitsSchema, 4).err
}

func (s *suite) renews(ctx context.Context) error {
	_, err := s.await(ctx, func(now state) bool { return now.renewals > 0 })
	return err
}

func (s *suite) recovers(ctx context.Context) error {
	s.host.change(func(now *state) { now.published, now.lease = nil, nil })
	if err := s.announces(ctx); err != nil {
		return err
	}
	return s.accepted(ctx).quick(1).expect(s.fitsSchema, 1).endSession(2, "quick").expect(succeeds, 2).err
}

func (s *suite) stops(ctx context.Context) error {
	before := s.host.change(func(*state) {})
	s.stop()
	if _, err := s.await(ctx, func(now state) bool { return now.releases > before.releases }); err != nil {
		return fmt.Errorf("its lease was not released: %w", err)
	}
	select {
	case <-s.running.Done():
		return s.exit
	case <-ctx.Done():
		return errors.New("it is still running")
	}
}
