package executorkit_test

import (
	"context"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ahcp-mesh/ahcp/executorkit"
	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/auth"
	"github.com/ahcp-mesh/ahcp/internal/wire"
	"github.com/ahcp-mesh/ahcp/services/mesh"
	"github.com/ahcp-mesh/ahcp/services/mesh/meshtest"
	"github.com/ahcp-mesh/ahcp/surface"
)

var must = meshtest.Must

func identity[T any](id string) executorkit.Command {
	spec := executorkit.Spec{ID: id, Title: "Return the arguments", HumanPath: "Type", Sensitivity: surface.Low}
	return executorkit.Define(spec, func(_ context.Context, _ executorkit.Call, in T) (T, error) { return in, nil })
}

func build(t *testing.T, commands ...executorkit.Command) executorkit.Executor {
	t.Helper()
	executor, err := executorkit.New(executorkit.Surface{Software: "Kit", Vendor: "ahcp", Commands: commands})
	must(t, err)
	return executor
}

type form struct {
	Name     string         `json:"name" jsonschema:"minLength=1" jsonschema_description:"Who."`
	Count    int8           `json:"count,omitzero"`
	Tags     []string       `json:"tags,omitempty"`
	Password string         `json:"password,omitzero" jsonschema_extras:"x-secret=true"`
	Any      jsontext.Value `json:"any,omitzero"`
}

type tree struct {
	Children []tree `json:"children"`
}

func TestSchemasComeFromTypes(t *testing.T) {
	p, err := surface.Parse(build(t, identity[form]("kit.form")).Document)
	must(t, err)
	const want = `{"properties":{"name":{"type":"string","minLength":1,"description":"Who."},"count":{"type":"integer"},` +
		`"tags":{"items":{"type":"string"},"type":"array"},"password":{"type":"string","x-secret":true},"any":{}},` +
		`"additionalProperties":false,"type":"object","required":["name"]}`
	if got := string(p.Commands[0].InputSchema); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if p.Badge != surface.BadgePartial {
		t.Errorf("a surface with no task claims the badge %q", p.Badge)
	}
}

func TestWhatHasNoSchemaOrIsDefinedTwiceIsAnError(t *testing.T) {
	for want, commands := range map[string][]executorkit.Command{
		"has no JSON Schema": {identity[struct{ C chan int }]("kit.channel")},
		"needs the tag":      {identity[struct{ Note *string }]("kit.pointer")},
		"is defined twice":   {identity[form]("kit.form"), identity[tree]("kit.form")},
	} {
		if _, err := executorkit.New(executorkit.Surface{Commands: commands}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTypedValuesSurviveAHost(t *testing.T) {
	type optional struct {
		Note  *string  `json:"note" jsonschema:"nullable"`
		Items []string `json:"items"`
	}
	h := meshtest.Start(t, mesh.Config{})
	h.Serve(build(t, identity[form]("kit.form"), identity[tree]("kit.tree"), identity[struct{}]("kit.none"), identity[optional]("kit.optional")))
	for _, c := range []struct{ command, args, want string }{
		{"kit.form", `{"name":"a","count":1e1,"any":9007199254740993}`, `{"name":"a","count":10,"any":9007199254740993}`},
		{"kit.form", `{"name":"a","count":128}`, "ahcp.invalid_argument: /count cannot be read as int8"},
		{"kit.tree", `{"children":[{"children":[]}]}`, `{"children":[{"children":[]}]}`},
		{"kit.tree", `{"children":[{}]}`, "/children/0/children is required"},
		{"kit.none", ``, `{}`},
		{"kit.optional", `{"note":null,"items":[]}`, `{"note":null,"items":[]}`},
	} {
		envelope := h.Call(c.command, c.args)
		got := string(envelope.Output)
		if !envelope.OK {
			got = envelope.Err().Error()
		}
		if !strings.HasSuffix(got, c.want) {
			t.Errorf("%s %s gave %s, want %s", c.command, c.args, got, c.want)
		}
	}
}

func TestAnExecutorTakesCallsOnlyFromGateways(t *testing.T) {
	h := meshtest.Start(t, mesh.Config{})
	h.Serve(build(t, identity[form]("kit.form")))
	watch, err := ahcpv1.NewRegistryServiceClient(h.Admin.Conn()).WatchCatalog(t.Context(), &ahcpv1.WatchCatalogRequest{})
	must(t, err)
	var lease *ahcpv1.Lease
	for lease == nil {
		change, err := watch.Recv()
		must(t, err)
		lease = change.GetLease()
	}
	for _, token := range []string{"", h.AdminToken, lease.GetSecret()} {
		conn, err := wire.Dial(lease.GetAddress(), token)
		must(t, err)
		defer conn.Close()
		stream, err := ahcpv1.NewExecutorServiceClient(conn).Execute(t.Context())
		must(t, err)
		must(t, stream.CloseSend())
		if _, err := stream.Recv(); status.Code(err) != codes.Unauthenticated {
			t.Errorf("a stranger's stream gave %v", err)
		}
	}
}

func TestServeReturnsTheHostsRefusal(t *testing.T) {
	h := meshtest.Start(t, mesh.Config{})
	for token, want := range map[string]surface.Code{
		"wrong":      surface.Unauthenticated,
		h.AgentToken: surface.PermissionDenied,
		h.Token("other", auth.Executor, "other.*"): surface.PermissionDenied,
	} {
		err := executorkit.Serve(t.Context(), executorkit.Config{Addr: h.GRPC, Token: token}, build(t, identity[form]("kit.form")))
		if surface.CodeOf(err) != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
