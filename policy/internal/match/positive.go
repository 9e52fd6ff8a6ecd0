package match

import "slices"

// IsPositive reports whether a field asks only for something to be on a page. Such a field, once it holds, rests on
// nothing that the page has yet to show. An absence, an upper bound and the whole of a text do.
func (f *Field) IsPositive() bool {
	if !f.IsSelector() {
		return f.Matcher.SurvivesMoreText()
	}
	return !f.Matcher.FitsAbsence() && !slices.ContainsFunc(f.Matcher.operators, (*operator).setsLimit)
}

// setsLimit reports whether one more element could break the operator.
func (op *operator) setsLimit() bool {
	switch op.name {
	case "not", "all", "same_items":
		return true
	case "count", "length":
		return slices.ContainsFunc(op.inner.operators, func(bound *operator) bool { return bound.name != "min" })
	case "any":
		return op.inner.FitsAbsence()
	}
	return false
}
