// Package reading makes sense of what onlooker read back from the application.
//
// A read is one GET. A Reading is the chain of reads of one Source: the first, and those that its
// redirects and further pages led to. This package says what a reading holds, whether it is whole, and
// how two of them differ. Whether one is good enough for a verdict is for the readback check to say.
package reading

import (
	"fmt"
	"net/http"
	"slices"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
	"onlooker/policy/internal/match"
)

// maxSteps bounds the redirects and pages of one reading.
const maxSteps = 200

// Source is what a readback reads. Checks with the same source share their reads.
type Source struct {
	URL    string
	Render bool
	// Paged means that further pages are to be read.
	Paged bool
	// Next is where the policy says that the next page's address is, or nil.
	Next   *match.Path
	Accept string
	// Send is the JSON that is posted to URL, or "" for a GET.
	Send string
	// Command is run in place of any request. URL is then the application's first origin.
	Command []string
}

// Via is as in evidence.Read.
func (s Source) Via() string {
	switch {
	case s.Command != nil:
		return evidence.ViaCommand
	case s.Send != "":
		return evidence.ViaPost
	}
	return ""
}

// ID is the name under which reads of the source are recorded. Receipts hold it, so it must not change.
func (s Source) ID() string {
	const digits = 16
	next := ""
	if s.Next != nil {
		next = s.Next.Text
	}
	name := fmt.Appendf(nil, "%q %t %q %q", s.URL, s.Render, next, s.Accept)
	if s.Via() != "" {
		name = fmt.Appendf(name, " %q %q", s.Send, s.Command)
	}
	return evidence.Digest(name)[:digits]
}

// Reading is one reading of a source.
type Reading struct {
	source   Source
	bodies   evidence.Bodies
	steps    []*evidence.Record
	contents map[int]*match.Content // by step
}

// Readings returns the source's readings that were made for one purpose, oldest first.
func (s Source) Readings(history *evidence.History, bodies evidence.Bodies, purpose evidence.Purpose) []*Reading {
	var readings []*Reading
	id := s.ID()
	for _, record := range history.Of(evidence.KindRead) {
		read := record.Read
		switch last := len(readings) - 1; {
		case read.Of != id || read.Purpose != purpose:
		case record.Restates != 0:
			for _, r := range readings {
				r.restate(record)
			}
		case read.Step == 0:
			steps := []*evidence.Record{record}
			readings = append(readings, &Reading{s, bodies, steps, map[int]*match.Content{}})
		case last >= 0 && readings[last].Steps() == read.Step:
			readings[last].steps = append(readings[last].steps, record)
		}
	}
	return readings
}

// restate takes a later copy of one of the reads, from which secrets that were recognised since have been removed.
func (r *Reading) restate(later *evidence.Record) {
	for i, step := range r.steps {
		if step.N == later.Restates {
			restated := *step
			restated.Read = later.Read
			r.steps[i] = &restated
		}
	}
}

// First is the record of the first read.
func (r *Reading) First() *evidence.Record { return r.steps[0] }

// Last is the record of the last read.
func (r *Reading) Last() *evidence.Record { return r.steps[len(r.steps)-1] }

// Steps counts the reads.
func (r *Reading) Steps() int { return len(r.steps) }

// Status is that of the last read.
func (r *Reading) Status() int { return r.Last().Read.Status }

// Page is a read that was not a redirect on the way to another.
type Page struct {
	*evidence.Read
	reading *Reading
	step    int
}

// Pages has at least one page.
func (r *Reading) Pages() []Page {
	var pages []Page
	for i, step := range r.steps {
		if !isRedirect(step.Read) || step == r.Last() {
			pages = append(pages, Page{step.Read, r, i})
		}
	}
	return pages
}

// Content is the page's body, which is loaded only once.
func (p Page) Content() *match.Content {
	r := p.reading
	if r.contents[p.step] == nil {
		load := match.Load
		if r.source.Render {
			load = match.LoadPage
		}
		r.contents[p.step] = load(p.Body, r.bodies)
	}
	return r.contents[p.step]
}

func (r *Reading) firstPage() Page { return r.Pages()[0] }
func (r *Reading) lastPage() Page  { return Page{r.Last().Read, r, len(r.steps) - 1} }

// Find implements match.Subject.
func (r *Reading) Find(f *match.Field) []match.Found {
	switch f.Source {
	case "status":
		return []match.Found{match.Number(r.Status())}
	case "header":
		return []match.Found{match.Texts(r.firstPage().Header.Values(f.Key)...)}
	}
	return r.findInBody(f)
}

// Following is the address that the reading must go on to, or "" if it is as complete as it will be.
func (r *Reading) Following(followRedirects bool) string {
	read, next := r.Last().Read, ""
	switch {
	case r.source.Via() != "": // only a GET leads on to another
		return ""
	case isRedirect(read) && followRedirects && sameRecord(read.URL, r.Redirect()):
		next = r.Redirect()
	case read.Status == http.StatusOK && r.source.Paged:
		next = r.nextPage().address
	}
	loops := slices.ContainsFunc(r.steps, func(step *evidence.Record) bool { return step.Read.URL == next })
	leavesOrigin := webtext.ParseURL(next).Origin != webtext.ParseURL(r.source.URL).Origin
	if loops || leavesOrigin || len(r.steps) >= maxSteps {
		return ""
	}
	return next
}
