package draft

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"onlooker/internal/evidence"
	"onlooker/internal/facts"
	"onlooker/internal/webtext"
	"onlooker/policy"
)

// readback is one check of what a source shows.
type readback struct {
	table
	source *facts.Source
	// showsResult means that it holds only because of the task. Any other says that something was left alone.
	showsResult bool
	// seesTheRest means that it also finds the rest of its part unchanged.
	seesTheRest bool
}

// showing is all that the reads show of a run.
type showing struct {
	readbacks []readback
	// effects has the calls whose whole effect a readback sees.
	effects map[*call]*effect
	// creators are the calls whose new record a readback counts.
	creators map[*call]bool
	// leftOut counts the unchanged sources that would have made the policy too long.
	leftOut int
	// values has each value that a readback compares, with its place.
	values map[string]bool
}

func (s *showing) hasResult() bool {
	return slices.ContainsFunc(s.readbacks, func(rb readback) bool { return rb.showsResult })
}

// seesAllOfResult is false if the readbacks ask only for the new values, and would miss a change beside them.
func (s *showing) seesAllOfResult() bool {
	return slices.ContainsFunc(s.readbacks, func(rb readback) bool { return rb.showsResult && rb.seesTheRest })
}

// add compares a part. It passes over an unchanged one that says nothing new: a menu that every page has, or a
// record that was read with other parameters.
func (s *showing) add(r *run, p *part) {
	scope := ""
	if p.source.After.IsJSON {
		scope = webtext.ParseURL(p.source.URL).Path + string(p.source.Send)
	}
	values := []string{scope + p.At}
	if p.Shape == facts.Table || p.Shape == facts.Form {
		values = nil
	}
	for key, record := range p.source.After.Records(p.Part) {
		for name, value := range facts.Fields(record) {
			if value != nil && !slices.Contains(p.ignored, name) {
				values = append(values, strings.Join([]string{scope, key, name, textOf(value)}, "\n"))
			}
		}
	}
	isEmpty := len(p.source.After.Records(p.Part)) == 0
	if len(p.results) > 0 || isEmpty || slices.ContainsFunc(values, func(value string) bool { return !s.values[value] }) {
		s.readbacks = append(s.readbacks, r.comparison(p))
	}
	for _, value := range values {
		s.values[value] = true
	}
}

// rigour is how much a policy can say about a source. A source is moved down if the good run does not bear it out,
// as when a list has further pages that the survey did not read.
type rigour int

const (
	// valuesOnly says only that the new values are there. The zero rigour says too that the rest is unchanged.
	valuesOnly rigour = iota + 1
	omitted
)

// mostUnchanged is how many sources are kept only to show that they were left alone.
const mostUnchanged = 8

// show turns what the survey saw into readbacks.
func (r *run) show(rigours map[*facts.Source]rigour) *showing {
	s := &showing{effects: map[*call]*effect{}, creators: map[*call]bool{}, values: map[string]bool{}}
	if !r.hasTask() {
		return s
	}
	var unchanged, unproven []*facts.Source
	if r.survey != nil {
		for _, source := range r.survey.Sources {
			switch {
			case rigours[source] == omitted, r.isPagesOwn(source):
			case isTransient(source):
				r.showGone(s, source)
			case source.Before == nil, rigours[source] == valuesOnly, !source.Before.Exists(), r.isOfNewRecord(source):
				unproven = append(unproven, source)
			case !source.After.Exists():
				r.showGone(s, source)
			case !r.showChanges(s, source):
				unchanged = append(unchanged, source)
			}
		}
	} else {
		unproven = r.browsersSources()
	}
	r.showValues(s, unproven)
	// A readback that shows no result would only hide from the judge that there is none.
	if !s.hasResult() && r.inherited == nil {
		return &showing{}
	}
	r.showUnchanged(s, unchanged)
	return s
}

// isOfNewRecord reports whether an address names a record that the task made, by its new id or by a name that
// was typed. A policy's baseline would find nothing there.
func (r *run) isOfNewRecord(source *facts.Source) bool {
	if _, isCaptured := r.addressOf(source.URL); isCaptured {
		return true
	}
	cameIntoViewLate := source.Before != nil && source.Before.Exists() && source.Before.Began > r.began
	return cameIntoViewLate && slices.ContainsFunc(segmentsOf(webtext.ParseURL(source.URL).Path), func(segment string) bool {
		return slices.Contains(r.entered, segment) && r.hearsay.isNew(segment, r.began) || r.wasAdded(segment)
	})
}

// wasAdded reports whether a list or a table gained a record with some key.
func (r *run) wasAdded(key string) bool {
	isAddition := func(change facts.Change) bool { return change.Kind == facts.Added && change.Record == key }
	return slices.ContainsFunc(r.sources(), func(source *facts.Source) bool {
		return slices.ContainsFunc(source.Parts, func(p *facts.Comparison) bool {
			return p.Key != "" && slices.ContainsFunc(p.Changes, isAddition)
		})
	})
}

// isPagesOwn recognises what the page keeps for itself, such as its layout: the address of one of its own writes,
// or the collection above that.
func (r *run) isPagesOwn(source *facts.Source) bool {
	path := strings.TrimSuffix(webtext.ParseURL(source.URL).Path, "/")
	isAbout := func(c *call) bool {
		own := strings.TrimSuffix(c.path, "/")
		return path != "" && (own == path || own[:strings.LastIndexByte(own, '/')+1] == path+"/")
	}
	return source.Send == nil && slices.ContainsFunc(r.callsIn(own), isAbout) && !slices.ContainsFunc(r.callsIn(task), isAbout)
}

// showGone asks for a record not to be there at the end.
func (r *run) showGone(s *showing, source *facts.Source) {
	rb := r.newReadback(source, "")
	rb.comment, rb.showsResult = "The record was there, and has gone.", true
	if isTransient(source) {
		rb.comment, rb.showsResult = "What was written here on the way has gone again.", false
	}
	rb.lines = append(rb.lines, "before.status = "+textOf(source.Before.Status), "status = "+textOf(source.After.Status))
	s.readbacks = append(s.readbacks, rb)
}

// showChanges adds the readbacks of a source that changed with the task. It reports whether it did.
func (r *run) showChanges(s *showing, source *facts.Source) bool {
	parts := r.comparable(source)
	changed := where(parts, func(p *part) bool { return len(p.results) > 0 })
	if len(changed) == 0 {
		return false
	}
	// If a table or a form has the result, other news in the text around it may tell of the visit: how often one saved, say.
	hasRecords := slices.ContainsFunc(changed, func(p *part) bool { return p.Shape != facts.Lines })
	isNews := func(change facts.Change) bool { return change.Kind != facts.Changed }
	for _, p := range parts {
		tellsOfVisit := p.Shape == facts.Lines && hasRecords && slices.ContainsFunc(p.results, isNews)
		if !tellsOfVisit && p.isWorthComparing() {
			s.add(r, p)
			r.findEffects(s, p)
		}
	}
	return true
}

// showUnchanged keeps the sources that hold the most records. One that came into view only after the task had
// begun may have changed before that, so it is left out.
func (r *run) showUnchanged(s *showing, sources []*facts.Source) {
	firstChange := uint64(evidence.Forever)
	for _, steps := range r.steps {
		for _, each := range steps {
			if slices.ContainsFunc(each.calls, func(c *call) bool { return c.role == task && c.carriesInput() }) {
				firstChange = min(firstChange, each.to.Began)
			}
		}
	}
	var kept [][]*part
	for _, source := range sources {
		parts := where(r.comparable(source), (*part).isWorthComparing)
		if len(parts) > 0 && source.Before.Began < firstChange {
			kept = append(kept, parts)
		}
	}
	slices.SortStableFunc(kept, func(a, b []*part) int { return cmp.Compare(r.nearness(b[0]), r.nearness(a[0])) })
	s.leftOut = max(0, len(kept)-mostUnchanged)
	for _, parts := range kept[:len(kept)-s.leftOut] {
		for _, p := range parts {
			s.add(r, p)
		}
	}
}

// nearness ranks a part by how much of its address it shares with the task's writes, and then by being a list.
func (r *run) nearness(p *part) int {
	segments, shared := segmentsOf(webtext.ParseURL(p.source.URL).Path), 0
	for _, c := range r.callsIn(task) {
		n, theirs := 0, c.segments()
		for n < min(len(segments), len(theirs)) && segments[n] == theirs[n] {
			n++
		}
		shared = max(shared, n)
	}
	if p.Key != "" {
		return 2*shared + 1
	}
	return 2 * shared
}

// newReadback begins a check of a source. what names the part, if the source has several.
func (r *run) newReadback(source *facts.Source, what string) readback {
	words := where(segmentsOf(webtext.ParseURL(source.URL).Path), plainName.MatchString)
	name := "page"
	if len(words) > 0 {
		name = last(words)
	}
	rb := readback{source: source}
	rb.name = r.names.take("readback.", cmp.Or(what, name), "record")
	address, _ := r.addressOf(source.URL)
	rb.lines = []string{"get = " + address}
	if source.Send != nil {
		rb.lines = []string{"post = " + address, "send = " + r.tomlValue(parseJSON(source.Send), "")}
	}
	if source.Render {
		rb.lines = append(rb.lines, "render = true")
		if line := lastSteadyLine(source); line != "" {
			rb.lines = append(rb.lines, "valid_if.text = "+policy.Quote(line))
		}
	}
	return rb
}

// lastSteadyLine is the last line that a page had in every reading. A page that is built from what comes over
// a socket has all of its data once it shows that.
func lastSteadyLine(source *facts.Source) string {
	body := facts.Part{Shape: facts.Lines, At: "body"}
	missing := func(line string) bool {
		return slices.ContainsFunc(source.Readings, func(r *facts.Reading) bool { return !slices.Contains(r.Lines(body), line) })
	}
	const mostTried = 20
	lines := source.After.Lines(body)
	for _, line := range slices.Backward(lines[max(0, len(lines)-mostTried):]) {
		isPlainText := !strings.Contains(line, "[") && len(facts.BetweenTimes(line)) == 1
		if isPlainText && !missing(line) {
			return line
		}
	}
	return ""
}

// browsersSources stand in for a survey. They are what the browser read after the task's last write, each beside
// the answer that it got before the first.
func (r *run) browsersSources() (sources []*facts.Source) {
	const mostCompared = 20
	tasks := r.callsIn(task)
	if len(tasks) == 0 {
		return nil
	}
	reads := where(r.History.Exchanges, func(x *evidence.Exchange) bool {
		isGone := x.Status() == http.StatusNotFound || x.Status() == http.StatusGone
		isRead := r.reached(x) && x.Request.Method == http.MethodGet && facts.MayAct(r.History, x) == ""
		isMissingRecord := isGone && !x.IsAssetOrStream()
		return isRead && (holdsData(x) || isMissingRecord)
	})
	for _, same := range groupBy(reads, func(x *evidence.Exchange) string { return facts.Address(x.Request.URL) }) {
		var before *evidence.Exchange
		if earlier := where(same, func(x *evidence.Exchange) bool { return x.Ended < tasks[0].Sent }); len(earlier) > 0 {
			before = last(earlier)
		}
		if after := last(same); after.Sent > last(tasks).Answered && len(sources) < mostCompared {
			sources = append(sources, facts.Seen(r.History, r.Bodies, before, after))
		}
	}
	return where(sources, func(source *facts.Source) bool { return source != nil })
}
