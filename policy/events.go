package policy

import (
	"onlooker/internal/evidence"
	"onlooker/policy/internal/logic"
	"onlooker/policy/internal/match"
	"onlooker/policy/internal/syntax"
	"onlooker/policy/internal/traffic"
)

// eventKind describes a check that counts things that happened, other than requests. All such checks
// take count and after, and differ only in what this says.
type eventKind struct {
	noun string
	keys match.Schema
	// words lists, for some keys, the only values that they can have.
	words map[string][]string
	// ownKeys are the keys that the kind compiles itself.
	ownKeys []string
	// reach is the evidence that it reads, and so says which gaps touch it.
	reach evidence.Reach
	// anywhere means that it can count outside the application.
	anywhere bool
	// onWire means that the proxy records its events.
	onWire bool
	list   func(j *judge, r *eventRule) []event
}

// event is one thing that happened. Its keys are looked up in values, and else in body.
type event struct {
	record uint64
	began  uint64 // set if it took time, and record is its end
	values map[string]match.Found
	body   *evidence.Body
	// json is what json keys look in, if that is not simply body.
	json *match.Content
	// mayExceed is as in a sighting.
	mayExceed logic.Answer
	// counts is whether the check is about it at all, before any key is tested.
	counts   logic.Answer
	describe string
}

type eventSubject struct {
	event
	log *traffic.Log
}

func (e eventSubject) Find(f *match.Field) []match.Found {
	if value, has := e.values[f.Source]; has {
		return []match.Found{value}
	}
	if e.json != nil && f.IsJSON() {
		return e.json.FindInSent(f)
	}
	return e.log.Content(e.body).FindInSent(f)
}

type eventRule struct {
	kind    eventKind
	check   *definition
	origins traffic.Application
	bounds  bounds
	fields  []*match.Field
	// countsWrites means that its events ask the server to store something, which only a readback can show it did.
	countsWrites bool
}

func (k eventKind) compile(c *syntax.Compiler, check *definition) *eventRule {
	r := &eventRule{kind: k, check: check, origins: check.app, bounds: compileBounds(c, check.node)}
	r.fields = k.keys.Compile(c, check.node, check.heading(), append([]string{"count", "after"}, k.ownKeys...)...)
	for _, n := range check.node.Children {
		if _, isText := n.Value.(string); isText && !syntax.IsReference(n) && k.words[n.Key] != nil {
			c.OneOf(n, k.words[n.Key]...)
		}
	}
	return r
}

func (r *eventRule) traits() traits {
	return traits{aboutAbsence: r.bounds.hasMax(), after: r.bounds.after}
}

func (r *eventRule) touchedBy(gap evidence.Span) bool {
	if r.kind.anywhere {
		return gap.Hides(r.kind.reach)
	}
	return hides(gap, r.kind.reach, r.origins)
}

func (r *eventRule) count(j *judge) *tally {
	t := &tally{gaps: j.gapsOf(r), onWire: r.kind.onWire}
	for _, e := range r.kind.list(j, r) {
		if e.counts.IsNo() && e.mayExceed.IsNo() {
			continue
		}
		keys := match.Test(r.fields, eventSubject{e, j.log})
		t.sightings = append(t.sightings, sighting{
			Tested: match.Tested{Answer: e.counts}.With(keys), mayExceed: e.mayExceed.And(keys.Answer),
			at: e.record, began: e.began, done: e.record,
			describe: func() string { return e.describe },
		})
	}
	t.keepAfter(j, r.bounds.after)
	return t
}

func (r *eventRule) judge(j *judge) outcome {
	what := "any " + r.kind.noun
	if len(r.fields) > 0 {
		what = r.kind.noun + " with " + match.Describe(r.fields)
	}
	t := tallyOf(j, r.check)
	o := t.verdict(r.bounds, what)
	for _, s := range t.sightings {
		if r.countsWrites && s.IsYes() && o.answer.IsYes() {
			o.unstored = s.at
		}
	}
	if o.broken {
		o.Hint = "The policy does not allow this to happen so often."
	} else if o.answer.IsNo() {
		t.relateNearMisses(&o)
		o.Hint = "It has not happened as the policy asks. Do that step."
	}
	return o
}
