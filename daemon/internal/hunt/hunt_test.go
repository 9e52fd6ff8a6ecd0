package hunt

import (
	"testing"
	"testing/synctest"

	"onlooker/policy"
)

// always plays plans past a witness that sees nothing and has one verdict for everything.
func always(t *testing.T, verdict policy.Verdict) func(Plan) *Run {
	finish := func() (*policy.Result, error) { return &policy.Result{Verdict: verdict}, nil } //nolint:unparam // Witness sets its type
	// The application takes a proxy's requests as well as any.
	open := Open(func(*Network, string) (*Witness, error) { return &Witness{ProxyURL: origin, Finish: finish}, nil })
	return func(plan Plan) (run *Run) {
		synctest.Test(t, func(t *testing.T) {
			var err error
			run, err = Play(plan, open)
			if err != nil {
				t.Fatal(err)
			}
		})
		return run
	}
}

func TestAJudgeWithOneVerdictIsFoundOut(t *testing.T) {
	for verdict, want := range map[policy.Verdict]struct {
		fault   string
		percent float64
	}{
		policy.Verified:     {"wrongly verified", 100},
		policy.Failed:       {"wrongly failed", 0},
		policy.Inconclusive: {"", 0},
	} {
		var tally Tally
		play := always(t, verdict)
		for seed := range uint64(20) {
			tally.Add(play(NewPlan(seed)), play)
		}
		fault := ""
		if len(tally.Faults) > 0 {
			fault = tally.Faults[0].Simplest.Fault()
		}
		if fault != want.fault || tally.Correct.Percent() != want.percent {
			t.Errorf("always %s:\n%s", verdict, &tally)
		}
	}
}

func TestSimplifyKeepsOnlyWhatMatters(t *testing.T) {
	plan, play := NewPlan(1), always(t, policy.Verified)
	plan.traits = []trait{taskCreate, graphQL, batches, cookieSignIn, signsOut, jobs, twice}
	if got, want := Simplify(play(plan), play).Plan.String(), "task: create once; slip: twice"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestASeedTellsTheSameStoryAgain(t *testing.T) {
	play := always(t, policy.Verified)
	for seed := range uint64(20) {
		if first, again := play(NewPlan(seed)).String(), play(NewPlan(seed)).String(); first != again {
			t.Errorf("first:\n%s\nagain:\n%s", first, again)
		}
	}
}

func TestEveryTraitIsDrawn(t *testing.T) {
	drawn := map[trait]bool{}
	for seed := range uint64(2000) {
		for _, name := range NewPlan(seed).traits {
			drawn[name] = true
		}
	}
	for _, d := range dimensions {
		for _, name := range d.traits {
			if !drawn[name] {
				t.Errorf("no plan has %q", name)
			}
		}
	}
}
