package match

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/theory/jsonpath"
	"github.com/theory/jsonpath/spec"

	"onlooker/internal/evidence"
	"onlooker/internal/tomldoc"
	"onlooker/policy/internal/logic"
	"onlooker/policy/internal/syntax"
)

// Path is a top-level name or an RFC 9535 path.
type Path struct {
	Text  string
	query *jsonpath.Path // nil for a name
}

var (
	dottedReference = regexp.MustCompile(`([\w$@\]*])\.(\$\{[^}]*\})`)
	quotedInPath    = regexp.MustCompile(`'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"`)
	jsonNumber      = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?$`)
	longNumber      = regexp.MustCompile(`-?[\d.]{16,}`)
	// comparesAnything finds a filter on a whole value or on a wildcard, as in [?@ == 1] and [?@.* == 1].
	comparesAnything = regexp.MustCompile(`@\s*([^.\[\s]|$)|@(\.\.?|\[)\*`)
)

// isQuery tells a path such as $.id from a name, which may start with a variable.
func isQuery(template string) bool {
	return strings.HasPrefix(template, "$") && !strings.HasPrefix(template, "${")
}

// CompilePath compiles a name or a path that belongs to a node.
func CompilePath(c *syntax.Compiler, n *tomldoc.Node, template string) *Path {
	if !isQuery(template) {
		return &Path{Text: c.ExpandText(n, template, syntax.AsIs)}
	}
	// A value after a dot is moved into brackets, where it can be quoted.
	template = dottedReference.ReplaceAllString(template, "$1['$2']")
	text := c.ExpandText(n, template, quoteInPath)
	query, err := jsonpath.Parse(text)
	if err != nil {
		c.Errorf(n, "%q is not an RFC 9535 path: %s; a name that is not a plain word goes in brackets, as in $['a-b']",
			text, strings.TrimPrefix(err.Error(), "jsonpath: "))
	}
	return &Path{Text: text, query: query}
}

// quoteInPath escapes a value for the quotes that it stands in. Outside quotes it is a number or a string.
func quoteInPath(ref syntax.Reference) string {
	encoded, _ := json.Marshal(ref.Value)
	escaped := string(encoded[1 : len(encoded)-1])
	unclosed := quotedInPath.ReplaceAllString(ref.Before, "")
	quote := strings.IndexAny(unclosed, `'"`)
	switch {
	case quote >= 0 && unclosed[quote] == '\'':
		return strings.NewReplacer(`\\`, `\\`, `\"`, `"`, `'`, `\'`).Replace(escaped)
	case quote >= 0:
		return escaped
	case jsonNumber.MatchString(ref.Value):
		return ref.Value
	}
	return string(encoded)
}

// IsName reports whether the path is a plain top-level name.
func (p *Path) IsName() bool { return p.query == nil }

// Segments are the steps of the path. A name has none.
func (p *Path) Segments() []*spec.Segment {
	if p.IsName() {
		return nil
	}
	return p.query.Query().Segments()
}

// Several reports whether the path could lead to more than one value.
func (p *Path) Several() bool { return !p.IsName() && p.query.Query().Singular() == nil }

// Locate returns where the path leads, in a fixed order: the library's own is random.
func (p *Path) Locate(document any) jsonpath.LocatedNodeList {
	if p.IsName() {
		object, _ := document.(map[string]any)
		if value, has := object[p.Text]; has {
			return jsonpath.LocatedNodeList{{Node: value, Path: spec.Normalized(spec.Name(p.Text))}}
		}
		return nil
	}
	nodes := p.query.SelectLocated(document)
	nodes.Sort()
	return nodes
}

// Find returns the values that the path leads to, with the doubts that tags and long numbers raise.
func (p *Path) Find(document any) Found {
	found := Found{Several: p.Several()}
	for _, node := range p.Locate(document) {
		found.Values = append(found.Values, node.Node)
	}
	isAbsent := len(found.Values) == 0
	if p.IsName() {
		if object, _ := document.(map[string]any); isAbsent && MayHide(maps.Keys(object), p.Text) {
			found.Partial = &Redacted
		}
		return found
	}
	hasFilter := strings.Contains(quotedInPath.ReplaceAllString(p.Text, ""), "?")
	if !hasFilter && !isAbsent {
		return found
	}
	walkJSON(document, "", func(name string, value any) {
		if evidence.HasTag(name) {
			found.Partial = &Redacted
		} else if hasFilter {
			p.doubtFilter(&found, name, value)
		}
	})
	return found
}

// doubtFilter notes a value that the path's filter may have compared wrongly.
func (p *Path) doubtFilter(found *Found, name string, value any) {
	text, _ := TextOf(value)
	_, isNumber := value.(json.Number)
	switch {
	case evidence.HasTag(text) && p.mayCompare(name), evidence.HasTag(p.Text):
		found.Doubt = &Redacted
	case isNumber && p.confuses(text):
		why := "a filter cannot tell " + text + " from a number next to it; compare such ids in a keyed list"
		found.Doubt = new(logic.Ambiguous(why))
	}
}

// mayCompare reports whether one of the path's filters could look at a member.
func (p *Path) mayCompare(name string) bool {
	_, filters, _ := strings.Cut(p.Text, "?")
	return strings.Contains(filters, name) || comparesAnything.MatchString(filters)
}

// confuses reports whether a filter takes a number for a different one in the path. Filters compare
// numbers as float64, which is exact to 15 digits.
func (p *Path) confuses(text string) bool {
	const exactDigits = 15
	if len(text) <= exactDigits {
		return false
	}
	number := parseNumber(text)
	if number == nil {
		return false
	}
	rounded, _ := number.Float64()
	return slices.ContainsFunc(longNumber.FindAllString(p.Text, -1), func(literal string) bool {
		other := parseNumber(literal)
		if other == nil || other.Cmp(number) == 0 {
			return false
		}
		otherRounded, _ := other.Float64()
		return otherRounded == rounded
	})
}

// walkJSON visits every value with the name of the nearest member that holds it.
func walkJSON(value any, name string, visit func(name string, value any)) {
	visit(name, value)
	switch v := value.(type) {
	case []any:
		for _, item := range v {
			walkJSON(item, name, visit)
		}
	case map[string]any:
		for _, member := range slices.Sorted(maps.Keys(v)) {
			walkJSON(v[member], member, visit)
		}
	}
}

// Document is a JSON value as a Subject.
type Document struct{ Value any }

// Find implements Subject.
func (d Document) Find(f *Field) []Found { return []Found{f.Path.Find(d.Value)} }
