package importer

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
)

// protoFiles holds the files of a server by name.
type protoFiles map[string]*descriptorpb.FileDescriptorProto

func (f protoFiles) readSet(encoded []byte) (services []string, err error) {
	var set descriptorpb.FileDescriptorSet
	if err := proto.Unmarshal(encoded, &set); err != nil {
		return nil, errors.New("the descriptor set cannot be read: write it with `buf build -o` or `protoc --include_imports -o`")
	}
	for _, file := range set.GetFile() {
		f[file.GetName()] = file
		for _, service := range file.GetService() {
			services = append(services, strings.TrimPrefix(file.GetPackage()+"."+service.GetName(), "."))
		}
	}
	return services, nil
}

// missing lists the files that others import and that are not there.
func (f protoFiles) missing() (names []string) {
	for _, file := range f {
		for _, name := range file.GetDependency() {
			if f[name] == nil {
				names = append(names, name)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// addWellKnown adds the files that come with protobuf, which a set often leaves out.
func (f protoFiles) addWellKnown() {
	for _, name := range f.missing() {
		if file, err := protoregistry.GlobalFiles.FindFileByPath(name); err == nil && strings.HasPrefix(name, "google/protobuf/") {
			f[name] = protodesc.ToFileDescriptorProto(file)
		}
	}
}

func (f protoFiles) encode() []byte {
	set := &descriptorpb.FileDescriptorSet{}
	for _, name := range slices.Sorted(maps.Keys(f)) {
		set.File = append(set.File, f[name])
	}
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(set) // Each file was decoded.
	return encoded
}

// mendImports makes each file import those that define the types it uses. Servers often know a file by one name and
// import it by another.
func (f protoFiles) mendImports() {
	definedIn, uses := map[string]string{}, map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(f)) {
		var scan func(scope string, message *descriptorpb.DescriptorProto)
		scan = func(scope string, message *descriptorpb.DescriptorProto) {
			for _, field := range slices.Concat(message.GetField(), message.GetExtension()) {
				uses[name] = append(uses[name], field.GetTypeName(), field.GetExtendee())
			}
			for _, enum := range message.GetEnumType() {
				definedIn[scope+"."+enum.GetName()] = name
			}
			for _, nested := range message.GetNestedType() {
				definedIn[scope+"."+nested.GetName()] = name
				scan(scope+"."+nested.GetName(), nested)
			}
		}
		file := f[name]
		top := &descriptorpb.DescriptorProto{NestedType: file.GetMessageType(), EnumType: file.GetEnumType(), Extension: file.GetExtension()}
		scan(strings.TrimSuffix("."+file.GetPackage(), "."), top)
		for _, service := range file.GetService() {
			for _, method := range service.GetMethod() {
				uses[name] = append(uses[name], method.GetInputType(), method.GetOutputType())
			}
		}
	}
	for name, file := range f {
		for _, used := range uses[name] {
			if other := definedIn[used]; other != "" && other != name && !slices.Contains(file.GetDependency(), other) {
				file.Dependency = append(file.Dependency, other)
			}
		}
	}
}

// dropUnsound removes the files that protobuf refuses, so that they sink only the methods that need them, and says why.
func (f protoFiles) dropUnsound() (faults []string) {
	built, visited := &protoregistry.Files{}, map[string]bool{}
	var build func(name string)
	build = func(name string) {
		if visited[name] || f[name] == nil {
			return
		}
		visited[name] = true
		for _, imported := range f[name].GetDependency() {
			build(imported)
		}
		file, err := protodesc.FileOptions{AllowUnresolvable: true}.New(f[name], built)
		if err == nil {
			err = built.RegisterFile(file)
		}
		if err != nil {
			delete(f, name)
			faults = append(faults, fmt.Sprintf("%s is left out: %v", name, err))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(f)) {
		build(name)
	}
	return faults
}
