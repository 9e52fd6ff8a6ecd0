package draft

import (
	"cmp"
	"net/http"
	"slices"
	"sort"

	"onlooker/internal/facts"
	"onlooker/internal/webtext"
)

// step is a change between two readings of a source, with the calls that came between them.
type step struct {
	from, to *facts.Reading
	changes  []facts.Change
	calls    []*call
}

func isReal(change facts.Change) bool { return change.Noise == "" }

// findSteps works out which call each change came with.
func (r *run) findSteps() {
	if r.survey == nil {
		return
	}
	r.steps = map[*facts.Source][]step{}
	answered := where(r.calls, func(c *call) bool { return c.Answered != 0 && c.Status()/100 != 4 && !isQuery(c) })
	slices.SortStableFunc(answered, func(a, b *call) int { return cmp.Compare(a.Answered, b.Answered) })
	for _, source := range r.survey.Sources {
		if source.Before == nil {
			continue
		}
		readings := where(source.Readings, func(each *facts.Reading) bool {
			return each.Began >= source.Before.Began && each.Began <= source.After.Began
		})
		for i := 1; i < len(readings); i++ {
			s := step{from: readings[i-1], to: readings[i]}
			s.changes = where(source.Between(s.from, s.to), isReal)
			if len(s.changes) == 0 && s.from.Exists() == s.to.Exists() {
				continue
			}
			s.calls = callsBetween(answered, s.from, s.to)
			for _, c := range s.calls {
				c.cameWith = append(c.cameWith, source)
			}
			if len(s.calls) == 1 {
				s.calls[0].changedState = true
			}
			r.steps[source] = append(r.steps[source], s)
		}
	}
}

// callsBetween returns the writes that were answered between two readings. With none, it returns the GETs.
func callsBetween(byAnswer []*call, from, to *facts.Reading) []*call {
	place := func(n uint64) int {
		return sort.Search(len(byAnswer), func(i int) bool { return byAnswer[i].Answered > n })
	}
	start, end := place(from.Began), place(max(from.Began, to.Ended))
	if start == end && end < len(byAnswer) && byAnswer[end].Sent < to.Ended { // the reading overtook its answer
		end++
	}
	if writes := where(byAnswer[start:end], func(c *call) bool { return c.method() != http.MethodGet }); len(writes) > 0 {
		return writes
	}
	return byAnswer[start:end]
}

// findScratch marks the writes to a record that was not there at the start, and is not there at the end.
func (r *run) findScratch() {
	for _, source := range r.sources() {
		if !isTransient(source) {
			continue
		}
		path := webtext.ParseURL(source.URL).Path
		for _, c := range r.callsIn(task, own) {
			stores := c.method() == http.MethodPut && slices.Equal(c.segments(), segmentsOf(path))
			removes := c.method() == http.MethodDelete && last(c.segments()) == last(segmentsOf(path)) && c.changed(source)
			if stores || removes {
				c.role = scratch
			}
		}
	}
}

func isTransient(source *facts.Source) bool {
	return source.Before != nil && !source.Before.Exists() && !source.After.Exists()
}

// place names where a change is, whatever its values.
func place(change facts.Change) string { return change.Record + "\n" + change.Field }

// restlessPlaces are those of a source that changed with nothing but the page's own writes, or before the task began.
func (r *run) restlessPlaces(source *facts.Source) map[string]bool {
	places := map[string]bool{}

	for _, s := range r.steps[source] {
		hasWork := slices.ContainsFunc(s.calls, func(c *call) bool { return c.role == task || c.role == scratch })
		// A server may queue its work, and a socket's messages are no calls.
		mayBeLateWork := len(s.calls) == 0 && s.to.Ended > r.began
		if hasWork || mayBeLateWork {
			continue
		}
		for _, change := range s.changes {
			places[place(change)] = true
		}
	}
	return places
}

// changedKeys are the keys of the records that changed, came or went.
func (r *run) changedKeys() map[string]bool {
	keys := map[string]bool{}
	for source := range r.steps {
		for _, part := range source.Parts {
			for _, change := range part.Changes {
				if part.Key != "" && change.Kind != facts.Added {
					keys[change.Record] = true
				}
			}
		}
	}
	// A record that is read by itself is named by a parameter of its address.
	for source, steps := range r.steps {
		if u := webtext.ParseURL(source.URL); len(steps) > 0 {
			for _, pair := range webtext.ParseQuery(u.Query, "") {
				keys[pair.Value] = keys[pair.Value] || idName.MatchString(pair.Name)
			}
		}
	}
	return keys
}
