package policy

import (
	"net/http"
	"slices"

	"onlooker/internal/webtext"

	"onlooker/internal/evidence"
	"onlooker/internal/tomldoc"
)

// write is a request that set out for a server and may have changed something there.
type write struct {
	*evidence.Exchange
	isWrite, allowed answer
}

func (j *judge) isWrite(x *evidence.Exchange) answer {
	if evidence.IsSafe(x.Request.Method) {
		return isNo
	}
	return j.fitsAny(j.reads, x).not()
}

// allWrites lists the session's writes, to any host, those that it inherited too.
func (j *judge) allWrites() []write {
	if j.writes == nil {
		j.writes = []write{}
		for _, x := range j.history.Exchanges {
			if is := j.isWrite(x); is.truth != no && x.ToServer() {
				j.writes = append(j.writes, write{x, is, j.fitsAny(j.allow, x)})
			}
		}
	}
	return j.writes
}

// unallowedWrites are the writes to the application that are not known to be in [writes].allow.
func (j *judge) unallowedWrites() []write {
	return slices.DeleteFunc(slices.Clone(j.allWrites()), func(w write) bool {
		// What the browser alone recalls from before the session only says that its page is not fresh.
		return w.allowed.truth == yes || !j.inOrigin(w.URL) || w.Inherited && !w.Proxied
	})
}

func accepted(x *evidence.Exchange) answer {
	switch {
	case x.Response == nil:
		return unsettled("it got no answer, and may have been stored")
	case isAgentsAnswer(x):
		return serverUnheard
	case x.Status() >= http.StatusInternalServerError:
		return unsettled("it was answered 5xx, and may still have been stored")
	}
	return known(x.Status() < http.StatusBadRequest)
}

// expected answers whether a request check asks for a write.
func (j *judge) expected(x *evidence.Exchange) answer {
	return anyOf(j.checks, func(check *definition) answer {
		if check.kind != kindRequest {
			return isNo
		}
		resolved, ready := resolve(j, check.rule)
		r := resolved.(*requestRule)
		if ready.truth != yes {
			return ready.and(r.mayMatch(x))
		} else if r.max == 0 {
			return isNo
		}
		return r.fitsRequest(j, x).answer
	})
}

// isNeighbour reports whether a URL is on another port or subdomain of the application's site.
func (p *Policy) isNeighbour(u webtext.URL) bool {
	return !p.inOrigin(u) && slices.ContainsFunc(p.origins, func(origin string) bool {
		return webtext.SameSite(webtext.ParseURL(origin).Host, u.Host)
	})
}

// fromApplication reports whether a page of the application sent a request, or may have.
func (j *judge) fromApplication(x *evidence.Exchange) bool {
	return x.Initiator() == "" || slices.Contains(j.origins, x.Initiator())
}

type writesRule struct{}

func (c *compiler) writes(n *tomldoc.Node) rule {
	c.fields(n, "[writes]", nil, "allow")
	for _, entry := range c.policy.allow {
		if s := entry.sample; len(s.request)+len(s.response) == 0 && slices.ContainsFunc(s.patterns, func(p *pattern) bool {
			return p.methods == nil && p.origin == "" && slices.Equal(p.path, []rune{'/', anyText})
		}) {
			c.warn(entry.node, "this allows every write, so [writes] cannot fail")
		}
	}
	return writesRule{}
}

func (writesRule) judge(j *judge) outcome {
	var offences offences
	for _, w := range j.allWrites() {
		neighbour := !j.inOrigin(w.URL) && j.isNeighbour(w.URL) && j.fromApplication(w.Exchange)
		if w.Inherited || w.allowed.truth == yes || !j.inOrigin(w.URL) && !neighbour {
			continue
		}
		stray := w.isWrite.and(w.allowed.not()).and(accepted(w.Exchange)).and(j.expected(w.Exchange).not())
		if neighbour {
			stray = unsettled("it went to " + w.URL.Origin + ", next to the application; add that to origin").and(stray)
		}
		offences.add(stray, w.Sent, func() string { return exchangeLine(w.Exchange, j.Policy) })
	}
	var gaps []evidence.Span
	for _, gap := range j.gaps(evidence.ReachRequests, nil) {
		if u := webtext.ParseURL(gap.Origin); gap.Origin == "" || j.inOrigin(u) || j.isNeighbour(u) {
			gaps = append(gaps, gap)
		}
	}
	return offences.verdict("no other write", "other write", gaps,
		"Undo what was not meant. If the application does this by itself, add it to [writes].allow.")
}

// offences collects what breaks a prohibition, and what may.
type offences struct {
	sure, possible outcome
	count          int
}

func (f *offences) add(offends answer, record uint64, describe func() string) {
	switch {
	case offends.truth == yes:
		if f.count++; len(f.sure.Related) < maxCited {
			f.sure.relate(record, describe())
		}
	case offends.truth == unknown && len(f.possible.Related) < maxCited:
		if len(f.possible.Related) == 0 {
			f.possible.answer, f.possible.Observed = offends, describe()
		}
		f.possible.relate(record, describe())
	}
}

func (f *offences) verdict(expected, noun string, gaps []evidence.Span, hint string) outcome {
	o := outcome{answer: isYes}
	switch {
	case f.count > 0:
		o = f.sure
		o.answer, o.broken, o.Final, o.Hint, o.Observed = isNo, true, true, hint, o.Related[0].Text
		if f.count > 1 {
			o.Observed = plural(f.count, noun) + ", the first " + o.Observed
		}
	case len(f.possible.Related) > 0:
		o = f.possible
	case len(gaps) > 0:
		o.underGap(gaps[0])
	default:
		o.Observed = expected
	}
	if o.Expected = expected; len(o.Related) == 1 {
		o.Related = nil
	}
	return o
}

// OnlyReads reports whether a request that has not been sent yet is surely no write.
func (p *Policy) OnlyReads(request *evidence.Request, body *evidence.Body) bool {
	x, bodies := unsent(request, body)
	return newJudge(p, evidence.Join(nil), bodies).isWrite(x).truth == no
}

func unsent(request *evidence.Request, body *evidence.Body) (*evidence.Exchange, evidence.BodyMap) {
	body.Seal()
	x := &evidence.Exchange{Route: evidence.RouteNetwork, Proxied: true, Request: request, URL: webtext.ParseURL(request.URL), Upload: body}
	return x, evidence.BodyMap{body.Digest: body.Data}
}
