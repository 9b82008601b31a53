package approval

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/ahcp-mesh/ahcp/internal/store"
	"github.com/ahcp-mesh/ahcp/internal/wire"
)

// Webhook is where changes of approvals are posted, signed as the Standard Webhooks specification has it.
type Webhook struct {
	URL string
	// Secret is "whsec_" and the signing key in base64.
	Secret string
}

// Notify posts every later change to a webhook, at least once, from one of the gateways that do the same, until ctx ends.
// wait returns once it has stopped.
func (d *Desk) Notify(ctx context.Context, hook Webhook) (wait func(), err error) {
	target, err := url.Parse(hook.URL)
	if err != nil || target.Scheme != "https" && (target.Scheme != "http" || !wire.IsLoopback(target.Host)) {
		return nil, errors.New("the approval webhook must be an https URL, or an http one on loopback: it carries the calls' arguments")
	}
	signer, err := webhooks.NewWebhook(hook.Secret)
	if err != nil {
		return nil, fmt.Errorf(`the webhook's secret must be "whsec_" and base64: %w`, err)
	}
	client := &http.Client{Timeout: 10 * time.Second, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	retries := []time.Duration{
		time.Second / 4, time.Second, 5 * time.Second, 15 * time.Second, time.Minute, 5 * time.Minute, 15 * time.Minute, time.Hour,
	}
	return d.approvals.Deliver(ctx, "webhook", retries, func(entry store.Entry[approval]) error {
		request, err := d.signedPost(ctx, hook.URL, signer, &entry.Value)
		if err != nil {
			return err
		}
		response, err := client.Do(request)
		if failed, ok := errors.AsType[*url.Error](err); ok {
			// The URL, which this error would put in the log, is often a secret.
			return fmt.Errorf("posting to the webhook: %w", failed.Err)
		} else if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode/100 != 2 {
			return fmt.Errorf("the webhook answered %s", response.Status)
		}
		return nil
	})
}

func (d *Desk) signedPost(ctx context.Context, target string, signer *webhooks.Webhook, a *approval) (*http.Request, error) {
	event := a.History[len(a.History)-1].Event
	data, err := wire.JSON(d.show(a), nil)
	if err != nil {
		return nil, err
	}
	body, err := json.Marshal(map[string]any{"type": event.Type, "timestamp": event.Time, "data": data}, json.Deterministic(true))
	if err != nil {
		return nil, err
	}
	now := time.Now()
	signature, err := signer.Sign(event.ID, now, body)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set(webhooks.HeaderWebhookID, event.ID)
	request.Header.Set(webhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(webhooks.HeaderWebhookSignature, signature)
	return request, nil
}
