// Package audit is the tamper-evident record of every call, refusal, approval and administrative change.
//
// Each process writes its own hash chain to one JetStream stream. A message holds one or more events as JSON Lines, and
// its last line is signed, so no stored event is without a signature after it.
package audit

import (
	"crypto/rand"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ahcp-mesh/ahcp/internal/auth"
	"github.com/ahcp-mesh/ahcp/surface"
)

// The name of the stream, and the prefix of its subjects. The last token of a subject is the chain's id.
const (
	Stream  = "AHCP_AUDIT"
	Subject = "ahcp.audit"
)

// The types of event that are not an approval's.
const (
	// TypeCall is a call of a command, however it ended.
	TypeCall = "call"
	// TypeRefused is any other request that was refused for its credential.
	TypeRefused = "refused"
	// TypeChange is an administrative change. It is written before the change is made.
	TypeChange = "change"
	// TypeChangeFailed follows a TypeChange that was not made after all.
	TypeChangeFailed = "change.failed"
	// TypeChainOpened and TypeChainClosed are the first event of a process and, if it stopped cleanly, the last.
	TypeChainOpened = "chain.opened"
	TypeChainClosed = "chain.closed"
	// TypeRetention says that what was stored before its Before may have been removed.
	TypeRetention = "retention"
)

// Event is one fact. Fields may be added; none may change its meaning.
type Event struct {
	ID   string    `json:"id"`
	Time time.Time `json:"time"`
	Type string    `json:"type"`

	// Token, Role and Actor are the name, the role and the AGIN of the credential that acted.
	Token string    `json:"token,omitzero"`
	Role  auth.Role `json:"role,omitzero"`
	Actor string    `json:"actor,omitzero"`
	// Agent is the AGIN whose call this is about.
	Agent     string `json:"agent,omitzero"`
	Principal string `json:"agent_principal,omitzero"`
	Transport string `json:"transport,omitzero"`
	Session   string `json:"session,omitzero"`
	CommandID string `json:"command_id,omitzero"`
	CallID    string `json:"call_id,omitzero"`
	Revision  string `json:"revision,omitzero"`
	// Args holds a call's arguments, or an RPC's request, with secrets masked and long text cut.
	Args jsontext.Value `json:"args,omitzero"`
	// Method is the RPC of an event that is not about a call.
	Method string `json:"method,omitzero"`

	Code       surface.Code `json:"code,omitzero"`
	Message    string       `json:"message,omitzero"`
	Replayed   bool         `json:"replayed,omitzero"`
	Rule       string       `json:"rule,omitzero"`
	ApprovalID string       `json:"approval_id,omitzero"`
	// Preapproved marks a call that needed approval and had it from the operator who started a verification.
	Preapproved bool    `json:"preapproved,omitzero"`
	DurationMS  float64 `json:"duration_ms,omitzero"`

	// Follows is where the trail ended when a chain opened, which makes the removal of a whole chain show.
	Follows *Head     `json:"follows,omitzero"`
	Before  time.Time `json:"before,omitzero"`
}

// NewEvent starts an event that happens now. The principal may be nil.
func NewEvent(eventType string, by *auth.Principal) Event {
	e := Event{ID: rand.Text(), Time: time.Now().UTC(), Type: eventType}
	e.By(by)
	return e
}

// By names who acted. The principal may be nil.
func (e *Event) By(p *auth.Principal) {
	if p != nil {
		e.Token, e.Role, e.Actor = p.Name, p.Role, p.AGIN
	}
}
