package reading

import (
	"cmp"
	"fmt"
	"strings"

	"onlooker/internal/tomldoc"
	"onlooker/policy/internal/logic"
	"onlooker/policy/internal/match"
	"onlooker/policy/internal/syntax"
)

// List says how a list of records must differ from the baseline. Whatever it does not name must be the same.
type List struct {
	// Next is where the next page's address is, or nil.
	Next *match.Path

	path, key *match.Path
	changed   map[string][]*match.Field
	added     [][]*match.Field
	removed   []string
}

// CompileList compiles the keys of a readback that are about a keyed list. Without key it returns nil.
func CompileList(c *syntax.Compiler, table *tomldoc.Node) *List {
	if table.Get("key") == nil {
		for _, name := range []string{"list", "changed", "added", "removed", "next"} {
			if n := table.Get(name); n != nil {
				c.Errorf(n, `%s needs key, which names the field that tells records apart, as in key = "id"`, name)
			}
		}
		return nil
	}
	l := &List{path: match.CompilePath(c, table, "$[*]"), changed: map[string][]*match.Field{}}
	path := func(n *tomldoc.Node) *match.Path {
		text, _ := c.String(n)
		return match.CompilePath(c, n, text)
	}
	for _, n := range table.Children {
		switch n.Key {
		case "key":
			l.key = path(n)
		case "list":
			l.path = path(n)
		case "next":
			l.Next = path(n)
		case "changed":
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
	return l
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
	count(len(l.removed), "removed")
	if parts == nil {
		return "every record as before"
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

func (l *List) addPage(records map[string]record, page Page, ignored Ignored) (readable logic.Answer) {
	documents, err := page.Content().JSON()
	switch missing := page.Content().Missing; {
	case missing != "":
		return logic.Unseen(missing)
	case err != nil || page.Status/100 != 2:
		return logic.Unsettled(fmt.Sprintf("a page of the list was answered %d, without the JSON asked about", page.Status))
	case len(documents) > 1:
		return logic.Ambiguous("the list's JSON repeats a key")
	case !l.isIn(documents[0]):
		return logic.Unsettled("the answer has no list at " + l.path.Text + "; set list to the path of its records")
	}
	items := l.items(documents[0])
	if doubt := cmp.Or(items.Doubt, items.Partial); doubt != nil {
		return *doubt
	}
	// An ignored path may start at the top of the page or at a record, so both are stripped.
	stripped := l.items(ignored.strip(documents[0]))
	if len(stripped.Values) != len(items.Values) {
		stripped = items
	}
	for i, item := range items.Values {
		keys := l.key.Find(item)
		key, isScalar := match.TextOf(keys.First())
		if !isScalar || len(keys.Values) != 1 {
			return logic.Unsettled(fmt.Sprintf("a record has no %s: %s; correct key or list", l.key.Text, match.Show(item)))
		}
		if _, repeated := records[key]; repeated {
			return logic.Ambiguous(fmt.Sprintf("two records have the %s %q", l.key.Text, key))
		}
		records[key] = record{item, ignored.strip(stripped.Values[i])}
	}
	return logic.Yes
}
