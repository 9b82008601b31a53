package registry_test

import (
	"testing"

	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/auth"
	"github.com/ahcp-mesh/ahcp/surface"
)

// acquire announces an executor at an address where one of the test's own listeners is.
func (c caller) acquire(address, name string, commands ...string) (string, error) {
	lease := &ahcpv1.Lease{Surface: name, Commands: commands, Address: address, Secret: "between it and the gateways", Capacity: 1}
	granted, err := c.AcquireLease(c.t.Context(), &ahcpv1.AcquireLeaseRequest{Lease: lease})
	return granted.GetId(), err
}

func (c caller) renew(id string) error {
	return second(c.RenewLease(c.t.Context(), &ahcpv1.RenewLeaseRequest{Id: id}))
}

func TestWhoMayServeASurface(t *testing.T) {
	h, admin := start(t)
	admin.mustPublish("v1", "app.a", "app.b")
	stranger, granted := as(t, h, h.Token("stranger", auth.Executor)), as(t, h, h.Token("granted", auth.Executor, "app.a"))
	refused(t, second(stranger.acquire(h.GRPC, "app", "app.a")), surface.PermissionDenied, "another token")
	refused(t, second(granted.acquire(h.GRPC, "app", "app.b")), surface.PermissionDenied, "grants")
	refused(t, second(admin.acquire(h.GRPC, "app", "other.a")), surface.PermissionDenied, "outside the surface")
	refused(t, second(admin.acquire(h.GRPC, "other", "other.a")), surface.NotFound, "no surface")
	refused(t, second(admin.acquire("", "app", "app.a")), surface.InvalidArgument, "address")

	id, err := granted.acquire(h.GRPC, "app", "app.a")
	must(t, err)
	refused(t, stranger.renew(id), surface.NotFound, "has ended")
	refused(t, second(stranger.ReleaseLease(t.Context(), &ahcpv1.ReleaseLeaseRequest{Id: id})), surface.NotFound, "has ended")
	must(t, granted.renew(id))
}

func TestAWatcherSeesWhatIsThereAndThenEachChange(t *testing.T) {
	t.Parallel()
	h, admin := start(t)
	first := admin.mustPublish("v1", "app.a")
	stream, err := admin.WatchCatalog(t.Context(), &ahcpv1.WatchCatalogRequest{})
	must(t, err)
	next := func(what string, holds func(*ahcpv1.WatchCatalogResponse) bool) {
		t.Helper()
		news, err := stream.Recv()
		if must(t, err); !holds(news) {
			t.Fatalf("got %v, want %s", news, what)
		}
	}
	type news = *ahcpv1.WatchCatalogResponse
	next("the surface", func(n news) bool { return n.GetSurface().GetRevision() == first.GetRevision() })
	next("synced", news.GetSynced)

	revised := admin.mustPublish("v2", "app.a")
	next("the new revision", func(n news) bool { return n.GetSurface().GetRevision() == revised.GetRevision() })

	id, err := admin.acquire(h.GRPC, "app", "app.a")
	must(t, err)
	next("the lease, without its secret", func(n news) bool { return n.GetLease().GetId() == id && n.GetLease().GetSecret() == "" })
	must(t, admin.renew(id))
	next("no renewal, but the expiry", func(n news) bool { return n.GetLeaseEnded() == id })
	refused(t, admin.renew(id), surface.NotFound, "acquire another")

	must(t, admin.remove())
	next("the removal", func(n news) bool { return n.GetSurfaceRemoved() == "app" })
}
