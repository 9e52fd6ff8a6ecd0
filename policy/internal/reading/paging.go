package reading

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/theory/jsonpath/spec"

	"onlooker/policy/internal/logic"
	"onlooker/policy/internal/match"
	"onlooker/policy/internal/phrase"
)

var linkToNext = regexp.MustCompile(`(?i)<([^>]*)>[^<]*?;\s*rel\s*=\s*(?:next\b|"(?:[^"]*\s)?next[\s"])`)

// nextPage is the address of the page after the last one read, or "".
func (r *Reading) nextPage() string {
	read := r.Last().Read
	for _, value := range r.nextValues() {
		if text, _ := value.(string); text != "" {
			return resolveURL(read.URL, text)
		}
	}
	if link := linkToNext.FindStringSubmatch(strings.Join(read.Header.Values("Link"), ",")); link != nil {
		return resolveURL(read.URL, link[1])
	}
	return ""
}

// nextValues are what the last page has at the policy's next.
func (r *Reading) nextValues() []any {
	if r.source.Next == nil {
		return nil
	}
	return r.source.Next.Find(r.lastPage().Content().Document()).Values
}

// unfollowed says what leads on from the last page that was read, or "".
func (r *Reading) unfollowed() string {
	if next := r.nextPage(); next != "" {
		return "the list goes on at " + phrase.Clip(next, phrase.Length) + ", which was not read"
	}
	for _, value := range r.nextValues() {
		_, isScalar := match.TextOf(value)
		if value != nil && (!isScalar || isSet(value)) {
			return fmt.Sprintf("the list is partial: %s is %s, which is no address", r.source.Next.Text, match.Show(value))
		}
	}
	return ""
}

// lacks says how an answer, which may or may not be a list, is known to lack pages. It returns "" if it is not.
func (r *Reading) lacks() string {
	notes := r.notes()
	why := cmp.Or(r.unfollowed(), notes.sayMore(len(r.Pages())))
	if items, isList := r.listed(); why == "" && isList {
		return notes.surelyCounts().exceed(items)
	}
	return why
}

// listed counts the items of each page's longest array.
func (r *Reading) listed() (items int, isList bool) {
	for _, page := range r.Pages() {
		if length, _ := longestArray(page.Content().Document()); length >= 0 {
			items, isList = items+length, true
		}
	}
	return items, isList
}

// findInText reads the first page. If that is part of a JSON list, what it lacks may be in another.
func (r *Reading) findInText(f *match.Field) []match.Found {
	found := r.firstPage().Content().Find(f)
	_, isList := r.listed()
	isPartOfList := isList && (len(r.Pages()) > 1 || r.lacks() != "")
	if isPartOfList && logic.Compare(f.Matcher.Test(found[0]), f.Matcher.Test(match.Found{})) == 0 {
		found[0].Doubt = new(logic.Unsettled("the list goes on over more pages; test it with a $ path that ends in [*]"))
	}
	return found
}

// findInPages takes a path through every page.
func (r *Reading) findInPages(f *match.Field) []match.Found {
	found, later := r.firstPage().Content().Find(f), r.Pages()[1:]
	if record, fromEnd := indexedRecord(f.Path); record != nil {
		isOnlyPage := len(later) == 0 && r.lacks() == ""
		if isOnlyPage || !fromEnd && r.firstPageHas(record) {
			return found
		}
		why := "the list goes on over more pages, so that index may be another record's"
		return []match.Found{match.NothingSure(logic.Unsettled(why))}
	}
	_, isList := found[0].First().([]any)
	switch {
	case !f.Path.Several() && !isList:
		return found
	case !f.Path.Several() && len(later) > 0:
		return markPartial(found, "the list goes on over more pages; end the path with [*] to take in them all")
	}
	for _, page := range later {
		found = joinPages(found, page.Content().Find(f))
	}
	return markPartial(found, r.lacks())
}

// joinPages adds one page's values to those so far. Either may have two interpretations.
func joinPages(sofar, page []match.Found) []match.Found {
	if len(page) > len(sofar) {
		sofar = append(sofar, sofar[0])
		sofar[1].Values = slices.Clone(sofar[0].Values)
	}
	for i := range sofar {
		more := page[min(i, len(page)-1)]
		sofar[i].Values = append(sofar[i].Values, more.Values...)
		sofar[i].Doubt = cmp.Or(sofar[i].Doubt, more.Doubt)
		sofar[i].Partial = cmp.Or(sofar[i].Partial, more.Partial)
	}
	return sofar
}

// markPartial does nothing if there is no reason.
func markPartial(found []match.Found, why string) []match.Found {
	if why != "" {
		for i := range found {
			found[i].Partial = new(logic.Unsettled(why))
		}
	}
	return found
}

// indexedRecord returns the start of a path, up to the index by which it picks one record: $.items[0] of
// $.items[0].name. It returns nil if anything but names comes before an index.
func indexedRecord(path *match.Path) (record *spec.PathQuery, fromEnd bool) {
	segments := path.Segments()
	for i, segment := range segments {
		start := spec.Query(true, segments[:i+1]...)
		if start.Singular() == nil {
			break
		}
		if index, isIndex := segment.Selectors()[0].(spec.Index); isIndex {
			return start, index < 0
		}
	}
	return nil, false
}

func (r *Reading) firstPageHas(record *spec.PathQuery) bool {
	document := r.firstPage().Content().Document()
	return len(record.Select(document, document)) > 0
}
