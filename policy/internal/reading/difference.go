package reading

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"onlooker/policy/internal/logic"
	"onlooker/policy/internal/match"
	"onlooker/policy/internal/phrase"
)

// Difference is the first place where two things differ.
type Difference struct {
	// Same is yes if there is no such place.
	Same           logic.Answer
	Where, Was, Is string
}

// Compare finds the first difference between two readings of one source.
func Compare(before, after *Reading, ignored Ignored) Difference {
	if was, is := before.Status(), after.Status(); was != is {
		return Difference{logic.No, "status", fmt.Sprint(was), fmt.Sprint(is)}
	}
	pagesBefore, pagesAfter := before.Pages(), after.Pages()
	if len(pagesBefore) != len(pagesAfter) {
		return Difference{logic.No, "", phrase.Plural(len(pagesBefore), "page"), phrase.Plural(len(pagesAfter), "page")}
	}
	result := Difference{Same: logic.Yes}
	for i := range pagesBefore {
		was, is := pagesBefore[i].Content(), pagesAfter[i].Content()
		d := compareContent(was, is, ignored)
		if after.source.Render && d.Same.IsYes() { // a rendered page's body is its text, which leaves fields out
			d = compareValues(was.DOM().FieldValues(), is.DOM().FieldValues(), "fields")
		}
		if d.Same.Below(result.Same) {
			result = d
		}
	}
	if !result.Same.IsYes() {
		return result
	}
	unread := cmp.Or(after.shell(), after.lacksAnything(), before.lacksAnything())
	if unread != "" {
		result.Same = logic.Unsettled(unread)
	}
	return result
}

func compareContent(before, after *match.Content, ignored Ignored) Difference {
	if missing := max(before.Missing, after.Missing); missing != "" {
		return Difference{Same: logic.Unseen(missing)}
	}
	was, wasErr := before.JSON()
	is, isErr := after.JSON()
	if wasErr != nil || isErr != nil {
		return compareText(withoutNoise(string(before.Text())), withoutNoise(string(after.Text())))
	}
	d := compareValues(ignored.strip(was[0]), ignored.strip(is[0]), "$")
	if repeatsKey := len(was) > 1 || len(is) > 1; repeatsKey {
		other := compareValues(ignored.strip(was[len(was)-1]), ignored.strip(is[len(is)-1]), "$")
		d.Same = logic.Agree([]logic.Answer{d.Same, other.Same}, func() string {
			return "the JSON repeats a key, and only one of its values changed"
		})
	}
	return d
}

// compareText shows the line on which two texts part.
func compareText(was, is string) Difference {
	same := isUnchanged(was, is)
	if same.IsNo() { // the place to show is not one where only secrets differ
		was, is = withSecretsAlike(was), withSecretsAlike(is)
	}
	common := 0
	for common < min(len(was), len(is)) && was[common] == is[common] {
		common++
	}
	from := max(strings.LastIndexByte(was[:common], '\n')+1, common-phrase.Length/4)
	line := func(text string) string {
		rest, _, _ := strings.Cut(text[common:], "\n")
		return match.Show(strings.ToValidUTF8(text[from:common]+rest, ""))
	}
	return Difference{same, "body", line(was), line(is)}
}

// compareValues compares two JSON values, and goes down to the innermost part that explains the answer.
func compareValues(was, is any, where string) Difference {
	whole := Difference{Same: isUnchanged(was, is), Where: where}
	if whole.Same.IsYes() {
		return whole
	}
	for _, part := range pairParts(was, is) {
		if inner := compareValues(part.was, part.is, where+part.step); logic.Compare(inner.Same, whole.Same) == 0 {
			return inner
		}
	}
	whole.Was, whole.Is = match.Show(was), match.Show(is)
	return whole
}

// part is a member or an item as it is in each of two values.
type part struct {
	step    string
	was, is any
}

// pairParts lines up the members of two objects, or the items of two arrays of one length.
func pairParts(was, is any) (parts []part) {
	wasObject, _ := was.(map[string]any)
	isObject, _ := is.(map[string]any)
	if wasObject != nil && isObject != nil {
		either := maps.Clone(wasObject)
		maps.Copy(either, isObject)
		for _, name := range slices.Sorted(maps.Keys(either)) {
			parts = append(parts, part{"." + name, member(wasObject, name), member(isObject, name)})
		}
	}
	wasArray, _ := was.([]any)
	isArray, _ := is.([]any)
	if len(wasArray) == len(isArray) {
		for i := range wasArray {
			parts = append(parts, part{fmt.Sprintf("[%d]", i), wasArray[i], isArray[i]})
		}
	}
	return parts
}

// absent is the value of a member that is not there.
type absent struct{}

func (absent) String() string { return match.AbsentValue }

func member(object map[string]any, name string) any {
	if value, has := object[name]; has {
		return value
	}
	return absent{}
}
