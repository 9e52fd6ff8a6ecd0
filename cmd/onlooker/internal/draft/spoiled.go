package draft

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
)

// spacing leaves room between the records of a copy, so that more can be put in without renumbering.
const spacing = 64

// spoiled is a copy of a history that can be changed. Its records are not chained, and never stored.
type spoiled struct {
	records []evidence.Record
	bodies  evidence.BodyMap
}

func newSpoiled(history *evidence.History) *spoiled {
	c := &spoiled{records: slices.Clone(history.Records), bodies: evidence.BodyMap{}}
	for i := range c.records {
		r := &c.records[i]
		r.N, r.Restates = c.place(r.N), c.place(r.Restates)
		if r.Read != nil {
			r.Read = new(*r.Read)
			r.Read.After = c.place(r.Read.After+1) - 1
		} else if r.Session != nil {
			r.Session = new(*r.Session)
			r.Session.From = c.place(r.Session.From)
		}
	}
	return c
}

// place is where a record of the original is in the copy.
func (*spoiled) place(n uint64) uint64 { return n * spacing }

// endOfWork is the last place before the verdict's reads.
func (c *spoiled) endOfWork() (place uint64) {
	for _, r := range c.records {
		if r.Request != nil && !r.Request.Housekeeping || place == 0 {
			place = r.N
		}
		if r.Read != nil && r.Read.Purpose == evidence.ForVerdict {
			return min(place, r.Read.After-spacing+1)
		}
	}
	return place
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
		records[i].N = after + uint64(i) + 1
		records[i].SetKind()
		c.keep(records[i].Body())
	}
	c.records = append(c.records, records...)
	slices.SortStableFunc(c.records, func(a, b evidence.Record) int { return cmp.Compare(a.N, b.N) })
}

// accounts are the proxy's records of an exchange that is put in.
func accounts(x *evidence.Exchange) []evidence.Record {
	const id = "spoiled"
	request, response, end := *x.Request, *x.Response, evidence.End{ID: id, Body: x.ResponseBody()}
	request.ID, response.ID = id, id
	upload := &evidence.Upload{ID: id, Body: x.Upload}
	return []evidence.Record{{Request: &request}, {Upload: upload}, {Response: &response}, {End: &end}}
}

func (c *spoiled) drop(w *write) {
	var gone []uint64
	for _, account := range []*evidence.Exchange{w.Exchange, w.Page} {
		if account != nil {
			gone = append(gone, c.place(account.Sent), c.place(account.Answered), c.place(account.Ended))
		}
	}
	c.records = slices.DeleteFunc(c.records, func(r evidence.Record) bool { return slices.Contains(gone, r.N) })
}

func (c *spoiled) fail(w *write) {
	for i, r := range c.records {
		if r.N == c.place(w.Answered) || w.Page != nil && r.N == c.place(w.Page.Answered) {
			c.records[i].Response = new(*r.Response)
			c.records[i].Response.Status = http.StatusInternalServerError
		}
	}
}

// makeStale makes every readback show the record as it was before the task.
func (c *spoiled) makeStale(r *run) {
	tasks := r.tasks()
	for _, record := range c.records {
		read := record.Read
		if read == nil || read.Purpose != evidence.ForVerdict {
			continue
		}
		status, body := r.earlierAnswer(read, tasks[0].Sent)
		switch {
		case body != nil:
			read.Status, read.Body = status, body
		case read.Status != http.StatusOK: // it was to be gone, and is still there
			read.Status, read.Body = http.StatusOK, c.keep(evidence.NewBody([]byte("{}"), "application/json"))
		case r.namesCreated(read.URL):
			read.Status, read.Body = http.StatusNotFound, &evidence.Body{}
		case read.Body != nil:
			stale := r.withoutTasks(r.text(read.Body), read.Landed != "")
			read.Body = c.keep(evidence.NewBody(stale, webtext.MediaType(read.Body.Type)))
		}
	}
}

// namesCreated reports whether an address has an id in it that one of the task's writes brought about.
func (r *run) namesCreated(address string) bool {
	isSeparator := func(c rune) bool { return strings.ContainsRune("/?&=.", c) }
	parts := strings.FieldsFunc(webtext.Unescape(webtext.ParseURL(address).Target()), isSeparator)
	return slices.ContainsFunc(r.captures, func(c *capture) bool { return c.by.role == task && slices.Contains(parts, c.value) })
}

// withoutTasks takes out of an answer what the task's writes produced. One that sends no value, such as
// "mark ready", may have changed any field.
func (r *run) withoutTasks(body []byte, isDOM bool) []byte {
	values := r.evidenceOf(r.tasks())
	if slices.ContainsFunc(r.tasks(), func(w *write) bool { return len(r.evidenceOf([]*write{w})) == 0 }) {
		values = nil
	}
	return withoutValues(body, values, isDOM)
}

// earlierAnswer is what a baseline, or else the agent's own GET, got from a readback's address before the task.
func (r *run) earlierAnswer(read *evidence.Read, before uint64) (status int, body *evidence.Body) {
	for _, x := range r.history.Exchanges {
		sameAddress := x.URL == webtext.ParseURL(read.URL) && read.Landed == ""
		gaveData := isSuccessfulGet(x) && isData(x)
		if x.Sent < before && sameAddress && gaveData {
			status, body = x.Status(), x.ResponseBody()
		}
	}
	for _, record := range r.history.Of(evidence.KindRead) {
		b := record.Read
		sameStep := b.Of == read.Of && b.Step == read.Step
		if b.Purpose == evidence.ForBaseline && sameStep && b.Body != nil {
			status, body = b.Status, b.Body
		}
	}
	return status, body
}

// withoutValues stands in for a record that was never seen before the task: it lacks what was written
// or, if that cannot be found in it, has other text in every field but its ids.
func withoutValues(body []byte, values []string, isDOM bool) []byte {
	stale := body
	for _, value := range values {
		stale = bytes.ReplaceAll(stale, []byte(value), []byte("stale"))
	}
	documents, err := webtext.ParseJSON(body)
	switch {
	case !bytes.Equal(stale, body):
		return stale
	case isDOM:
		return []byte("[]")
	case err != nil:
		return []byte("stale")
	}
	var blank func(name string, value any) any
	blank = func(name string, value any) any {
		switch v := value.(type) {
		case map[string]any:
			for member := range v {
				v[member] = blank(member, v[member])
			}
		case []any:
			for i := range v {
				v[i] = blank(name, v[i])
			}
		default:
			if !(field{name: name}).names() {
				return "stale"
			}
		}
		return value
	}
	stale, _ = json.Marshal(blank("", documents[0]))
	return stale
}

var wordOrEscape = regexp.MustCompile(`%[\da-fA-F]{2}|[\dA-Za-z]+`)

// replaceWord changes a word or a number wherever it stands whole.
func replaceWord(text []byte, word, with string) []byte {
	return wordOrEscape.ReplaceAllFunc(text, func(found []byte) []byte {
		if string(found) == word {
			return []byte(with)
		}
		return found
	})
}
