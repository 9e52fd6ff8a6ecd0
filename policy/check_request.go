package policy

import (
	"cmp"
	"net/http"
	"slices"

	"onlooker/internal/evidence"
	"onlooker/policy/internal/logic"
	"onlooker/policy/internal/match"
	"onlooker/policy/internal/syntax"
	"onlooker/policy/internal/traffic"
)

// requestRule is [request.NAME]: the server got some requests, as often as count says.
type requestRule struct {
	check    *definition
	selector *traffic.Selector
	bounds   bounds
	last     bool
	captures map[string]*capture
	guard    string // GuardBlock, GuardAsk or ""
}

func compileRequest(c *syntax.Compiler, check *definition) rule {
	n := check.node
	r := &requestRule{check: check}
	r.selector = traffic.CompileTable(c, check.app, n, check.heading(), "count", "after", "last", "capture", "guard")
	r.bounds = compileBounds(c, n)
	if !r.selector.HasMatch() && len(r.selector.Request) == 0 && c.Faults() == 0 {
		c.Errorf(n, `%s does not say which request; add match = "METHOD /path"`, check.heading())
	}
	if last := n.Get("last"); last != nil {
		r.last = c.Bool(last)
	}
	if guard := n.Get("guard"); guard != nil {
		r.guard = c.OneOf(guard, GuardBlock, GuardAsk)
		if r.guard == GuardBlock && r.bounds.min > 0 {
			c.Warnf(guard, "a blocked request never reaches the server, so this check cannot hold; add count = 0")
		}
	}
	if table := n.Get("capture"); table != nil {
		r.captures = compileCaptures(c, table)
	}
	return r
}

func (r *requestRule) traits() traits {
	limits := r.bounds.hasMax() || r.last
	return traits{
		aboutAbsence: limits, limitsRequests: limits, needsPerson: r.guard == GuardAsk,
		origins: r.selector.Origins(), after: r.bounds.after,
	}
}

func (r *requestRule) touchedBy(gap evidence.Span) bool {
	return hides(gap, evidence.ReachRequests, r.selector.Origins())
}

func (r *requestRule) guarded() (action string, selector *traffic.Selector) {
	return r.guard, r.selector
}

func (r *requestRule) expects(j *judge, x *evidence.Exchange) logic.Answer {
	if r.bounds.max == 0 {
		return logic.No
	}
	return r.selector.FitsRequest(j.log, x).Answer
}

func (r *requestRule) mayExpect(x *evidence.Exchange) logic.Answer {
	return r.selector.MatchesMethod(x)
}

func (r *requestRule) capture(j *judge, name string) capturedValue {
	return r.captures[name].takeFrom(j.log, tallyOf(j, r.check).sightings, r.check.name)
}

// forbidsAttempts means that the check counts a request even if it never reached the server.
func (r *requestRule) forbidsAttempts() bool {
	return r.bounds.max == 0 && len(r.selector.Response) == 0
}

func (r *requestRule) count(j *judge) *tally {
	t := &tally{gaps: j.gapsOf(r), onWire: true}
	var selected []logic.Answer // for each sighting, whether match alone selects it
	for _, x := range j.log.Exchanges {
		if !isSessionTraffic(x) {
			continue
		}
		matches := r.selector.Matches(x)
		if matches.IsNo() {
			continue
		}
		s := sighting{Tested: r.selector.FitsRequest(j.log, x), at: x.Sent, done: x.Answered, exchange: x}
		s.describe = func() string { return j.app.ExchangeLine(x) }
		if x.Page != nil {
			s.seen = x.Page.Sent
		}
		neverLeft := x.Route == evidence.RouteUnsent && x.Response == nil
		wasAttempted := x.ToServer() || neverLeft || traffic.WasRefused(x)
		switch {
		case r.forbidsAttempts() && wasAttempted:
		case !x.ToServer():
			s.Tested, matches = match.Tested{Answer: logic.No, Misses: s.Misses}, logic.No
		default:
			r.testResponse(j, &s)
		}
		t.sightings, selected = append(t.sightings, s), append(selected, matches)
	}
	if r.last {
		keepLast(t, selected)
	}
	t.keepAfter(j, r.bounds.after)
	return t
}

func (r *requestRule) testResponse(j *judge, s *sighting) {
	x := s.exchange
	response := match.Test(r.selector.Response, j.log.Subject(x))
	switch {
	case x.Response == nil:
		response = match.Tested{Answer: traffic.NoAnswer}
	case traffic.HasAgentsAnswer(x):
		response = match.Tested{Answer: traffic.ServerUnheard}
	case !r.selector.HasStatus() && x.Status() >= http.StatusBadRequest:
		response = match.Tested{Answer: logic.NoBecause("the server did not accept it"), Misses: response.Misses + 1}
	}
	if !s.IsNo() && x.Status() >= http.StatusInternalServerError && j.ledger.mayWrite(x) {
		s.mayBeStored = "a write that was answered 5xx may still have been stored"
	}
	s.Tested = s.With(response)
}

// keepLast leaves only the last request that match selects. If it cannot tell which that is, it leaves
// in doubt every request and gap that may be.
func keepLast(t *tally, selected []logic.Answer) {
	var candidates []sighting
	certain := logic.Yes
	for i, s := range slices.Backward(t.sightings) {
		if selected[i].IsNo() {
			continue
		}
		candidates, certain = append(candidates, s), certain.And(selected[i])
		if selected[i].IsYes() {
			t.dropGapsUntil(s.at)
			break
		}
	}
	if len(candidates) == 0 {
		return
	}
	if len(t.gaps) > 0 {
		certain = certain.And(logic.Unseen("a gap may hide a later request: " + t.gaps[0].Reason))
	}
	if !certain.IsYes() {
		for i := range candidates {
			candidates[i].Tested = match.Tested{Answer: certain}
		}
	}
	t.sightings = candidates
}

func (r *requestRule) judge(j *judge) outcome {
	t := tallyOf(j, r.check)
	o := t.verdict(r.bounds, r.selector.String())
	switch {
	case o.answer.IsYes():
		for _, s := range t.sightings {
			if s.IsYes() && r.bounds.min > 0 && j.ledger.mayWrite(s.exchange) {
				o.unstored = s.at
			}
		}
	case o.broken && r.bounds.max == 0:
		o.Hint = "The policy forbids this request."
	case o.broken:
		o.Hint = "It was sent too often. Check what the repeats stored, and undo it; do not send it again."
	case o.answer.Cause == logic.NeedsVerification:
		o.Hint = "Read the record before trying again."
	case o.answer.IsNo():
		o.Hint = r.explainMiss(j, t, &o)
	}
	if r.guard == GuardAsk && !o.broken {
		doubtUnasked(j, r.selector, &o)
	}
	return o
}

func (r *requestRule) explainMiss(j *judge, t *tally, o *outcome) (hint string) {
	if t.relateNearMisses(o) {
		if slices.ContainsFunc(t.sightings, func(s sighting) bool { return s.mayBeStored != "" }) {
			return "The server answered with an error, whatever the page showed. Read the record before trying again."
		}
		return "No request did what the check asks. Compare the nearest with it."
	}
	hint = "Nothing like it was sent. Do that step, or correct match if one of the nearest requests is the one meant."
	if len(o.Related) > 0 {
		hint = "It was not sent often enough."
	}
	for _, x := range r.nearestRequests(j, o.Evidence) {
		o.relate(x.Sent, j.app.ExchangeLine(x))
	}
	return hint
}

// nearestRequests are those that look most like match, apart from the ones cited already.
// In a long history it compares only the latest requests, and goes further back for writes.
func (r *requestRule) nearestRequests(j *judge, cited []uint64) []*evidence.Exchange {
	const mostCompared = 500
	if !r.selector.HasMatch() {
		return nil
	}
	var nearest []*evidence.Exchange
	distances, compared := map[*evidence.Exchange]int{}, map[string]bool{}
	for _, x := range slices.Backward(j.log.Exchanges) {
		line, limit := x.Request.Method+x.Request.URL, 2*mostCompared
		if evidence.IsSafe(x.Request.Method) {
			limit = mostCompared
		}
		isNew := !compared[line] && !slices.Contains(cited, x.Sent)
		if isNew && isSessionTraffic(x) && len(compared) <= limit {
			nearest, distances[x], compared[line] = append(nearest, x), r.selector.Distance(x), true
		}
	}
	slices.SortStableFunc(nearest, func(a, b *evidence.Exchange) int { return cmp.Compare(distances[a], distances[b]) })
	return nearest[:min(len(nearest), maxMisses)]
}
