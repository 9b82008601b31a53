package surface

import "net/http"

// Code says how a call ended.
type Code string

// The codes of a result envelope. Codes describes each.
const (
	OK               Code = "ahcp.ok"
	InvalidArgument  Code = "ahcp.invalid_argument"
	Unauthenticated  Code = "ahcp.unauthenticated"
	PermissionDenied Code = "ahcp.permission_denied"
	SSRFBlocked      Code = "ahcp.ssrf_blocked"
	NotFound         Code = "ahcp.not_found"
	Conflict         Code = "ahcp.conflict"
	SessionLost      Code = "ahcp.session_lost"
	TooLarge         Code = "ahcp.too_large"
	NavigationFailed Code = "ahcp.navigation_failed"
	DOMFailed        Code = "ahcp.dom_failed"
	CommandFailed    Code = "ahcp.command_failed"
	ApprovalRequired Code = "ahcp.approval_required"
	RateLimited      Code = "ahcp.rate_limited"
	Internal         Code = "ahcp.internal"
	OutcomeUnknown   Code = "ahcp.outcome_unknown"
	Unavailable      Code = "ahcp.unavailable"
	Timeout          Code = "ahcp.timeout"
)

// CodeInfo describes a code.
type CodeInfo struct {
	Code       Code `json:"code"`
	HTTPStatus int  `json:"http_status"`
	// Standard is true for the codes that AHCP 1.0 defines. The others are this host's.
	Standard bool `json:"standard"`
	// Retryable is true when nothing ran and the same call may succeed later.
	Retryable bool   `json:"retryable"`
	Meaning   string `json:"meaning"`
}

// Codes lists every code.
func Codes() []CodeInfo {
	return []CodeInfo{
		{OK, http.StatusOK, true, false, "The command succeeded."},
		{InvalidArgument, http.StatusBadRequest, true, false, "The request is malformed. Each bad field is named by its JSON pointer."},
		{Unauthenticated, http.StatusUnauthorized, false, false, "The request has no valid credential."},
		{PermissionDenied, http.StatusForbidden, true, false, "A grant, the policy or an approver refused it, or the AGIN is another's."},
		{SSRFBlocked, http.StatusForbidden, true, false, "The network guard refused the target."},
		{NotFound, http.StatusNotFound, true, false, "The command, or a thing that it names, does not exist."},
		{Conflict, http.StatusConflict, false, false, "The call id was used for a different call."},
		{SessionLost, http.StatusConflict, false, true, "The session's state was lost. Nothing ran, and the next call goes on."},
		{TooLarge, http.StatusRequestEntityTooLarge, false, false, "Something is past a stated limit."},
		{NavigationFailed, http.StatusUnprocessableEntity, true, false, "The page did not load."},
		{DOMFailed, http.StatusUnprocessableEntity, true, false, "The element could not be acted on."},
		{CommandFailed, http.StatusUnprocessableEntity, false, false, "The adapted software reported a failure."},
		{ApprovalRequired, http.StatusPreconditionRequired, true, true, "A person must approve the call. Repeat it once they have."},
		{RateLimited, http.StatusTooManyRequests, false, true, "Too many calls. Wait for details.retry_after_ms."},
		{Internal, http.StatusInternalServerError, false, false, "The host or an executor is at fault."},
		{OutcomeUnknown, http.StatusInternalServerError, false, false, "The call was dispatched and its reply was lost. It may have run."},
		{Unavailable, http.StatusServiceUnavailable, true, true, "Nothing that could run the command is live. Nothing ran."},
		{Timeout, http.StatusGatewayTimeout, true, false, "The deadline passed. Retryable only if no side effect can have happened."},
	}
}

// Info describes c, and reports whether it is a known code. An unknown code is described as Internal.
func (c Code) Info() (CodeInfo, bool) {
	for _, info := range Codes() {
		if info.Code == c {
			return info, true
		}
	}
	info, _ := Internal.Info()
	return info, false
}

// HTTPStatus is the status that carries c over HTTP.
func (c Code) HTTPStatus() int {
	info, _ := c.Info()
	return info.HTTPStatus
}
