package adapter

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"

	"github.com/ahcp-mesh/ahcp/executorkit"
	"github.com/ahcp-mesh/ahcp/internal/netguard"
	"github.com/ahcp-mesh/ahcp/internal/upstream"
	"github.com/ahcp-mesh/ahcp/surface"
)

// remote is what the kinds that call an upstream share.
type remote struct {
	*upstream.Upstream
	logger *slog.Logger
}

func (remote) endSession(context.Context, executorkit.Session, bool) error { return nil }

// remoteCommand is one command of such a kind.
type remoteCommand struct {
	remote
	*surface.Remote
	discretion
}

func (r remote) command(command *surface.Command) (remoteCommand, error) {
	implementation, err := command.Remote()
	if err != nil {
		return remoteCommand{}, err
	}
	if lacks := r.Lacks(implementation.Kind); lacks != "" {
		return remoteCommand{}, fmt.Errorf(`the package's "connection" needs %s`, lacks)
	}
	return remoteCommand{r, implementation, discretionOf(command)}, nil
}

// save makes a file of what the upstream sent.
func (r remote) save(ctx context.Context, call executorkit.Call, name, mediaType string, content io.Reader) (surface.File, error) {
	return call.Save(ctx, r.Scrub(name), r.Scrub(mediaType), r.Screen(content))
}

// unanswered explains a call to which no answer came. The cause may name an internal address, so it goes to the log.
func (r remote) unanswered(ctx context.Context, call executorkit.Call, err error) error {
	_, unsent := errors.AsType[*upstream.Unsent](err)
	if refusal, refused := errors.AsType[*netguard.Refusal](err); refused {
		return surface.Errorf(surface.SSRFBlocked, "the upstream redirected the call, and %s", r.Scrub(refusal.Error()))
	} else if failure, worded := errors.AsType[*surface.Error](err); worded {
		return failure
	} else if ctx.Err() != nil && unsent {
		return executorkit.Refuse(ctx.Err())
	} else if ctx.Err() != nil {
		return ctx.Err()
	}
	r.logger.Warn("the upstream did not answer", "command", call.CommandID, "cause", r.Scrub(err.Error()))
	if unsent {
		return surface.Errorf(surface.Unavailable, "the upstream cannot be reached, so nothing ran; the executor's log has the cause")
	}
	return surface.Errorf(surface.OutcomeUnknown, "the upstream got the call and its answer was lost: check whether it took effect")
}

// statusFailure words an HTTP status that is no success. The codes that promise that nothing ran need the status to promise it.
func statusFailure(status int, readOnly bool) *surface.Error {
	code := surface.CommandFailed
	switch status {
	case http.StatusBadRequest, http.StatusUnprocessableEntity:
		code = surface.InvalidArgument
	case http.StatusUnauthorized, http.StatusForbidden:
		// Not "unauthenticated", which would send the caller to mend its own token.
		code = surface.PermissionDenied
	case http.StatusNotFound, http.StatusGone:
		code = surface.NotFound
	case http.StatusRequestEntityTooLarge, http.StatusRequestURITooLong:
		code = surface.TooLarge
	case http.StatusTooManyRequests:
		code = surface.RateLimited
	case http.StatusRequestTimeout, http.StatusGatewayTimeout:
		code = surface.Timeout
	case http.StatusBadGateway, http.StatusServiceUnavailable:
		if readOnly {
			code = surface.Unavailable
		}
	}
	failure := surface.Errorf(code, "the upstream answered %d %s", status, http.StatusText(status)).With("status", status)
	if status == http.StatusUnauthorized {
		failure.Message += " to the executor's credential"
	}
	return failure
}

// settle marks the upstream's failures after which the same call may be sent again.
func settle(failure *surface.Error) error {
	if failure.Code == surface.RateLimited {
		return executorkit.Refuse(failure)
	}
	return failure
}
