package importer_test

import (
	"context"
	"net"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/ahcp-mesh/ahcp/cmd/ahcp/internal/importer"
	"github.com/ahcp-mesh/ahcp/surface"
)

func serveGRPC(t *testing.T, server *grpc.Server) surface.Connection {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return surface.Connection{Address: listener.Addr().String(), Plaintext: true}
}

func TestAServerIsImportedByReflection(t *testing.T) {
	server := grpc.NewServer()
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	reflection.Register(server)
	l := serve(t, must(importer.GRPC(t.Context(), "g", reach(t, serveGRPC(t, server)), nil))(t))
	l.lists("/grpc.health.v1.Health/Watch", "streams")
	l.traits("g.health.check", surface.Operator, false)
	l.gives("g.health.check", `{}`, `{"status":"SERVING"}`)
	l.fails("g.health.check", `{"service": "other"}`, surface.NotFound, "unknown service")
	server.Stop()
	for range 2 {
		// The first call may find the connection before its end has been noticed.
		_, _ = l.call("g.health.check", `{}`)
	}
	l.fails("g.health.check", `{}`, surface.Unavailable)
}

const ledger = `file { name: "ledger.proto" package: "bank" syntax: "proto3"
	dependency: ["google/protobuf/timestamp.proto", "google/protobuf/wrappers.proto", "gone.proto"]
	message_type { name: "Entry"
		field { name: "entry_id" number: 1 type: TYPE_INT64 }
		field { name: "at" number: 2 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp" }
		field { name: "limit" number: 3 type: TYPE_MESSAGE type_name: ".google.protobuf.UInt64Value" }
		field { name: "parts" number: 4 type: TYPE_MESSAGE type_name: ".bank.Entry" label: LABEL_REPEATED } }
	service { name: "Ledger"
		method { name: "GetEntry" input_type: ".bank.Entry" output_type: ".bank.Entry" options { idempotency_level: NO_SIDE_EFFECTS } }
		method { name: "Stamp" input_type: ".google.protobuf.Timestamp" output_type: ".google.protobuf.Timestamp" }
		method { name: "Lost" input_type: ".gone.Type" output_type: ".bank.Entry" }
		method { name: "Note" input_type: ".notes.Note" output_type: ".notes.Note" } } }
file { name: "known_by_another_name.proto" package: "notes" message_type { name: "Note" field { name: "a" number: 1 type: TYPE_BOOL } } }
file { name: "unsound.proto" message_type { name: "Twice" } message_type { name: "Twice" } service { name: "Sunk" } }`

func TestADescriptorSetGivesWellKnownTypesAndExactIntegers(t *testing.T) {
	t.Setenv("BANK_KEY", "hush-hush")
	// It sends each request back, whatever its type.
	connection := serveGRPC(t, grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		message := &emptypb.Empty{}
		if err := stream.RecvMsg(message); err != nil || proto.Size(message) == 0 {
			return status.Errorf(codes.PermissionDenied, "not for %s", metadata.ValueFromIncomingContext(stream.Context(), "x-key"))
		}
		return stream.SendMsg(message)
	})))
	connection.Headers = map[string]string{"X-Key": "{env:BANK_KEY}"}
	set := &descriptorpb.FileDescriptorSet{}
	must(0, prototext.Unmarshal([]byte(ledger), set))(t)
	l := serve(t, must(importer.GRPC(context.Background(), "g", reach(t, connection), must(proto.Marshal(set))(t)))(t))
	l.lists("/bank.Ledger/Lost", "gone.Type")
	l.lists("Sunk", "not sound")
	l.gives("g.ledger.note", `{"a": true}`, `{"a":true}`)
	l.traits("g.ledger.get_entry", surface.Low, true)
	l.gives("g.ledger.get_entry",
		`{"entry_id": 9007199254740993, "at": "2030-01-02T03:04:05Z", "limit": "18446744073709551615", "parts": [{}]}`,
		`{"entry_id":"9007199254740993","at":"2030-01-02T03:04:05Z","limit":"18446744073709551615","parts":[{"entry_id":"0","parts":[]}]}`)
	l.gives("g.ledger.stamp", `{"value": "2030-01-02T03:04:05Z"}`, `{"value":"2030-01-02T03:04:05Z"}`)
	l.fails("g.ledger.get_entry", `{"entryId": 1}`, surface.InvalidArgument, "/entryId")
	l.fails("g.ledger.get_entry", `{"at": "noon"}`, surface.InvalidArgument, "Timestamp")
	l.fails("g.ledger.get_entry", `{}`, surface.PermissionDenied, "not for [[secret]]")
}
