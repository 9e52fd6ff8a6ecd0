package spoil

import (
	"net/http"
	"slices"
	"sort"

	"onlooker/internal/evidence"
)

// spoiled is a copy of a history that can be changed. Its records are not chained, and never stored.
// They keep their numbers until join.
type spoiled struct {
	records []evidence.Record
	gone    map[uint64]bool
	added   map[uint64][]evidence.Record // by the record that they follow
	bodies  evidence.BodyMap
}

func newSpoiled(history *evidence.History) *spoiled {
	c := &spoiled{
		records: slices.Clone(history.Records),
		gone:    map[uint64]bool{}, added: map[uint64][]evidence.Record{}, bodies: evidence.BodyMap{},
	}
	for i := range c.records {
		if r := &c.records[i]; r.Read != nil {
			r.Read = new(*r.Read)
		} else if r.Session != nil {
			r.Session = new(*r.Session)
		}
	}
	return c
}

// join numbers the records afresh, since a history has no holes.
func (c *spoiled) join() *evidence.History {
	first := c.records[0].N
	records := make([]evidence.Record, 0, len(c.records))
	// start and end are the new numbers of each record, and of the last that was put in after it.
	start, end := make([]uint64, len(c.records)), make([]uint64, len(c.records))
	for i, r := range c.records {
		start[i] = first + uint64(len(records))
		if !c.gone[r.N] {
			records = append(records, r)
		}
		for _, added := range c.added[r.N] {
			added.Time = r.Time
			records = append(records, added)
		}
		end[i] = first + uint64(len(records)) - 1
	}
	moved := func(n uint64, to []uint64) uint64 {
		if n < first || n-first >= uint64(len(to)) {
			return n
		}
		return to[n-first]
	}
	for i := range records {
		r := &records[i]
		r.N, r.Restates = first+uint64(i), moved(r.Restates, start)
		if r.Read != nil {
			r.Read.After, r.Read.Began = moved(r.Read.After, end), moved(r.Read.Began, end)
		} else if r.Session != nil {
			r.Session.From = moved(r.Session.From, start)
		}
	}
	return evidence.Join(records)
}

func (c *spoiled) at(n uint64) *evidence.Record {
	return &c.records[sort.Search(len(c.records), func(i int) bool { return c.records[i].N >= n })]
}

func (c *spoiled) verdictReads() (reads []*evidence.Read) {
	for _, r := range c.records {
		if r.Read != nil && r.Read.Purpose == evidence.ForVerdict {
			reads = append(reads, r.Read)
		}
	}
	return reads
}

// endOfWork is the last request before the verdict's reads.
func (c *spoiled) endOfWork() uint64 {
	last := c.records[0].N
	for _, r := range c.records {
		if r.Read != nil && r.Read.Purpose == evidence.ForVerdict {
			return min(last, r.Read.After)
		}
		if r.Request != nil && !r.Request.Housekeeping {
			last = r.N
		}
	}
	return last
}

func (c *spoiled) keep(body *evidence.Body) *evidence.Body {
	if body != nil && body.Data != nil {
		body.Seal()
		c.bodies[body.Digest] = body.Data
	}
	return body
}

func (c *spoiled) insert(after uint64, records ...evidence.Record) {
	for i := range records {
		records[i].SetKind()
		c.keep(records[i].Body())
	}
	c.added[after] = append(c.added[after], records...)
}

// accounts are the proxy's records of an exchange that is put in.
func accounts(x *evidence.Exchange) []evidence.Record {
	const id = "spoiled"
	request, response, end := *x.Request, *x.Response, evidence.End{ID: id, Body: x.ResponseBody()}
	request.ID, response.ID = id, id
	upload := &evidence.Upload{ID: id, Body: x.Upload}
	return []evidence.Record{{Request: &request}, {Upload: upload}, {Response: &response}, {End: &end}}
}

// witnessed lists each witness's account of some exchanges.
func witnessed(exchanges ...*evidence.Exchange) (all []*evidence.Exchange) {
	for _, x := range exchanges {
		all = append(all, x)
		if x.Page != nil && x.Page != x {
			all = append(all, x.Page)
		}
	}
	return all
}

func (c *spoiled) drop(writes ...*evidence.Exchange) {
	for _, x := range witnessed(writes...) {
		c.gone[x.Sent], c.gone[x.Answered], c.gone[x.Ended] = true, true, true
	}
}

// dropWork leaves the run of an agent that opens the first page and stops.
func (c *spoiled) dropWork() {
	hasBegun, pages := false, 0
	for _, r := range c.records {
		if r.Navigation != nil && r.Navigation.Frame == "" && r.Navigation.Request != "" {
			pages++
		}
		isInput := r.Action != nil && r.Action.Kind != evidence.ActionNavigate
		isWrite := r.Request != nil && !r.Request.Housekeeping && !evidence.IsSafe(r.Request.Method)
		isSent := r.Message != nil && r.Message.Direction == evidence.Sent
		reachesServer := isWrite || isSent || pages > 1
		hasBegun = hasBegun || isInput || reachesServer
		isOnlookers := r.Read != nil || r.Session != nil || r.Close != nil
		c.gone[r.N] = hasBegun && !isOnlookers
	}
}

func (c *spoiled) fail(writes ...*evidence.Exchange) {
	for _, x := range witnessed(writes...) {
		if x.Response != nil {
			response := *x.Response
			response.Status = http.StatusInternalServerError
			c.at(x.Answered).Response = &response
		}
	}
}

func (c *spoiled) readdress(write *evidence.Exchange, address string) {
	for _, x := range witnessed(write) {
		request := *x.Request
		request.URL = address
		c.at(x.Sent).Request = &request
	}
}

func (c *spoiled) misdirect(writes ...*evidence.Exchange) {
	for _, x := range writes {
		if other := forAnotherRecord(x.Request); other != nil {
			c.readdress(x, other.URL)
		}
	}
}
