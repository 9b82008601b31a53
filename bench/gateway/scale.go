package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/ahcp-mesh/ahcp/client"
	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/home"
	"github.com/ahcp-mesh/ahcp/surface"
)

const (
	manySurfaces    = 1000
	commandsEach    = 50
	manyAuditEvents = 1_000_000
)

// scale is a host that grows, beside one that stays small.
type scale struct {
	large, small *rig
	admin        *client.Client
	words        *vocabulary
	table        *tabwriter.Writer
}

func measureScale() (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	s := &scale{words: newVocabulary(), table: tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)}
	defer s.table.Flush()
	for _, r := range []**rig{&s.large, &s.small} {
		if *r, err = startRig(ctx); err != nil {
			return err
		}
		defer (*r).close()
	}
	token, err := home.Read(s.home().Token("admin"))
	if err != nil {
		return err
	}
	if s.admin, err = client.New(s.large.host.GRPC, token); err != nil {
		return err
	}
	defer s.admin.Close()
	fmt.Fprintln(s.table, "\tmeasured\ttarget")
	for _, step := range []func(context.Context) error{s.publish, s.search, s.callRate, s.audit, s.restart} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *scale) home() home.Dir { return home.Dir(filepath.Join(s.large.dir, "home")) }

func (s *scale) row(name, target, format string, args ...any) {
	fmt.Fprintf(s.table, "%s\t%s\t%s\n", name, fmt.Sprintf(format, args...), target)
}

// publish times each surface from its publishing until the gateway lists its commands.
func (s *scale) publish(ctx context.Context) error {
	var times []time.Duration
	for n := range manySurfaces {
		name := fmt.Sprintf("app%04d", n)
		document, err := s.words.surface(name, commandsEach)
		started := time.Now()
		if err == nil {
			_, err = ahcpv1.NewRegistryServiceClient(s.admin.Conn()).PublishSurface(ctx, &ahcpv1.PublishSurfaceRequest{Document: document})
		}
		for visible := false; !visible && err == nil; {
			var page *ahcpv1.ListCommandsResponse
			page, err = s.admin.ListCommands(ctx, &ahcpv1.ListCommandsRequest{Cursor: "after:" + name, PageSize: 1})
			visible = len(page.GetCommands()) > 0 && surface.NameOf(page.GetCommands()[0].GetId()) == name
			if time.Since(started) > 10*time.Second {
				err = fmt.Errorf("%s is not listed", name)
			}
		}
		if err != nil {
			return err
		}
		times = append(times, time.Since(started))
	}
	s.row("Publish until listed: first 50, last 50", "flat; ≤ 1 s", "%s, %s",
		milliseconds(percentile(times[:50], 50)), milliseconds(percentile(times[len(times)-50:], 50)))
	return nil
}

func (s *scale) search(ctx context.Context) error {
	var times []time.Duration
	for range 500 {
		query, started := s.words.query(), time.Now()
		found := s.admin.Call(ctx, surface.Request{CommandID: "ahcp.search", Args: fmt.Appendf(nil, `{"query":%q}`, query)})
		if times = append(times, time.Since(started)); !bytes.Contains(found.Output, []byte(`"id":"app`)) {
			return fmt.Errorf("%q gave %s", query, found.JSON())
		}
	}
	s.row("Search of 50,000 commands: median, p99", "≤ 20 ms", "%s, %s", milliseconds(percentile(times, 50)), milliseconds(percentile(times, 99)))
	return nil
}

func (r *rig) say(ctx context.Context, duration time.Duration) (calls int, err error) {
	times, err := load(ctx, func() (caller, error) { return dialHTTP(r.host.HTTP, r.token, "echo.say") }, manyConnections, duration)
	return len(times), err
}

func (s *scale) callRate(ctx context.Context) error {
	var ratios []float64
	for range 5 {
		large, largeErr := s.large.say(ctx, 3*time.Second)
		small, smallErr := s.small.say(ctx, 3*time.Second)
		if err := errors.Join(largeErr, smallErr); err != nil {
			return err
		}
		ratios = append(ratios, float64(large)/float64(small))
	}
	s.row("Call rate, as a share of a small catalog's", "≥ 0.9", "%.2f", percentile(ratios, 50))
	s.row("Resident after that load", "≤ 1 GB", "%s", resident(s.large.host.PID))
	return nil
}

// audit looks for one call behind a million later ones, and for the latest of a common kind.
func (s *scale) audit(ctx context.Context) error {
	oldest := s.admin.Call(ctx, surface.Request{CommandID: "echo.write", Args: []byte(`{"text":"oldest"}`)})
	for calls := 0; calls < manyAuditEvents; {
		more, err := s.large.say(ctx, 5*time.Second)
		if calls += more; err != nil {
			return err
		}
	}
	for _, query := range [][2]string{{"a common command", "echo.say"}, {"the one old call of a command", "echo.write"}} {
		name, filter := query[0], &ahcpv1.EventFilter{Command: query[1]}
		started := time.Now()
		page, err := ahcpv1.NewAuditServiceClient(s.admin.Conn()).ListEvents(ctx, &ahcpv1.ListEventsRequest{Filter: filter})
		if err != nil || len(page.GetEvents()) == 0 || len(page.GetEvents()) < 50 && !bytes.Contains(page.GetEvents()[0], []byte(oldest.CallID)) {
			return fmt.Errorf("the query for %s gave %d events: %w", name, len(page.GetEvents()), err)
		}
		s.row("First page of a million events: "+name, "≤ 200 ms", "%s", milliseconds(time.Since(started)))
	}
	verify, started := s.large.command("ahcp", "audit", "verify"), time.Now()
	if output, err := verify.CombinedOutput(); err != nil {
		return fmt.Errorf("verifying: %w: %s", err, output)
	}
	s.row("Verifying them, and its peak memory", "constant memory", "%.1f s, %d MB",
		time.Since(started).Seconds(), verify.ProcessState.SysUsage().(*syscall.Rusage).Maxrss/1024)
	return nil
}

func (s *scale) restart(context.Context) error {
	if output, err := s.large.command("ahcp", "stop").CombinedOutput(); err != nil {
		return fmt.Errorf("stopping: %w: %s", err, output)
	}
	started := time.Now()
	if _, err := s.large.spawn("msg=ready", s.large.command("ahcp", "serve", "--http", "127.0.0.1:0", "--grpc", "127.0.0.1:0")); err != nil {
		return err
	}
	s.row("Ready after a restart", "≤ 5 s", "%.2f s", time.Since(started).Seconds())
	if output, _ := s.large.command("ahcp", "search", "app0999").Output(); !bytes.Contains(output, []byte(`"id":"app0999.`)) {
		return fmt.Errorf("after the restart a search gives %s", output)
	}
	return nil
}
