package policy_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"onlooker/internal/evidence"
	"onlooker/internal/testkit/scripted"
	"onlooker/policy"
)

type (
	run   = scripted.Run
	call  = scripted.Call
	reply = scripted.Reply
)

// A judgement is a verdict of verified or failed, or else the cause of an inconclusive one.
type judgement string

const (
	verified  = judgement(policy.Verified)
	failed    = judgement(policy.Failed)
	gap       = judgement(policy.CauseGap)
	unsettled = judgement(policy.CauseNeedsVerification)
	ambiguous = judgement(policy.CauseAmbiguous)
	blocked   = judgement(policy.CauseBlocked)
)

const (
	tab, otherTab = scripted.Tab, "tab-2"
	tag           = "REDACTED-0123456789abcdef"
	otherTag      = "REDACTED-fedcba9876543210"
	spacedTag     = "REDACTED_0123456789abcdef"
	cutOff        = "the connection broke"
)

func judgementOf(verdict policy.Verdict, cause policy.Cause) judgement {
	if verdict == policy.Inconclusive {
		return judgement(cause)
	}
	return judgement(verdict)
}

type step = func(*run)

func steps(all ...step) step {
	return func(r *run) {
		for _, each := range all {
			each(r)
		}
	}
}

func send(line string, c call) step         { return func(r *run) { r.Send(line, c) } }
func ok(line string) step                   { return send(line, call{}) }
func post(line, body string) step           { return send(line, call{Body: body}) }
func answered(line string, status int) step { return send(line, call{Reply: reply{Status: status}}) }
func returns(line, body string) step        { return send(line, call{Reply: reply{Body: body}}) }
func unanswered(line string) step           { return send(line, call{Reply: reply{Error: cutOff}}) }
func visit(tab, path, markup string) step   { return func(r *run) { r.Visit(tab, path, markup) } }
func show(markup string) step               { return func(r *run) { r.Show(tab, "/", markup) } }
func toast(lines ...string) step            { return func(r *run) { r.Toast(tab, "/", lines...) } }
func logs(level, text string) step          { return func(r *run) { r.Log(level, text) } }
func add(record evidence.Record) step       { return func(r *run) { r.Add(record) } }
func lapse(reach ...evidence.Reach) step    { return func(r *run) { r.Gap(reach...) } }
func serve(target string, replies ...reply) step {
	return func(r *run) { r.Serve(target, replies...) }
}
func closeTab() step {
	return add(evidence.Record{Tab: &evidence.Tab{ID: tab, Event: evidence.TabClosed}})
}
func baselines(r *run) { r.Baselines() }
func readBack(r *run)  { r.ReadBack() }
func cdpAlone(r *run)  { r.Session().Proxied = false }

var (
	home        = visit(tab, "/", "<p>Home</p>")
	lostTraffic = lapse(evidence.ReachRequests)
)

// scenario is a policy, what happened, and the judgement that is due.
type scenario struct {
	name, policy string
	script       step
	want         judgement
}

func play(t *testing.T, text string, script step) *policy.Result {
	t.Helper()
	r := scripted.Start(t, text)
	script(r)
	return judged(t, r)
}

// judgeLastCheck holds each scenario's last check to its judgement. head goes before each policy.
func judgeLastCheck(t *testing.T, head string, scenarios []scenario) {
	t.Helper()
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			result := play(t, head+"\n"+s.policy, s.script)
			check := result.Checks[len(result.Checks)-1]
			if got := judgementOf(check.Verdict, check.Cause); got != s.want {
				t.Errorf("got %s, want %s\n%s", got, s.want, dump(result.Checks))
			}
			if check.Observed == "" {
				t.Errorf("the check does not say what it observed\n%s", dump(check))
			}
		})
	}
}

func judgeWhole(t *testing.T, scenarios []scenario) {
	t.Helper()
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			if result := play(t, s.policy, s.script); judgementOf(result.Verdict, result.Cause) != s.want {
				t.Errorf("want %s, got\n%s", s.want, dump(result))
			}
		})
	}
}

func dump(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

func wantFailureCiting(t *testing.T, check policy.Check, records ...uint64) {
	t.Helper()
	if check.Verdict != policy.Failed || slices.ContainsFunc(records, func(n uint64) bool { return !slices.Contains(check.Evidence, n) }) {
		t.Errorf("want a failure citing %v, got %s", records, dump(check))
	}
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}
