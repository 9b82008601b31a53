package gateway

import (
	"cmp"
	"errors"
	"time"
)

const defaultAuditRetention = 90 * 24 * time.Hour

// keepUp expires approvals, recovers the audit events of gateways that died, and removes what is past its retention.
func (g *Gateway) keepUp(recovered func()) {
	var lastRecovery, lastExpiry time.Time
	retention := cmp.Or(g.config.AuditRetention, defaultAuditRetention)
	for tick := time.Tick(time.Second); ; {
		var err error
		if time.Since(lastRecovery) > 15*time.Second {
			lastRecovery, err = time.Now(), g.config.Trail.Recover(g.life, g.ledger, g.approvals)
			recovered()
			// Records expire only after a recovery, since until then they may hold the only copy of an event.
			if err == nil && time.Since(lastExpiry) > time.Hour {
				lastExpiry = time.Now()
				err = errors.Join(g.ledger.Expire(g.life), g.approvals.Expire(g.life), g.artifacts.Expire(g.life),
					g.config.Trail.Expire(g.life, time.Now().Add(-retention)))
			}
		}
		if err = errors.Join(err, g.approvals.Sweep(g.life)); err != nil && g.life.Err() == nil {
			g.config.Logger.Error("upkeep failed, and will be tried again", "cause", err)
		}
		select {
		case <-g.life.Done():
			return
		case <-tick:
		}
	}
}
