package reading

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"onlooker/policy/internal/match"
)

// note is something that an answer says beside its list, such as "total": 40.
type note struct {
	name  string
	value any
	// aboutPaging means that its place shows it to be about the list, and not, say, an order's own total.
	aboutPaging bool
}

type notes []note

var (
	namesMore     = regexp.MustCompile(`(?i)^(has_?more|has_?next(_?page)?|more|is_?truncated|truncated|incomplete_results)$`)
	namesNext     = regexp.MustCompile(`(?i)^(@odata\.|hydra:)?next(_?(page|url|link|cursor|token|offset))*$`)
	namesPages    = regexp.MustCompile(`(?i)^(total_?pages|num_?pages|last_?page)$`)
	namesTotal    = regexp.MustCompile(`(?i)^(total(_?(count|items|results|elements|records|size))?|count)$`)
	namesResults  = regexp.MustCompile(`(?i)^total_?(results|elements|records)$`)
	namesPosition = regexp.MustCompile(
		`(?i)^((current_?|per_?)?page(_?(size|number))?|offset|skip|start_?at|incomplete_results)$`)
	namesEnvelope = regexp.MustCompile(`(?i)^_?(meta|links|paging|pagination|page(_?info)?|response_metadata|hydra:view)$`)
)

const partialHint = "; ask for a larger page or, with key, set next"

// notes gathers what the last page says about its list: the totals in its headers, the members of each
// object on the way to its longest array, and the members of envelopes such as "meta".
func (r *Reading) notes() (all notes) {
	header := r.Last().Read.Header
	_, ranged, _ := strings.Cut(header.Get("Content-Range"), "/")
	for _, total := range []string{header.Get("X-Total-Count"), header.Get("X-Total"), header.Get("X-WP-Total"), ranged} {
		all = append(all, note{"total", total, true})
	}
	var walk func(value any, way []string, inEnvelope bool)
	walk = func(value any, way []string, inEnvelope bool) {
		object, _ := value.(map[string]any)
		names := slices.Sorted(maps.Keys(object))
		aboutPaging := inEnvelope || slices.ContainsFunc(names, namesPosition.MatchString)
		for _, name := range names {
			all = append(all, note{name, object[name], aboutPaging})
			if len(way) > 0 && name == way[0] {
				walk(object[name], way[1:], false)
			} else if namesEnvelope.MatchString(name) {
				walk(object[name], nil, true)
			}
		}
	}
	document := r.lastPage().Content().Document()
	_, way := longestArray(document)
	walk(document, way, false)
	return all
}

// longestArray returns the length of the longest array that is in no other, or -1, and the names that lead to it.
func longestArray(value any) (length int, way []string) {
	if array, isArray := value.([]any); isArray {
		return len(array), nil
	}
	length = -1
	object, _ := value.(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(object)) {
		if inner, rest := longestArray(object[name]); inner > length {
			length, way = inner, append([]string{name}, rest...)
		}
	}
	return length, way
}

// isSet reports whether a value is anything but null, "", false, 0, or an object of only those.
func isSet(value any) bool {
	if object, isObject := value.(map[string]any); isObject {
		return slices.ContainsFunc(slices.Collect(maps.Values(object)), isSet)
	}
	text, _ := match.TextOf(value)
	return text != "" && text != "false" && text != "0"
}

func (n note) exceeds(count int) bool {
	text, _ := match.TextOf(n.value)
	number, err := strconv.Atoi(text)
	return err == nil && number > count
}

// leadsOn reports whether the note is the address or cursor of a next page.
func (n note) leadsOn() bool {
	// An object under "next" outside an envelope is a neighbouring record, such as the next article.
	_, isObject := n.value.(map[string]any)
	isNeighbour := isObject && n.name == "next" && !n.aboutPaging
	return namesNext.MatchString(n.name) && isSet(n.value) && !isNeighbour
}

// sayMore says which note shows that more follows the pages that were read, or "".
func (all notes) sayMore(pages int) string {
	// Some lists give a cursor on their last page too, beside "has_more": false.
	saysEnded := slices.ContainsFunc(all, func(n note) bool {
		return n.value == false && strings.HasPrefix(n.name, "has") && namesMore.MatchString(n.name)
	})
	for _, n := range all {
		switch {
		case n.value == true && namesMore.MatchString(n.name),
			n.exceeds(pages) && namesPages.MatchString(n.name),
			n.leadsOn() && !saysEnded:
			return fmt.Sprintf("the list is partial: %s is %s%s", n.name, match.Show(n.value), partialHint)
		}
	}
	return ""
}

// surelyCounts leaves out the notes whose total could be a sum of money or of quantities.
func (all notes) surelyCounts() notes {
	return slices.DeleteFunc(slices.Clone(all), func(n note) bool { return !n.aboutPaging && !namesResults.MatchString(n.name) })
}

// exceed says which total is above the number of records that were read, or "".
func (all notes) exceed(records int) string {
	for _, n := range all {
		if n.exceeds(records) && namesTotal.MatchString(n.name) {
			return fmt.Sprintf("the list is partial: it has %d of %v records%s", records, n.value, partialHint)
		}
	}
	return ""
}
