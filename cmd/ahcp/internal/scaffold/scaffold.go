// Package scaffold writes the first version of a surface: one that validates, runs and verifies as it is.
package scaffold

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/ahcp-mesh/ahcp/surface"
)

// templates has a folder for each kind. In the name of a file, NAME stands for the surface's name.
//
//go:embed exec go
var templates embed.FS

// Options say what to write.
type Options struct {
	// Kind is "exec" for a command-line adapter, or "go" for an executor on the Go SDK.
	Kind string
	// Name is the surface's name. It defaults to that of the folder.
	Name string
}

// Write fills dir, and returns the surface's name and the files that it wrote. It replaces no file.
func Write(dir string, options Options) (name string, paths []string, err error) {
	if options.Name, err = nameOf(dir, options.Name); err != nil {
		return "", nil, err
	}
	files, err := render(options)
	if err != nil {
		return "", nil, err
	}
	for file := range files {
		if _, err := os.Lstat(filepath.Join(dir, file)); err == nil {
			return "", nil, fmt.Errorf("%s exists already, so nothing was written: choose another folder", filepath.Join(dir, file))
		}
	}
	for _, file := range slices.Sorted(maps.Keys(files)) {
		path := filepath.Join(dir, file)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, files[file], 0o666)); err != nil {
			return "", nil, err
		}
		paths = append(paths, path)
	}
	return options.Name, paths, nil
}

func nameOf(dir, given string) (string, error) {
	name := given
	if name == "" {
		absolute, err := filepath.Abs(dir)
		if err != nil {
			return "", err
		}
		name = strings.Trim(regexp.MustCompile(`[^a-z0-9]+`).ReplaceAllString(strings.ToLower(filepath.Base(absolute)), "-"), "-")
	}
	if !regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$`).MatchString(name) || name == surface.Reserved {
		return "", fmt.Errorf(`%q cannot name a surface: give --name up to 64 letters, digits, "_" and "-", and not %q`, name, surface.Reserved)
	}
	return name, nil
}

func render(options Options) (map[string][]byte, error) {
	parsed, err := template.ParseFS(templates, options.Kind+"/*.tmpl")
	if _, missing := fs.ReadDir(templates, options.Kind); missing != nil || err != nil {
		return nil, fmt.Errorf(`there is no scaffold of the kind %q: choose "exec" or "go"`, options.Kind)
	}
	files := map[string][]byte{}
	for _, t := range parsed.Templates() {
		var content bytes.Buffer
		if err := t.Execute(&content, options); err != nil {
			return nil, err
		}
		files[strings.Replace(strings.TrimSuffix(t.Name(), ".tmpl"), "NAME", options.Name, 1)] = content.Bytes()
	}
	if options.Kind == surface.KindExec {
		// The package names this as its $schema, so that editors complete it.
		files[filepath.Join(".ahcp", "package.schema.json")] = []byte(surface.PackageSchema)
	}
	return files, nil
}
