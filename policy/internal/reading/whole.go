package reading

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/theory/jsonpath/spec"

	"onlooker/policy/internal/logic"
	"onlooker/policy/internal/match"
)

// A conclusion that rests on there being nothing more holds only if the reading shows a container that
// exists and is complete. Every field about a reading's body is looked up here, and unchanged and keyed
// lists ask the same questions: lacksContainer and lacksPages.

// NeedsEveryPage reports whether a field can be decided only on all the pages of a list.
func NeedsEveryPage(f *match.Field) bool {
	if f.IsJSON() {
		return f.Path.Several()
	}
	return f.Source != "status" && f.Source != "header" && f.Matcher.SpeaksOfAll()
}

func (r *Reading) findInBody(f *match.Field) []match.Found {
	find := r.findInText
	if f.IsJSON() {
		find = r.findInJSON
	}
	found := find(f)
	// What must be there is missing whether or not its container is, so only a yes needs one.
	for i := range found {
		if f.Matcher.SpeaksOfAll() && f.Matcher.Test(found[i]).IsYes() {
			markPartial(found[i:i+1], r.lacksContainer(f))
		}
	}
	return found
}

// lacksContainer says why some page does not show what a field looks in, or "".
func (r *Reading) lacksContainer(f *match.Field) string {
	if r.Status()/100 != 2 {
		return "" // the status is what the check is about
	}
	if !f.IsJSON() {
		return r.firstPage().Content().DOM().LacksContainer(f)
	}
	pages := r.Pages()
	if record, _ := indexedRecord(f.Path); record != nil {
		pages = pages[:1]
	}
	for _, page := range pages {
		if why := lacksContainer(f.Path, f.Matcher.LooksInside(), page.Content().Document()); why != "" {
			return why
		}
	}
	return ""
}

// lacksPagesAt says why a list that a path asks about is not shown to be whole, or "".
func (r *Reading) lacksPagesAt(path *match.Path) string {
	return r.lacksPagesOf(func(document any) []place { return listsAskedAbout(path, document) })
}

func (r *Reading) lacksPagesOf(listsIn func(document any) []place) string {
	for i, page := range r.Pages() {
		for _, list := range listsIn(page.Content().Document()) {
			if i > 0 && !list.isInRecord() {
				continue // it was weighed with the first page
			}
			if why := r.lacksPages(list, page); why != "" {
				return why
			}
		}
	}
	return ""
}

// lacksAnything says why the answer, taken whole, is not shown to be all that there is, or "".
func (r *Reading) lacksAnything() string {
	_, isList := r.mainList()
	switch {
	case r.Status()/100 != 2:
		return ""
	case isList:
		return r.lacksPagesOf(func(document any) []place { return listsUnder(document, nil) })
	case r.isJSON() && r.nextPage().sign == "":
		return ""
	}
	return r.lacksPages(place{}, r.lastPage())
}

// shell says why a successful answer has no content in which anything could be, or "".
func (r *Reading) shell() string {
	content := r.firstPage().Content()
	switch {
	case r.Status()/100 != 2, content.Missing != "":
		return ""
	case !r.isJSON():
		return content.DOM().Shell()
	case content.Document() == nil:
		return "the answer is only null; read an address that shows the record"
	}
	return ""
}

// findInText looks up body, text or select. What the first page shows needs no other.
func (r *Reading) findInText(f *match.Field) []match.Found {
	found := r.firstPage().Content().Find(f)
	isShown := !slices.ContainsFunc(found, func(one match.Found) bool { return !f.Matcher.Test(one).IsYes() })
	isMissing := !f.IsSelector() || len(found[0].Values) == 0
	if !f.Matcher.SpeaksOfAll() && (isShown || !isMissing) {
		return found
	}
	for _, page := range r.Pages()[1:] {
		found = joinPages(found, page.Content().Find(f))
	}
	if len(r.Pages()) > 1 {
		found = r.allowForRepeats(f, found)
	}
	why := r.lacksAnything()
	if f.Source != "body" || len(r.firstPage().Content().Text()) == 0 {
		why = cmp.Or(r.shell(), why)
	}
	return markUnlessSettled(f, found, why)
}

// markUnlessSettled marks what was found as partial, unless it decides the field as it is.
func markUnlessSettled(f *match.Field, found []match.Found, why string) []match.Found {
	for i := range found {
		if why != "" && !f.Matcher.IsSettledBy(found[i]) {
			markPartial(found[i:i+1], why)
		}
	}
	return found
}

// allowForRepeats makes one text of the texts of several pages. Elements stay apart, but one that is on
// every page, such as a heading, may be meant to count only once.
func (r *Reading) allowForRepeats(f *match.Field, found []match.Found) []match.Found {
	if !f.IsSelector() {
		for i := range found {
			found[i].Values = []any{joinTexts(found[i].Values)}
		}
		return found
	}
	once := found[0]
	onFirst := r.firstPage().Content().Find(f)[0].Values
	isRepeat := func(value any) bool { return slices.Contains(onFirst, value) }
	once.Values = slices.Concat(onFirst, slices.DeleteFunc(slices.Clone(once.Values[len(onFirst):]), isRepeat))
	once.Differs = "several pages of the list have the same element, which may count once or for each; narrow the selector"
	return append(found, once)
}

func joinTexts(values []any) (joined string) {
	for i, value := range values {
		text, _ := value.(string)
		if i > 0 {
			joined += " "
		}
		joined += text
	}
	return joined
}

// findInJSON takes a path through every page.
func (r *Reading) findInJSON(f *match.Field) []match.Found {
	found, later := r.firstPage().Content().Find(f), r.Pages()[1:]
	record, fromEnd := indexedRecord(f.Path)
	_, isList := found[0].First().([]any)
	mayBeOnLaterPage := record != nil && (fromEnd || !r.firstPageHas(record))
	switch {
	case mayBeOnLaterPage && len(later) > 0:
		why := "the list goes on over more pages, so that index may be another record's"
		return []match.Found{match.NothingSure(logic.Unsettled(why))}
	case record != nil && fromEnd:
		if why := r.lacksPagesAt(f.Path); why != "" {
			return []match.Found{match.NothingSure(logic.Unsettled(why))}
		}
	case record != nil, len(later) == 0:
	case f.Path.Several():
		for _, page := range later {
			found = joinPages(found, page.Content().Find(f))
		}
	case isList, r.laterPageHas(f) && len(found[0].Values) == 0:
		return markUnlessSettled(f, found, "the list goes on over more pages; end the path with [*] to take in them all")
	}
	isRecordAsked := picksByID.MatchString(f.Path.Text) && len(found[0].Values) == 1
	if isRecordAsked && !f.Matcher.SpeaksOfAll() && !isList {
		return found
	}
	return markUnlessSettled(f, found, r.lacksPagesAt(f.Path))
}

// picksByID matches a path such as $.items[?@.id==3].status, for which no other page has a second value.
var picksByID = regexp.MustCompile(`^\$(\.\w+)*\[\?\(?@\.(id|uuid|pk) *== *[^|&\]]+\](\.\w+)*$`)

func (r *Reading) laterPageHas(f *match.Field) bool {
	return slices.ContainsFunc(r.Pages()[1:], func(page Page) bool { return len(page.Content().Find(f)[0].Values) > 0 })
}

// joinPages adds one page's values to those so far. Either may have several interpretations.
func joinPages(sofar, page []match.Found) []match.Found {
	joined := make([]match.Found, max(len(sofar), len(page)))
	for i := range joined {
		have, more := sofar[min(i, len(sofar)-1)], page[min(i, len(page)-1)]
		have.Values = slices.Concat(have.Values, more.Values)
		have.Doubt = cmp.Or(have.Doubt, more.Doubt)
		have.Partial = cmp.Or(have.Partial, more.Partial)
		have.Differs = cmp.Or(have.Differs, more.Differs)
		joined[i] = have
	}
	return joined
}

// markPartial does nothing if there is no reason.
func markPartial(found []match.Found, why string) {
	if why != "" {
		for i := range found {
			found[i].Partial = new(logic.Unsettled(why))
		}
	}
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
