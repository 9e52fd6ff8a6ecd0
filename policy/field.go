package policy

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"onlooker/internal/webtext"

	"github.com/andybalholm/cascadia"

	"onlooker/internal/evidence"
	"onlooker/internal/tomldoc"
)

// field is one key of a check: where to look, and what must be there.
type field struct {
	name     string // as a person reads it: json.status
	source   string // json, response.header, title and so on
	key      string // the N of header.N
	path     *jsonPath
	selector cascadia.Matcher
	matcher  *matcher
}

// shape is how a key is written.
type shape int

const (
	plainKey     shape = iota // title = MATCHER
	substringKey              // the same, where a plain string means contains
	statusKey
	namedKey    // header.NAME = MATCHER
	jsonKey     // json.PATH = MATCHER
	selectorKey // select."CSS" = MATCHER
	responseKey // response.KEY
)

type schema map[string]shape

var (
	responseSchema = schema{"header": namedKey, "cookie": namedKey, "json": jsonKey, "body": substringKey}
	requestSchema  = schema{"url": plainKey, "path": plainKey, "type": plainKey, "query": namedKey, "header": namedKey, "cookie": namedKey,
		"form": namedKey, "json": jsonKey, "body": substringKey, "status": statusKey, "response": responseKey}
	answerSchema = schema{"status": statusKey, "header": namedKey, "json": jsonKey, "body": substringKey, "text": substringKey, "select": selectorKey}
	pageSchema   = schema{"url": plainKey, "path": plainKey, "title": plainKey, "text": substringKey, "select": selectorKey}
)

// fields compiles a table's keys by a schema. own lists the other keys that the table may have.
func (c *compiler) fields(table *tomldoc.Node, where string, keys schema, own ...string) []*field {
	return c.prefixedFields(table, where, "", keys, own)
}

func (c *compiler) prefixedFields(table *tomldoc.Node, where, prefix string, keys schema, own []string) []*field {
	var fields []*field
	for _, n := range c.Table(table) {
		shape, isField := keys[n.Key]
		source := prefix + n.Key
		switch {
		case slices.Contains(own, n.Key):
		case !isField && (n.Key == "origin" || n.Key == "task" || n.Key == "accept" || n.Key == "reads"):
			c.Errorf(n, "%s belongs at the top of the file, before the first table; here it is a key of %s", n.Key, where)
		case !isField:
			c.Unknown(n, where, append(slices.Clone(own), slices.Sorted(maps.Keys(keys))...))
		case shape == responseKey:
			fields = append(fields, c.prefixedFields(n, where+" response", "response.", responseSchema, nil)...)
		case shape == jsonKey:
			fields = append(fields, c.jsonFields(n, source, source, false)...)
		case shape == namedKey, shape == selectorKey:
			fields = append(fields, c.namedFields(n, source, shape)...)
		default:
			if n.IsArray {
				c.Errorf(n, "%s is one value, and never equals a list; for alternatives write %s = { one_of = […] }", n.Key, n.Key)
			} else if text, ok := n.Value.(string); ok && shape == statusKey && !isReference(n) && parseNumber(text) == nil {
				c.Errorf(n, "status must be a number; for a range write status = { min = 200, max = 299 }")
			}
			fields = append(fields, &field{name: source, source: source, matcher: c.matcher(n, matching{substring: shape == substringKey})})
		}
	}
	return fields
}

func (c *compiler) namedFields(table *tomldoc.Node, source string, shape shape) []*field {
	if !table.IsTable || len(table.Children) == 0 {
		c.Errorf(table, `%s needs a name: write %s.NAME = …, with quotes around a name that is not a plain word`, source, source)
		return nil
	}
	var fields []*field
	for _, n := range table.Children {
		f := &field{source: source, key: c.expandText(n, n.Key, asIs), matcher: c.matcher(n, matching{})}
		if shape == selectorKey {
			var err error
			if f.selector, err = cascadia.ParseGroup(c.expandText(n, n.Key, escapeCSS)); err != nil {
				c.Errorf(n, "%q is not a CSS selector that onlooker knows: %v", n.Key, err)
			}
		}
		f.name = keyName(source, f.key)
		fields = append(fields, f)
	}
	return fields
}

func escapeCSS(ref reference) string {
	var out strings.Builder
	for _, c := range ref.value {
		if 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' && !strings.HasSuffix(ref.before, "#") {
			out.WriteRune(c)
		} else {
			fmt.Fprintf(&out, `\%x `, c)
		}
	}
	return out.String()
}

func keyName(source, key string) string {
	if source == "" {
		return key
	} else if variableName.MatchString(key) {
		return source + "." + key
	}
	return fmt.Sprintf("%s.%q", source, key)
}

func describeFields(fields []*field) string {
	parts := make([]string, len(fields))
	for i, f := range fields {
		parts[i] = f.name + " " + f.matcher.String()
	}
	return strings.Join(parts, ", ")
}

// subject is something that fields are looked up in. It gives several readings where JSON repeats a key.
type subject interface {
	find(f *field) []found
}

// tested is the answer to some fields, with the one that decided it.
type tested struct {
	answer
	field  *field
	found  found
	misses int
}

func testFields(fields []*field, s subject) tested {
	t := tested{answer: isYes}
	for _, f := range fields {
		readings := s.find(f)
		answers := make([]answer, len(readings))
		for i, reading := range readings {
			answers[i] = f.matcher.test(reading)
		}
		a := agree(answers, func() string {
			return fmt.Sprintf("the JSON repeats a key, so this is %s or %s", readings[0], readings[1])
		})
		if a.truth != yes {
			t.misses++
		}
		if a.truth < t.truth {
			t.answer, t.field, t.found = a, f, readings[0]
		}
	}
	return t
}

func (t tested) and(other tested) tested {
	misses := t.misses + other.misses
	if other.truth < t.truth {
		t = other
	}
	t.misses = misses
	return t
}

func (t tested) observed() string {
	if op := t.field.matcher.operator("not"); op != nil {
		t.field = &field{matcher: op.inner}
	}
	if op := t.field.matcher.operator("contains"); op != nil && len(t.found.values) == 1 {
		text, isText := t.found.values[0].(string)
		if wanted, _ := textOf(op.operand); isText {
			return show(excerpt(text, wanted))
		}
	}
	if t.field.matcher.operator("count") != nil && t.found.doubt == nil && len(t.found.values) > 0 {
		return fmt.Sprintf("count %d: %s", len(t.found.values), t.found)
	}
	return t.found.String()
}

// miss says in one line why the fields do not hold.
func (t tested) miss() string {
	switch {
	case t.field == nil:
		return t.why
	case t.truth == unknown:
		return t.field.name + ": " + t.why
	}
	return fmt.Sprintf("%s is %s, expected %s", t.field.name, t.observed(), t.field.matcher)
}

// explain puts the deciding field into an outcome.
func (t tested) explain(o *outcome) {
	if o.answer = t.answer; t.field != nil {
		o.Key, o.Expected, o.Observed = t.field.name, t.field.matcher.String(), t.observed()
	}
}

// findPairs looks a name up in a query, a form or cookies.
func findPairs(pairs []webtext.Pair, name string) found {
	f := foundText()
	for _, p := range pairs {
		if p.Name == name {
			f.values = append(f.values, p.Value)
		} else if evidence.HasTag(p.Name) && findText(p.Name, name, exactly).truth != no {
			f.partial = &redacted
		}
	}
	if len(f.values) > 0 { // a name that was left readable here is no secret, so no tag stands for it
		f.partial = nil
	}
	return f
}

// mayHide reports whether one of some names has a tag in it that could make it the name wanted.
func mayHide(names iter.Seq[string], wanted string) bool {
	for name := range names {
		if evidence.HasTag(name) && findText(name, wanted, exactly).truth != no {
			return true
		}
	}
	return false
}
