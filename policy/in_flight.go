package policy

import (
	"slices"

	"onlooker/internal/evidence"
)

// WritesInFlight reports whether a write that judging should wait for has not ended.
func (p *Policy) WritesInFlight(history *evidence.History, bodies evidence.Bodies) bool {
	l := newJudge(p, history, bodies).ledger
	return slices.ContainsFunc(history.Exchanges, func(x *evidence.Exchange) bool {
		isOnlyRecalled := x.Inherited && !x.Proxied
		willNotEnd := x.IsStream() || x.Tampered() || isOnlyRecalled
		if x.End != nil || willNotEnd || !p.app.IsNear(x.URL) {
			return false
		}
		return l.mayWrite(x) && !l.isAllowed(x).IsYes()
	})
}
