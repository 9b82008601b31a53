package mesh_test

import (
	"context"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/ahcp-mesh/ahcp/internal/auth"
	"github.com/ahcp-mesh/ahcp/services/mesh"
	"github.com/ahcp-mesh/ahcp/services/mesh/meshtest"
)

var must = meshtest.Must

const (
	// stranger has no token.
	stranger = "stranger"
	anyRole  = "agent approver publisher executor auditor"
	anyone   = anyRole + " " + stranger
)

// mayCall says who may call each RPC, beside the admin. It is written apart from the product's table on purpose.
var mayCall = map[string]string{
	"CommandService.Call":             "agent",
	"CommandService.CallWithProgress": "agent",
	"DiscoveryService.GetSurface":     anyRole,
	"DiscoveryService.WatchCommands":  anyRole,
	"DiscoveryService.GetOpenAPI":     anyRole,
	"DiscoveryService.ListCommands":   anyRole,

	"ArtifactService.UploadArtifact":   "agent executor",
	"ArtifactService.DownloadArtifact": "agent executor",
	"ArtifactService.DeleteArtifact":   "agent",

	"ApprovalService.ListApprovals":  "approver auditor",
	"ApprovalService.WatchApprovals": "approver auditor",
	"ApprovalService.Approve":        "approver",
	"ApprovalService.Deny":           "approver",
	"ApprovalService.AwaitApproval":  "agent",

	"AuditService.ListEvents":    "auditor",
	"AuditService.StreamEvents":  "auditor",
	"AuditService.GetCheckpoint": "auditor",

	"PolicyService.SetPolicy":  "",
	"PolicyService.GetPolicy":  "auditor",
	"PolicyService.TestPolicy": "auditor",

	"TokenService.CreateToken": "",
	"TokenService.RevokeToken": "",
	"TokenService.ListTokens":  "auditor",

	"HostService.GetStatus": "auditor",
	"HostService.AllowHost": "",
	"HostService.Stop":      "",

	"RegistryService.PublishSurface":  "publisher executor",
	"RegistryService.ListSurfaces":    "publisher auditor",
	"RegistryService.DescribeSurface": "publisher auditor",
	"RegistryService.RollBackSurface": "publisher",
	"RegistryService.RemoveSurface":   "publisher",
	"RegistryService.AcquireLease":    "executor",
	"RegistryService.RenewLease":      "executor",
	"RegistryService.ReleaseLease":    "executor",
	"RegistryService.WatchCatalog":    "",

	"ValidatorService.Validate":  "publisher executor",
	"ValidatorService.GetReport": "publisher auditor",
	"ValidatorService.Verify":    "",

	"SessionService.CloseSession": "",
}

// mayFetch is mayCall for the routes that are not translated into an RPC by proto/http.yaml.
var mayFetch = map[string]string{
	"POST /ahcp/v1/commands/{command_id}":          "agent",
	"POST /ahcp/v1/tool_calls":                     "agent",
	"POST /mcp":                                    anyRole,
	"POST /ahcp/v1/artifacts":                      "agent executor",
	"GET /ahcp/v1/artifacts/{id}":                  "agent executor",
	"GET /console/approvals/{id}":                  anyone,
	"GET /ahcp/v1/protocol.json":                   anyone,
	"GET /ahcp/v1/errors.json":                     anyone,
	"GET /ahcp/v1/transports.json":                 anyone,
	"GET /ahcp/v1/schema/ahcp.surface.schema.json": anyone,
	"GET /ahcp/v1/samples/browser.surface.json":    anyone,
	"GET /ahcp/v1/conformance/last-report.json":    anyone,
	"GET /healthz":                                 anyone,
	"GET /readyz":                                  anyone,
}

func TestEveryRPCAndRouteAsEveryRole(t *testing.T) {
	h := meshtest.Start(t, mesh.Config{})
	tokens := map[string]string{stranger: ""}
	for _, role := range auth.Roles() {
		tokens[string(role)] = h.Token("an-"+string(role), role)
	}
	check := func(what, allowed string, try func(token string) codes.Code) {
		for caller, token := range tokens {
			want := codes.PermissionDenied
			if caller == string(auth.Admin) || slices.Contains(strings.Fields(allowed), caller) {
				want = codes.OK
			} else if caller == stranger {
				want = codes.Unauthenticated
			}
			got := try(token)
			// The requests are empty, so any other failure means that the caller was let in.
			if got != codes.PermissionDenied && got != codes.Unauthenticated && got != codes.Internal && got != codes.Unimplemented {
				got = codes.OK
			}
			if got != want {
				t.Errorf("%s as %s: got %s, want %s", what, caller, got, want)
			}
		}
	}

	conns := map[string]grpc.ClientConnInterface{}
	for _, token := range tokens {
		conns[token] = h.Client(token).Conn()
	}
	methods := hostMethods()
	if len(methods) != len(mayCall) {
		t.Errorf("there are %d RPCs, and %d expectations", len(methods), len(mayCall))
	}
	for name, method := range methods {
		allowed, expected := mayCall[name]
		if !expected {
			t.Errorf("%s has no expectation", name)
		}
		check(name, allowed, func(token string) codes.Code { return callEmpty(t, conns[token], method) })
	}
	for route, allowed := range routes(t) {
		verb, pattern, _ := strings.Cut(route, " ")
		url := regexp.MustCompile(`\{\w+\}`).ReplaceAllString(pattern, "x")
		check(route, allowed, func(token string) codes.Code {
			response := h.Fetch(verb, url, token, "{}")
			if strings.Contains(response.Body, "there is no route") {
				return codes.Unimplemented
			}
			return map[int]codes.Code{401: codes.Unauthenticated, 403: codes.PermissionDenied, 500: codes.Internal}[response.Status]
		})
	}
}

// hostMethods returns every method of the API but the executors' own.
func hostMethods() map[string]protoreflect.MethodDescriptor {
	methods := map[string]protoreflect.MethodDescriptor{}
	protoregistry.GlobalFiles.RangeFilesByPackage("ahcp.v1", func(file protoreflect.FileDescriptor) bool {
		for s := range file.Services().Len() {
			service := file.Services().Get(s)
			for m := 0; m < service.Methods().Len() && service.Name() != "ExecutorService"; m++ {
				method := service.Methods().Get(m)
				methods[strings.TrimPrefix(string(method.FullName()), "ahcp.v1.")] = method
			}
		}
		return true
	})
	return methods
}

// callEmpty calls a method with an empty request, and returns the code of its first answer.
func callEmpty(t *testing.T, conn grpc.ClientConnInterface, method protoreflect.MethodDescriptor) codes.Code {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	description := &grpc.StreamDesc{ServerStreams: method.IsStreamingServer(), ClientStreams: method.IsStreamingClient()}
	stream, err := conn.NewStream(ctx, description, path.Join("/", string(method.Parent().FullName()), string(method.Name())))
	must(t, err)
	isCall := method.Parent().Name() == "CommandService"
	// A refusal may end the stream before these, and RecvMsg then has it.
	_ = stream.SendMsg(dynamicpb.NewMessage(method.Input()))
	_ = stream.CloseSend()
	if header, _ := stream.Header(); header != nil && method.IsStreamingServer() && !isCall {
		return codes.OK
	}
	response := dynamicpb.NewMessage(method.Output())
	if err := stream.RecvMsg(response); err != nil || !isCall {
		return status.Code(err)
	}
	code := regexp.MustCompile(`ahcp\.\w+`).FindString(response.String())
	return map[string]codes.Code{"ahcp.unauthenticated": codes.Unauthenticated, "ahcp.permission_denied": codes.PermissionDenied}[code]
}

// routes returns who may use every HTTP route.
func routes(t *testing.T) map[string]string {
	type rule struct {
		Selector               string
		Get, Put, Post, Delete string
		More                   []rule `yaml:"additional_bindings"`
	}
	var config struct{ HTTP struct{ Rules []rule } }
	text, err := os.ReadFile("../../proto/http.yaml")
	must(t, err)
	must(t, yaml.Load(text, &config))
	all := map[string]string{}
	for _, translated := range config.HTTP.Rules {
		for _, r := range append(translated.More, translated) {
			for verb, pattern := range map[string]string{"GET": r.Get, "PUT": r.Put, "POST": r.Post, "DELETE": r.Delete} {
				if pattern != "" {
					all[verb+" "+pattern] = mayCall[strings.TrimPrefix(translated.Selector, "ahcp.v1.")]
				}
			}
		}
	}
	if len(all) == 0 {
		t.Fatal("no translated route was found")
	}

	source, err := os.ReadFile("../gateway/http.go")
	must(t, err)
	for _, handled := range regexp.MustCompile(`mux\.Handle(?:Func)?\("([A-Z]+ /[^"]*)",`).FindAllSubmatch(source, -1) {
		if _, expected := mayFetch[string(handled[1])]; !expected {
			t.Errorf("%s has no expectation", handled[1])
		}
	}
	for route, allowed := range mayFetch {
		all[route] = allowed
	}
	return all
}
