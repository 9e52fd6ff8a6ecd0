package policy_test

import (
	"testing"

	"onlooker/internal/evidence"
	"onlooker/internal/testkit/scripted"
	"onlooker/policy"
)

func TestAGapIsFinalOnlyWhereNoWorkCanMendIt(t *testing.T) {
	for text, final := range map[string]bool{"[writes]": true, "[page.done]\ntext = 'Saved'": false} {
		r := scripted.Start(t, text)
		steps(visit(tab, "/", "Draft"), lapse(evidence.Everything()...))(r)
		if check := judged(t, r).Checks[0]; check.Cause != policy.CauseGap || check.Final != final || check.Blind() {
			t.Errorf("%s: want a gap with final = %t, got %+v", text, final, check)
		}
	}
}
