package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"onlooker/internal/evidence"
	"onlooker/policy/internal/logic"
	"onlooker/policy/internal/match"
	"onlooker/policy/internal/phrase"
)

// maxCited bounds the records that one check or finding cites.
const maxCited = 10

// outcome is a check's answer with its explanation.
type outcome struct {
	answer logic.Answer
	Check
	// broken marks a failure that is a broken prohibition, as opposed to work left undone.
	broken bool
	// unstored cites a write or a page that the check rests on, which is no proof of a stored record.
	unstored uint64
	// doubtIsAbout names what the reason of an unknown answer speaks of, such as a request.
	doubtIsAbout string
	// worthRereading means that another read could change the answer.
	worthRereading bool
}

func (o *outcome) isUndone() bool { return o.answer.IsNo() && !o.broken }

func (o *outcome) cite(records ...uint64) {
	for _, record := range records {
		if record != 0 && len(o.Evidence) < maxCited && !slices.Contains(o.Evidence, record) {
			o.Evidence = append(o.Evidence, record)
		}
	}
}

// relate cites a record with a line about it.
func (o *outcome) relate(record uint64, text string) {
	o.cite(record)
	if len(o.Related) < maxCited {
		o.Related = append(o.Related, Citation{record, text})
	}
}

// take makes the answer to some fields the outcome's, and shows the field that decided it.
func (o *outcome) take(t match.Tested) {
	o.answer = t.Answer
	if t.Field != nil {
		o.Key, o.Expected, o.Observed = t.Field.Name, t.Field.Matcher.String(), t.Observed()
	}
}

// underGap makes an outcome unknown, because of a gap.
func (o *outcome) underGap(gap evidence.Span) {
	o.Final = !o.answer.IsNo() // what only seems undone can still be done in plain sight
	o.answer = logic.Unseen("there is a gap: " + gap.Reason)
	o.Hint = "Run the task again with nothing in the witnesses' way."
	o.cite(gap.Record)
}

// remedies say what would settle a check, where the check itself does not.
var remedies = map[logic.Cause]string{
	logic.Gap:               "Run the task again so that this is recorded, or test something that was.",
	logic.Ambiguity:         "Narrow the check until only one meaning is left.",
	logic.NeedsVerification: "Look at the record, and judge again once that is settled.",
}

func (o outcome) remedy() string { return cmp.Or(o.Hint, remedies[o.answer.Cause]) }

// doubt says in whole sentences what is missing and what would settle it.
func (o outcome) doubt() string {
	missing := o.answer.Why
	if subject := cmp.Or(o.doubtIsAbout, o.Key); subject != "" {
		missing = "as to " + subject + ", " + missing
	}
	return strings.TrimSuffix(missing, ".") + ". " + o.remedy()
}

func (o outcome) report() Check {
	check := o.Check
	switch {
	case o.answer.IsYes():
		check.Verdict, check.Hint, check.Final = Verified, "", false
	case o.answer.IsNo():
		check.Verdict, check.Cause = Failed, CauseMismatch
	default:
		check.Verdict, check.Cause = Inconclusive, Cause(o.answer.Cause)
		check.Hint = o.remedy()
		if check.Observed == "" || check.Observed == match.UnknownValue {
			check.Observed = o.answer.Why
		} else {
			check.Hint = strings.TrimSpace(phrase.Sentence(o.answer.Why) + " " + check.Hint)
		}
	}
	if check.Evidence == nil {
		check.Evidence = []uint64{}
	}
	return check
}

// conclude gives the verdict of the whole, from those of the checks and from the weaknesses.
func (r *Result) conclude(outcomes []outcome) {
	unaccepted := slices.IndexFunc(r.Weaknesses, func(w Weakness) bool { return !w.Accepted })
	switch unmet := r.FirstUnmet(); {
	case len(r.Checks) == 0:
		r.Verdict, r.Cause = Inconclusive, CauseNeedsVerification
		r.Reason = "There was no policy, so the session was only recorded."
	case unmet != nil && unmet.Verdict == Failed:
		subject := strings.TrimSpace(unmet.Key + " expected")
		r.Verdict, r.Cause = Failed, unmet.Cause
		r.Reason = fmt.Sprintf("%s failed: %s %s, observed %s.", unmet.Name, subject, unmet.Expected, unmet.Observed)
	case unmet != nil:
		r.Verdict, r.Cause = Inconclusive, unmet.Cause
		at := slices.IndexFunc(outcomes, func(o outcome) bool { return o.Name == unmet.Name })
		r.Reason = fmt.Sprintf("%s is inconclusive: %s", unmet.Name, outcomes[at].doubt())
	case unaccepted >= 0:
		weakness := r.Weaknesses[unaccepted]
		r.Verdict, r.Cause = Inconclusive, CauseNeedsVerification
		r.Reason = fmt.Sprintf("Every check holds, but %s (%s). %s", weakness.Reason, weakness.Name, weakness.Hint)
	default:
		r.Verdict, r.Reason = Verified, "Every check holds."
	}
}
