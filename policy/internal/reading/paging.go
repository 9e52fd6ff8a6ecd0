package reading

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"onlooker/internal/webtext"
	"onlooker/policy/internal/match"
	"onlooker/policy/internal/phrase"
)

var pageInPath = regexp.MustCompile(`/page/(\d+)/?$`)

// isJSON reports whether the first page is.
func (r *Reading) isJSON() bool {
	_, err := r.firstPage().Content().JSON()
	return err == nil
}

// mainList is the longest list of the first page, or the whole answer if that has none.
func (r *Reading) mainList() (list place, exists bool) {
	lists := listsUnder(r.firstPage().Content().Document(), nil)
	if len(lists) == 0 {
		return place{}, false
	}
	return lists[0], true
}

// survey counts the records that one page has of a list, and gathers its notes on that list.
func (r *Reading) survey(page Page, list place) (records int, notes []note) {
	if r.isJSON() {
		items, inBody := list.survey(page.Content().Document())
		records, notes = len(items), inBody
	} else {
		dom := page.Content().DOM()
		records, notes = dom.Rows(), notesIn(dom.Envelope(), "", nil)
	}
	if list.isSideList || list.isInRecord() {
		return records, notes
	}
	return records, slices.Concat(notes, notesInHeader(page.Header), notesInAddress(page.URL))
}

// endsEmpty reports whether the last page has no records. Some lists name a next page for ever.
func (r *Reading) endsEmpty() bool {
	list, isList := r.mainList()
	onFirst, _ := r.survey(r.firstPage(), list)
	onLast, _ := r.survey(r.lastPage(), list)
	hasRecords := isList || onFirst > 0
	return hasRecords && onLast == 0 && r.lastPage().Content().Missing == ""
}

// onward is what leads on from the last page that was read.
type onward struct {
	// address is "" if the way on is not one that can be followed.
	address string
	// sign describes it, and is "" if nothing leads on.
	sign string
}

// nextPage goes by the policy's next, the Link header, and then the page's own links.
func (r *Reading) nextPage() onward {
	page := r.lastPage()
	to := func(reference string) onward {
		address := resolveURL(page.URL, reference)
		return onward{address, "it goes on at " + phrase.Clip(address, phrase.Length)}
	}
	named := r.namedNext()
	reference, isText := named.(string)
	switch {
	case isSet(named) && !isText:
		return onward{sign: fmt.Sprintf("%s is %s, which is no address", r.source.Next.Text, match.Show(named))}
	case r.endsEmpty():
		return onward{}
	case reference != "":
		return to(reference)
	}
	if link := findLink(page.Header, "next"); link != nil {
		return to(link.target)
	}
	reference, exists := r.nextInBody()
	if !exists {
		return onward{}
	}
	// Nobody asked for this link to be followed, so it must plainly be to more of the same list.
	next := to(reference)
	if reference == "" || reference[0] == '#' {
		return onward{sign: "it has a control that shows more"}
	}
	if !sameList(page.URL, next.address) {
		next.address = ""
	}
	return next
}

// namedNext is what the last page has at the policy's next, or nil.
func (r *Reading) namedNext() any {
	if r.source.Next == nil {
		return nil
	}
	for _, value := range r.source.Next.Find(r.lastPage().Content().Document()).Values {
		if isSet(value) {
			return value
		}
	}
	return nil
}

func (r *Reading) nextInBody() (reference string, exists bool) {
	if !r.isJSON() {
		return r.lastPage().Content().DOM().NextPage(len(r.Pages()))
	}
	list, _ := r.mainList()
	_, notes := r.survey(r.lastPage(), list)
	saysEnded := slices.ContainsFunc(notes, func(n note) bool { return n.role == saysMore && n.value == false })
	for _, n := range notes {
		address, isAddress := n.address()
		if isAddress && n.role == nextPlace && !saysEnded {
			return address, true
		}
	}
	return "", false
}

// sameList reports whether two addresses differ only in their queries, or in a /page/2 at the end of their paths.
func sameList(a, b string) bool {
	unnumbered := func(address string) string {
		u := webtext.ParseURL(address)
		return u.Origin + pageInPath.ReplaceAllString(u.Path, "/")
	}
	return samePath(unnumbered(a), unnumbered(b))
}

// hasEarlierPage reports whether the first page links to one before it.
func (r *Reading) hasEarlierPage() bool {
	page := r.firstPage()
	link := cmp.Or(findLink(page.Header, "prev"), findLink(page.Header, "previous"))
	if link != nil || r.isJSON() {
		return link != nil && link.parameters["results"] != "false"
	}
	reference, _ := page.Content().DOM().Related("prev")
	return reference != "" && reference[0] != '#' && sameList(page.URL, resolveURL(page.URL, reference))
}

// lacksPages says why a list is not shown to be whole, or "". last is the page on which it was found.
func (r *Reading) lacksPages(list place, last Page) string {
	pages := r.Pages()
	if list.isInRecord() {
		pages = []Page{last}
	}
	var s signs
	var notes []note
	read := extent{pages: len(pages)}
	for i, page := range pages {
		read.onLastPage, notes = r.survey(page, list)
		read.records += read.onLastPage
		if i == 0 {
			for _, n := range notes {
				s.weighStart(n)
			}
		}
	}
	for _, n := range notes {
		s.weighEnd(n, read)
	}
	if !list.isSideList && !list.isInRecord() {
		r.weighLinks(&s)
	}
	return s.lack()
}

func (r *Reading) weighLinks(s *signs) {
	if r.hasEarlierPage() {
		s.ofMore(decisive, "it links to an earlier page")
	}
	switch next := r.nextPage(); {
	case next.sign != "":
		s.ofMore(decisive, next.sign)
	case r.endsEmpty():
		s.ofEnd(explicit)
	case len(r.Pages()) > 1: // the earlier pages linked to a next one, and this one does not
		s.ofEnd(fair)
	}
}
