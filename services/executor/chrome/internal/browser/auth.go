package browser

import (
	"context"
	"net/http"
	"strings"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"

	"github.com/ahcp-mesh/ahcp/services/executor/chrome/internal/protocol"
)

// AuthDialog is the type of the dialog that asks for an HTTP user name and password.
const AuthDialog = "auth"

// challengeOf returns what a response asks the user to sign in to, or "".
func challengeOf(r *Request) string {
	if r.Status != http.StatusUnauthorized {
		return ""
	}
	challenge := r.ResponseHeaders.Get("WWW-Authenticate")
	switch scheme, _, _ := strings.Cut(strings.ToLower(challenge), " "); scheme {
	case "basic", "digest", "ntlm", "negotiate":
		return label(challenge)
	default:
		return ""
	}
}

// DeclineAuth leaves the page as it is, without signing in.
func (t *Tab) DeclineAuth() { t.Browser.update(func() { t.load.challenge = "" }) }

// SignIn loads the page that asked for credentials again, and gives them to that page's origin alone.
// Requests are intercepted only meanwhile, since that slows each one and hides the prompt from a person.
func (t *Tab) SignIn(ctx context.Context, username, password string) (Outcome, error) {
	asking, offered := t.URL(), false
	defer protocol.On(t.Session, fetch.RequestPaused, func(e fetch.EventRequestPaused) {
		protocol.Post(t.Session, fetch.ContinueRequest, fetch.ContinueRequestParams{RequestID: e.RequestID})
	})()
	defer protocol.On(t.Session, fetch.AuthRequired, func(e fetch.EventAuthRequired) {
		answer := &fetch.AuthChallengeResponse{Response: fetch.AuthChallengeResponseResponseCancelAuth}
		if !offered && strings.HasPrefix(asking, e.AuthChallenge.Origin+"/") {
			offered = true
			answer.Response, answer.Username, answer.Password = fetch.AuthChallengeResponseResponseProvideCredentials, username, password
		}
		protocol.Post(t.Session, fetch.ContinueWithAuth, fetch.ContinueWithAuthParams{RequestID: e.RequestID, AuthChallengeResponse: answer})
	})()
	defer protocol.Post(t.Session, fetch.Disable, cdp.Empty{})
	documents := []*fetch.RequestPattern{{ResourceType: network.ResourceTypeDocument}}
	if err := protocol.Do(ctx, t.Session, fetch.Enable, fetch.EnableParams{Patterns: documents, HandleAuthRequests: new(true)}); err != nil {
		return Outcome{}, err
	}
	return t.Travel(ctx, func() error { return protocol.Do(ctx, t.Session, page.Reload, page.ReloadParams{}) })
}
