package match

import (
	"slices"
	"strconv"
)

// This file says how much of a list or a text a matcher needs to see.

// uses reports whether the matcher has one of some operators, at its top or under not.
func (m *Matcher) uses(names ...string) bool {
	return slices.ContainsFunc(m.operators, func(op *operator) bool {
		return slices.Contains(names, op.name) || op.name == "not" && op.inner.uses(names...)
	})
}

// SpeaksOfAll reports whether the matcher says something of all that there is, so that more could break it.
func (m *Matcher) SpeaksOfAll() bool {
	return m.FitsAbsence() || m.uses("not", "count", "all", "length", "same_items")
}

// LooksInside reports whether the matcher takes the value to be a list or a text, and asks what is in it.
func (m *Matcher) LooksInside() bool {
	return m.uses("any", "all", "contains", "length", "same_items", "json")
}

// IsSettledBy reports whether a part of a list or a text decides the matcher, whatever the rest holds:
// the part has what is wanted, or what is forbidden, or too much already.
func (m *Matcher) IsSettledBy(part Found) bool {
	array, isOneArray := part.First().([]any)
	isOneArray = isOneArray && !part.Several
	if isOneArray && m.SurvivesMoreText() {
		return m.Test(part).IsYes()
	}
	return slices.ContainsFunc(m.operators, func(op *operator) bool {
		switch op.name {
		case "not":
			canBeUndone := op.inner.SpeaksOfAll() || isOneArray && !op.inner.SurvivesMoreText()
			return !canBeUndone && op.inner.Test(part).IsYes()
		case "count":
			return op.inner.isExceededBy(len(part.Values))
		case "length":
			return isOneArray && op.inner.isExceededBy(len(array))
		}
		return false
	})
}

// isExceededBy reports whether a count is above the most that the matcher allows.
func (m *Matcher) isExceededBy(count int) bool {
	return slices.ContainsFunc(m.operators, func(op *operator) bool {
		text, _ := TextOf(op.operand)
		most, err := strconv.Atoi(text)
		isBound := op.name == "equals" || op.name == "max"
		return isBound && err == nil && count > most
	})
}
