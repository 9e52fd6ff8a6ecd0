package hunt

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"onlooker/policy"
)

// Tally compares verdicts with the truth. The zero value is empty. It is for one goroutine.
type Tally struct {
	runs int
	// Correct counts the correct runs, and Provable those of them that leave a witness all that it needs.
	Correct, Provable Share
	// Faults are the kinds of wrong verdict.
	Faults []*Kind
	// refusals are the kinds of provable run that were inconclusive.
	refusals []*Kind
	// reasons has the seeds of all correct runs that were inconclusive, by what the judge said.
	reasons map[string][]uint64
}

// Share says how many of some runs were verified.
type Share struct{ Verified, Of int }

// Percent is the share that was verified.
func (s Share) Percent() float64 { return 100 * float64(s.Verified) / float64(s.Of) }

func (s Share) String() string {
	return fmt.Sprintf("%d of %d (%.1f%%)", s.Verified, s.Of, s.Percent())
}

func (s *Share) add(r *Run) {
	s.Of++
	if r.Result.Verdict == policy.Verified {
		s.Verified++
	}
}

// Kind is a group of runs that got the same unwanted verdict, and have all the traits of its simplest.
type Kind struct {
	Simplest *Run
	Runs     int
}

func (k *Kind) String() string {
	r := k.Simplest
	return fmt.Sprintf("%5d %s (seed %d): %s", k.Runs, cmp.Or(r.Fault(), "inconclusive"), r.Plan.Seed, r.Plan)
}

// Add counts a run. To name the kind of an unwanted verdict, it may play simpler plans.
func (t *Tally) Add(r *Run, play func(Plan) *Run) {
	t.runs++
	if r.Fault() != "" {
		t.Faults = classify(t.Faults, r, play)
	}
	if !r.Correct {
		return
	}
	t.Correct.add(r)
	if r.Plan.canBeProved() {
		t.Provable.add(r)
	}
	if r.Result.Verdict != policy.Inconclusive {
		return
	}
	if r.Plan.canBeProved() {
		t.refusals = classify(t.refusals, r, play)
	}
	if t.reasons == nil {
		t.reasons = map[string][]uint64{}
	}
	reason := number.ReplaceAllString(r.Result.Reason, "N")
	t.reasons[reason] = append(t.reasons[reason], r.Plan.Seed)
}

func classify(kinds []*Kind, r *Run, play func(Plan) *Run) []*Kind {
	lacks := func(t trait) bool { return !r.Plan.has(t) }
	for _, k := range kinds {
		if endsAlike(k.Simplest, r) && !slices.ContainsFunc(k.Simplest.Plan.traits, lacks) {
			k.Runs++
			return kinds
		}
	}
	return append(kinds, &Kind{Simplest: Simplify(r, play), Runs: 1})
}

func endsAlike(a, b *Run) bool { return a.Correct == b.Correct && a.Result.Verdict == b.Result.Verdict }

// Simplify drops each trait of a run that its outcome does not depend on.
// It goes backwards, because a trait can need an earlier one.
func Simplify(r *Run, play func(Plan) *Run) *Run {
	for _, t := range slices.Backward(r.Plan.traits) {
		plan, fits := r.Plan.without(t)
		if !fits || plan.slips() != r.Plan.slips() {
			continue
		}
		if simpler := play(plan); endsAlike(simpler, r) {
			r = simpler
		}
	}
	return r
}

func (t *Tally) String() string {
	const commonest = 12
	wrong := map[bool]int{}
	for _, k := range t.Faults {
		wrong[k.Simplest.Correct] += k.Runs
	}
	var l lines
	l.add("%d runs. Wrongly verified: %d of %d. Wrongly failed: %d of %d.",
		t.runs, wrong[false], t.runs-t.Correct.Of, wrong[true], t.Correct.Of)
	l.add("Correct runs that were verified: %s. Of those that can be proved: %s.", t.Correct, t.Provable)
	for _, k := range slices.Concat(byRuns(t.Faults), first(commonest, byRuns(t.refusals))) {
		l.add("%s", k)
	}
	l.add("The commonest reasons for an inconclusive verdict on a correct run:")
	reasons := slices.SortedFunc(maps.Keys(t.reasons), func(a, b string) int {
		return cmp.Or(len(t.reasons[b])-len(t.reasons[a]), strings.Compare(a, b))
	})
	for _, reason := range first(commonest, reasons) {
		l.add("%5d (seed %d) %s", len(t.reasons[reason]), t.reasons[reason][0], reason)
	}
	return strings.Join(l, "\n")
}

func byRuns(kinds []*Kind) []*Kind {
	return slices.SortedStableFunc(slices.Values(kinds), func(a, b *Kind) int { return b.Runs - a.Runs })
}

func first[T any](n int, all []T) []T { return all[:min(n, len(all))] }
