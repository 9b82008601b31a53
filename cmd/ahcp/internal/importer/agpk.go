package importer

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/ahcp-mesh/ahcp/services/validator"
	"github.com/ahcp-mesh/ahcp/surface"
)

// AGPK reads the commands of an unpacked package, and runs nothing. The surface finds the folder at dirFromPackage.
// Without a name, it takes the first segment that the commands share, or else the last of the package's id.
func AGPK(name, dir, dirFromPackage string) (*Description, error) {
	content, err := os.ReadFile(filepath.Join(dir, "agent-commands.json"))
	if err != nil {
		return nil, fmt.Errorf("%s is not an unpacked AGPK package: %w", dir, err)
	}
	decoded, err := validator.ReadDocument(content)
	if err != nil {
		return nil, fmt.Errorf("agent-commands.json cannot be read: %w", err)
	}
	manifest := obj(decoded)
	commands, packageID := list(manifest["commands"]), text(manifest["package_id"])
	var prefixes []string
	for _, command := range commands {
		if prefix, _, grouped := strings.Cut(text(obj(command)["id"]), "."); grouped {
			prefixes = append(prefixes, prefix)
		} else if prefix != "" {
			prefixes = append(prefixes, "")
		}
	}
	shared := ""
	if prefixes = slices.Compact(prefixes); len(prefixes) == 1 {
		shared = prefixes[0]
	}
	d := &Description{
		Name:     cmp.Or(name, shared, snake(packageID[strings.LastIndex(packageID, ".")+1:])),
		Software: packageID, Version: text(manifest["version"]), kind: "cli",
	}
	seen := map[string]bool{}
	for i, node := range commands {
		command := obj(node)
		id := text(command["id"])
		argv, err := entryOf(command, dir)
		if id == "" || seen[id] {
			id, err = fmt.Sprintf("command %d", i+1), errors.New("it has no id of its own")
		}
		if seen[id] = true; err != nil {
			d.skip(id, err)
			continue
		}
		rest := strings.TrimPrefix(id, shared+".")
		if !regexp.MustCompile(`^[\w-]+(\.[\w-]+)*$`).MatchString(rest) {
			rest = dotted(rest)
		}
		d.operations = append(d.operations, operation{
			source: id, ids: []string{rest}, title: text(command["title"]), description: text(command["description"]),
			// A low risk does not say that nothing changes, so no command counts as only reading.
			sensitivity: surface.Sensitivity(cmp.Or(text(command["risk"]), string(surface.Operator))).Known(),
			input:       object{"type": "object"}, output: object{"type": "object"},
			implementation: object{
				"kind": surface.KindExec, "argv": argv, "stdout": "auto", "dir": dirFromPackage, "dir_env": []string{"AGPK_INSTALL_ROOT"},
				// Published packages read either.
				"args_env": []string{"AGPK_INVOKE_ARGS", "AGPK_INVOKE_ARGS_JSON"}, "env": object{"AGPK_PACKAGE_ID": packageID},
			},
		})
	}
	return d, nil
}

// entryOf returns a command's argv as the exec adapter reads it.
func entryOf(command object, dir string) ([]string, error) {
	argv := texts(command["entry"])
	if len(argv) == 0 || argv[0] == "" {
		return nil, errors.New(`its "entry" is not a list of a program and its arguments`)
	}
	for i, element := range argv {
		if !filepath.IsAbs(element) && strings.HasPrefix(filepath.ToSlash(filepath.Clean(element)), "../") {
			return nil, fmt.Errorf("its entry names %s, which is outside the package", element)
		}
		// A whole element in braces would be a placeholder.
		if regexp.MustCompile(`^\{[\pL_][\pL\d_.-]*\}$`).MatchString(element) {
			argv[i] = "{" + element + "}"
		}
	}
	if filepath.IsAbs(argv[0]) {
		return argv, nil
	}
	info, _ := os.Stat(filepath.Join(dir, argv[0]))
	switch inPackage, bare := info != nil && !info.IsDir(), filepath.Base(argv[0]) == argv[0]; {
	case !inPackage && !bare:
		return nil, fmt.Errorf("its program %s is not in the package", argv[0])
	case inPackage && bare:
		// Otherwise it would be looked for on PATH, as sh is.
		argv[0] = "./" + argv[0]
	}
	return argv, nil
}
