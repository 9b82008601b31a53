package importer

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"path"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/services/validator"
	"github.com/ahcp-mesh/ahcp/surface"
)

const (
	// maxFiles bounds a description that is split over files.
	maxFiles = 5000
	// maxHops ends a chain of references that is a circle.
	maxHops = 32
)

// Reader reads a file of a description. The name is a slash-separated path from the folder of its first file, and stays inside it.
type Reader func(name string) ([]byte, error)

// references follows "$ref" through the files of a description.
type references struct {
	read Reader
	// files holds the first under "".
	files map[string]any
	// broken holds why each reference that leads nowhere does.
	broken map[string]error
}

func newReferences(root any, read Reader) *references {
	return &references{read, map[string]any{"": root}, map[string]error{}}
}

func (r *references) lookup(ref string) (any, error) {
	name, fragment, _ := strings.Cut(ref, "#")
	file, err := r.file(name)
	if plain, escapeErr := url.PathUnescape(fragment); escapeErr == nil {
		fragment = plain
	}
	target, found := surface.Lookup(file, jsontext.Pointer(fragment))
	if err == nil && (!found || fragment != "" && fragment[0] != '/') {
		err = errors.New("it leads nowhere")
	}
	if err != nil {
		r.broken[ref] = fmt.Errorf("the reference %q cannot be followed: %w", ref, err)
		return nil, r.broken[ref]
	}
	return target, nil
}

func (r *references) file(name string) (any, error) {
	if name != "" {
		name = path.Clean(name)
	}
	if _, tried := r.files[name]; !tried {
		r.files[name] = r.load(name)
	}
	if err, failed := r.files[name].(error); failed {
		return nil, err
	}
	return r.files[name], nil
}

// load returns a file's content, or an error.
func (r *references) load(name string) any {
	plain, err := url.PathUnescape(name)
	if err != nil || r.read == nil || strings.Contains(plain, ":") || !fs.ValidPath(plain) {
		return errors.New("only files in the description's own folder are read")
	} else if len(r.files) > maxFiles {
		return fmt.Errorf("the description has more than %d files", maxFiles)
	}
	content, err := r.read(plain)
	if err != nil {
		return err
	}
	file, err := validator.ReadDocument(content)
	if err != nil {
		return err
	}
	rebase(file, name)
	return file
}

// rebase rewrites a file's references so that they read the same from the first file.
func rebase(node any, file string) {
	if ref, refers := obj(node)["$ref"].(string); refers && strings.HasPrefix(ref, "#") {
		obj(node)["$ref"] = file + ref
	} else if name, fragment, _ := strings.Cut(ref, "#"); refers && !strings.Contains(name, ":") && !path.IsAbs(name) {
		obj(node)["$ref"] = strings.TrimSuffix(path.Join(path.Dir(file), name)+"#"+fragment, "#")
	}
	for _, member := range obj(node) {
		rebase(member, file)
	}
	for _, item := range list(node) {
		rebase(item, file)
	}
}

// resolve returns the object that a node is or refers to. What is written beside a reference overrides it.
func (r *references) resolve(node any) (object, error) {
	resolved := obj(node)
	for range maxHops {
		ref, refers := resolved["$ref"].(string)
		if !refers {
			return resolved, nil
		}
		target, err := r.lookup(ref)
		if err != nil {
			return nil, err
		}
		next := object{}
		maps.Copy(next, obj(target))
		for key, value := range resolved {
			if key != "$ref" {
				next[key] = value
			}
		}
		resolved = next
	}
	return nil, errors.New("its references form a circle")
}

// flattened returns a schema with the properties and requirements of its allOf as its own.
func (r *references) flattened(schema any) object {
	flat, properties, required := object{}, object{}, []any{}
	for pending, visits := []any{schema}, 0; len(pending) > 0 && visits < maxHops; pending, visits = pending[1:], visits+1 {
		part, _ := r.resolve(pending[0])
		for key, value := range part {
			flat[key] = firstPresent(flat[key], value)
		}
		for name, property := range obj(part["properties"]) {
			properties[name] = firstPresent(properties[name], property)
		}
		required, pending = append(required, list(part["required"])...), append(pending, list(part["allOf"])...)
	}
	flat["properties"], flat["required"] = properties, required
	return flat
}
