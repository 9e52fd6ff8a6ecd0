package policy

import (
	"slices"
	"strings"

	"onlooker/internal/evidence"
	"onlooker/policy/internal/logic"
	"onlooker/policy/internal/traffic"
)

// allower is a rule that lists the writes which the application makes by itself.
type allower interface {
	allowed() []traffic.Entry
}

// expecter is a rule that counts some writes, and so accounts for them.
type expecter interface {
	// accountsFor answers whether the check counts a call, or would if the server is known to have accepted it.
	accountsFor(j *judge, call *traffic.Call) logic.Answer
	// mayAccountFor is all that it can say while its captures are missing.
	mayAccountFor(call *traffic.Call) logic.Answer
}

// write is a call that set out for a server and may have changed something there.
type write struct {
	*traffic.Call
	isWrite, allowed logic.Answer
}

// ledger accounts for a history's writes. Each is counted by a check, or allowed, or else stray.
type ledger struct {
	judge  *judge
	writes []write // nil until first asked for
}

// callWrites answers whether a call is a write. What it says of itself comes before the policy's reads.
func (l *ledger) callWrites(call *traffic.Call) logic.Answer {
	declared := call.DeclaresWrite()
	if evidence.IsSafe(call.Request.Method) || declared.IsYes() {
		return declared
	}
	isRead := l.judge.fitsAny(l.judge.readOnly, call)
	if isRead.IsYes() && call.IsPersistedQuery() {
		isRead = l.isNamedAsRead(call)
	}
	return isRead.Not().Or(declared)
}

// isNamedAsRead needs an entry of reads with more than an address, which queries and mutations share.
func (l *ledger) isNamedAsRead(call *traffic.Call) logic.Answer {
	withKeys := slices.DeleteFunc(slices.Clone(l.judge.readOnly), func(entry traffic.Entry) bool {
		return len(entry.Sample.Request) == 0 && !strings.Contains(entry.Sample.String(), "?")
	})
	const why = "it is a persisted GraphQL operation, which may be a mutation; " +
		"if it is a query, name it in reads with json.operationName"
	return l.judge.fitsAny(withKeys, call).Or(logic.Ambiguous(why))
}

// isWrite answers whether any call of an exchange is a write.
func (l *ledger) isWrite(x *evidence.Exchange) logic.Answer {
	return logic.Any(l.callsOf(l.judge.log.OperationOf(x)), l.callWrites)
}

func (l *ledger) mayWrite(x *evidence.Exchange) bool { return !l.isWrite(x).IsNo() }

func (l *ledger) callIsAllowed(call *traffic.Call) logic.Answer {
	allowed := logic.No
	for _, r := range withAbility[allower](l.judge.Policy) {
		allowed = allowed.Or(l.judge.fitsAny(r.allowed(), call))
	}
	return allowed
}

// isAllowed answers whether every call of an exchange is in [writes].allow, or is a read that shares its batch.
func (l *ledger) isAllowed(x *evidence.Exchange) logic.Answer {
	return logic.Any(l.callsOf(l.judge.log.OperationOf(x)), func(call *traffic.Call) logic.Answer {
		if call.IsOneOfSeveral() && l.callWrites(call).IsNo() {
			return logic.No
		}
		return l.callIsAllowed(call).Not()
	}).Not()
}

// isCounted answers whether a check accounts for a write.
func (l *ledger) isCounted(call *traffic.Call) logic.Answer {
	counted := logic.No
	for check := range withAbility[expecter](l.judge.Policy) {
		r, ready := resolveAs[expecter](l.judge, check)
		if ready.IsYes() {
			counted = counted.Or(r.accountsFor(l.judge, call))
		} else {
			counted = counted.Or(ready.And(r.mayAccountFor(call)))
		}
		if counted.IsYes() {
			break
		}
	}
	return counted
}

// all lists the session's writes to any host, with those that it inherited.
func (l *ledger) all() []write {
	if l.writes != nil {
		return l.writes
	}
	l.writes = []write{}
	for _, op := range l.judge.log.Operations() {
		if !op.ToServer() {
			continue
		}
		for _, call := range l.callsOf(op) {
			if isWrite := l.callWrites(call); !isWrite.IsNo() {
				l.writes = append(l.writes, write{call, isWrite, l.callIsAllowed(call)})
			}
		}
	}
	return l.writes
}

// callsOf does not look inside what went to a third party, since each body that is looked at goes into the receipt.
func (l *ledger) callsOf(op *traffic.Operation) []*traffic.Call {
	if op.Reaches(l.judge.app.IsNear) {
		return op.Calls()
	}
	return []*traffic.Call{op.Unopened()}
}

// unallowed lists the writes to the application that are not known to be in [writes].allow.
func (l *ledger) unallowed() []write {
	return slices.DeleteFunc(slices.Clone(l.all()), func(w write) bool {
		// What the browser alone recalls from before the session only says that its page is not fresh.
		isOnlyRecalled := w.Inherited && !w.Proxied
		return w.allowed.IsYes() || isOnlyRecalled || !w.Reaches(l.judge.app.MayBe)
	})
}

// OnlyReads reports whether a request that has not been sent yet is surely no write.
func (p *Policy) OnlyReads(request *evidence.Request, body *evidence.Body) bool {
	op := traffic.Held(request, func() *evidence.Body { return body })
	return logic.Any(op.Calls(), newJudge(p, evidence.Join(nil), evidence.BodyMap{}).ledger.callWrites).IsNo()
}
