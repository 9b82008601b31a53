package adapter

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/internal/upstream"
	"github.com/ahcp-mesh/ahcp/surface"
)

// grpcKind calls unary methods over one connection, with the descriptors that the package pins.
type grpcKind struct {
	remote
	files func() (*protoregistry.Files, error)
	types func() *dynamicpb.Types
	conn  func() (*grpc.ClientConn, error)
}

func newGRPCKind(r remote) *grpcKind {
	k := &grpcKind{remote: r, conn: sync.OnceValues(r.DialGRPC)}
	k.files = sync.OnceValues(func() (*protoregistry.Files, error) { return upstream.Files(r.Descriptors) })
	k.types = sync.OnceValue(func() *dynamicpb.Types {
		files, _ := k.files() // No handler exists if they cannot be read.
		return dynamicpb.NewTypes(files)
	})
	return k
}

type grpcCommand struct {
	remoteCommand
	kind   *grpcKind
	method protoreflect.MethodDescriptor
}

func (k *grpcKind) handler(command *surface.Command) (executorkit.Handler, error) {
	c, err := k.command(command)
	if err != nil {
		return nil, err
	}
	files, err := k.files()
	if err != nil {
		return nil, err
	}
	found, _ := files.FindDescriptorByName(protoreflect.FullName(strings.ReplaceAll(strings.TrimPrefix(c.Method, "/"), "/", ".")))
	method, _ := found.(protoreflect.MethodDescriptor)
	if method == nil || method.IsStreamingClient() || method.IsStreamingServer() {
		return nil, fmt.Errorf("the descriptors have no unary method %s", c.Method)
	}
	return grpcCommand{c, k, method}.run, nil
}

// bare holds a message whose JSON is not an object.
type bare struct {
	Value jsontext.Value `json:"value"`
}

func (c grpcCommand) run(ctx context.Context, call executorkit.Call, args jsontext.Value) (jsontext.Value, error) {
	request, reply := dynamicpb.NewMessage(c.method.Input()), dynamicpb.NewMessage(c.method.Output())
	message := bare{args}
	if upstream.IsBare(c.method.Input()) {
		message.Value = nil
		_ = json.Unmarshal(args, &message) // The gateway has checked them, and protojson refuses what is missing.
	}
	if err := (protojson.UnmarshalOptions{Resolver: c.kind.types()}).Unmarshal(message.Value, request); err != nil {
		failure := surface.Errorf(surface.InvalidArgument, "the arguments are not a %s", c.method.Input().FullName())
		return nil, executorkit.Refuse(c.quote(failure, "cause", err.Error(), args))
	}
	conn, err := c.kind.conn()
	if err != nil {
		return nil, c.unanswered(ctx, call, &upstream.Unsent{Cause: err})
	}
	signed, err := c.WithMetadata(ctx)
	if err != nil {
		return nil, c.unanswered(ctx, call, err)
	}
	var reached peer.Peer
	var trailer metadata.MD
	switch err := conn.Invoke(signed, c.Method, request, reply, grpc.Peer(&reached), grpc.Trailer(&trailer)); {
	case err != nil && (reached.Addr == nil || status.Code(err) == codes.Unavailable && upstream.OnlyReads(c.method)):
		return nil, c.unanswered(ctx, call, &upstream.Unsent{Cause: err})
	case status.Code(err) == codes.Unavailable && len(trailer) == 0:
		// It is not the server's word: the connection broke during the call.
		return nil, c.unanswered(ctx, call, err)
	case err != nil:
		return nil, c.failure(status.Convert(err), args)
	}
	output, err := protojson.MarshalOptions{Resolver: c.kind.types(), UseProtoNames: true, EmitDefaultValues: true}.Marshal(reply)
	if err != nil {
		failure := surface.Errorf(surface.CommandFailed, "the method ran, but its reply has no JSON")
		return nil, c.quote(failure, "cause", c.Scrub(err.Error()), args)
	}
	if !upstream.IsBare(c.method.Output()) {
		compact := jsontext.Value(output)
		err = compact.Compact()
		return c.ScrubJSON(compact), err
	}
	output, err = json.Marshal(bare{output})
	return c.ScrubJSON(output), err
}

func (c grpcCommand) failure(s *status.Status, args jsontext.Value) error {
	code := surface.CommandFailed
	switch s.Code() {
	case codes.InvalidArgument, codes.OutOfRange:
		code = surface.InvalidArgument
	case codes.NotFound:
		code = surface.NotFound
	case codes.PermissionDenied, codes.Unauthenticated:
		code = surface.PermissionDenied
	case codes.DeadlineExceeded, codes.Canceled:
		code = surface.Timeout
	case codes.ResourceExhausted:
		// It also stands for a reply that was too large, so it does not say that nothing ran.
		if code = surface.RateLimited; strings.Contains(s.Message(), "larger than max") {
			code = surface.TooLarge
		}
	}
	failure := surface.Errorf(code, "the upstream answered %s", s.Code()).With("grpc_code", s.Code().String())
	return c.quote(failure, "message", c.Scrub(s.Message()), args)
}
