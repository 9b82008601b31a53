// Package auth turns a bearer token into the identity of whoever presents it.
package auth

import (
	"context"
	"slices"
	"time"

	"github.com/ahcp-mesh/ahcp/surface"
)

// Role says which services a credential may use.
type Role string

// The roles. Mesh belongs to the host's own services, and no token of it can be created.
const (
	Agent     Role = "agent"
	Approver  Role = "approver"
	Publisher Role = "publisher"
	Executor  Role = "executor"
	Auditor   Role = "auditor"
	Admin     Role = "admin"
	Mesh      Role = "mesh"
)

// Roles lists the roles that a token may have.
func Roles() []Role {
	return []Role{Agent, Approver, Publisher, Executor, Auditor, Admin}
}

// Principal is who presented a credential, and what it grants.
type Principal struct {
	// Name is the token's name. For a JWT it is "oidc:" and the subject, which no token's name can be.
	Name string `json:"name"`
	Role Role   `json:"role"`
	AGIN string `json:"agin_id"`
	// Allow holds globs of the commands that it may call, approve, publish or serve. Empty means no such limit.
	Allow     []string  `json:"allow,omitempty"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	// Preapproved means that an operator has approved, in advance, every command that Allow matches. Deny rules still apply.
	Preapproved bool `json:"preapproved,omitzero"`
}

// Granted reports whether the principal's grants cover a command.
func (p *Principal) Granted(commandID string) bool {
	return len(p.Allow) == 0 || surface.MatchAny(p.Allow, commandID)
}

// checkGrants refuses grants that would look like a limit and be none.
func (p *Principal) checkGrants(code surface.Code) error {
	if len(p.Allow) > 0 && p.Is(Admin, Auditor) {
		return surface.Errorf(code, "grants cannot limit the role %s, which sees the whole host: leave them out, or use another role", p.Role)
	}
	return nil
}

// Is reports whether the principal has one of the roles.
func (p *Principal) Is(roles ...Role) bool {
	return slices.Contains(roles, p.Role)
}

func (p *Principal) expired() bool {
	return !p.ExpiresAt.IsZero() && time.Now().After(p.ExpiresAt)
}

type contextKey struct{}

// NewContext returns a context that carries the caller.
func NewContext(ctx context.Context, p *Principal) context.Context {
	return context.WithValue(ctx, contextKey{}, p)
}

// FromContext returns the caller of an RPC. It is nil only in a method that needs no credential.
func FromContext(ctx context.Context) *Principal {
	p, _ := ctx.Value(contextKey{}).(*Principal)
	return p
}
