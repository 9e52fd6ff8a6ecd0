package reading

import (
	"slices"
	"strings"

	"onlooker/internal/evidence"
	"onlooker/internal/facts"
	"onlooker/internal/tomldoc"
	"onlooker/policy/internal/logic"
	"onlooker/policy/internal/match"
	"onlooker/policy/internal/phrase"
	"onlooker/policy/internal/syntax"
)

// An added or a removed line is matched as a record with these two fields.
const lineField, underField = "line", "under"

func (l *List) compileLinesKey(c *syntax.Compiler, n *tomldoc.Node) {
	switch n.Key {
	case "lines":
		l.part.At = compileSelector(c, n)
	case "except":
		for _, item := range n.Items() {
			l.part.Except = append(l.part.Except, compileSelector(c, item))
		}
	case "added":
		l.added = compileLines(c, n)
	case "removed":
		l.removedLines = compileLines(c, n)
	case "ignore":
		l.ignoredLines = compileIgnoredLines(c, n)
	}
}

// compileLines compiles added or removed. Each entry is a line's text, or a table with matchers for its fields.
func compileLines(c *syntax.Compiler, n *tomldoc.Node) (wanted [][]*match.Field) {
	for _, item := range n.Items() {
		if !item.IsTable {
			line := *item
			line.Key = lineField
			wanted = append(wanted, match.CompileRecord(c, &tomldoc.Node{IsTable: true, Children: []*tomldoc.Node{&line}}))
			continue
		}
		for _, field := range item.Children {
			if field.Key != lineField && field.Key != underField {
				c.Errorf(field, `a line has no %s; write its text, or { line = …, under = … } with a matcher for each`, field.Key)
			}
		}
		wanted = append(wanted, match.CompileRecord(c, item))
	}
	return wanted
}

func (l *List) lines(r *Reading) (lines []string, known logic.Answer) {
	items, known := l.itemsOnPage(r.firstPage())
	for _, item := range items {
		lines = append(lines, item.(string))
	}
	return lines, known
}

// compareLines requires that the lines which came and went are exactly those that the policy names.
func (l *List) compareLines(baseline, latest *Reading) (deviations []Deviation, known logic.Answer) {
	before, known := l.lines(baseline)
	if !known.IsYes() {
		known.Why = "at the start, " + known.Why
		return nil, known
	}
	after, known := l.lines(latest)
	if !known.IsYes() {
		return nil, known
	}
	var added, removed []any
	hasSecret := false
	for _, edit := range facts.DiffLines(before, after, l.ignoredLines) {
		if edit.Added != "" {
			added = append(added, map[string]any{lineField: edit.Added, underField: edit.Under})
		}
		if edit.Removed != "" {
			removed = append(removed, map[string]any{lineField: edit.Removed, underField: edit.Under})
		}
		hasSecret = hasSecret || evidence.HasTag(edit.Added)
	}
	c := &listComparison{List: l}
	c.pairLines("added", l.added, added, hasSecret)
	c.pairLines("removed", l.removedLines, removed, hasSecret)
	return c.deviations, logic.Yes
}

// pairLines is in doubt if an edit has a secret in it, since two secrets that differ may be no change.
func (c *listComparison) pairLines(key string, wanted [][]*match.Field, seen []any, hasSecret bool) {
	described := make([]string, len(wanted))
	for i, fields := range wanted {
		described[i] = "{" + match.Describe(fields) + "}"
	}
	summary := func(count int, each string) string {
		return strings.TrimSuffix(phrase.Plural(count, "line")+": "+each, ": ")
	}
	d := Deviation{Key: key, Unasked: len(seen) > len(wanted), Holds: noUnless(hasSecret)}
	d.Expected, d.Observed = summary(len(wanted), strings.Join(described, ", ")), summary(len(seen), match.ShowEach(seen))
	if len(seen) == len(wanted) {
		d.Holds = match.PairOff(len(wanted), func(i, k int) logic.Answer {
			return match.Test(wanted[i], match.Document{Value: seen[k]}).Answer
		})
	}
	c.note(d)
}

// compileIgnoredLines refuses a pattern that would leave nothing to compare.
func compileIgnoredLines(c *syntax.Compiler, n *tomldoc.Node) (patterns []string) {
	for _, item := range n.Items() {
		text, _ := c.String(item)
		patterns = append(patterns, c.ExpandText(item, text, syntax.AsIs))
	}
	if slices.Contains(patterns, "*") {
		c.Errorf(n, `"*" would ignore every line; give some of the line's text too, or select its element in except`)
	}
	return patterns
}
