package facts

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"onlooker/internal/evidence"
)

// Survey is what onlooker's own reads, before and after the work, show of a session.
type Survey struct {
	// Sources are in the order in which they were first read.
	Sources []*Source
	// Skipped are the addresses that were not read, or not every time.
	Skipped []Skip
	// SignIns are the numbers of the requests with which the browser signed in or out.
	SignIns []uint64
}

// Skip is an address that was left out, and why.
type Skip struct{ URL, Why string }

// NotRead starts the Error of a survey's read that was never sent. The reason follows.
const NotRead = "not read: "

// Source is one read that was made again and again.
type Source struct {
	URL    string
	Render bool
	// Send is the JSON body of a read that is a POST, and otherwise nil.
	Send []byte
	// Readings are those that could be read, oldest first.
	Readings []*Reading
	// Before and After are the first and the last reading that one user got. Before is nil if nothing was done
	// between them, as when the address came into view only after the last write. It may still follow some
	// earlier write: compare Before.Began with that write's number.
	Before, After *Reading
	// Parts compare Before with After. With no Before, they only describe After.
	Parts []*Comparison

	survey *circumstances
	// seen are the browser's own requests for the same read.
	seen []*evidence.Exchange
	// failure says why the last read is not among the readings.
	failure string
}

// Reading is one answer to a source.
type Reading struct {
	Answer
	// Began and Ended are record numbers. What was over by Began shows in the answer, and what started
	// after Ended does not.
	Began, Ended uint64
	// Status is in the 200s, or else 404 or 410. The Answer is then empty.
	Status int
	// ByBrowser marks an answer that the browser itself got. The others are onlooker's own.
	ByBrowser bool
}

// Exists is false if the server said that there is no such thing.
func (r *Reading) Exists() bool { return r.Status/100 == 2 }

// Comparison is how one part of a source differs.
type Comparison struct {
	Part
	// Ignore is what varies by itself, as a readback's ignore takes it: fields, or for Lines, patterns.
	Ignore []string
	// Changes include the noise, which is marked.
	Changes []Change
}

// Surveyed returns what a session's survey shows, or nil if it was run without one.
func Surveyed(history *evidence.History, bodies evidence.Bodies) *Survey {
	if !history.Session.Changes {
		return nil
	}
	s := &Survey{}
	byID, browsers := map[string]*Source{}, browsersReads(history, bodies)
	for _, record := range surveyReads(history) {
		read := record.Read
		if why, wasSkipped := strings.CutPrefix(read.Error, NotRead); wasSkipped {
			s.Skipped = append(s.Skipped, Skip{read.URL, why})
			continue
		}
		if byID[read.Of] == nil {
			byID[read.Of] = &Source{URL: read.URL, seen: browsers[read.Of]}
			s.Sources = append(s.Sources, byID[read.Of])
		}
		source := byID[read.Of]
		source.Render = source.Render || read.Landed != ""
		source.failure = ""
		if !source.add(&Reading{Began: read.After, Ended: record.N, Status: read.Status}, read.Body, bodies) {
			source.failure = "at the end, " + cmp.Or(read.Error, fmt.Sprint("it was answered ", read.Status))
		}
	}
	s.Sources = slices.DeleteFunc(s.Sources, func(source *Source) bool {
		return !slices.ContainsFunc(source.Readings, (*Reading).Exists)
	})
	c := newCircumstances(history, bodies)
	for _, source := range s.Sources {
		source.survey = c
		source.addBrowsersReadings(bodies)
		source.addAbsence(history)
		source.compare()
		if source.failure != "" {
			s.Skipped = append(s.Skipped, Skip{source.URL, source.failure})
		}
	}
	s.SignIns = c.signIns
	return s
}

// surveyReads returns the survey's reads, each as it was last restated.
func surveyReads(history *evidence.History) []evidence.Record {
	var reads []evidence.Record
	place := map[uint64]int{}
	for _, record := range history.Of(evidence.KindRead) {
		i, isRestated := place[record.Restates]
		switch {
		case record.Read.Purpose != evidence.ForSurvey:
		case isRestated:
			reads[i].Read = record.Read
		case record.Restates == 0:
			place[record.N], reads = len(reads), append(reads, *record)
		}
	}
	return reads
}

// add keeps a reading if it says what is there.
func (s *Source) add(r *Reading, body *evidence.Body, bodies evidence.Bodies) (kept bool) {
	if r.Exists() {
		r.Answer, _ = Load(body, bodies, s.Render)
	}
	isGone := r.Status == http.StatusNotFound || r.Status == http.StatusGone
	kept = isGone || r.IsJSON || r.Page != nil
	if kept {
		s.Readings = append(s.Readings, r)
	}
	return kept
}

// addBrowsersReadings adds what the browser got for the same read. It shows what varies over a longer time, and
// stands in where a read of onlooker's own would have disturbed the run.
func (s *Source) addBrowsersReadings(bodies evidence.Bodies) {
	if len(s.seen) > 0 {
		s.Send = Query(s.seen[0], bodies)
	}
	last := s.Readings[len(s.Readings)-1]
	kind := s.Readings[slices.IndexFunc(s.Readings, (*Reading).Exists)].IsJSON
	var seen []*evidence.Exchange
	for _, x := range s.seen {
		isFromServer := x.Route == evidence.RouteNetwork && x.Status() == http.StatusOK && x.End != nil
		isForScript := x.Request.Header.Get("Rsc") != "" // React gets a page in a form of its own
		if isFromServer && !isForScript && x.Ended < last.Began {
			seen = append(seen, x)
		}
	}
	const mostKept = 8 // a page may poll
	if len(seen) > mostKept {
		seen = slices.Delete(seen, mostKept/2, len(seen)-mostKept/2)
	}
	for _, x := range seen {
		s.add(&Reading{Began: x.Sent, Ended: x.Ended, Status: x.Status(), ByBrowser: true}, x.ResponseBody(), bodies)
	}
	s.Readings = slices.DeleteFunc(s.Readings, func(r *Reading) bool { return r.ByBrowser && r.IsJSON != kind })
	slices.SortStableFunc(s.Readings, func(a, b *Reading) int { return cmp.Compare(a.Began, b.Began) })
}

// addAbsence adds the reading that a write implies when it answers that it has made the source's record.
func (s *Source) addAbsence(history *evidence.History) {
	for _, x := range history.Exchanges {
		if x.Status() != http.StatusCreated || x.Sent > s.Readings[0].Began {
			continue
		}
		if Location(x) == s.URL {
			absent := &Reading{Began: x.Sent - 1, Ended: x.Sent - 1, Status: http.StatusNotFound, ByBrowser: true}
			s.Readings = slices.Insert(s.Readings, 0, absent)
			return
		}
	}
}

// Location returns the whole address that an answer's Location header names, or "".
func Location(x *evidence.Exchange) string {
	base, err := url.Parse(x.Request.URL)
	if err != nil || x.Response == nil || x.Response.Header.Get("Location") == "" {
		return ""
	}
	location, err := base.Parse(x.Response.Header.Get("Location"))
	if err != nil {
		return ""
	}
	return location.String()
}

// Changed reports whether the source shows a change that is not noise.
func (s *Source) Changed() bool {
	isReal := func(c Change) bool { return c.Noise == "" }
	return slices.ContainsFunc(s.Parts, func(c *Comparison) bool { return slices.ContainsFunc(c.Changes, isReal) })
}
