package reading

import (
	"slices"

	"github.com/theory/jsonpath/spec"

	"onlooker/policy/internal/match"
)

// Ignored is what comparisons leave out: a name at any depth, and a path from the top.
type Ignored []*match.Path

// strip returns a copy of a JSON value without what is ignored, and without secrets that are plainly noise.
func (ignored Ignored) strip(value any) any {
	var names []string
	var paths []*match.Path
	for _, path := range ignored {
		if path.IsName() {
			names = append(names, path.Text)
		} else {
			paths = append(paths, path)
		}
	}
	return quiet(without(value, names, paths))
}

// without copies a JSON value, leaving out the members with some names and whatever some paths lead to.
func without(value any, names []string, paths []*match.Path) any {
	located := map[string]bool{}
	for _, path := range paths {
		for _, node := range path.Locate(value) {
			located[node.Path.String()] = true
		}
	}
	isLocated := func(at spec.NormalizedPath) bool { return len(located) > 0 && located[at.String()] }
	var copyOf func(any, spec.NormalizedPath) any
	copyOf = func(value any, at spec.NormalizedPath) any {
		switch v := value.(type) {
		case map[string]any:
			object := map[string]any{}
			for name, inner := range v {
				if at := append(at, spec.Name(name)); !slices.Contains(names, name) && !isLocated(at) {
					object[name] = copyOf(inner, at)
				}
			}
			return object
		case []any:
			array := []any{}
			for i, inner := range v {
				if at := append(at, spec.Index(i)); !isLocated(at) {
					array = append(array, copyOf(inner, at))
				}
			}
			return array
		}
		return value
	}
	return copyOf(value, nil)
}

// dropHollow removes, from two copies of a record, the objects on the way to a field that hold nothing else.
// Setting $.address.city may have to make the address, and that is not a second change.
func dropHollow(was, is any, way spec.NormalizedPath) {
	if len(way) < 2 {
		return
	}
	step, isName := way[0].(spec.Name)
	if !isName {
		return
	}
	name := string(step)
	before, _ := was.(map[string]any)
	after, _ := is.(map[string]any)
	dropHollow(before[name], after[name], way[1:])
	if isHollow(before[name]) && isHollow(after[name]) {
		delete(before, name)
		delete(after, name)
	}
}

func isHollow(value any) bool {
	object, isObject := value.(map[string]any)
	return value == nil || isObject && len(object) == 0
}
