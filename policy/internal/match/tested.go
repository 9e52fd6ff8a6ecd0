package match

import (
	"cmp"
	"fmt"

	"onlooker/policy/internal/logic"
)

// Subject is something that fields are looked up in.
type Subject interface {
	// Find gives one Found for each interpretation of the subject. There are two where JSON repeats a key,
	// since parsers disagree about which value counts, and where a page has text that may be hidden.
	Find(f *Field) []Found
}

// Tested is the answer to some fields, with the one that decided it.
type Tested struct {
	logic.Answer
	// Field is nil if all hold, or if the answer is not about any one of them.
	Field *Field
	// Misses counts the fields that do not surely hold.
	Misses int

	found Found
}

// Test answers whether a subject has all of some fields.
func Test(fields []*Field, subject Subject) Tested {
	t := Tested{Answer: logic.Yes}
	for _, f := range fields {
		interpretations := subject.Find(f)
		answers := make([]logic.Answer, len(interpretations))
		for i, found := range interpretations {
			answers[i] = f.Matcher.Test(found)
		}
		answer := logic.Agree(answers, func() string {
			first, second := interpretations[0], interpretations[1]
			return cmp.Or(second.Differs, fmt.Sprintf("the JSON repeats a key, so this is %s or %s", first, second))
		})
		if !answer.IsYes() {
			t.Misses++
		}
		if answer.Below(t.Answer) {
			t.Answer, t.Field, t.found = answer, f, interpretations[0]
		}
	}
	return t
}

// With joins two results, both of which must hold.
func (t Tested) With(other Tested) Tested {
	misses := t.Misses + other.Misses
	if other.Below(t.Answer) {
		t = other
	}
	t.Misses = misses
	return t
}

// Provided adds a condition that is about no field.
func (t Tested) Provided(condition logic.Answer) Tested { return t.With(Tested{Answer: condition}) }

// Observed shows what was found for the deciding field, or the part of it that matters.
func (t Tested) Observed() string {
	matcher, values := t.Field.Matcher, t.found.Values
	if negation := matcher.operator("not"); negation != nil {
		matcher = negation.inner
	}
	if contains := matcher.operator("contains"); contains != nil && len(values) == 1 {
		if text, isText := values[0].(string); isText {
			wanted, _ := TextOf(contains.operand)
			return Show(excerpt(text, wanted))
		}
	}
	if matcher.operator("count") != nil && t.found.Doubt == nil && len(values) > 0 {
		return fmt.Sprintf("count %d: %s", len(values), t.found)
	}
	return t.found.String()
}

// Miss says in one line why the fields do not hold.
func (t Tested) Miss() string {
	switch {
	case t.Field == nil:
		return t.Why
	case t.IsUnknown():
		return t.Field.Name + ": " + t.Why
	}
	return fmt.Sprintf("%s is %s, expected %s", t.Field.Name, t.Observed(), t.Field.Matcher)
}
