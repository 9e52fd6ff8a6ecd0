package traffic

import (
	"regexp"
	"slices"
	"strings"

	"onlooker/internal/evidence"
	"onlooker/internal/tomldoc"
	"onlooker/internal/webtext"
	"onlooker/policy/internal/logic"
	"onlooker/policy/internal/match"
	"onlooker/policy/internal/phrase"
	"onlooker/policy/internal/syntax"
)

// pattern is one alternative of match: "METHOD /path?query".
type pattern struct {
	text    string
	methods []string // nil for any
	origins Application
	path    match.Glob
	query   []webtext.Pair
	// anywhere means that the address is not known at all, because a capture supplies the origin.
	anywhere bool
	// widened fits whatever the pattern's captures may turn out to be. It is nil if there are none.
	widened *pattern
}

var (
	methodList      = regexp.MustCompile(`^[A-Za-z-]+(\s*\|\s*[A-Za-z-]+)*\s+`)
	methodName      = regexp.MustCompile(`[A-Z-]+`)
	standardMethods = []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}
	// A value keeps its slashes and colons, so that a variable can hold an origin.
	valueInURL = strings.NewReplacer(
		"%", "%25", "*", "%2A", "?", "%3F", "#", "%23", "&", "%26", "=", "%3D", "+", "%2B", " ", "%20", "|", "%7C")
)

// QuoteInURL writes a value into a URL. One that starts it may be an origin, with a slash too many.
func QuoteInURL(ref syntax.Reference) string {
	u := webtext.ParseURL(ref.Value)
	if u.IsWeb() && u.Target() == "/" && !strings.Contains(ref.Before, "/") {
		return strings.TrimSuffix(ref.Value, "/")
	}
	return valueInURL.Replace(ref.Value)
}

func compilePatterns(c *syntax.Compiler, app Application, n *tomldoc.Node) []*pattern {
	if len(n.Items()) == 0 {
		c.Errorf(n, `match is empty; write it like "POST /api/orders/*"`)
	}
	var patterns []*pattern
	for _, item := range n.Items() {
		patterns = append(patterns, compilePattern(c, app, item))
	}
	return patterns
}

func compilePattern(c *syntax.Compiler, app Application, n *tomldoc.Node) *pattern {
	faults, captureUses := c.Faults(), c.CaptureUses()
	text := strings.TrimSpace(c.Expand(n, QuoteInURL))
	p, u := parsePattern(text, app)
	for _, method := range p.methods {
		if nearest := tomldoc.Nearest(method, standardMethods); nearest != "" && nearest != method {
			c.Errorf(n, "%s is not a method; did you mean %s?", method, nearest)
		}
	}
	if c.Faults() > faults {
		return p
	}
	if c.CaptureUses() > captureUses {
		p.widened = widen(c, app, n, p)
	}
	startsWithCapture := p.widened != nil && c.UsesStandIns() && strings.HasPrefix(u.Origin+u.Path, syntax.StandIn)
	isForeignScheme := u.Origin != "" && !u.IsWeb()
	switch {
	case startsWithCapture:
	case strings.Contains(u.Origin, "*"):
		c.Errorf(n, "a host cannot have a wildcard in match; list each origin")
	case !strings.HasPrefix(u.Path, "/") || isForeignScheme:
		c.Errorf(n, `%q is not a request; write a method and a path that starts with /, like "POST /api/orders/*"`, text)
	}
	return p
}

func parsePattern(text string, app Application) (*pattern, webtext.URL) {
	methods := methodList.FindString(text)
	target := text[len(methods):]
	u := webtext.ParseURL(strings.ReplaceAll(target, "#", "%23"))
	p := &pattern{
		methods: methodName.FindAllString(strings.ToUpper(methods), -1),
		origins: app,
		path:    match.NewGlob(u.Path),
		query:   webtext.ParseQuery(u.Query, ""),
	}
	p.text = strings.TrimSpace(strings.Join(p.methods, "|") + " " + webtext.Unescape(target))
	if u.Origin != "" {
		p.origins = Application{u.Origin}
	}
	return p, u
}

// widen compiles a pattern again with ** in place of each capture.
func widen(c *syntax.Compiler, app Application, n *tomldoc.Node, narrow *pattern) *pattern {
	wide, u := parsePattern(strings.TrimSpace(c.Expand(n, func(ref syntax.Reference) string {
		if ref.Captured {
			return "**"
		}
		return QuoteInURL(ref)
	})), app)
	wide.anywhere = strings.Contains(u.Origin, "*") || !strings.HasPrefix(u.Path, "/")
	if !slices.Equal(wide.query, narrow.query) { // a query has no wildcards
		wide.query = nil
	}
	return wide
}

func (p *pattern) matchesMethod(method string) bool {
	return p.methods == nil || slices.Contains(p.methods, strings.ToUpper(method))
}

func (p *pattern) match(x *evidence.Exchange) logic.Answer {
	switch {
	case !p.matchesMethod(x.Request.Method):
		return logic.No
	case p.anywhere:
		return logic.Yes
	case !p.origins.Has(x.URL):
		return logic.No
	}
	result := p.path.Match(x.URL.Path)
	if result.IsNo() || len(p.query) == 0 {
		return result
	}
	query := webtext.ParseQuery(x.URL.Query, x.Charset)
	for _, pair := range p.query {
		var wanted any = pair.Value
		if repeated := match.Named(p.query, pair.Name).Values; len(repeated) > 1 {
			wanted = repeated
		}
		result = result.And(match.Equals(wanted).Test(match.Named(query, pair.Name)))
	}
	return result
}

// distance says how far a request is from the pattern, for finding the nearest misses.
func (p *pattern) distance(x *evidence.Exchange) int {
	const longest, wrongMethod, wrongOrigin = 120, 12, 20
	distance := 0
	if !p.path.Match(x.URL.Path).IsYes() {
		_, wanted, _ := strings.Cut(p.text, "/")
		distance = tomldoc.Distance(phrase.Clip("/"+wanted, longest), phrase.Clip(match.DecodePath(x.URL.Path), longest))
	}
	if !p.matchesMethod(x.Request.Method) {
		distance += wrongMethod
	}
	if !p.origins.Has(x.URL) {
		distance += wrongOrigin
	}
	return distance
}
