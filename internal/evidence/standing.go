package evidence

import (
	"cmp"
	"maps"
	"slices"

	"onlooker/internal/webtext"
)

// Standing follows a journal and keeps the records that a session opened now would inherit: open gaps,
// writes in flight, and for each tab the last write and mock that its document has seen.
// The zero value is ready to use.
type Standing struct {
	kept map[standingKey]Record
	// loads has each tab's last request for a page, until that page arrives.
	loads map[string]*load
}

type load struct {
	id   string
	sent uint64
	// stored means that the answer was a copy, which may be older than the tab's last write.
	stored bool
}

type standingKey struct{ what, id string }

// Note takes the next record.
func (s *Standing) Note(r *Record) {
	if s.kept == nil || r.Start != nil {
		s.kept, s.loads = map[standingKey]Record{}, map[string]*load{}
	}
	if r.Restates != 0 {
		original := *r
		original.N, original.Restates = r.Restates, 0
		r = &original
	}
	switch {
	case r.Gap != nil && r.Gap.Open:
		s.kept[standingKey{"gap", r.Gap.Key}] = *r
	case r.Gap != nil:
		delete(s.kept, standingKey{"gap", r.Gap.Key})
	case r.Request != nil && !IsSafe(r.Request.Method) && r.Witness == ByProxy:
		s.kept[standingKey{"flight", r.Request.ID}] = *r
	case r.End != nil && r.Witness == ByProxy:
		delete(s.kept, standingKey{"flight", r.End.ID})
	case r.Request != nil && !IsSafe(r.Request.Method) && r.Request.Tab != "":
		s.kept[standingKey{"write", r.Request.Tab}] = *r
	case r.Request != nil && r.Request.loadsMainFrame():
		s.loads[r.Request.Tab] = &load{id: r.Request.ID, sent: r.N}
	case r.Response != nil && r.Witness == ByBrowser:
		for _, l := range s.loads {
			if l.id == r.Response.ID {
				l.stored = r.Response.Source == FromCache || r.Response.Source == FromServiceWorker
			}
		}
	case r.Navigation != nil && r.Navigation.Frame == "":
		s.arrive(r.Navigation)
	case r.Action != nil && r.Action.Kind == ActionIntercept && r.Action.Value != InterceptAborted:
		s.kept[standingKey{"mock of " + webtext.ParseURL(r.Action.URL).Origin, r.Action.Tab}] = *r
	case r.Tab != nil && r.Tab.Event == TabClosed:
		delete(s.loads, r.Tab.ID)
		s.forget(r.Tab.ID, func(Record) bool { return true })
	case r.Browser != nil:
		s.kept[standingKey{what: "browser"}] = *r
	}
}

func (r *Request) loadsMainFrame() bool { return r.Type == "document" && r.Frame == "" && r.Tab != "" }

// InFlight reports whether the proxy has a write with this ID that has not ended.
func (s *Standing) InFlight(id string) bool {
	_, flying := s.kept[standingKey{"flight", id}]
	return flying
}

// arrive takes a tab's new document. It forgets the writes and mocks that only the previous document saw.
func (s *Standing) arrive(n *Navigation) {
	if l := s.loads[n.Tab]; l != nil && l.id == n.Request {
		delete(s.loads, n.Tab)
		s.forget(n.Tab, func(r Record) bool {
			mockOfAnotherRequest := r.Action != nil && r.Action.Request != l.id
			writeThatThePageShows := r.Request != nil && !l.stored
			return r.N < l.sent && (mockOfAnotherRequest || writeThatThePageShows)
		})
	}
}

func (s *Standing) forget(tab string, stale func(Record) bool) {
	maps.DeleteFunc(s.kept, func(key standingKey, r Record) bool { return tab != "" && key.id == tab && stale(r) })
}

// Restate returns the inherited records, oldest first, each marked as a restatement.
func (s *Standing) Restate() []Record {
	records := slices.SortedFunc(maps.Values(s.kept), func(a, b Record) int { return cmp.Compare(a.N, b.N) })
	for i := range records {
		records[i].Restates = records[i].N
	}
	return records
}
