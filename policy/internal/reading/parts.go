package reading

import (
	"cmp"
	"fmt"
	"slices"

	"onlooker/internal/facts"
	"onlooker/internal/tomldoc"
	"onlooker/policy/internal/logic"
	"onlooker/policy/internal/match"
	"onlooker/policy/internal/syntax"
)

// shapes are the keys that name a part other than a JSON list, each with the keys that do not go with it.
var shapes = []struct {
	shape   facts.Shape
	refuses []string
}{
	{facts.Table, []string{"list", "next", "except", "record", "form", "lines"}},
	{facts.Record, []string{"list", "next", "key", "added", "removed", "form", "lines"}},
	{facts.Form, []string{"list", "next", "key", "added", "removed", "except", "lines"}},
	{facts.Lines, []string{"list", "next", "key", "changed"}},
}

// compileShape returns the shape of the part that a readback compares, or "" if it compares none.
func compileShape(c *syntax.Compiler, table *tomldoc.Node) facts.Shape {
	for _, each := range shapes {
		if table.Get(string(each.shape)) == nil {
			continue
		}
		for _, name := range each.refuses {
			if n := table.Get(name); n != nil {
				c.Errorf(n, "%s does not go with %s; leave it out, or give it a readback of its own", name, each.shape)
			}
		}
		if each.shape == facts.Table && table.Get("key") == nil {
			c.Errorf(table.Get("table"), `table needs key, the heading of the column that tells rows apart, as in key = "Name"`)
		}
		return each.shape
	}
	if n := table.Get("except"); n != nil {
		c.Errorf(n, "except needs lines or record; to leave a field out of another comparison, use ignore")
	}
	if table.Get("key") != nil {
		return facts.List
	}
	for _, name := range []string{"list", "changed", "added", "removed", "next"} {
		if n := table.Get(name); n != nil {
			c.Errorf(n, `%s needs key, which names the field that tells records apart, as in key = "id"`, name)
		}
	}
	return ""
}

func compileSelector(c *syntax.Compiler, n *tomldoc.Node) string {
	text, isText := c.String(n)
	if !isText {
		return ""
	}
	selector := c.ExpandText(n, text, match.QuoteInCSS)
	if err := facts.CheckSelector(selector); err != nil {
		c.Errorf(n, `%q is not a CSS selector: %v; write one such as "#orders", or "body" for the whole page`, selector, err)
	}
	return selector
}

// IsJSON reports whether the part is found in JSON, and not in a page.
func (l *List) IsJSON() bool { return l.part.Shape == facts.List || l.part.Shape == facts.Record }

// IsPaged reports whether the part may go on over more pages.
func (l *List) IsPaged() bool { return l.part.Shape == facts.List || l.part.Shape == facts.Table }

// IsKeyedJSON reports whether the part is a JSON list.
func (l *List) IsKeyedJSON() bool { return l.part.Shape == facts.List }

func (l *List) isSingle() bool { return l.part.Shape == facts.Record || l.part.Shape == facts.Form }

// Lacks says why a successful answer does not have the table, form or lines that are asked about, or "".
func (l *List) Lacks(r *Reading) string {
	first := r.firstPage()
	if l.IsJSON() || r.Status()/100 != 2 || first.Content().Missing != "" {
		return ""
	}
	_, known := l.itemsOnPage(first)
	return cmp.Or(r.shell(), known.Why)
}

// Likeness answers whether the part is the same in two readings.
func (l *List) Likeness(a, b *Reading, ignored Ignored) logic.Answer {
	if l.IsKeyedJSON() {
		return Compare(a, b, ignored).Same
	}
	unasked := *l
	unasked.changed, unasked.added, unasked.removed, unasked.removedLines = nil, nil, nil, nil
	deviations, known := unasked.Compare(a, b, ignored)
	for _, d := range deviations {
		known = known.And(d.Holds)
	}
	return known
}

// itemsOnPage returns the rows of a table, the one form, or the lines.
func (l *List) itemsOnPage(page Page) (items []any, known logic.Answer) {
	answer, missing := facts.Load(page.Body, page.reading.bodies, page.reading.source.Render)
	switch {
	case missing != "":
		return nil, logic.Unseen(missing)
	case page.Status/100 != 2:
		return nil, logic.Unsettled(fmt.Sprintf("the page was answered %d", page.Status))
	case answer.Page == nil:
		return nil, logic.Unsettled("the answer is not a page or text; for JSON, use key or record")
	}
	var err error
	switch l.part.Shape {
	case facts.Table:
		items, err = answer.Page.Table(l.part.At)
	case facts.Form:
		var fields map[string]any
		fields, err = answer.Page.Form(l.part.At)
		items = []any{fields}
	default:
		var lines []string
		lines, err = answer.Page.Lines(l.part.At, l.part.Except)
		for _, line := range lines {
			items = append(items, line)
		}
	}
	if err != nil {
		return nil, logic.Unsettled(err.Error())
	}
	return items, logic.Yes
}

// tableRows is records for a table, on all of its pages.
func (l *List) tableRows(r *Reading, ignored Ignored) (map[string]record, logic.Answer) {
	records := map[string]record{}
	for _, page := range r.Pages() {
		rows, known := l.itemsOnPage(page)
		for i := 0; i < len(rows) && known.IsYes(); i++ {
			known = l.addRecord(records, record{rows[i], ignored.strip(rows[i])})
		}
		if !known.IsYes() {
			return nil, known
		}
	}
	if why := r.lacksAnything(); why != "" {
		return nil, logic.Unsettled(why)
	}
	return records, logic.Yes
}

// single is records for a form or a JSON record. Its key is "".
func (l *List) single(r *Reading, ignored Ignored) (map[string]record, logic.Answer) {
	find := l.itemsOnPage
	if l.IsJSON() {
		find = l.jsonRecord
	}
	items, known := find(r.firstPage())
	if !known.IsYes() {
		return nil, known
	}
	return map[string]record{"": {items[0], slices.Concat(ignored, l.except).strip(items[0])}}, logic.Yes
}

func (l *List) jsonRecord(page Page) (items []any, known logic.Answer) {
	document, known := onlyDocument(page)
	if !known.IsYes() {
		return nil, known
	}
	found := l.path.Find(document)
	if doubt := cmp.Or(found.Doubt, found.Partial); doubt != nil {
		return nil, *doubt
	}
	if len(found.Values) != 1 || found.First() == nil {
		return nil, logic.Unsettled("the answer does not have exactly one record at " + l.path.Text)
	}
	return found.Values, logic.Yes
}
