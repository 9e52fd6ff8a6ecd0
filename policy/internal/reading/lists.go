package reading

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/theory/jsonpath"
	"github.com/theory/jsonpath/spec"

	"onlooker/policy/internal/match"
)

// place is where a list is in a JSON answer.
type place struct {
	way spec.NormalizedPath
	// isSideList means that only the object which holds the list speaks of it. The rest of the answer, its
	// headers and its address are about another.
	isSideList bool
}

func isIndex(step spec.NormalSelector) bool {
	_, is := step.(spec.Index)
	return is
}

// isInRecord reports whether the list is inside an item of another, so that it does not go on over pages.
func (p place) isInRecord() bool { return slices.ContainsFunc(p.way, isIndex) }

// survey returns the list's items in one document, and the notes of the objects on the way to it.
func (p place) survey(document any) (items []any, notes []note) {
	values := []any{document}
	for _, step := range p.way {
		values = append(values, child(values[len(values)-1], step))
	}
	items = itemsOf(values[len(p.way)])
	for i, step := range slices.Backward(p.way) {
		name, isName := step.(spec.Name)
		if !isName {
			break
		}
		object, _ := values[i].(map[string]any)
		notes = append(notes, notesIn(object, string(name), items)...)
		if p.isSideList {
			break
		}
	}
	return items, notes
}

func child(value any, step spec.NormalSelector) any {
	object, _ := value.(map[string]any)
	array, _ := value.([]any)
	switch s := step.(type) {
	case spec.Name:
		return object[string(s)]
	case spec.Index:
		if int(s) < len(array) {
			return array[s]
		}
	}
	return nil
}

// itemsOf takes an object for a list of its members.
func itemsOf(value any) []any {
	object, _ := value.(map[string]any)
	items, _ := value.([]any)
	for _, name := range slices.Sorted(maps.Keys(object)) {
		items = append(items, object[name])
	}
	return items
}

// listsUnder finds the lists in a value that is taken whole, the longest first. Of those in one object
// only the longest counts, since that is the one that the object's notes are about.
func listsUnder(value any, way spec.NormalizedPath) (lists []place) {
	type list struct {
		way    spec.NormalizedPath
		length int
	}
	var all []list
	var walk func(value any, way spec.NormalizedPath)
	walk = func(value any, way spec.NormalizedPath) {
		object, _ := value.(map[string]any)
		longest := list{length: -1}
		for _, name := range slices.Sorted(maps.Keys(object)) {
			onward := append(slices.Clip(way), spec.Name(name))
			array, isArray := object[name].([]any)
			switch {
			case namesEnvelope.MatchString(plainName(name)) && (!isArray || plainName(name) == "links"):
			case isArray && len(array) > longest.length:
				longest = list{onward, len(array)}
			default:
				walk(object[name], onward)
			}
		}
		if longest.length >= 0 {
			all = append(all, longest)
		}
	}
	if _, isArray := value.([]any); isArray {
		return []place{{way: way}}
	}
	walk(value, way)
	slices.SortStableFunc(all, func(a, b list) int { return b.length - a.length })
	for i, l := range all {
		lists = append(lists, place{l.way, i > 0})
	}
	return lists
}

func segmentsOf(path *match.Path) []*spec.Segment {
	if path.IsName() {
		return []*spec.Segment{spec.Child(spec.Name(path.Text))}
	}
	return path.Segments()
}

func locate(segments []*spec.Segment, document any) jsonpath.LocatedNodeList {
	nodes := jsonpath.New(spec.Query(true, segments...)).SelectLocated(document)
	nodes.Sort()
	return nodes
}

func picksOne(segment *spec.Segment) bool { return spec.Query(true, segment).Singular() != nil }

// listsAskedAbout finds the lists of a document on which it depends what a path finds.
func listsAskedAbout(path *match.Path, document any) (lists []place) {
	segments := segmentsOf(path)
	for i, segment := range segments {
		for _, node := range locate(segments[:i], document) {
			object, _ := node.Node.(map[string]any)
			countsFromEnd := strings.HasPrefix(segment.String(), "[-")
			// An object that lacks a member may be a list of records by their ids.
			lacksMember := !isRecord(object) && len(locate(segments[i:i+1], node.Node)) == 0
			switch {
			case segment.IsDescendant():
				lists = append(lists, listsUnder(node.Node, node.Path)...)
			case !picksOne(segment), countsFromEnd, lacksMember:
				lists = append(lists, place{way: node.Path})
			}
		}
	}
	for _, node := range locate(segments, document) {
		lists = append(lists, listsUnder(node.Node, node.Path)...)
	}
	return lists
}

// lacksContainer says why a document does not show the list or record that a path looks in, or "".
func lacksContainer(path *match.Path, looksInside bool, document any) string {
	segments := segmentsOf(path)
	if looksInside && !path.Several() {
		if path.Find(document).First() != nil {
			return ""
		}
		segments = append(slices.Clip(segments), spec.Child(spec.Wildcard()))
	}
	for i, segment := range segments {
		nodes := locate(segments[:i], document)
		if len(nodes) == 0 && !picksOne(segments[i-1]) {
			return "" // the list is there, and has no such record
		}
		canHold := func(node *spec.LocatedNode) bool { return holds(node.Node, segment, i == len(segments)-1) }
		object, isObject := document.(map[string]any)
		isBlank := isObject && len(object) == 0 && picksOne(segment)
		if slices.ContainsFunc(nodes, canHold) && !isBlank {
			continue
		}
		if countsNothing(segments[:i], document) {
			return ""
		}
		return fmt.Sprintf("the answer has no list or record at %s to look in; correct the path, or ask about that member itself",
			spec.Query(true, segments[:i]...))
	}
	return ""
}

// holds reports whether a value is the kind of thing that a segment of a path looks in.
func holds(value any, segment *spec.Segment, isLast bool) bool {
	object, isObject := value.(map[string]any)
	_, isArray := value.([]any)
	_, byName := segment.Selectors()[0].(spec.Name)
	switch {
	case segment.IsDescendant():
		return byName && len(object) > 0 || len(listsUnder(value, nil)) > 0
	case byName:
		return isObject
	case !isObject, picksOne(segment):
		return isArray
	}
	// An object is a list of records only if each of its members is one.
	text := segment.String()
	wantsRecords := !isLast || strings.Contains(text, "@.") || strings.Contains(text, "@[")
	return !wantsRecords || !slices.ContainsFunc(itemsOf(object), func(member any) bool {
		inner, isObject := member.(map[string]any)
		isEnvelope := len(listsUnder(inner, nil)) > 0 && !isRecord(inner)
		return !isObject || isEnvelope
	})
}

// countsNothing reports whether a list that is null or left out has a total of 0 beside it.
func countsNothing(segments []*spec.Segment, document any) bool {
	if len(segments) == 0 {
		return false
	}
	return slices.ContainsFunc(locate(segments[:len(segments)-1], document), func(parent *spec.LocatedNode) bool {
		object, _ := parent.Node.(map[string]any)
		isZeroTotal := func(n note) bool {
			number, isNumber := n.number()
			return isNumber && number == 0 && n.countsRecords()
		}
		return slices.ContainsFunc(notesIn(object, "", nil), isZeroTotal)
	})
}
