// Package spoil tests a policy. It takes a recording that the policy verifies, spoils it in one way at a
// time, and judges each copy. Nothing is sent and no command is run.
//
// Each spoiling costs one judging, and their number is bounded, so the whole is linear in the recording.
package spoil

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"onlooker/internal/evidence"
	"onlooker/policy"
)

// mostSpoilings bounds the spoilings of single writes and values.
const mostSpoilings = 300

// Spoiling is one way in which a run could have gone wrong, and what the policy made of it.
type Spoiling struct {
	Kind        string         `json:"kind"`
	Description string         `json:"description"`
	Verdict     policy.Verdict `json:"verdict"`
	// CaughtBy is the check that noticed. If none did, Fixes are the blocks of lines that together would.
	CaughtBy string   `json:"caught_by,omitempty"`
	Fixes    []string `json:"fixes,omitempty"`
	// Unjudged says why nobody can tell whether the policy would notice.
	Unjudged string `json:"unjudged,omitempty"`
}

// Caught reports whether the policy is known to notice.
func (s Spoiling) Caught() bool { return s.Verdict != policy.Verified && s.Unjudged == "" }

// trial spoils one recording for one policy.
type trial struct {
	policy  *policy.Policy
	history *evidence.History
	bodies  evidence.Bodies
	steps   []*step
	results []Spoiling
	untried int
}

// Try judges a recording that a policy verifies again, spoiled in one way at a time.
func Try(p *policy.Policy, history *evidence.History, bodies evidence.Bodies) ([]Spoiling, error) {
	if result := policy.Judge(p, history, bodies); result.Verdict != policy.Verified {
		const remedy = "Record a good run with onlooker run --policy, so that its readbacks are in it"
		return nil, fmt.Errorf("the policy must verify the recording first, and it is %s. %s %s",
			result.Verdict, result.Reason, remedy)
	}
	t := &trial{policy: p, history: history, bodies: bodies}
	t.findSteps()
	t.spoilRun()
	for _, s := range t.steps {
		t.spoilStep(s)
	}
	if t.untried > 0 {
		t.results = append(t.results, Spoiling{
			Kind: "untried", Description: fmt.Sprintf("%d more spoilings", t.untried), Verdict: policy.Inconclusive,
			Unjudged: "there are too many to try; test a shorter run",
		})
	}
	return t.results, nil
}

const (
	readbackFix = "[readback.stored]\nget = \"/the/record\"\nbody = \"what it must show\"\n"
	writesFix   = "[writes]\nallow = [] # list only what the application sends by itself\n"
	errorsFix   = "[errors] # with no ignore that fits every message\n"
)

// spoilRun tries what can go wrong with a run as a whole.
func (t *trial) spoilRun() {
	t.try("nothing", "the agent does nothing", readbackFix, func(c *spoiled) {
		c.dropWork()
		t.makeStale(c)
	})
	if len(t.steps) > 0 {
		t.try("stale", "the server accepts the write and stores nothing", readbackFix, t.makeStale)
	}
	origins := t.policy.Origins()
	if len(origins) == 0 {
		return
	}
	stray := &evidence.Exchange{
		Request:  &evidence.Request{Method: http.MethodPost, URL: origins[0] + "/another/record"},
		Response: &evidence.Response{Status: http.StatusOK},
		End:      &evidence.End{Body: evidence.NewBody([]byte("{}"), "application/json")},
	}
	t.try("stray", "something else is written too", writesFix, func(c *spoiled) { c.insert(c.endOfWork(), accounts(stray)...) })
	t.try("exception", "the page throws an exception", errorsFix, func(c *spoiled) {
		const text = "Uncaught Error: spoiled on purpose"
		exception := &evidence.Console{Origin: origins[0], Level: "error", Exception: "spoiled", Text: text}
		c.insert(c.endOfWork(), evidence.Record{Console: exception})
	})
}

func (t *trial) spoilStep(s *step) {
	for _, v := range s.values {
		description := fmt.Sprintf("%s has %s = %s", s.line(), v.key, v.other().literal())
		t.try("wrong-value", description, s.fix(v.key+" = "+v.literal()), func(c *spoiled) { t.changeValue(c, s, v) })
	}
	if s.allowed { // the policy says that only its effect matters
		return
	}
	last, count := s.last(), s.fix(fmt.Sprint("count = ", len(s.writes)))
	t.try("dropped", s.line()+" is never sent", count, func(c *spoiled) {
		c.drop(s.writes...)
		if len(t.steps) == 1 {
			t.makeStale(c)
		}
	})
	t.try("repeated", s.line()+" is sent once more", count, func(c *spoiled) {
		c.insert(max(last.Answered, last.Ended), accounts(last)...)
	})
	t.try("server-error", s.line()+" is answered 500", s.fix(fmt.Sprint("status = ", last.Status())), func(c *spoiled) {
		c.fail(s.writes...)
	})
	if forAnotherRecord(last.Request) == nil {
		return
	}
	t.try("wrong-record", s.line()+" goes to another record", s.fix(""), func(c *spoiled) { c.misdirect(s.writes...) })
	t.try("stray", s.line()+" goes to another record as well", s.fix("")+"\n"+writesFix, func(c *spoiled) {
		other := *last
		other.Request = forAnotherRecord(last.Request)
		c.insert(max(last.Answered, last.Ended), accounts(&other)...)
	})
}

func (t *trial) try(kind, description, fix string, spoil func(*spoiled)) {
	if len(t.results) >= mostSpoilings {
		t.untried++
		return
	}
	c := newSpoiled(t.history)
	spoil(c)
	result := policy.Judge(t.policy, c.join(), evidence.Layers{c.bodies, t.bodies})
	s := Spoiling{Kind: kind, Description: description, Verdict: result.Verdict}
	noticed := slices.DeleteFunc(slices.Clone(result.Checks), func(check policy.Check) bool {
		return check.Verdict == policy.Verified || check.Unread
	})
	switch {
	case result.Verdict == policy.Verified:
		for block := range strings.SplitSeq(fix, "\n\n") {
			if lines := strings.TrimSpace(block); lines != "" {
				s.Fixes = append(s.Fixes, lines+"\n")
			}
		}
	case len(noticed) > 0:
		s.CaughtBy = (&policy.Result{Checks: noticed}).FirstUnmet().Name
	case result.FirstUnmet() != nil:
		s.Unjudged = "the recording lacks the read that " + result.FirstUnmet().Name + " would then make"
	}
	t.results = append(t.results, s)
}
