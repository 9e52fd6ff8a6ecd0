package policy

import (
	"regexp"
	"slices"
	"strings"

	"onlooker/internal/webtext"

	"onlooker/internal/evidence"
	"onlooker/internal/tomldoc"
)

// pattern is one alternative of match: "METHOD /path?query".
type pattern struct {
	text    string
	methods []string // nil for any
	origin  string   // "" for the application's
	path    []rune
	plain   string // the path up to its first wildcard
	query   []webtext.Pair
}

var (
	methodList      = regexp.MustCompile(`^[A-Za-z-]+(\s*\|\s*[A-Za-z-]+)*\s+`)
	standardMethods = []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}
	// A value keeps its slashes and colons, so that a variable can hold an origin.
	valueInPattern = strings.NewReplacer("%", "%25", "*", "%2A", "?", "%3F", "#", "%23", "&", "%26", "=", "%3D", "+", "%2B", " ", "%20", "|", "%7C")
)

// quoteInURL writes a value into a URL. One that starts it may be an origin, with a slash too many.
func quoteInURL(ref reference) string {
	if u := webtext.ParseURL(ref.value); u.IsWeb() && u.Target() == "/" && !strings.Contains(ref.before, "/") {
		return strings.TrimSuffix(ref.value, "/")
	}
	return valueInPattern.Replace(ref.value)
}

func (c *compiler) patterns(n *tomldoc.Node) []*pattern {
	if len(n.Items()) == 0 {
		c.Errorf(n, `match is empty; write it like "POST /api/orders/*"`)
	}
	var patterns []*pattern
	for _, item := range n.Items() {
		patterns = append(patterns, c.pattern(item))
	}
	return patterns
}

func (c *compiler) pattern(n *tomldoc.Node) *pattern {
	faults := c.faults()
	text := strings.TrimSpace(c.expand(n, quoteInURL))
	methods := methodList.FindString(text)
	target := text[len(methods):]
	p := &pattern{}
	if methods != "" {
		p.methods = strings.FieldsFunc(strings.ToUpper(methods), func(c rune) bool { return c != '-' && (c < 'A' || c > 'Z') })
	}
	for _, method := range p.methods {
		if nearest := tomldoc.Nearest(method, standardMethods); nearest != "" && nearest != method {
			c.Errorf(n, "%s is not a method; did you mean %s?", method, nearest)
		}
	}
	u := webtext.ParseURL(strings.ReplaceAll(target, "#", "%23"))
	switch {
	case c.faults() > faults, c.captured == nil && strings.HasPrefix(target, captureStandIn) && len(c.needs) > 0:
	case strings.Contains(u.Origin, "*"):
		c.Errorf(n, "a host cannot have a wildcard in match; list each origin")
	case !strings.HasPrefix(u.Path, "/") || u.Origin != "" && !u.IsWeb():
		c.Errorf(n, `%q is not a request; write a method and a path that starts with /, like "POST /api/orders/*"`, text)
	}
	p.text = strings.TrimSpace(strings.Join(p.methods, "|") + " " + webtext.Unescape(target))
	p.origin, p.query = u.Origin, webtext.ParseQuery(u.Query, "")
	path := trimSlash(u.Path)
	p.plain, _, _ = strings.Cut(path, "*")
	p.plain = webtext.Unescape(p.plain)
	for i, span := range strings.Split(path, "**") {
		if i > 0 {
			p.path = append(p.path, anyText)
		}
		for k, literal := range strings.Split(span, "*") {
			if k > 0 {
				p.path = append(p.path, anySegment)
			}
			p.path = append(p.path, []rune(decodePath(literal))...)
		}
	}
	return p
}

func trimSlash(path string) string {
	if len(path) > 1 {
		return strings.TrimSuffix(path, "/")
	}
	return path
}

func decodePath(path string) string {
	if !strings.Contains(path, "%") {
		return path
	}
	return string(webtext.DecodeText([]byte(webtext.Unescape(path)), ""))
}

func (p *pattern) matchesMethod(method string) bool {
	return p.methods == nil || slices.Contains(p.methods, strings.ToUpper(method))
}

func (p *pattern) matchesOrigin(u webtext.URL, policy *Policy) bool {
	return u.Origin == p.origin || p.origin == "" && policy.inOrigin(u)
}

func (p *pattern) matchPath(raw string) answer {
	path := trimSlash(raw)
	tagged, wantsTag := evidence.HasTag(path), evidence.HasTag(p.plain)
	if !tagged && !wantsTag && !strings.HasPrefix(decodePath(raw), decodePath(p.plain)) && !strings.HasPrefix(decodePath(raw), p.plain) {
		return isNo
	}
	runes := func(path string, holes bool) []rune {
		var out []rune
		for i, segment := range strings.Split(path, "/") {
			if i > 0 {
				out = append(out, '/')
			}
			decoded := []rune(decodePath(segment))
			if holes {
				decoded = withHoles(decodePath(segment), len(segment))
			}
			for _, c := range decoded {
				if c == '/' {
					c = innerSlash
				}
				out = append(out, c)
			}
		}
		return out
	}
	// With its slash, /orders/ also fits /orders/**.
	holds := fits(p.path, runes(path, !wantsTag), false) || raw != path && p.path[len(p.path)-1] == anyText && fits(p.path, runes(raw, !wantsTag), false)
	if !holds && (wantsTag || tagged && fits(p.path, runes(path, true), true)) {
		return redacted
	}
	return known(holds)
}

func (p *pattern) match(method string, u webtext.URL, charset string, policy *Policy) answer {
	if !p.matchesMethod(method) || !p.matchesOrigin(u, policy) {
		return isNo
	}
	result := p.matchPath(u.Path)
	if result.truth == no || len(p.query) == 0 {
		return result
	}
	query := webtext.ParseQuery(u.Query, charset)
	for _, pair := range p.query {
		var wanted any = pair.Value
		if all := findPairs(p.query, pair.Name).values; len(all) > 1 {
			wanted = all
		}
		m := &matcher{operators: []*operator{{name: "equals", operand: wanted}}}
		result = result.and(m.test(findPairs(query, pair.Name)))
	}
	return result
}

// distance says how far a request is from the pattern, for finding the nearest misses.
func (p *pattern) distance(method string, u webtext.URL, policy *Policy) int {
	const longest, wrongMethod, wrongOrigin = 120, 12, 20
	distance := 0
	if p.matchPath(u.Path).truth != yes {
		_, wanted, _ := strings.Cut(p.text, "/")
		distance = tomldoc.Distance(clip("/"+wanted, longest), clip(decodePath(u.Path), longest))
	}
	if !p.matchesMethod(method) {
		distance += wrongMethod
	}
	if !p.matchesOrigin(u, policy) {
		distance += wrongOrigin
	}
	return distance + 1
}

func describePatterns(patterns []*pattern) string {
	texts := make([]string, len(patterns))
	for i, p := range patterns {
		texts[i] = p.text
	}
	if len(texts) == 0 {
		return "any request"
	}
	return strings.Join(texts, " or ")
}
