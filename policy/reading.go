package policy

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"onlooker/internal/webtext"

	"onlooker/internal/evidence"
)

// maxSteps bounds the redirects and pages of one reading.
const maxSteps = 200

// source is what a readback reads. Checks with the same source share their reads.
type source struct {
	url    string
	render bool
	paged  bool
	next   *jsonPath
	accept string
}

func (s source) id() string {
	next := ""
	if s.next != nil {
		next = s.next.text
	}
	const digits = 16
	return evidence.Digest(fmt.Appendf(nil, "%q %t %q %q", s.url, s.render, next, s.accept))[:digits]
}

// reading is one reading of a source: a GET, and those that its redirects and further pages led to.
type reading struct {
	judge    *judge
	source   source
	steps    []*evidence.Record
	contents map[int]*content
}

func (j *judge) readings(s source, purpose evidence.Purpose) []*reading {
	var readings []*reading
	id := s.id()
	for _, record := range j.history.Of(evidence.KindRead) {
		read := record.Read
		if read.Of != id || read.Purpose != purpose {
			continue
		}
		if record.Restates != 0 { // the same answer, with secrets that were recognised later removed
			for _, g := range readings {
				if i := slices.IndexFunc(g.steps, func(step *evidence.Record) bool { return step.N == record.Restates }); i >= 0 {
					restated := *g.steps[i]
					restated.Read = read
					g.steps[i] = &restated
				}
			}
		} else if read.Step == 0 {
			readings = append(readings, &reading{judge: j, source: s, steps: []*evidence.Record{record}, contents: map[int]*content{}})
		} else if n := len(readings); n > 0 && len(readings[n-1].steps) == read.Step {
			readings[n-1].steps = append(readings[n-1].steps, record)
		}
	}
	return readings
}

func (g *reading) first() *evidence.Record { return g.steps[0] }
func (g *reading) last() *evidence.Record  { return g.steps[len(g.steps)-1] }

func (g *reading) contentAt(step int) *content {
	if g.contents[step] == nil {
		c := g.judge.content(g.steps[step].Read.Body)
		if g.source.render {
			c.page = parseState(c)
			if c.page.doubt != nil {
				c.data, c.missing = nil, c.page.doubt.why
			} else {
				c.data, c.contentType = []byte(c.page.text(c.page.root)), ""
			}
		}
		g.contents[step] = c
	}
	return g.contents[step]
}

// pages are the steps that are not redirects.
func (g *reading) pages() []int {
	var pages []int
	for i, step := range g.steps {
		if !isRedirect(step.Read) || i == len(g.steps)-1 {
			pages = append(pages, i)
		}
	}
	return pages
}

// content is the first page's.
func (g *reading) content() *content { return g.contentAt(g.pages()[0]) }

func (g *reading) find(f *field) []found {
	switch first := g.steps[g.pages()[0]].Read; f.source {
	case "status":
		return []found{foundNumber(g.last().Read.Status)}
	case "header":
		return []found{foundText(first.Header.Values(f.key)...)}
	}
	if f.path == nil {
		return g.findInText(f)
	}
	return g.findInPages(f)
}

func isRedirect(read *evidence.Read) bool {
	return read.Status/100 == 3 && read.Status != http.StatusNotModified
}

func resolveURL(base, reference string) string {
	from, err := url.Parse(base)
	if err != nil {
		return reference
	}
	to, err := from.Parse(escapeStrays(reference))
	if err != nil {
		return reference
	}
	to.Fragment = ""
	return to.String()
}

// redirect is where the reading was sent instead of being answered, or "".
func (g *reading) redirect() string {
	read := g.last().Read
	if isRedirect(read) {
		return resolveURL(read.URL, read.Header.Get("Location"))
	} else if read.Landed != "" && (!samePath(read.Landed, read.URL) || leftRoute(read.URL, read.Landed)) {
		return read.Landed
	}
	return ""
}

func samePath(a, b string) bool {
	u, v := webtext.ParseURL(a), webtext.ParseURL(b)
	return u.Origin == v.Origin && trimSlash(decodePath(u.Path)) == trimSlash(decodePath(v.Path))
}

// fragment is the end of an address from its #, or "".
func fragment(address string) string {
	if at := strings.IndexByte(address, '#'); at >= 0 {
		return address[at:]
	}
	return ""
}

// leftRoute reports whether a page that keeps its path in the fragment, as in #/orders/7, went to another.
func leftRoute(from, to string) bool {
	route := func(address string) string { return strings.TrimLeft(fragment(address), "#!") }
	return strings.HasPrefix(route(from), "/") && !samePath(route(from), route(to))
}

// sameRecord reports whether a redirect only tidies an address. Where the query names the page, as
// in index.php?do=login, dropping a parameter leads somewhere else.
func sameRecord(from, to string) bool {
	kept := webtext.ParseQuery(webtext.ParseURL(to).Query, "")
	return samePath(from, to) && !slices.ContainsFunc(webtext.ParseQuery(webtext.ParseURL(from).Query, ""),
		func(p webtext.Pair) bool { return !slices.Contains(kept, p) })
}

// lastDocument is the last page's JSON, or nil.
func (g *reading) lastDocument() any {
	documents, _ := g.contentAt(len(g.steps) - 1).json()
	return first(documents)
}

// following is the address that the reading must go on to, or "" if it is as complete as it will be.
func (g *reading) following(followRedirects bool) string {
	read := g.last().Read
	next := ""
	switch {
	case isRedirect(read):
		if followRedirects && sameRecord(read.URL, g.redirect()) {
			next = g.redirect()
		}
	case g.source.paged && read.Status == http.StatusOK:
		next = g.nextPage()
	}
	looped := slices.ContainsFunc(g.steps, func(step *evidence.Record) bool { return step.Read.URL == next })
	if looped || len(g.steps) >= maxSteps || webtext.ParseURL(next).Origin != webtext.ParseURL(g.source.url).Origin {
		return ""
	}
	return next
}
