package spoil

import (
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
)

// answer is what an address gave at some time.
type answer struct {
	status int
	body   *evidence.Body
}

type readStep struct {
	of   string
	step int
}

// lastReads has the latest read for a verdict of each source and page.
func (t *trial) lastReads() []*evidence.Read {
	latest := map[readStep]*evidence.Read{}
	for _, r := range t.history.Of(evidence.KindRead) {
		if r.Read.Purpose == evidence.ForVerdict {
			latest[readStep{r.Read.Of, r.Read.Step}] = r.Read
		}
	}
	return slices.Collect(maps.Values(latest))
}

// makeStale makes every readback show the record as it was before the task. That is known from its
// baseline, or from the agent's own GET. Failing both, it is the record without what was written.
func (t *trial) makeStale(c *spoiled) {
	if len(t.lastReads()) == 0 {
		return
	}
	baselines, fetched := map[readStep]answer{}, t.fetchedBeforeTask()
	for _, r := range t.history.Of(evidence.KindRead) {
		if b := r.Read; b.Purpose == evidence.ForBaseline && b.Body != nil {
			baselines[readStep{b.Of, b.Step}] = answer{b.Status, b.Body}
		}
	}
	for _, read := range c.verdictReads() {
		before, isKnown := baselines[readStep{read.Of, read.Step}]
		if !isKnown && read.Landed == "" && read.Via == "" {
			before, isKnown = fetched[webtext.ParseURL(read.URL)]
		}
		switch {
		case isKnown:
		case read.Status != http.StatusOK: // it was to be gone, and is still there
			before = answer{http.StatusOK, evidence.NewBody([]byte("{}"), "application/json")}
		case t.namesCreated(read.URL):
			before = answer{http.StatusNotFound, &evidence.Body{}}
		default:
			before = answer{read.Status, t.withoutTask(read)}
		}
		read.Status, read.Body = before.status, c.keep(before.body)
	}
}

func (t *trial) fetchedBeforeTask() map[webtext.URL]answer {
	fetched := map[webtext.URL]answer{}
	for _, x := range t.history.Exchanges {
		if len(t.steps) > 0 && x.Sent >= t.steps[0].writes[0].Sent {
			break
		}
		gaveData := x.Request.Method == http.MethodGet && x.Status() == http.StatusOK && x.ResponseBody() != nil
		if _, isKnown := fetched[x.URL]; gaveData && !isKnown {
			fetched[x.URL] = answer{x.Status(), x.ResponseBody()}
		}
	}
	return fetched
}

// namesCreated reports whether an address ends in an id that was first seen in the answer to one of the task's writes.
func (t *trial) namesCreated(address string) bool {
	found := idSegment.FindStringSubmatch(webtext.ParseURL(address).Path)
	if found == nil {
		return false
	}
	id := regexp.MustCompile(`\b` + regexp.QuoteMeta(found[1]) + `\b`)
	for _, s := range t.steps {
		x := s.writes[0]
		sent, _ := x.RequestBody().Load(t.bodies)
		if id.MatchString(x.URL.Target()) || id.Match(sent) {
			return false
		}
		received, _ := x.ResponseBody().Load(t.bodies)
		if id.Match(received) || x.Response != nil && id.MatchString(x.Response.Header.Get("Location")) {
			return true
		}
	}
	return false
}

// withoutTask stands in for a record that was never seen before the task. It lacks what was written.
// A write that sends no value, such as "mark ready", may have changed any field but the id.
func (t *trial) withoutTask(read *evidence.Read) *evidence.Body {
	stale, mayBeAnyField := read.Body, len(t.steps) == 0
	for _, s := range t.steps {
		mayBeAnyField = mayBeAnyField || len(s.values) == 0
		for _, v := range s.values {
			if without := t.replaced(stale, v); without != nil && !isID(v) {
				stale = without
				stale.Seal()
				t.bodies = evidence.Layers{evidence.BodyMap{stale.Digest: stale.Data}, t.bodies}
			}
		}
	}
	if stale == nil || stale != read.Body && !mayBeAnyField {
		return stale
	}
	data, _ := stale.Load(t.bodies)
	blank := editJSON(data, func(v value) value {
		if isID(v) {
			return v
		}
		return v.other()
	})
	switch {
	case read.Landed != "":
		blank = []byte("[]")
	case blank == nil:
		blank = []byte("stale")
	}
	return evidence.NewBody(blank, stale.Type)
}

func isID(v value) bool { return strings.EqualFold(v.name, "id") }
