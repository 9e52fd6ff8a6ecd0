package policy

import (
	"slices"
	"strings"

	"onlooker/internal/webtext"

	"onlooker/internal/evidence"
	"onlooker/internal/tomldoc"
)

// selector picks requests: it is the heart of a [request] check, and an entry of allow, ignore or reads.
type selector struct {
	patterns          []*pattern // nil for any request to the application
	request, response []*field
	hasStatus         bool
	// console is set instead, for the entries of [errors] that are about the console.
	console *matcher
}

func (c *compiler) selector(n *tomldoc.Node, where string, own ...string) *selector {
	if !n.IsTable {
		return &selector{patterns: c.patterns(n)}
	}
	s := &selector{hasStatus: n.Get("status") != nil}
	if match := n.Get("match"); match != nil {
		s.patterns = c.patterns(match)
	}
	for _, f := range c.fields(n, where, requestSchema, append(own, "match")...) {
		if f.source == "status" || strings.HasPrefix(f.source, "response.") {
			s.response = append(s.response, f)
		} else {
			s.request = append(s.request, f)
		}
	}
	return s
}

func (c *compiler) entry(n *tomldoc.Node) *selector {
	if n.IsTable && len(n.Children) == 0 {
		c.Errorf(n, "an empty entry of %s would fit every request; give it a match", n.Key)
	}
	return c.selector(n, "an entry of "+n.Key)
}

func (c *compiler) selectors(list *tomldoc.Node) []*deferred[*selector] {
	var entries []*deferred[*selector]
	for _, n := range list.Items() {
		entries = append(entries, compile(c, n, (*compiler).entry))
	}
	return entries
}

// origins are where the selected requests can go.
func (s *selector) origins(p *Policy) []string {
	var origins []string
	for _, pattern := range s.patterns {
		if pattern.origin == "" {
			origins = append(origins, p.origins...)
		} else {
			origins = append(origins, pattern.origin)
		}
	}
	if origins == nil {
		return p.origins
	}
	return origins
}

func (s *selector) matches(j *judge, x *evidence.Exchange) answer {
	if s.patterns == nil {
		return known(j.inOrigin(x.URL) && s.console == nil)
	}
	return anyOf(s.patterns, func(p *pattern) answer { return p.match(x.Request.Method, x.URL, x.Charset, j.Policy) })
}

// fitsRequest tests match and the keys about the request.
func (s *selector) fitsRequest(j *judge, x *evidence.Exchange) tested {
	t := tested{answer: s.matches(j, x)}
	if t.truth == no || len(s.request) == 0 {
		return t
	}
	return t.and(testFields(s.request, &exchangeSubject{judge: j, Exchange: x}))
}

func (s *selector) fits(j *judge, x *evidence.Exchange) answer {
	t := s.fitsRequest(j, x)
	if t.truth == no || len(s.response) == 0 {
		return t.answer
	}
	return t.answer.and(testFields(s.response, &exchangeSubject{judge: j, Exchange: x}).answer)
}

// fitsAny answers whether an exchange fits an entry of a list.
func (j *judge) fitsAny(entries []*deferred[*selector], x *evidence.Exchange) answer {
	return anyOf(entries, func(entry *deferred[*selector]) answer {
		s, ready := resolve(j, entry)
		if ready.truth != yes {
			return ready.and(s.mayMatch(x))
		}
		return s.fits(j, x)
	})
}

// mayMatch is all that can be said of a selector whose captures are missing.
func (s *selector) mayMatch(x *evidence.Exchange) answer {
	return known(s.console == nil && (s.patterns == nil ||
		slices.ContainsFunc(s.patterns, func(p *pattern) bool { return p.matchesMethod(x.Request.Method) })))
}

type exchangeSubject struct {
	*evidence.Exchange
	judge          *judge
	sent, received *content
}

var (
	noAnswer       = unsettled("the request got no answer")
	headersPartial = unseen("the browser does not report every header, and the proxy did not see this request")
)

func (s *exchangeSubject) find(f *field) []found {
	switch f.source {
	case "json", "body":
		return s.requestContent().find(f)
	case "response.json", "response.body":
		if s.Response == nil {
			break
		}
		if s.received == nil {
			s.received = s.judge.content(s.judge.responseBody(s.Exchange))
		}
		return s.received.find(f)
	}
	return []found{s.findOne(f)}
}

func (s *exchangeSubject) requestContent() *content {
	if s.sent == nil {
		s.sent = s.judge.content(s.RequestBody())
	}
	return s.sent
}

func (s *exchangeSubject) findOne(f *field) found {
	switch f.source {
	case "url":
		return foundText(s.Request.URL)
	case "path":
		return foundText(decodePath(s.URL.Path))
	case "type":
		if s.Type() == "" {
			return foundNothingSure(unseen("the browser did not say what type of request it was"))
		}
		return foundText(s.Type())
	case "query":
		return findPairs(webtext.ParseQuery(s.URL.Query, s.Charset), f.key)
	case "form":
		return s.requestContent().findForm(f.key, s.Charset)
	case "header":
		if strings.EqualFold(f.key, "Host") {
			_, host, _ := strings.Cut(s.URL.Origin, "://")
			return foundText(host)
		}
		return s.ifComplete(foundText(s.Request.Header.Values(f.key)...))
	case "cookie":
		return s.ifComplete(findPairs(s.Request.Header.Cookies(), f.key))
	}
	switch {
	case s.Response == nil:
		return foundNothingSure(noAnswer)
	case f.source == "status":
		return foundNumber(s.Status())
	case f.source == "response.cookie":
		return s.ifComplete(findPairs(s.Response.Header.SetCookies(), f.key))
	}
	return s.ifComplete(foundText(s.Response.Header.Values(f.key)...))
}

func (s *exchangeSubject) ifComplete(f found) found {
	if !s.Proxied && len(f.values) == 0 {
		f.doubt = &headersPartial
	}
	return f
}
