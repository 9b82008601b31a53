package upstream

import (
	"context"
	"fmt"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/ahcp-mesh/ahcp/internal/wire"
)

// DialGRPC returns a connection that connects on first use, and again whenever it is lost.
func (u *Upstream) DialGRPC() (*grpc.ClientConn, error) {
	if u.Plaintext {
		return wire.Dial("http://"+u.Address, "")
	}
	return wire.Dial("https://"+u.Address, "")
}

// WithMetadata returns a context whose gRPC calls carry the connection's headers.
func (u *Upstream) WithMetadata(ctx context.Context) (context.Context, error) {
	headers, err := u.expand(u.Headers)
	return metadata.NewOutgoingContext(ctx, metadata.New(headers)), err
}

// Files reads a FileDescriptorSet. A type that it lacks is a placeholder, which matters only to the methods that use it.
func Files(descriptors []byte) (*protoregistry.Files, error) {
	var set descriptorpb.FileDescriptorSet
	if err := proto.Unmarshal(descriptors, &set); err != nil {
		return nil, fmt.Errorf("reading the descriptor set: %w", err)
	}
	return protodesc.FileOptions{AllowUnresolvable: true}.NewFiles(&set)
}

// OnlyReads reports whether a method declares that it has no side effects.
func OnlyReads(method protoreflect.MethodDescriptor) bool {
	options, _ := method.Options().(*descriptorpb.MethodOptions)
	return options.GetIdempotencyLevel() == descriptorpb.MethodOptions_NO_SIDE_EFFECTS
}

// IsBare reports whether a message is one of the well-known types whose JSON need not be an object.
// Arguments and output are objects, so such a message is their member "value".
func IsBare(message protoreflect.MessageDescriptor) bool {
	if message.FullName().Parent() != "google.protobuf" {
		return false
	}
	switch message.Name() {
	case "Timestamp", "Duration", "FieldMask", "Value", "ListValue", "BoolValue", "StringValue", "BytesValue",
		"Int32Value", "Int64Value", "UInt32Value", "UInt64Value", "FloatValue", "DoubleValue":
		return true
	}
	return false
}
