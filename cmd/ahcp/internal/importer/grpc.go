package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	reflection "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/ahcp-mesh/ahcp/internal/upstream"
	"github.com/ahcp-mesh/ahcp/surface"
)

// GRPC reads the services of a server from a FileDescriptorSet or, if that is nil, by reflection.
func GRPC(ctx context.Context, name string, server *upstream.Upstream, descriptorSet []byte) (*Description, error) {
	files, services := protoFiles{}, []string(nil)
	var err error
	if descriptorSet != nil {
		services, err = files.readSet(descriptorSet)
	} else if services, err = files.reflect(ctx, server); status.Code(err) == codes.Unimplemented {
		err = errors.New("the server has no reflection: give --descriptor-set")
	} else if status.Code(err) == codes.Unavailable && !server.Plaintext {
		err = fmt.Errorf("%w; a server without TLS needs --plaintext", err)
	}
	if err != nil {
		return nil, errors.New(server.Scrub(err.Error()))
	}
	files.addWellKnown()
	files.mendImports()
	faults := files.dropUnsound()
	commented, err := upstream.Files(files.encode())
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		file.SourceCodeInfo = nil
	}
	connection := server.Connection
	connection.Descriptors = files.encode()

	d := &Description{Name: name, Connection: &connection, Notes: faults, kind: surface.KindGRPC}
	for _, serviceName := range slices.Compact(slices.Sorted(slices.Values(services))) {
		found, _ := commented.FindDescriptorByName(protoreflect.FullName(serviceName))
		service, _ := found.(protoreflect.ServiceDescriptor)
		if strings.HasPrefix(serviceName, "grpc.reflection.") {
			continue
		} else if service == nil {
			d.skip(serviceName, "its description is missing or not sound")
			continue
		}
		for i := range service.Methods().Len() {
			readMethod(d, service, service.Methods().Get(i))
		}
	}
	return d, nil
}

func readMethod(d *Description, service protoreflect.ServiceDescriptor, method protoreflect.MethodDescriptor) {
	path := fmt.Sprintf("/%s/%s", service.FullName(), method.Name())
	if method.IsStreamingClient() || method.IsStreamingServer() {
		d.skip(path, "it streams, and a command has one request and one reply")
		return
	}
	input, output := protoSchema(method.Input()), protoSchema(method.Output())
	if missing := cmp.Or(input.missing, output.missing); missing != "" {
		d.skip(path, "the descriptors lack the type "+missing)
		return
	}
	title := strings.ReplaceAll(snake(string(method.Name())), "_", " ")
	op := operation{
		source: path, ids: []string{snake(string(service.Name())) + "." + snake(string(method.Name())), dotted(string(method.FullName()))},
		title: cmp.Or(comment(method), strings.ToUpper(title[:min(1, len(title))])+title[min(1, len(title)):]), description: comment(method),
		sensitivity: surface.Operator, implementation: surface.Remote{Kind: surface.KindGRPC, Method: path},
		input: input.root, output: outline(newReferences(output.root, nil), output.root),
	}
	if op.output["type"] = "object"; upstream.OnlyReads(method) {
		op.sensitivity, op.readOnly = surface.Low, true
	}
	d.operations = append(d.operations, op)
}

func (f protoFiles) reflect(ctx context.Context, server *upstream.Upstream) (services []string, err error) {
	conn, err := server.DialGRPC()
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if ctx, err = server.WithMetadata(ctx); err != nil {
		return nil, err
	}
	// The two versions differ only in name.
	for _, version := range []string{"v1", "v1alpha"} {
		var stream grpc.ClientStream
		method := "/grpc.reflection." + version + ".ServerReflection/ServerReflectionInfo"
		if stream, err = conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method); err == nil {
			services, err = f.ask(stream)
		}
		if status.Code(err) != codes.Unimplemented {
			break
		}
	}
	return services, err
}

func (f protoFiles) ask(stream grpc.ClientStream) (services []string, err error) {
	// A question that the server answers with an error leaves a gap, which shows in the methods that it affects.
	ask := func(request *reflection.ServerReflectionRequest) {
		reply := &reflection.ServerReflectionResponse{}
		if err == nil {
			_ = stream.SendMsg(request) // Receiving gives the reason for any failure.
			err = stream.RecvMsg(reply)
		}
		for _, service := range reply.GetListServicesResponse().GetService() {
			services = append(services, service.GetName())
		}
		for _, encoded := range reply.GetFileDescriptorResponse().GetFileDescriptorProto() {
			file := &descriptorpb.FileDescriptorProto{}
			if proto.Unmarshal(encoded, file) == nil {
				f[file.GetName()] = file
			}
		}
	}
	ask(&reflection.ServerReflectionRequest{MessageRequest: &reflection.ServerReflectionRequest_ListServices{ListServices: "*"}})
	for _, service := range services {
		if !strings.HasPrefix(service, "grpc.reflection.") {
			symbol := &reflection.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: service}
			ask(&reflection.ServerReflectionRequest{MessageRequest: symbol})
		}
	}
	for asked := map[string]bool{}; err == nil && len(asked) < maxFiles; {
		missing := slices.DeleteFunc(f.missing(), func(name string) bool { return asked[name] })
		if len(missing) == 0 {
			break
		}
		for _, name := range missing {
			asked[name] = true
			ask(&reflection.ServerReflectionRequest{MessageRequest: &reflection.ServerReflectionRequest_FileByFilename{FileByFilename: name}})
		}
	}
	return services, err
}
