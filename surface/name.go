package surface

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
)

// Reserved is the surface name of the host's own commands.
const Reserved = "ahcp"

// NameOf returns the name of the surface that a command id belongs to: its first segment.
func NameOf(commandID string) string {
	name, _, _ := strings.Cut(commandID, ".")
	return name
}

// Name returns the name under which p is published: the first segment that all its command ids share.
func (p *Package) Name() (string, error) {
	if len(p.Commands) == 0 {
		return "", errors.New("the package has no commands, so it has no name")
	}
	first := p.Commands[0].ID
	name := NameOf(first)
	for _, command := range p.Commands {
		if NameOf(command.ID) != name {
			return "", fmt.Errorf("%q and %q begin with different names: a surface's command ids share their first segment", first, command.ID)
		}
	}
	if name == Reserved {
		return "", fmt.Errorf("the name %q is reserved for the host: begin the command ids with another", Reserved)
	}
	return name, nil
}

// maxToolName leaves room for the prefix that clients add to a tool's name, within the 64 characters that model APIs take.
const maxToolName = 48

// ToolName returns the name under which a command is listed as a tool: letters, digits, "_" and "-" only.
// It depends on nothing but the id.
func ToolName(commandID string) string {
	name := strings.Map(func(r rune) rune {
		if r == '-' || r >= '0' && r <= '9' || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' {
			return r
		}
		return '_'
	}, commandID)
	if len(name) <= maxToolName {
		return name
	}
	digest := sha256.Sum256([]byte(commandID))
	suffix := "_" + hex.EncodeToString(digest[:4])
	return name[:maxToolName-len(suffix)] + suffix
}

// Match reports whether a name matches a glob, in which "*" stands for any run of characters, dots included.
func Match(glob, name string) bool {
	literal, rest, wild := strings.Cut(glob, "*")
	name, ok := strings.CutPrefix(name, literal)
	if !ok || !wild {
		return ok && name == ""
	}
	for {
		if literal, rest, wild = strings.Cut(rest, "*"); !wild {
			return strings.HasSuffix(name, literal)
		}
		if _, name, ok = strings.Cut(name, literal); !ok {
			return false
		}
	}
}

// MatchAny reports whether a name matches one of the globs.
func MatchAny(globs []string, name string) bool {
	for _, glob := range globs {
		if Match(glob, name) {
			return true
		}
	}
	return false
}
