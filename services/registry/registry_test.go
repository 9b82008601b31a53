package registry_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/ahcp-mesh/ahcp/executorkit"
	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/auth"
	"github.com/ahcp-mesh/ahcp/internal/wire"
	"github.com/ahcp-mesh/ahcp/services/mesh"
	"github.com/ahcp-mesh/ahcp/services/mesh/meshtest"
	"github.com/ahcp-mesh/ahcp/surface"
)

var must, eventually = meshtest.Must, meshtest.Eventually

// release makes an executor that claims the full badge. Each of its commands answers with the release's label.
func release(t testing.TB, label string, sensitivity surface.Sensitivity, ids ...string) executorkit.Executor {
	t.Helper()
	answer := func(context.Context, executorkit.Call, struct{}) (map[string]string, error) {
		return map[string]string{"by": label}, nil
	}
	s := executorkit.Surface{Software: label, Tasks: []surface.ParityTask{{ID: "all"}}}
	for _, id := range ids {
		s.Commands = append(s.Commands, executorkit.Define(executorkit.Spec{ID: id, Sensitivity: sensitivity}, answer))
		s.Tasks[0].Steps = append(s.Tasks[0].Steps, surface.Step{Command: id})
	}
	executor, err := executorkit.New(s)
	must(t, err)
	return executor
}

// caller is the holder of one token.
type caller struct {
	ahcpv1.RegistryServiceClient
	t testing.TB
}

func start(t testing.TB, builtIn ...executorkit.Executor) (*meshtest.Host, caller) {
	h := meshtest.Start(t, mesh.Config{Executors: builtIn})
	return h, as(t, h, h.AdminToken)
}

func as(t testing.TB, h *meshtest.Host, token string) caller {
	return caller{ahcpv1.NewRegistryServiceClient(h.Client(token).Conn()), t}
}

// publish publishes a release of the commands as an operator does.
func (c caller) publish(label string, ids ...string) (*ahcpv1.PublishSurfaceResponse, error) {
	return c.PublishSurface(
		c.t.Context(),
		&ahcpv1.PublishSurfaceRequest{Document: release(c.t, label, surface.Low, ids...).Document, Activate: true},
	)
}

func (c caller) mustPublish(label string, ids ...string) *ahcpv1.PublishSurfaceResponse {
	c.t.Helper()
	published, err := c.publish(label, ids...)
	must(c.t, err)
	return published
}

func (c caller) rollBack(revision string) error {
	_, err := c.RollBackSurface(c.t.Context(), &ahcpv1.RollBackSurfaceRequest{Name: "app", Revision: revision})
	return err
}

func (c caller) remove() error {
	_, err := c.RemoveSurface(c.t.Context(), &ahcpv1.RemoveSurfaceRequest{Name: "app"})
	return err
}

func (c caller) describe() *ahcpv1.DescribeSurfaceResponse {
	c.t.Helper()
	described, err := c.DescribeSurface(c.t.Context(), &ahcpv1.DescribeSurfaceRequest{Name: "app"})
	must(c.t, err)
	return described
}

func (c caller) wantActive(label string) {
	c.t.Helper()
	if active := c.describe().GetSurface().GetSoftware(); active != label {
		c.t.Errorf("%s is active, want %s", active, label)
	}
}

func refused(t *testing.T, err error, code surface.Code, says string) {
	t.Helper()
	if err == nil {
		t.Errorf("it succeeded, want %s", code)
	} else if failure := wire.FromStatus(err); failure.Code != code || !strings.Contains(failure.Message, says) {
		t.Errorf("got %v, want %s with %q", failure, code, says)
	}
}

func second[T any](_ T, err error) error { return err }

func TestRevisionsAreNamedByTheirContent(t *testing.T) {
	_, admin := start(t)
	first := admin.mustPublish("v1", "app.a")
	indented := append([]byte("\n  "), release(t, "v1", surface.Low, "app.a").Document...)
	again, err := admin.PublishSurface(t.Context(), &ahcpv1.PublishSurfaceRequest{Document: indented, Activate: true})
	must(t, err)
	if !first.GetChanged() || again.GetChanged() || again.GetRevision() != first.GetRevision() {
		t.Errorf("the same package gave %v, then %v", first, again)
	}
	if next := admin.mustPublish("v2", "app.a", "app.b"); len(next.GetChanges()) != 1 || next.GetChanges()[0].GetCommand() != "app.b" {
		t.Errorf("got %v", next)
	}
	old, err := admin.DescribeSurface(t.Context(), &ahcpv1.DescribeSurfaceRequest{Name: "app", Revision: first.GetRevision()[7:15]})
	must(t, err)
	if string(old.GetDocument()) != strings.TrimSpace(string(indented)) || len(old.GetRevisions()) != 2 ||
		old.GetSurface().GetSoftware() != "v2" {
		t.Errorf("got %v", old)
	}
}

func TestWhatCannotBePublished(t *testing.T) {
	_, admin := start(t)
	admin.mustPublish("v1", "app.b_c")
	loose := `{"commands": [` + strings.Repeat(`{"title": "x"},`, 2000) + `{}]}`
	refused(
		t,
		second(admin.PublishSurface(t.Context(), &ahcpv1.PublishSurfaceRequest{Document: []byte(loose)})),
		surface.InvalidArgument,
		" more",
	)
	refused(t, second(admin.publish("v1", "one.a", "two.b")), surface.InvalidArgument, "different names")
	refused(t, second(admin.publish("v1", "ahcp.a")), surface.InvalidArgument, "reserved")
	refused(t, second(admin.publish("v1", "ahcp_tools.a")), surface.InvalidArgument, "reserved")
	refused(t, second(admin.publish("v1", "app_b.c")), surface.Conflict, `tool name "app_b_c"`)
	admin.mustPublish("v1", "app_b.d")
	refused(t, second(admin.publish("v2", "app.b_c", "app.b.d")), surface.Conflict, `tool name "app_b_d"`)

	listed, err := admin.ListSurfaces(t.Context(), &ahcpv1.ListSurfacesRequest{})
	if must(t, err); len(listed.GetSurfaces()) != 2 || listed.GetSurfaces()[0].GetSoftware() != "v1" {
		t.Errorf("got %v", listed)
	}
}

func TestABreakingOrWeakeningRevisionNeedsToBeAllowed(t *testing.T) {
	for says, next := range map[string]executorkit.Executor{
		"app.b: is removed":        release(t, "v2", surface.High, "app.a"),
		"lowered from high to low": release(t, "v2", surface.Low, "app.a", "app.b"),
	} {
		h, admin := start(t)
		h.Serve(release(t, "v1", surface.High, "app.a", "app.b"))
		refused(
			t,
			second(admin.PublishSurface(t.Context(), &ahcpv1.PublishSurfaceRequest{Document: next.Document, Activate: true})),
			surface.Conflict,
			says,
		)
		if err := executorkit.Serve(
			t.Context(),
			executorkit.Config{Addr: h.GRPC, Token: h.AdminToken},
			next,
		); surface.CodeOf(
			err,
		) != surface.Conflict {
			t.Errorf("its executor ended with %v", err)
		}
		admin.wantActive("v1")
		must(t, second(admin.PublishSurface(t.Context(), &ahcpv1.PublishSurfaceRequest{Document: next.Document, AllowBreaking: true})))
		admin.wantActive("v2")
	}
}

func TestRollbackReturnsToWhatWasReplaced(t *testing.T) {
	h, admin := start(t)
	admin.mustPublish("v1", "app.a")
	refused(t, admin.rollBack(""), surface.NotFound, "replaced no other")
	bad := admin.mustPublish("bad", "app.a", "app.b")
	must(t, admin.rollBack(""))
	admin.wantActive("v1")
	admin.mustPublish("v3", "app.a")
	must(t, admin.rollBack(""))
	admin.wantActive("v1")

	refused(t, admin.rollBack("zz"), surface.NotFound, "no revision")
	refused(t, admin.rollBack("sha256:"), surface.InvalidArgument, "3 revisions")
	must(t, admin.rollBack(bad.GetRevision()))
	h = h.Restart()
	as(t, h, h.AdminToken).wantActive("bad")
}

func TestAnExecutorThatStartsAgainUndoesNothing(t *testing.T) {
	h, admin := start(t)
	v1, v2 := release(t, "v1", surface.Low, "app.a"), release(t, "v2", surface.Low, "app.a")
	h.Serve(v1)()
	h.Serve(v2)()
	h.Serve(v1)()
	admin.wantActive("v2")
	must(t, admin.rollBack(""))
	h.Serve(v2)()
	admin.wantActive("v1")
	admin.mustPublish("v2", "app.a")
	admin.wantActive("v2")
}

func TestWhatTheHostItselfServesAlwaysBecomesActive(t *testing.T) {
	v1, v2 := release(t, "v1", surface.Low, "app.a"), release(t, "v2", surface.High, "app.b")
	h, _ := start(t, v1)
	for _, next := range []executorkit.Executor{v2, v1} {
		h.Config.Executors = []executorkit.Executor{next}
		h = h.Restart()
		if active := as(t, h, h.AdminToken).describe().GetDocument(); string(active) != string(next.Document) {
			t.Errorf("active: %s", active)
		}
	}
}

func TestANameBelongsToItsFirstPublisher(t *testing.T) {
	h, admin := start(t)
	owner, other := as(t, h, h.Token("owner", auth.Publisher)), as(t, h, h.Token("other", auth.Publisher))
	owner.mustPublish("v1", "app.a")
	owner.mustPublish("v2", "app.a")
	for _, err := range []error{
		second(other.publish("v3", "app.a")), second(other.publish("v1", "app.a")), other.rollBack(""), other.remove(),
	} {
		refused(t, err, surface.PermissionDenied, "another publisher")
	}
	limited := as(t, h, h.Token("limited", auth.Publisher, "mine.*"))
	refused(t, second(limited.publish("v1", "yours.a")), surface.PermissionDenied, "grants")
	refused(t, second(limited.DescribeSurface(t.Context(), &ahcpv1.DescribeSurfaceRequest{Name: "app"})), surface.PermissionDenied, "grants")

	admin.mustPublish("v3", "app.a")
	must(t, owner.remove())
	refused(t, owner.remove(), surface.NotFound, "no surface")
	other.mustPublish("theirs", "app.z")
	if described := admin.describe(); described.GetSurface().GetOwner() != "other" || len(described.GetRevisions()) != 1 {
		t.Errorf("got %v", described)
	}
}

func TestConcurrentPublishersLoseNoRevision(t *testing.T) {
	_, admin := start(t)
	var publishers sync.WaitGroup
	for i := range 12 {
		publishers.Go(func() {
			if _, err := admin.publish(fmt.Sprint("v", i%4), "app.a"); err != nil {
				t.Error(err)
			}
		})
	}
	publishers.Wait()
	revisions := admin.describe().GetRevisions()
	for _, r := range revisions {
		must(t, admin.rollBack(r.GetRevision()))
	}
	if len(revisions) != 4 {
		t.Errorf("got %v", revisions)
	}
}

func TestTheBadgeFollowsWhatLiveExecutorsServe(t *testing.T) {
	h, admin := start(t)
	wantBadge := func(badge string, unserved ...string) {
		t.Helper()
		if d := admin.describe(); d.GetSurface().GetBadge() != badge || !slices.Equal(d.GetUnserved(), unserved) {
			t.Errorf("the badge is %s with %v unserved, want %s with %v", d.GetSurface().GetBadge(), d.GetUnserved(), badge, unserved)
		}
		eventually(t, "discovery shows the badge "+badge, func() bool {
			var shown surface.Package
			return json.Unmarshal([]byte(h.Fetch("GET", "/ahcp/v1/surfaces/app/surface.json", h.AgentToken, "").Body), &shown) == nil &&
				shown.Badge == badge
		})
	}
	half := func(lacking string) executorkit.Executor {
		executor := release(t, "v1", surface.Low, "app.a", "app.b")
		delete(executor.Handlers, lacking)
		return executor
	}
	admin.mustPublish("v1", "app.a", "app.b")
	wantBadge("partial", "app.a", "app.b")
	stop := h.Serve(half("app.b"))
	wantBadge("partial", "app.b")
	h.Serve(half("app.a"))
	wantBadge("full")
	stop()
	wantBadge("partial", "app.a")
}

func TestARollingUpgradeSendsEachCallToAnExecutorThatHasIt(t *testing.T) {
	h, _ := start(t)
	stopOld := h.Serve(release(t, "old", surface.Low, "app.a"))
	h.Serve(release(t, "new", surface.Low, "app.a", "app.b"))
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			for range 50 {
				if kept, added := h.Call("app.a", "{}"), h.Call("app.b", "{}"); !kept.OK || string(added.Output) != `{"by":"new"}` {
					t.Errorf("got %s and %s", kept.JSON(), added.JSON())
				}
			}
		})
	}
	stopOld()
	callers.Wait()
}

func TestRemovingASurfaceStopsItsExecutorsButNotTheHost(t *testing.T) {
	t.Parallel()
	executor := release(t, "v1", surface.Low, "app.a")
	h, admin := start(t, executor)
	ready, ended := make(chan string, 1), make(chan error, 1)
	config := executorkit.Config{
		Addr:   h.GRPC,
		Token:  h.AdminToken,
		Logger: slog.New(slog.DiscardHandler),
		Ready:  func(name string) { ready <- name },
	}
	go func() { ended <- executorkit.Serve(t.Context(), config, executor) }()
	<-ready

	must(t, admin.remove())
	admin.mustPublish("another's", "app.a")
	if executors := admin.describe().GetSurface().GetExecutors(); executors != 0 {
		t.Errorf("%d old executors serve the name's next owner", executors)
	}
	if err := <-ended; surface.CodeOf(err) != surface.Conflict {
		t.Errorf("the executor ended with %v", err)
	}
	eventually(t, "nothing serves the command", func() bool { return h.Call("app.a", "{}").Code == surface.Unavailable })
	select {
	case <-h.Stopping():
		t.Error("the host stops")
	default:
		admin.wantActive("another's")
	}
}

func BenchmarkPublish(b *testing.B) {
	commands := func(name string) (ids []string) {
		for i := range 50 {
			ids = append(ids, fmt.Sprintf("%s.area%d.act", name, i))
		}
		return ids
	}
	for _, size := range []int{1, 1000} {
		b.Run(fmt.Sprint("surfaces=", size), func(b *testing.B) {
			_, admin := start(b)
			for i := range size {
				admin.mustPublish("v1", commands(fmt.Sprint("s", i))...)
			}
			for i := 0; b.Loop(); i++ {
				admin.mustPublish("v1", commands(fmt.Sprint("new", i))...)
			}
		})
	}
}
