package policy

import (
	"cmp"
	"slices"

	"onlooker/internal/evidence"
	"onlooker/policy/internal/logic"
	"onlooker/policy/internal/match"
	"onlooker/policy/internal/syntax"
)

// blockedRule is [blocked.NAME]: the last active tab shows a wall, such as a challenge, on any origin.
type blockedRule struct {
	name   string
	fields []*match.Field
}

func compileBlocked(c *syntax.Compiler, check *definition) rule {
	return &blockedRule{name: check.name, fields: compilePageKeys(c, check)}
}

func (r *blockedRule) traits() traits { return traits{} }

// touchedBy is never true: a wall that was not seen excuses nothing, and one that was cannot make anything verified.
func (r *blockedRule) touchedBy(evidence.Span) bool { return false }

func (r *blockedRule) judge(j *judge) outcome {
	tabs := j.tabs.judged()
	if len(tabs) == 0 {
		return outcome{answer: logic.No}
	}
	state := lastState(slices.MaxFunc(tabs, func(a, b *evidence.TabHistory) int { return cmp.Compare(a.Active, b.Active) }))
	if state == nil {
		return outcome{answer: logic.No}
	}
	return outcome{answer: match.Test(r.fields, viewOf(state, j.log.Bodies)).Answer, Check: Check{
		Observed: "the last active tab shows " + r.name,
		Hint:     "A person must get past it before the work can go on.",
		Evidence: []uint64{state.N},
	}}
}
