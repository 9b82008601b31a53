package command

import (
	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/surface"
)

// Refuse is the failure of a call that changed nothing.
func Refuse(code surface.Code, format string, args ...any) error {
	return executorkit.Refuse(surface.Errorf(code, format, args...))
}
