package gateway

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/internal/audit"
	"github.com/ahcp-mesh/ahcp/internal/auth"
	"github.com/ahcp-mesh/ahcp/internal/strictjson"
	"github.com/ahcp-mesh/ahcp/internal/wire"
	"github.com/ahcp-mesh/ahcp/services/gateway/approval"
	"github.com/ahcp-mesh/ahcp/services/gateway/catalog"
	"github.com/ahcp-mesh/ahcp/services/gateway/policy"
	"github.com/ahcp-mesh/ahcp/services/gateway/record"
	"github.com/ahcp-mesh/ahcp/services/gateway/route"
	"github.com/ahcp-mesh/ahcp/surface"
)

// origin is what a transport knows of a request's sender.
type origin struct {
	transport string
	token     string
	// claim is an AGIN from a header. It is checked beside any in the request.
	claim string
}

// call is one call on its way through the pipeline.
type call struct {
	origin
	surface.Request
	// read, if set, reads the rest of the request. It runs only for a caller who is authenticated.
	read func(*surface.Request) error

	caller  *auth.Principal
	command *catalog.Command
	args    arguments
	event   audit.Event
	// unnamed is set if the host made up the call's id, which no earlier call can then have.
	unnamed bool
	// audited is set once the call's record has taken over its audit event.
	audited bool
}

// serve is the call pipeline, which every transport calls. Whatever happens, it gives an envelope and leaves an audit event.
func (g *Gateway) serve(ctx context.Context, c *call) surface.Envelope {
	c.event = audit.NewEvent(audit.TypeCall, nil)
	if !g.calls.Enter() {
		return g.failure(c, surface.Errorf(surface.Unavailable, "the host is stopping; nothing ran, so try again"))
	}
	defer g.calls.Leave()
	if err := g.config.Trail.Admit(ctx); err != nil {
		return g.failure(c, err)
	}

	envelope, err := g.govern(ctx, c)
	if err != nil {
		envelope = g.failure(c, err)
		// Only the host's own messages are audited. An executor's may quote a secret, even one from an earlier call.
		message := envelope.Message
		if envelope.Code == surface.InvalidArgument {
			// So may what follows the colon here, which names places in the arguments.
			message, _, _ = strings.Cut(message, ": ")
		}
		c.event.Failed(envelope.Code, message)
	}
	if !c.audited {
		g.config.Trail.Record(c.eventFor(envelope))
	}
	return envelope
}

// govern takes a call through every check and then runs it. An error is a refusal by the host.
func (g *Gateway) govern(ctx context.Context, c *call) (none surface.Envelope, err error) {
	if err := g.authenticate(ctx, c); err != nil {
		return none, err
	}
	if err := c.readRequest(); err != nil {
		return none, err
	}
	if c.args, err = readArguments(c.Args); err != nil {
		return none, err
	}
	ticket, err := g.admit(c)
	if err != nil {
		return g.refuseUnlessRun(ctx, c, err)
	}
	defer g.limiter.Leave(c.caller.AGIN)

	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	// A call that spends an approval is recorded even without side effects, or its id could spend that approval again.
	if c.command.HasSideEffects() || ticket != nil {
		return g.runOnce(ctx, c, ticket)
	}
	envelope, _ := g.execute(ctx, c)
	return envelope, nil
}

// admit checks a call against the catalog, the grants, the policy and the limits. If it passes, it has entered the limiter.
func (g *Gateway) admit(c *call) (ticket *approval.Ticket, err error) {
	if c.command, err = g.catalog.Resolve(c.CommandID, c.caller.Granted); err != nil {
		return nil, err
	}
	c.CommandID, c.Args, c.event.Revision = c.command.ID, c.args.text, c.command.Surface.Revision
	// The host's own commands only show what the caller may use, so neither grants nor rules apply to them.
	own := c.command.Surface.Name == surface.Reserved
	if !own && !c.caller.Granted(c.CommandID) {
		return nil, surface.Errorf(surface.PermissionDenied, "the token's grants do not cover %s; an operator can make one that does", c.CommandID)
	}
	if err := c.args.validate(c.command); err != nil {
		return nil, err
	}
	// Arguments that are not valid are never audited: a misspelt field may hold a secret.
	c.event.Args = audit.Abridge(c.args.masked)

	rules := g.policy.Current()
	if !own {
		if ticket, err = g.applyPolicy(c, rules); err != nil {
			return nil, err
		}
	}
	return ticket, g.limiter.Enter(rules, c.caller.AGIN, c.CommandID)
}

// refusedWait is how long a refused repeat waits for the first call to end. It is short because no limit counts those that wait.
const refusedWait = time.Second

// refuseUnlessRun gives a repeat its stored result, whatever has changed since: a refusal would tell the agent that nothing ran.
func (g *Gateway) refuseUnlessRun(ctx context.Context, c *call, refusal error) (none surface.Envelope, err error) {
	if c.unnamed || !c.caller.Granted(c.CommandID) {
		return none, refusal
	}
	canonical, err := strictjson.Encode(c.args.value)
	if err != nil {
		return none, refusal
	}
	ctx, cancel := context.WithTimeout(ctx, refusedWait)
	defer cancel()
	switch earlier, err := g.ledger.Replay(ctx, record.Call{Event: c.eventFor(none), Args: canonical}); {
	case earlier != nil:
		return *earlier, nil
	case err != nil && ctx.Err() != nil:
		return none, g.explainClaim(ctx, c, err)
	}
	return none, refusal
}

func (g *Gateway) authenticate(ctx context.Context, c *call) (err error) {
	if c.caller, err = g.config.Authenticator.Authenticate(ctx, c.token); err != nil {
		return err
	}
	c.event.By(c.caller)
	c.event.Agent = c.caller.AGIN
	if !c.caller.Is(auth.Agent, auth.Admin) {
		return surface.Errorf(surface.PermissionDenied, "the role %s may not call commands: use an agent's token", c.caller.Role)
	}
	return nil
}

// applyPolicy fails if the call is denied, and returns a ticket if it needs approval.
func (g *Gateway) applyPolicy(c *call, rules *policy.Policy) (*approval.Ticket, error) {
	facts := policyCall(c.command, c.args)
	facts.Agent, facts.Session = c.caller.AGIN, c.Session
	decision := rules.Decide(facts)
	c.event.Rule = decision.Rule
	switch {
	case decision.Effect == policy.Allow:
		return nil, nil
	case decision.Effect == policy.Deny:
		return nil, surface.Errorf(surface.PermissionDenied, "the policy denies this call: %s", decision.Reason)
	case c.caller.Preapproved:
		c.event.Preapproved = true
		return nil, nil
	}
	return g.approvals.Ticket(c.caller, c.CallID, approval.Call{
		Agent:       c.caller.AGIN,
		Principal:   c.Principal,
		Session:     c.Session,
		CommandID:   c.CommandID,
		Revision:    c.command.Surface.Revision,
		Title:       c.command.Title,
		HumanPaths:  c.command.HumanPaths,
		SideEffects: c.command.SideEffects,
		Sensitivity: decision.Sensitivity,
		Args:        c.args.masked,
		Reason:      decision.Reason,
	}, c.args.canonical)
}

// runOnce runs a call at most once for its id, and only with its approval if it has a ticket.
func (g *Gateway) runOnce(ctx context.Context, c *call, ticket *approval.Ticket) (none surface.Envelope, err error) {
	claim, earlier, err := g.claim(ctx, c, ticket)
	if earlier != nil {
		return *earlier, nil
	} else if err != nil {
		return none, g.explainClaim(ctx, c, err)
	}
	if ticket != nil {
		if err := ticket.Spend(ctx); err != nil {
			c.event.ApprovalID = ticket.ID
			g.release(ctx, claim, nil)
			return none, err
		}
	}

	envelope, nothingRan := g.execute(ctx, c)
	if nothingRan {
		g.release(ctx, claim, ticket)
		return envelope, nil
	}
	if envelope.Retryable != nil {
		// The id is used up: a repeat would only be told the same.
		envelope.Retryable = new(false)
	}
	if err := claim.Finish(ctx, envelope, c.eventFor(envelope)); err != nil {
		g.unsettled.Store(true)
		g.config.Logger.Error("a call's result could not be stored", "command", c.CommandID, "cause", err)
		return none, record.Unknown(c.CommandID)
	}
	c.audited = true
	return envelope, nil
}

// claim returns the right to run the call, or the result of an earlier call with its id.
func (g *Gateway) claim(ctx context.Context, c *call, ticket *approval.Ticket) (*record.Claim, *surface.Envelope, error) {
	known := record.Call{Event: c.eventFor(surface.Envelope{}), Args: c.args.canonical}
	unwritable := g.config.Trail.Writable()
	// An earlier result stands whatever has become of its approval or of the trail. Otherwise claiming finds it, with one write.
	if ticket != nil || unwritable != nil {
		if earlier, err := g.ledger.Replay(ctx, known); earlier != nil || err != nil {
			return nil, earlier, err
		} else if unwritable != nil {
			return nil, nil, unwritable
		}
		err := ticket.Ask(ctx)
		if c.event.ApprovalID, known.Event.ApprovalID = ticket.ID, ticket.ID; err != nil {
			return nil, nil, err
		}
	}
	return g.ledger.Claim(ctx, known)
}

// explainClaim words the failures of claiming that are not already a refusal. This call has not run, whatever an earlier one did.
func (g *Gateway) explainClaim(ctx context.Context, c *call, err error) error {
	if _, refusal := errors.AsType[*surface.Error](err); refusal {
		return err
	} else if ctx.Err() != nil {
		return surface.Errorf(surface.Timeout, "the deadline passed before the call id %q was free: repeat the call with it for its result", c.CallID)
	}
	g.config.Logger.Error("a call could not be recorded", "command", c.CommandID, "cause", err)
	return surface.Errorf(surface.Unavailable, "the call could not be recorded, so it did not run; an operator can read why in the host's log")
}

// release gives back the id, and the approval, of a call that never started.
func (g *Gateway) release(ctx context.Context, claim *record.Claim, ticket *approval.Ticket) {
	var err error
	if ticket != nil {
		err = ticket.Refund(ctx)
	}
	if err = errors.Join(err, claim.Release(ctx)); err != nil {
		g.unsettled.Store(true)
		g.config.Logger.Error("the id of a call that never started could not be given back", "cause", err)
	}
}

// execute routes a call to an executor and checks what comes back.
func (g *Gateway) execute(ctx context.Context, c *call) (envelope surface.Envelope, nothingRan bool) {
	var outcome route.Outcome
	if c.command.Surface.Name == surface.Reserved {
		outcome.Output, outcome.Err = g.own.Run(auth.NewContext(ctx, c.caller), executorkit.Call{CommandID: c.CommandID}, c.Args)
	} else {
		outcome = g.router.Execute(ctx, route.Call{Request: c.Request, Agent: c.caller.AGIN, SideEffects: c.command.HasSideEffects()})
	}
	if outcome.Err == nil {
		outcome.Err = checkOutput(c.command, outcome.Output)
	}
	if outcome.Err == nil {
		return surface.Success(c.CommandID, c.CallID, outcome.Output), false
	}
	return g.failure(c, c.explainTimeout(ctx, outcome)), outcome.NothingRan
}

// explainTimeout words a timeout alike whether the gateway or the executor noticed it first.
func (c *call) explainTimeout(ctx context.Context, outcome route.Outcome) error {
	failure, _ := wire.Public(outcome.Err)
	if failure.Code != surface.Timeout {
		return outcome.Err
	}
	if deadline, _ := ctx.Deadline(); !time.Now().Before(deadline) {
		failure = surface.Errorf(surface.Timeout, "%s did not finish within %s; a longer timeout may help", c.CommandID, c.Timeout)
	}
	if failure.Retryable = outcome.NothingRan || !c.command.HasSideEffects(); !failure.Retryable {
		failure.Message += ". It may have taken effect: check before calling it again"
	}
	return failure
}

// failure is the envelope of an error. A cause that the caller may not see goes to the log.
func (g *Gateway) failure(c *call, err error) surface.Envelope {
	c.nameCall()
	public, whole := wire.Public(err)
	if !whole {
		g.config.Logger.Error("a call failed", "command", c.CommandID, "call_id", c.CallID, "cause", err)
	}
	return surface.Failure(audit.Cut(c.CommandID, surface.MaxName), audit.Cut(c.CallID, surface.MaxName), public)
}

// eventFor returns the call's audit event, were it to end with an envelope now.
func (c *call) eventFor(envelope surface.Envelope) audit.Event {
	e := c.event
	e.Transport, e.Code, e.Replayed = c.transport, cmp.Or(envelope.Code, e.Code), envelope.Replayed
	e.CommandID, e.CallID = audit.Cut(c.CommandID, surface.MaxName), audit.Cut(c.CallID, surface.MaxName)
	e.Session, e.Principal = audit.Cut(c.Session, surface.MaxName), audit.Cut(c.Principal, surface.MaxName)
	e.DurationMS = float64(time.Since(e.Time).Microseconds()) / 1000
	return e
}
