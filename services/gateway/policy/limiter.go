package policy

import (
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/ahcp-mesh/ahcp/internal/wire"
	"github.com/ahcp-mesh/ahcp/surface"
)

// Limiter counts what each agent does on one gateway. The zero Limiter is ready.
type Limiter struct {
	mu       sync.Mutex
	inFlight map[string]int
	// allowances is keyed by the limit's value, so one that a new policy leaves as it was is not refilled.
	allowances map[allowance]*rate.Limiter
	swept      time.Time
}

type allowance struct {
	limit
	agent string
}

// Enter admits a call under a policy's limits, or fails with surface.RateLimited. After a success the caller calls Leave.
func (l *Limiter) Enter(p *Policy, agent, command string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.inFlight == nil {
		l.inFlight, l.allowances = map[string]int{}, map[allowance]*rate.Limiter{}
	}
	if l.inFlight[agent] >= p.MaxInFlight {
		return RateLimited(100*time.Millisecond, "the agent has %d calls in flight, which is its limit", l.inFlight[agent])
	}
	if len(p.Limits) > 0 {
		if err := l.spend(p.Limits, agent, command, time.Now()); err != nil {
			return err
		}
	}
	l.inFlight[agent]++
	return nil
}

// Leave ends a call that Enter admitted.
func (l *Limiter) Leave(agent string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.inFlight[agent]--; l.inFlight[agent] == 0 {
		delete(l.inFlight, agent)
	}
}

// spend takes one call from every allowance that applies, or from none.
func (l *Limiter) spend(limits []limit, agent, command string, now time.Time) error {
	l.sweep(now)
	applying := map[*rate.Limiter]bool{}
	var wait time.Duration
	var tightest limit
	for _, candidate := range limits {
		if !surface.Match(candidate.Agent, agent) || !surface.Match(candidate.Command, command) {
			continue
		}
		key := allowance{candidate, agent}
		if l.allowances[key] == nil {
			l.allowances[key] = rate.NewLimiter(rate.Limit(float64(candidate.Calls)/candidate.period.Seconds()), candidate.Burst)
		}
		bucket := l.allowances[key]
		if until := time.Duration((1 - bucket.TokensAt(now)) / float64(bucket.Limit()) * float64(time.Second)); until > wait {
			wait, tightest = until, candidate
		}
		applying[bucket] = true
	}
	if wait > 0 {
		return RateLimited(wait, "the policy allows %d calls of %s in %s", tightest.Calls, tightest.Command, tightest.Per)
	}
	for bucket := range applying {
		bucket.ReserveN(now, 1)
	}
	return nil
}

// sweep forgets the allowances that are full, and so the same as new ones.
func (l *Limiter) sweep(now time.Time) {
	if now.Sub(l.swept) < time.Minute {
		return
	}
	l.swept = now
	for key, bucket := range l.allowances {
		if bucket.TokensAt(now) >= float64(key.Burst) {
			delete(l.allowances, key)
		}
	}
}

// RateLimited is the failure of a call that may be sent again after a wait.
func RateLimited(wait time.Duration, format string, args ...any) error {
	return surface.Errorf(surface.RateLimited, format+"; nothing ran, so wait and call again", args...).
		With("retry_after_ms", wire.CeilMilliseconds(wait))
}
