package policy

import (
	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
	"onlooker/policy/internal/logic"
	"onlooker/policy/internal/match"
	"onlooker/policy/internal/syntax"
	"onlooker/policy/internal/traffic"
)

// writesRule is [writes]: the application got no write that is neither expected nor allowed.
type writesRule struct {
	app   traffic.Application
	allow []traffic.Entry
}

func compileWrites(c *syntax.Compiler, check *definition) rule {
	r := &writesRule{app: check.app}
	match.Schema{}.Compile(c, check.node, check.heading(), "allow")
	if list := check.node.Get("allow"); list != nil {
		for _, n := range list.Items() {
			entry := traffic.CompileEntry(c, check.app, n)
			if entry.Sample.SelectsEverything() {
				c.Warnf(n, "this allows every write, so [writes] cannot fail")
			}
			r.allow = append(r.allow, entry)
		}
	}
	return r
}

func (r *writesRule) traits() traits { return traits{aboutAbsence: true, limitsRequests: true} }

func (r *writesRule) touchedBy(gap evidence.Span) bool {
	mayBeNear := gap.Origin == "" || r.app.IsNear(webtext.ParseURL(gap.Origin))
	isHarmless := spares(gap, r.app) && !gap.Nearby
	return gap.Hides(evidence.ReachRequests) && mayBeNear && !isHarmless
}

func (r *writesRule) allowed() []traffic.Entry { return r.allow }

func (r *writesRule) judge(j *judge) outcome {
	strays := offences{
		noun: "other write", expected: "no other write",
		hint: "Undo what was not meant. " +
			"If the application does this by itself, or it may be repeated, add it to [writes].allow.",
		doubtHint: "Find out whether it was stored. If such a write does no harm, add it to [writes].allow.",
	}
	for _, w := range j.ledger.all() {
		if w.Inherited || w.allowed.IsYes() || !w.Reaches(r.app.IsNear) {
			continue
		}
		stray := w.isWrite.And(w.allowed.Not()).And(j.ledger.isCounted(w.Call).Not())
		if stray.IsNo() {
			continue
		}
		stray = w.Accepted().And(stray)
		if !w.Reaches(r.app.Has) {
			why := "it went to " + w.URL.Origin + ", which may be part of the application; if it is, add it to origin"
			stray = logic.Unsettled(why).And(stray)
		}
		strays.add(stray, w.Sent, func() string { return r.app.CallLine(w.Call) })
	}
	return strays.verdict(j.gapsOf(r))
}
