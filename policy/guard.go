package policy

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"onlooker/internal/webtext"

	"onlooker/internal/evidence"
)

// What a guard does with a request that fits it.
const (
	GuardBlock = "block"
	GuardAsk   = "ask"
)

// Guarding is a guard's hold on a request.
type Guarding struct {
	Check string
	// Action is GuardBlock or GuardAsk.
	Action string
	// Doubt is set if the request is blocked because it could not be told whether it fits.
	Doubt string
}

// Guard returns the guard that stops a request that has not been sent yet, or nil. body and history
// are called only if they are needed.
func (p *Policy) Guard(request *evidence.Request, body func() *evidence.Body, history func() (*evidence.History, evidence.Bodies)) *Guarding {
	var asking *Guarding
	for _, check := range p.checks {
		r, ok := check.rule.sample.(*requestRule)
		if !ok || r.guard == "" {
			continue
		}
		switch fits, unread := p.fitsGuard(check, request, body, history); {
		case fits.truth == no:
		case r.guard == GuardAsk && !unread: // any other doubt is for the person to settle
			asking = cmp.Or(asking, &Guarding{Check: check.name, Action: GuardAsk})
		case fits.truth == unknown:
			return &Guarding{Check: check.name, Action: GuardBlock, Doubt: fits.why}
		default:
			return &Guarding{Check: check.name, Action: GuardBlock}
		}
	}
	return asking
}

// fitsGuard tests a check's request keys. unread means that the body mattered and could not be read.
func (p *Policy) fitsGuard(check *definition, request *evidence.Request, body func() *evidence.Body,
	history func() (*evidence.History, evidence.Bodies)) (fits answer, unread bool) {
	x, bodies := unsent(request, &evidence.Body{})
	j := newJudge(p, evidence.Join(nil), bodies)
	s, open := p.forAnyCapture(check)
	if !s.couldMatch(j, x, len(check.rule.needs) > 0) {
		return isNo, false
	}
	fits = isYes
	if len(check.rule.needs) > 0 {
		past, stored := history()
		var resolved rule
		if resolved, fits = resolve(newJudge(p, past, stored), check.rule); fits.truth == yes {
			s, open = resolved.(*requestRule).selector, nil
		}
	}
	if fits.truth == yes {
		fits = s.matches(j, x)
	}
	test := func(inBody bool) answer {
		subject, all := &exchangeSubject{judge: j, Exchange: x}, isYes
		for _, f := range s.request {
			if (f.source == "json" || f.source == "form" || f.source == "body") != inBody {
				continue
			}
			if inBody && subject.sent == nil {
				read, stored := unsent(request, body())
				maps.Copy(bodies, stored)
				subject.Exchange = read
			}
			// What a missing capture would be compared with can rule a request out only by its absence.
			if !slices.Contains(open, f) || !slices.ContainsFunc(subject.find(f), func(reading found) bool { return len(reading.values) > 0 }) {
				all = all.and(testFields([]*field{f}, subject).answer)
			}
		}
		return all
	}
	if fits = fits.and(test(false)); fits.truth == no {
		return isNo, false
	}
	content := test(true)
	return content.and(fits), content.truth == unknown
}

// captureMark shows where a capture went in a compiled check. Being a number, it is valid in most places.
const captureMark = "730941862507"

// forAnyCapture widens a request check to whatever its captures may turn out to be. open are the keys whose
// matchers need them.
func (p *Policy) forAnyCapture(check *definition) (wide *selector, open []*field) {
	sample := check.rule.sample.(*requestRule).selector
	if len(check.rule.needs) == 0 {
		return sample, nil
	}
	j := newJudge(p, evidence.Join(nil), evidence.BodyMap{})
	for _, name := range check.rule.needs {
		j.captured[name] = capturedValue{isYes, captureMark}
	}
	resolved, ready := resolve(j, check.rule)
	marked := resolved.(*requestRule).selector
	wide = &selector{}
	for _, narrow := range marked.patterns {
		widened := &pattern{methods: narrow.methods, origin: narrow.origin, path: []rune{anyText}}
		if ready.truth != yes || strings.Contains(narrow.origin, captureMark) {
			widened.origin = captureMark
		} else {
			widened.path = nil
			for rest, mark := narrow.path, []rune(captureMark); len(rest) > 0; {
				if len(rest) >= len(mark) && slices.Equal(rest[:len(mark)], mark) {
					widened.path, rest = append(widened.path, anyText), rest[len(mark):]
				} else {
					widened.path, rest = append(widened.path, rest[0]), rest[1:]
				}
			}
		}
		if ready.truth == yes && !slices.ContainsFunc(narrow.query, func(q webtext.Pair) bool { return strings.Contains(q.Name+q.Value, captureMark) }) {
			widened.query = narrow.query
		}
		wide.patterns = append(wide.patterns, widened)
	}
	for i, f := range marked.request {
		if ready.truth != yes || f.name != sample.request[i].name {
			continue
		}
		if wide.request = append(wide.request, f); !reflect.DeepEqual(f.matcher, sample.request[i].matcher) {
			open = append(open, f)
		}
	}
	return wide, open
}

// couldMatch is matches for a selector that may have been widened.
func (s *selector) couldMatch(j *judge, x *evidence.Exchange, widened bool) bool {
	if !widened {
		return s.matches(j, x).truth != no
	}
	trimmed := *x
	trimmed.URL.Path = trimSlash(x.URL.Path) // a capture is never empty, so /orders/ is not /orders/${id}
	return s.matches(j, &trimmed).truth != no ||
		slices.ContainsFunc(s.patterns, func(p *pattern) bool { return p.origin == captureMark && p.matchesMethod(x.Request.Method) })
}

// doubtGuard withholds a verdict that a guard's question leaves open. A request may still be held, or may have
// gone unasked: around the proxy, or before the policy came.
func (r *requestRule) doubtGuard(j *judge, o *outcome) {
	if r.guard != GuardAsk || o.broken {
		return
	}
	approved, released := map[string]bool{}, map[string]bool{}
	for _, record := range j.history.Of(evidence.KindDecision) {
		approved[record.Decision.Request] = record.Decision.Approved
	}
	for _, x := range j.history.Exchanges {
		if x.Proxied {
			released[x.Request.ID] = true
		}
		if o.truth == yes && !x.Inherited && x.ToServer() && (!x.Proxied || !approved[x.Request.ID]) && r.fitsRequest(j, x).truth != no {
			o.answer, o.Final, o.Hint = unsettled("no guard held it, so nobody approved it"), true, "Run the task again under this policy."
			o.cite(x.Sent)
		}
	}
	for _, record := range j.history.Of(evidence.KindQuestion) {
		if q := record.Question; o.truth != unknown && !released[q.Request] && r.matches(j,
			&evidence.Exchange{Request: &evidence.Request{Method: q.Method}, URL: webtext.ParseURL(q.URL)}).truth != no {
			o.answer, o.Hint = unsettled("a request is held for a person's answer"), "A person must answer in the dashboard: onlooker ui."
			o.cite(record.N)
		}
	}
}
