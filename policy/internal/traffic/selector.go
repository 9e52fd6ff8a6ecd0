package traffic

import (
	"math"
	"slices"
	"strings"

	"onlooker/internal/evidence"
	"onlooker/internal/tomldoc"
	"onlooker/policy/internal/match"
	"onlooker/policy/internal/syntax"
)

// Selector picks requests: it is the heart of a [request] check, and an entry of allow, ignore or reads.
type Selector struct {
	// Request and Response are the keys about each, beside match.
	Request, Response []*match.Field

	app      Application
	patterns []*pattern // nil for any request to the application
	closed   *closedSet // nil without other_fields
}

// Everything selects every request to an application.
func Everything(app Application) *Selector { return &Selector{app: app} }

// CompileMatch compiles the value of a match key: one pattern or a list of them.
func CompileMatch(c *syntax.Compiler, app Application, n *tomldoc.Node) *Selector {
	return &Selector{app: app, patterns: compilePatterns(c, app, n)}
}

// CompileTable compiles a table with match and the keys of Schema. where names it in faults, and own lists its other keys.
func CompileTable(c *syntax.Compiler, app Application, table *tomldoc.Node, where string, own ...string) *Selector {
	s := Everything(app)
	if n := table.Get("match"); n != nil {
		s = CompileMatch(c, app, n)
	}
	for _, f := range Schema.Compile(c, table, where, append(own, "match", otherFieldsKey)...) {
		if isAboutResponse(f) {
			s.Response = append(s.Response, f)
		} else {
			s.Request = append(s.Request, f)
		}
	}
	if list := table.Get(otherFieldsKey); list != nil {
		s.closed = s.compileClosedSet(c, list)
	}
	return s
}

// Entry is one entry of a list such as allow. It may refer to captures.
type Entry = *syntax.Deferred[*Selector]

// CompileEntry compiles a pattern or a table.
func CompileEntry(c *syntax.Compiler, app Application, n *tomldoc.Node) Entry {
	return syntax.Defer(c, func(c *syntax.Compiler) *Selector {
		if !n.IsTable {
			return CompileMatch(c, app, n)
		}
		if len(n.Children) == 0 {
			c.Errorf(n, "an empty entry of %s would fit every request; give it a match", n.Key)
		}
		return CompileTable(c, app, n, "an entry of "+n.Key)
	})
}

// HasMatch reports whether the selector has any pattern.
func (s *Selector) HasMatch() bool { return s.patterns != nil }

// HasStatus reports whether the selector says which status it wants.
func (s *Selector) HasStatus() bool {
	return slices.ContainsFunc(s.Response, func(f *match.Field) bool { return f.Source == "status" })
}

// SelectsEverything reports whether the selector is just "/**".
func (s *Selector) SelectsEverything() bool {
	hasKeys := len(s.Request)+len(s.Response) > 0 || s.closed != nil
	return !hasKeys && slices.ContainsFunc(s.patterns, func(p *pattern) bool {
		return p.methods == nil && slices.Equal(p.origins, s.app) && p.path.FitsEverything()
	})
}

// Origins are where the selected requests can go.
func (s *Selector) Origins() Application {
	if !s.HasMatch() {
		return s.app
	}
	var origins Application
	for _, p := range s.patterns {
		origins = append(origins, p.origins...)
	}
	return origins
}

// Distance says how far a request is from the nearest pattern.
func (s *Selector) Distance(x *evidence.Exchange) int {
	nearest := math.MaxInt
	for _, p := range s.patterns {
		nearest = min(nearest, p.distance(x))
	}
	return nearest
}

func (s *Selector) String() string {
	if !s.HasMatch() {
		return "any request"
	}
	texts := make([]string, len(s.patterns))
	for i, p := range s.patterns {
		texts[i] = p.text
	}
	return strings.Join(texts, " or ")
}
