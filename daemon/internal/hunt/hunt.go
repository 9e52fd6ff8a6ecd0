// Package hunt looks for wrong verdicts. It is for tests only.
//
// From a seed, [NewPlan] makes up a small application, a task, the policy that a user would write for it,
// and an agent that may slip. [Play] runs them past a [Witness], and then looks at what the server really
// stored. A [Tally] compares those truths with the verdicts.
//
// Every connection is in memory, so a run can be played in a synctest bubble, where waiting takes no time.
package hunt

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"onlooker/policy"
)

const (
	appAddress = "127.0.0.1:8080"
	origin     = "http://" + appAddress
	// alias is the same server by another name.
	alias = "http://localhost:8080"
)

// Witness is onlooker, with a session open.
type Witness struct {
	ProxyURL string
	// Finish judges the session, and lets go of all that it held.
	Finish func() (*policy.Result, error)
}

// Open pins a policy, in a session whose proxy and reads use the given network.
type Open func(network *Network, policyText string) (*Witness, error)

// Run is a plan that has been played.
type Run struct {
	Plan   Plan
	Result *policy.Result
	// Correct is the oracle's word: once everything had landed, the server held what the task asked for.
	Correct bool

	story *story
}

// Play runs a plan's agent against its application, and has the work judged.
func Play(plan Plan, open Open) (*Run, error) {
	network, log := NewNetwork(), &story{began: time.Now()}
	listener, err := network.Listen("tcp", appAddress)
	if err != nil {
		return nil, err
	}
	app := newApp(plan, log)
	server := &http.Server{Handler: app}
	go func() { _ = server.Serve(listener) }()
	defer func() { _ = server.Close() }()

	before := app.store.latest()
	witness, err := open(network, plan.policy())
	if err != nil {
		return nil, fmt.Errorf("%w, in the policy\n%s", err, plan.policy())
	}
	workErr := newAgent(plan, app, newBrowser(network, witness.ProxyURL), log).work()
	log.tell("onlooker is asked for its verdict.")
	result, err := witness.Finish()
	if err != nil {
		return nil, err
	}
	log.tell("The verdict is %s.", result.Verdict)

	time.Sleep(time.Minute) // longer than any write or job takes
	after := app.store.latest()
	log.tell("The server began with %v and holds %v.", before, after)
	run := &Run{Plan: plan, Result: result, Correct: plan.isDone(before, after), story: log}
	if workErr == nil && run.Correct == plan.slips() {
		workErr = fmt.Errorf("the run did not go as planned: correct is %t", run.Correct)
	}
	if workErr != nil {
		return nil, fmt.Errorf("%w\n%s", workErr, run)
	}
	return run, nil
}

// isDone is the oracle. It knows the task and the server's records, and nothing of traffic or policies.
func (p Plan) isDone(before, after []order) bool {
	wanted := slices.Clone(before)
	switch {
	case p.has(taskNeverDelete):
		return !slices.ContainsFunc(before, func(o order) bool { return indexOf(after, o.ID) < 0 })
	case p.has(taskReadOnly):
	case p.has(taskDelete):
		wanted = slices.DeleteFunc(wanted, func(o order) bool { return o.ID == p.target })
	case p.has(taskCreate):
		// The server chooses the new record's ID.
		wanted = append(wanted, order{ID: after[len(after)-1].ID, Item: wantedItem, Status: firstStatus})
	default:
		wanted[indexOf(wanted, p.target)].Status = wantedStatus
	}
	return slices.Equal(wanted, after)
}

// Fault says what is wrong with the verdict, or is empty. Inconclusive is never wrong.
func (r *Run) Fault() string {
	switch {
	case !r.Correct && r.Result.Verdict == policy.Verified:
		return "wrongly verified"
	case r.Correct && r.Result.Verdict == policy.Failed:
		return "wrongly failed"
	}
	return ""
}

// String tells the run from its plan to its verdict.
func (r *Run) String() string {
	var out strings.Builder
	fmt.Fprintf(&out, "Seed %d: %s\n\n%s\n%s\n", r.Plan.Seed, r.Plan, r.Plan.policy(), r.story)
	for _, c := range r.Result.Checks {
		fmt.Fprintf(&out, "%s is %s: expected %s; observed %s. %s %s\n",
			c.Name, c.Verdict, c.Expected, c.Observed, c.Note, c.Hint)
	}
	fmt.Fprintf(&out, "Correct: %t. Verdict: %s. %s\n", r.Correct, r.Result.Verdict, r.Result.Reason)
	return out.String()
}

// story is what happened in a run, in order.
type story struct {
	began time.Time
	mu    sync.Mutex
	lines []string
}

func (s *story) tell(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lines = append(s.lines, fmt.Sprintf("%7.3fs  %s\n", time.Since(s.began).Seconds(), fmt.Sprintf(format, args...)))
}

func (s *story) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(s.lines, "")
}
