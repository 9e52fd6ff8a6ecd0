package reading

import (
	"slices"
	"strings"

	"onlooker/policy/internal/match"
)

// Question is what a check wants to know of a reading.
type Question struct {
	Fields []*match.Field
	// Whole means that all of the answer matters, as it does to unchanged.
	Whole bool
	// List is nil unless the answer is taken as a keyed list.
	List *List
}

// MayBeEmptyList reports whether the answer is a list with nothing in it, bare or in envelopes, or is
// JSON that was lost. Many applications give that to a visitor in place of a refusal.
//
// An object such as {"id": 7, "tags": []} is a record, not an empty list. It counts as an empty list
// only when the check asks about tags, or about the whole answer.
func (r *Reading) MayBeEmptyList(asked Question) bool {
	content := r.firstPage().Content()
	documents, err := content.JSON()
	switch {
	case r.Status()/100 != 2:
		return false
	case content.Missing != "":
		return strings.Contains(content.Type, "json")
	case err != nil:
		return false
	case asked.List != nil && asked.List.IsKeyedJSON():
		return len(asked.List.items(documents[0]).Values) == 0
	}
	asked.Whole = asked.Whole || asked.List != nil
	empty, filled := countArrays(documents[0])
	hasOnlyFilledLists := filled > 0 && empty == 0
	asksOnlyValues := !asked.Whole && slices.ContainsFunc(asked.Fields, (*match.Field).IsJSON)
	for _, f := range asked.Fields {
		if !f.IsJSON() {
			asksOnlyValues = asksOnlyValues && (f.Source == "status" || f.Source == "header")
			continue
		}
		found := f.Path.Find(documents[0])
		array, isArray := found.First().([]any)
		selectsNothing := len(found.Values) == 0 && f.Path.Several()
		switch {
		case isArray && len(array) == 0, selectsNothing && !hasOnlyFilledLists:
			return true
		case !isSet(found.First()) && found.First() != false:
			asksOnlyValues = false // a total of 0 says as little as the empty list beside it
		}
	}
	return empty > 0 && filled == 0 && !asksOnlyValues
}

// countArrays counts the arrays that are in no other.
func countArrays(value any) (empty, filled int) {
	switch v := value.(type) {
	case []any:
		if len(v) == 0 {
			return 1, 0
		}
		return 0, 1
	case map[string]any:
		for _, member := range v {
			moreEmpty, moreFilled := countArrays(member)
			empty, filled = empty+moreEmpty, filled+moreFilled
		}
	}
	return empty, filled
}
