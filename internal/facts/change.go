package facts

import (
	"maps"
	"reflect"
	"slices"
	"strings"
)

// Kind says what happened to a record or a line.
type Kind string

// The kinds of change.
const (
	Changed Kind = "changed"
	Added   Kind = "added"
	Removed Kind = "removed"
)

// Noise is why a difference is not taken for a change that the run made.
type Noise string

// The kinds of noise.
const (
	// Varies is what differed between two reads with nothing done in between.
	Varies Noise = "varies by itself"
	// Clock is a time that moved to the present, such as when a record was last saved.
	Clock Noise = "a time"
	// Secret is a difference in redacted text alone, as when a token is made anew.
	Secret Noise = "a secret"
)

// Change is a field that changed, a record that came or went, or an edit to a line.
type Change struct {
	Kind Kind
	// Record is the record's key in a List or a Table. In Lines it is Edit.Under.
	Record string
	// Field is spelled as in a policy. It is empty for a whole record, which Fields can take apart, and for a line.
	Field string
	// Before and After are JSON values, with numbers as json.Number. A side that is absent is nil.
	Before, After any
	// Noise is empty for a real change.
	Noise Noise
}

// diff compares one part of two answers. ignored is as in Comparison.Ignore.
func diff(part Part, before, after Answer, ignored []string) (changes []Change) {
	if part.Shape == Lines {
		return diffText(before.Lines(part), after.Lines(part), ignored)
	}
	was, is := before.Records(part), after.Records(part)
	for _, key := range keysOfEither(was, is) {
		old, existed := was[key]
		now, exists := is[key]
		switch {
		case !existed:
			changes = append(changes, Change{Kind: Added, Record: key, After: now})
		case !exists:
			changes = append(changes, Change{Kind: Removed, Record: key, Before: old})
		default:
			changes = append(changes, diffFields(key, old, now, ignored)...)
		}
	}
	return changes
}

// Lines returns the text of a part that is Lines, and nil for any other.
func (a Answer) Lines(part Part) []string {
	if a.Page == nil || part.Shape != Lines {
		return nil
	}
	lines, _ := a.Page.Lines(part.At, part.Except)
	return lines
}

func diffText(before, after, ignored []string) (changes []Change) {
	for _, edit := range DiffLines(before, after, ignored) {
		switch {
		case edit.Removed == "":
			changes = append(changes, Change{Kind: Added, Record: edit.Under, After: edit.Added})
		case edit.Added == "":
			changes = append(changes, Change{Kind: Removed, Record: edit.Under, Before: edit.Removed})
		default:
			changes = append(changes, Change{Kind: Changed, Record: edit.Under, Before: edit.Removed, After: edit.Added})
		}
	}
	return changes
}

func diffFields(key string, before, after any, ignored []string) (changes []Change) {
	if reflect.DeepEqual(before, after) {
		return nil
	}
	was, is := Fields(before), Fields(after)
	for _, name := range keysOfEither(was, is) {
		old, existed := was[name]
		now, exists := is[name]
		if existed == exists && reflect.DeepEqual(old, now) {
			continue
		}
		// An empty container that gains or loses members shows as those members.
		wasFilled, wasEmptied := isEmpty(old) && hasMembers(is, name), isEmpty(now) && hasMembers(was, name)
		if wasFilled || wasEmptied {
			continue
		}
		change := Change{Kind: Changed, Record: key, Field: name, Before: old, After: now}
		if slices.Contains(ignored, name) {
			change.Noise = Varies
		}
		changes = append(changes, change)
	}
	return changes
}

func hasMembers(fields map[string]any, name string) bool {
	path := name
	if !strings.HasPrefix(name, "$") {
		path = "$" + step(name)
	}
	isMember := func(field string) bool {
		return strings.HasPrefix(field, path+".") || strings.HasPrefix(field, path+"[")
	}
	return slices.ContainsFunc(slices.Collect(maps.Keys(fields)), isMember)
}

func isEmpty(value any) bool {
	return reflect.DeepEqual(value, []any{}) || reflect.DeepEqual(value, map[string]any{})
}

func keysOfEither(a, b map[string]any) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}
