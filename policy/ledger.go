package policy

import (
	"slices"

	"onlooker/internal/evidence"
	"onlooker/policy/internal/logic"
	"onlooker/policy/internal/traffic"
)

// allower is a rule that lists the writes which the application makes by itself.
type allower interface {
	allowed() []traffic.Entry
}

// expecter is a rule that asks for some writes.
type expecter interface {
	expects(j *judge, x *evidence.Exchange) logic.Answer
	// mayExpect is all that it can say while its captures are missing.
	mayExpect(x *evidence.Exchange) logic.Answer
}

// write is a request that set out for a server and may have changed something there.
type write struct {
	*evidence.Exchange
	isWrite, allowed logic.Answer
}

// ledger accounts for a history's writes: which requests are writes, and which are allowed or expected.
type ledger struct {
	judge  *judge
	writes []write // nil until first asked for
}

func (l *ledger) isWrite(x *evidence.Exchange) logic.Answer {
	if evidence.IsSafe(x.Request.Method) {
		return logic.No
	}
	return l.judge.fitsAny(l.judge.readOnly, x).Not()
}

func (l *ledger) mayWrite(x *evidence.Exchange) bool { return !l.isWrite(x).IsNo() }

func (l *ledger) isAllowed(x *evidence.Exchange) logic.Answer {
	allowed := logic.No
	for _, r := range withAbility[allower](l.judge.Policy) {
		allowed = allowed.Or(l.judge.fitsAny(r.allowed(), x))
	}
	return allowed
}

// isExpected answers whether a check asks for a write.
func (l *ledger) isExpected(x *evidence.Exchange) logic.Answer {
	expected := logic.No
	for check := range withAbility[expecter](l.judge.Policy) {
		r, ready := resolveAs[expecter](l.judge, check)
		if ready.IsYes() {
			expected = expected.Or(r.expects(l.judge, x))
		} else {
			expected = expected.Or(ready.And(r.mayExpect(x)))
		}
		if expected.IsYes() {
			break
		}
	}
	return expected
}

// all lists the session's writes to any host, with those that it inherited.
func (l *ledger) all() []write {
	if l.writes == nil {
		l.writes = []write{}
		for _, x := range l.judge.log.Exchanges {
			if isWrite := l.isWrite(x); !isWrite.IsNo() && x.ToServer() {
				l.writes = append(l.writes, write{x, isWrite, l.isAllowed(x)})
			}
		}
	}
	return l.writes
}

// unallowed lists the writes to the application that are not known to be in [writes].allow.
func (l *ledger) unallowed() []write {
	return slices.DeleteFunc(slices.Clone(l.all()), func(w write) bool {
		// What the browser alone recalls from before the session only says that its page is not fresh.
		isOnlyRecalled := w.Inherited && !w.Proxied
		return w.allowed.IsYes() || isOnlyRecalled || !l.judge.app.Has(w.URL)
	})
}

// OnlyReads reports whether a request that has not been sent yet is surely no write.
func (p *Policy) OnlyReads(request *evidence.Request, body *evidence.Body) bool {
	x, log := traffic.Unsent(request, body)
	return newJudge(p, log.History, log.Bodies).ledger.isWrite(x).IsNo()
}
