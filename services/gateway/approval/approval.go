// Package approval holds the calls that a person must approve.
//
// An approval is stored under a digest of the exact call: agent, session, command, surface revision and arguments.
// It goes from pending to approved and then spent, or to denied, or to expired. Each step is one compare-and-swap,
// which also stores the step's audit event.
package approval

import (
	"crypto/rand"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/types/known/timestamppb"

	ahcpv1 "github.com/ahcp-mesh/ahcp/gen/ahcp/v1"
	"github.com/ahcp-mesh/ahcp/internal/audit"
	"github.com/ahcp-mesh/ahcp/internal/auth"
	"github.com/ahcp-mesh/ahcp/surface"
)

// Subject is the prefix of the NATS subjects on which every change of an approval is published.
const Subject = "ahcp.approvals"

// State is where an approval stands.
type State string

// The states.
const (
	Pending  State = "pending"
	Approved State = "approved"
	Denied   State = "denied"
	Spent    State = "spent"
	Expired  State = "expired"
)

// Call is the call that an approval is for, as its approver sees it. It holds no secret: the key that it is stored under
// is what ties it to the exact arguments.
type Call struct {
	Agent       string              `json:"agent"`
	Principal   string              `json:"agent_principal,omitzero"`
	Session     string              `json:"session"`
	CommandID   string              `json:"command_id"`
	Revision    string              `json:"revision"`
	Title       string              `json:"title"`
	HumanPaths  []string            `json:"human_paths"`
	SideEffects []string            `json:"side_effects"`
	Sensitivity surface.Sensitivity `json:"sensitivity"`
	Args        jsontext.Value      `json:"args"`
	Reason      string              `json:"reason"`
}

type approval struct {
	ID    string `json:"id"`
	State State  `json:"state"`
	Call
	// Requester is the name of the token that asked.
	Requester   string    `json:"requester"`
	RequestedAt time.Time `json:"requested_at"`
	ExpiresAt   time.Time `json:"expires_at"`
	DecidedBy   string    `json:"decided_by,omitzero"`
	Note        string    `json:"note,omitzero"`
	CallID      string    `json:"call_id,omitzero"`
	// History is the outbox: the latest steps, those of earlier approvals of the same call included.
	History []step `json:"history"`
}

// step is an audit event, less what the approval itself says.
type step struct {
	Gateway string      `json:"gateway"`
	Event   audit.Event `json:"event"`
}

const maxHistory = 16

// An id is the key with a nonce, so that a decision on one request never falls on a later request for the same call.
func newID(key string) string { return "apr_" + key + "_" + strings.ToLower(rand.Text()[:6]) }

func keyOf(id string) string {
	key, _, _ := strings.Cut(strings.TrimPrefix(id, "apr_"), "_")
	return key
}

// lapsed reports whether the present state's time has run out.
func (a *approval) lapsed() bool { return time.Now().After(a.ExpiresAt) }

// in reports whether the approval is in a state, and that state still holds.
func (a *approval) in(state State) bool { return a.State == state && !a.lapsed() }

// open reports whether the approval could still lead to an execution, were it not lapsed.
func (a *approval) open() bool { return a.State == Pending || a.State == Approved }

// shownState does not wait for the sweep to call a lapsed approval expired.
func (a *approval) shownState() State {
	if a.open() && a.lapsed() {
		return Expired
	}
	return a.State
}

// move takes a step. The event's type is "approval." and the verb.
func (a *approval) move(to State, verb, gateway string, by *auth.Principal, note string) {
	// An approval that has ended stays in memory for a day, and nobody need read all of it.
	if a.State = to; !a.open() {
		a.Args = audit.Abridge(a.Args)
	}
	event := audit.NewEvent("approval."+verb, by)
	event.ApprovalID, event.CallID, event.Message = a.ID, a.CallID, note
	a.History = append(a.History[max(0, len(a.History)+1-maxHistory):], step{gateway, event})
}

// event completes a step's audit event.
func (a *approval) event(s step) audit.Event {
	e := s.Event
	e.Agent, e.Session, e.CommandID, e.Revision, e.Args = a.Agent, a.Session, a.CommandID, a.Revision, audit.Abridge(a.Args)
	return e
}

func (a *approval) toProto(url string) *ahcpv1.Approval {
	return &ahcpv1.Approval{
		Id:             a.ID,
		State:          string(a.shownState()),
		Agent:          a.Agent,
		AgentPrincipal: a.Principal,
		Session:        a.Session,
		CommandId:      a.CommandID,
		Title:          a.Title,
		HumanPaths:     a.HumanPaths,
		SideEffects:    a.SideEffects,
		Sensitivity:    string(a.Sensitivity),
		Args:           a.Args,
		Reason:         a.Reason,
		RequestedAt:    timestamppb.New(a.RequestedAt),
		ExpiresAt:      timestamppb.New(a.ExpiresAt),
		DecidedBy:      a.DecidedBy,
		Note:           a.Note,
		CallId:         a.CallID,
		Url:            url,
	}
}
