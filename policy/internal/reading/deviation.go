package reading

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"onlooker/internal/evidence"
	"onlooker/internal/facts"
	"onlooker/policy/internal/logic"
	"onlooker/policy/internal/match"
	"onlooker/policy/internal/phrase"
)

// Deviation is one way in which a list is not, or may not be, as asked.
type Deviation struct {
	// Holds is no or unknown.
	Holds logic.Answer
	// Unasked marks a change that the policy does not name, as opposed to work left undone.
	Unasked                 bool
	Key, Expected, Observed string
}

// Compare lists the deviations between two readings. If either list is not known, known says why.
func (l *List) Compare(baseline, latest *Reading, ignored Ignored) (deviations []Deviation, known logic.Answer) {
	if l.part.Shape == facts.Lines {
		return l.compareLines(baseline, latest)
	}
	before, readable := l.records(baseline, ignored)
	if !readable.IsYes() {
		readable.Why = "at the start, " + readable.Why
		return nil, readable
	}
	after, readable := l.records(latest, ignored)
	if !readable.IsYes() {
		return nil, readable
	}
	c := &listComparison{List: l, before: before, after: after}
	c.run()
	return c.deviations, logic.Yes
}

type listComparison struct {
	*List
	before, after map[string]record
	deviations    []Deviation
}

// undone notes work that the policy asks for, unless it surely was done.
func (c *listComparison) undone(holds logic.Answer, key, expected, observed string) {
	c.note(Deviation{holds, false, key, expected, observed})
}

// unasked notes a change that the policy does not name, unless there surely was none.
func (c *listComparison) unasked(key string, d Difference) {
	c.note(Deviation{d.Same, true, key + d.Where, d.Was + " as before", d.Is})
}

func (c *listComparison) note(d Deviation) {
	if !d.Holds.IsYes() {
		c.deviations = append(c.deviations, d)
	}
}

// noUnless is no, unless a tag may hide what would mend it.
func noUnless(hidden bool) logic.Answer {
	if hidden {
		return match.Redacted
	}
	return logic.No
}

func (c *listComparison) run() {
	keys := slices.Concat(
		slices.Collect(maps.Keys(c.before)), slices.Collect(maps.Keys(c.after)), slices.Collect(maps.Keys(c.changed)), c.removed)
	slices.Sort(keys)
	// If a redacted key is in only one of the lists, a record that seems to have come or gone may not have.
	keyIsHidden := slices.ContainsFunc(keys, func(key string) bool {
		_, existed := c.before[key]
		_, exists := c.after[key]
		return existed != exists && evidence.HasTag(key)
	})
	var added []any
	for _, key := range slices.Compact(keys) {
		was, existed := c.before[key]
		is, exists := c.after[key]
		fields, toChange := c.changed[key]
		toRemove := slices.Contains(c.removed, key)
		name := fmt.Sprintf("record %q", key)
		if c.isSingle() {
			name = string(c.part.Shape)
		}
		switch {
		case (toChange || toRemove) && !existed:
			mayBeHidden := evidence.HasTag(key) || match.MayHide(maps.Keys(c.before), key)
			c.undone(noUnless(mayBeHidden), name, "present at the start", match.AbsentValue)
		case toRemove:
			c.undone(logic.Known(!exists), name, "removed", "still there")
		case !exists:
			c.note(Deviation{noUnless(keyIsHidden), true, name, "still there", "removed"})
		case !existed:
			added = append(added, is.whole)
		case toChange:
			c.compareNamedFields(name, fields, was, is)
			c.compareOtherFields(name, fields, was, is)
		default:
			c.unasked(name, compareValues(was.compared, is.compared, ""))
		}
	}
	c.compareAdded(added, keyIsHidden)
}

// compareNamedFields requires that a record has the values asked for, and did not have them all along.
func (c *listComparison) compareNamedFields(name string, fields []*match.Field, was, is record) {
	if t := match.Test(fields, match.Document{Value: is.whole}); !t.IsYes() {
		c.undone(t.Answer, name+"."+t.Field.Name, t.Field.Matcher.String(), t.Observed())
		return
	}
	// A field that is both named and ignored still counts as a change.
	namedFieldMoved := logic.Any(fields, func(f *match.Field) logic.Answer {
		return match.SameValue(f.Path.Find(is.whole).Values, f.Path.Find(was.whole).Values).Not()
	})
	recordMoved := compareValues(was.compared, is.compared, "").Same.Not()
	c.undone(namedFieldMoved.Or(recordMoved), name, "changed", "as it was at the start")
}

// compareOtherFields requires that the rest of a changed record is as it was.
func (c *listComparison) compareOtherFields(name string, fields []*match.Field, was, is record) {
	paths := make([]*match.Path, len(fields))
	for i, f := range fields {
		paths[i] = f.Path
	}
	restWas, restIs := without(was.compared, nil, paths), without(is.compared, nil, paths)
	for _, path := range paths {
		for _, node := range slices.Concat(path.Locate(was.whole), path.Locate(is.whole)) {
			dropHollow(restWas, restIs, node.Path)
		}
	}
	c.unasked(name, compareValues(restWas, restIs, ""))
}

func (c *listComparison) compareAdded(added []any, keyIsHidden bool) {
	wanted := c.added
	if len(wanted) != len(added) {
		observed := strings.TrimSuffix(phrase.Plural(len(added), "new record")+": "+match.ShowEach(added), ": ")
		tooMany := len(added) > len(wanted)
		c.note(Deviation{noUnless(keyIsHidden), tooMany, "added", phrase.Plural(len(wanted), "new record"), observed})
		return
	}
	paired := match.PairOff(len(wanted), func(i, k int) logic.Answer {
		return match.Test(wanted[i], match.Document{Value: added[k]}).Answer
	})
	expected := make([]string, len(wanted))
	for i, fields := range wanted {
		expected[i] = "{" + match.Describe(fields) + "}"
	}
	c.undone(paired, "added", strings.Join(expected, ", "), match.ShowEach(added))
}
