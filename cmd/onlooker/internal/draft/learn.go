package draft

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"onlooker/policy"
)

// Lesson is a policy that was learned from a run, and how it stood up.
type Lesson struct {
	Text   string  `json:"policy"`
	Trials []Trial `json:"trials"`
	// Shortfalls say why the policy cannot be used as it is, and what to do.
	Shortfalls []string `json:"shortfalls"`
	// Notes say what it does not see.
	Notes []string `json:"notes"`
	// Shown are the addresses whose changes the policy takes for the result.
	Shown []string `json:"-"`
	// Decisive names the check of the write that brought the result about, if that is known.
	Decisive string `json:"-"`
}

// Trial is one run that a policy was put to.
type Trial struct {
	Run string `json:"run"`
	// IsGood means that the run should be verified.
	IsGood  bool           `json:"good"`
	Verdict policy.Verdict `json:"verdict"`
	// Check is the first that did not hold.
	Check  string `json:"check,omitempty"`
	Reason string `json:"reason"`
}

// NewTrial sums up how a run was judged.
func NewTrial(run string, isGood bool, result *policy.Result) Trial {
	t := Trial{Run: run, IsGood: isGood, Verdict: result.Verdict, Reason: result.Reason}
	if unmet := result.FirstUnmet(); unmet != nil {
		t.Check = unmet.Name
	}
	return t
}

// Passed reports whether the policy judged the run rightly.
func (t Trial) Passed() bool { return t.IsGood == (t.Verdict == policy.Verified) }

// Learn makes a policy about the result of a good run that was surveyed. repeats are other runs of the same agent
// from the same start, which show more of what varies.
func Learn(good Recording, repeats ...Recording) (*Lesson, error) {
	r, err := study(good)
	if err != nil {
		return nil, err
	}
	for _, recording := range repeats {
		if repeat, err := study(recording); err == nil {
			r.compareWith(repeat)
		}
	}
	p, result := r.provenPlan()
	lesson := &Lesson{Shortfalls: []string{}, Notes: p.notes(), Decisive: p.decisive()}
	for _, rb := range p.shown.readbacks {
		if rb.showsResult {
			lesson.Shown = append(lesson.Shown, rb.source.URL)
		}
	}
	lesson.Text = p.text("Learned from one good run by onlooker policy learn. Read it, and edit it as you like.")
	judged, err := parseDraft(lesson.Text)
	if err != nil {
		return nil, err
	}
	lesson.Trials = []Trial{NewTrial("the good run", true, result)}
	switch {
	case result.FirstUnmet() != nil:
		const remedy = "Mend that check, or learn from another run."
		lesson.FallShort("The policy does not verify the run that it was learned from. %s %s", result.Reason, remedy)
	case r.hasTask() && !p.shown.hasResult():
		lesson.FallShort(noResult)
	case result.Verdict != policy.Verified:
		lesson.FallShort("%s", result.Reason)
	}
	lesson.tryFalseRuns(r, judged)
	return lesson, nil
}

const noResult = "No read shows the result, so nothing proves that the application stored it. " +
	"Add a [readback] that gets the record, posts a query for it, or runs a command that prints it. " +
	"Or have the agent look at the record before and after its work, and learn again."

// Unlearned is a lesson without a policy.
func Unlearned(why string) *Lesson {
	return &Lesson{Trials: []Trial{}, Shortfalls: []string{why}, Notes: []string{}}
}

// WithWarning is the policy's text, with its shortfalls at the top for whoever opens the file.
func (l *Lesson) WithWarning() string {
	var warning strings.Builder
	for _, shortfall := range l.Shortfalls {
		warning.WriteString(comment("INCOMPLETE. "+shortfall) + "\n")
	}
	return warning.String() + l.Text
}

// Add records a trial, and reports whether the policy passed it.
func (l *Lesson) Add(t Trial) bool {
	l.Trials = append(l.Trials, t)
	return t.Passed()
}

// FallShort records a shortfall.
func (l *Lesson) FallShort(format string, arguments ...any) {
	l.Shortfalls = append(l.Shortfalls, fmt.Sprintf(format, arguments...))
}

// tryFalseRuns judges the runs that must not be verified.
func (l *Lesson) tryFalseRuns(r *run, judged *policy.Policy) {
	idle := r.withNothingDone().judge(judged)
	l.Trials = append(l.Trials, NewTrial("a run that does nothing", false, idle))
	if idle.FirstUnmet() == nil {
		l.FallShort("The policy cannot tell this run from one that does nothing. " +
			"If the task changes something, check that the agent did it, and that it was not done already. " +
			"If it only looks something up, add a [page] check for the text to find.")
	}
	if !r.hasTask() || len(l.Shortfalls) > 0 {
		return
	}
	unstored := r.withNothingStored().judge(judged)
	l.Trials = append(l.Trials, NewTrial("the good run, with nothing stored", false, unstored))
	if unstored.Verdict == policy.Verified {
		l.FallShort("The policy cannot tell this run from one in which the application stores nothing. " +
			"Add a [readback] that shows the result, with before for how it began.")
	}
}

// notes name the task's writes whose effect no readback sees.
func (p *plan) notes() []string {
	notes := []string{}
	for _, d := range p.duties {
		isSeen := slices.ContainsFunc(p.shown.readbacks, func(rb readback) bool {
			cameWith := func(c *call) bool { return c.changed(rb.source) }
			return rb.showsResult && (len(p.steps[rb.source]) == 0 || slices.ContainsFunc(d.calls, cameWith))
		})
		if !isSeen && p.shown.hasResult() {
			const note = "No read changed with %s, so %s pins the request and its answer alone."
			notes = append(notes, fmt.Sprintf(note, d.final(), d.name))
		}
	}
	return notes
}

// decisive is the check of the last write that carried input, or else of the last write.
func (p *plan) decisive() string {
	writes := where(p.duties, func(d *duty) bool { return d.final().method() != http.MethodGet })
	if carrying := where(writes, func(d *duty) bool { return d.final().carriesInput() }); len(carrying) > 0 {
		writes = carrying
	}
	if len(writes) == 0 {
		return ""
	}
	return last(writes).name
}
