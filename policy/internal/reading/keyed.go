package reading

import (
	"cmp"
	"fmt"
	"strings"

	"onlooker/internal/facts"
	"onlooker/internal/tomldoc"
	"onlooker/policy/internal/logic"
	"onlooker/policy/internal/match"
	"onlooker/policy/internal/syntax"
)

// List says how a part of an answer must differ from the baseline. Whatever it does not name must be the same.
// A JSON list and a table are lists of records by their keys. A form and a JSON record are lists of one.
type List struct {
	// Next is where the next page's address is, or nil.
	Next *match.Path

	part      facts.Part // its At and Except are set only if they are selectors
	path, key *match.Path
	except    Ignored
	changed   map[string][]*match.Field
	added     [][]*match.Field
	removed   []string

	removedLines [][]*match.Field
	ignoredLines []string
}

// CompileList compiles the keys of a readback that compare a part of the answer. Without any it returns nil.
func CompileList(c *syntax.Compiler, table *tomldoc.Node) *List {
	shape := compileShape(c, table)
	if shape == "" {
		return nil
	}
	l := &List{part: facts.Part{Shape: shape}, path: match.CompilePath(c, table, "$[*]"), changed: map[string][]*match.Field{}}
	for _, n := range table.Children {
		if shape == facts.Lines {
			l.compileLinesKey(c, n)
		} else {
			l.compileKey(c, n)
		}
	}
	return l
}

func compilePath(c *syntax.Compiler, n *tomldoc.Node) *match.Path {
	text, _ := c.String(n)
	return match.CompilePath(c, n, text)
}

func (l *List) compileKey(c *syntax.Compiler, n *tomldoc.Node) {
	switch n.Key {
	case "key":
		l.key = compilePath(c, n)
	case "list", "record":
		l.path = compilePath(c, n)
	case "table", "form":
		l.part.At = compileSelector(c, n)
	case "next":
		l.Next = compilePath(c, n)
	case "except":
		for _, item := range n.Items() {
			l.except = append(l.except, compilePath(c, item))
		}
	case "changed":
		if l.isSingle() {
			l.changed[""] = match.CompileRecord(c, n)
			return
		}
		for _, record := range c.Table(n) {
			l.changed[c.ExpandText(record, record.Key, syntax.AsIs)] = match.CompileRecord(c, record)
		}
	case "added":
		for _, record := range n.Items() {
			l.added = append(l.added, match.CompileRecord(c, record))
		}
	case "removed":
		for _, item := range n.Items() {
			key, isScalar := match.TextOf(match.CompileValue(c, item))
			if !isScalar {
				c.Errorf(item, "removed lists the keys of records, not %s", item.Describe())
			}
			l.removed = append(l.removed, key)
		}
	}
}

func (l *List) String() string {
	var parts []string
	count := func(n int, verb string) {
		if n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, verb))
		}
	}
	count(len(l.changed), "changed")
	count(len(l.added), "added")
	count(len(l.removed)+len(l.removedLines), "removed")
	switch {
	case parts == nil && l.IsPaged():
		return "every record as before"
	case parts == nil:
		return "the " + string(l.part.Shape) + " as before"
	case l.isSingle():
		parts = []string{match.Describe(l.changed[""])}
	}
	return strings.Join(parts, ", ") + ", the rest as before"
}

// record is one record of a list: as it is, and without what is ignored.
type record struct{ whole, compared any }

// items selects the records of one page. A path that leads to the array itself means its items.
func (l *List) items(document any) match.Found {
	found := l.path.Find(document)
	if array, isArray := found.First().([]any); isArray && !found.Several {
		found.Values = array
	} else if !found.Several && found.First() == nil {
		found.Values = nil
	}
	return found
}

// isIn tells an empty list from a path that leads nowhere, which would make any two answers look alike.
func (l *List) isIn(document any) bool { return lacksContainer(l.path, true, document) == "" }

// records returns all of a reading's records by their keys, or says why they are not known.
func (l *List) records(r *Reading, ignored Ignored) (map[string]record, logic.Answer) {
	switch {
	case l.isSingle():
		return l.single(r, ignored)
	case l.part.Shape == facts.Table:
		return l.tableRows(r, ignored)
	}
	records := map[string]record{}
	for _, page := range r.Pages() {
		if readable := l.addPage(records, page, ignored); !readable.IsYes() {
			return nil, readable
		}
	}
	if why := r.lacksPagesAt(l.path); why != "" {
		return nil, logic.Unsettled(why)
	}
	return records, logic.Yes
}

// onlyDocument returns a page's JSON, or says why there is not exactly one way to read it.
func onlyDocument(page Page) (document any, known logic.Answer) {
	documents, err := page.Content().JSON()
	switch missing := page.Content().Missing; {
	case missing != "":
		return nil, logic.Unseen(missing)
	case err != nil || page.Status/100 != 2:
		return nil, logic.Unsettled(fmt.Sprintf("a page of the list was answered %d, without the JSON asked about", page.Status))
	case len(documents) > 1:
		return nil, logic.Ambiguous("the list's JSON repeats a key")
	}
	return documents[0], logic.Yes
}

func (l *List) addPage(records map[string]record, page Page, ignored Ignored) (readable logic.Answer) {
	document, readable := onlyDocument(page)
	if !readable.IsYes() {
		return readable
	}
	if !l.isIn(document) {
		return logic.Unsettled("the answer has no list at " + l.path.Text + "; set list to the path of its records")
	}
	items := l.items(document)
	if doubt := cmp.Or(items.Doubt, items.Partial); doubt != nil {
		return *doubt
	}
	// An ignored path may start at the top of the page or at a record, so both are stripped.
	stripped := l.items(ignored.strip(document))
	if len(stripped.Values) != len(items.Values) {
		stripped = items
	}
	for i := 0; i < len(items.Values) && readable.IsYes(); i++ {
		readable = l.addRecord(records, record{items.Values[i], ignored.strip(stripped.Values[i])})
	}
	return readable
}

func (l *List) addRecord(records map[string]record, r record) (readable logic.Answer) {
	keys := l.key.Find(r.whole)
	key, isScalar := match.TextOf(keys.First())
	if !isScalar || len(keys.Values) != 1 {
		why := fmt.Sprintf("a record has no %s: %s; correct key or %s", l.key.Text, match.Show(r.whole), l.part.Shape)
		return logic.Unsettled(why)
	}
	if _, repeated := records[key]; repeated {
		return logic.Ambiguous(fmt.Sprintf("two records have the %s %q", l.key.Text, key))
	}
	records[key] = r
	return logic.Yes
}
