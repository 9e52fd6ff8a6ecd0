package policy

import (
	"regexp"
	"slices"

	"onlooker/internal/evidence"
	"onlooker/policy/internal/traffic"
)

// TaskWrite is a write that the application accepted, and that may be part of the task.
type TaskWrite struct {
	Exchange *evidence.Exchange
	// Check is the one that counts it, or "". Allowed means that none does, and it is in [writes].allow.
	Check   string
	Allowed bool
}

// TaskWrites lists the writes that a check counts, and the others that are neither a sign-in nor a page's reporting.
func (p *Policy) TaskWrites(history *evidence.History, bodies evidence.Bodies) []TaskWrite {
	j := newJudge(p, history, bodies)
	var found []TaskWrite
	for _, w := range j.ledger.all() {
		if w.Inherited || !w.Reaches(p.app.Has) || w.Response == nil {
			continue
		}
		write := TaskWrite{Exchange: w.Exchange}
		for check := range withAbility[expecter](p) {
			r, ready := resolveAs[expecter](j, check)
			if write.Check == "" && ready.IsYes() && r.accountsFor(j, w.Call).IsYes() {
				write.Check = check.name
			}
		}
		write.Allowed = write.Check == "" && w.allowed.IsYes()
		sent, _ := w.RequestBody().Load(bodies)
		mayBeTask := !w.Accepted().IsNo() && !isIncidental(w.Call, sent)
		if write.Check != "" || mayBeTask {
			found = append(found, write)
		}
	}
	return slices.CompactFunc(found, func(a, b TaskWrite) bool { return a == b }) // a batch is one request
}

var (
	// incidentalPath matches where a path ends, since a record may be saved under /admin/auth/.
	incidentalPath = regexp.MustCompile(`(?i)[/_.-]((log|sign)[-_]?(in|on|out)|sessions?|auth(enticate)?|token|refresh` +
		`|telemetry|analytics|beacon|metrics|track|heartbeat|ping|presence|rum|poll|keep-?alive)(\.\w+)?/?$`)
	passwordField = regexp.MustCompile(`(?i)(pass(word|wd)?|pwd)(%5D|\])?("\s*:|=|"\r\n)`)
)

// isIncidental reports whether a write looks like a sign-in, or like something that a page reports by itself.
// No verdict rests on this guess. It only picks what to experiment on.
func isIncidental(call *traffic.Call, sent []byte) bool {
	const largestSignIn = 1 << 10
	if call.Type() == "ping" || incidentalPath.MatchString(call.URL.Path) {
		return true
	}
	return len(sent) <= largestSignIn && passwordField.Match(sent)
}
