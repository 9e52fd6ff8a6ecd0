package draft

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"onlooker/internal/evidence"
	"onlooker/internal/facts"
	"onlooker/internal/webtext"
	"onlooker/policy"
)

// replay is a recorded run as it would have been under a policy. The survey's readings stand for the policy's reads.
type replay struct {
	*run
	// omits picks the records that are left out.
	omits func(*evidence.Record) bool
	// storesNothing means that each read at the end gets what it got at the start.
	storesNothing bool
}

func (r *run) asRecorded() replay {
	return replay{run: r, omits: func(*evidence.Record) bool { return false }}
}

// withNothingStored has every request of the run, answered as it was, by a server that keeps none of it.
func (r *run) withNothingStored() replay {
	p := r.asRecorded()
	p.storesNothing = true
	return p
}

// withNothingDone has only the opening of the application and signing in.
func (r *run) withNothingDone() replay {
	var signedIn uint64
	if signIns := r.callsIn(signIn); len(signIns) > 0 {
		signedIn = last(signIns).Sent
	}
	stops, arrivals := r.began, 0
	for _, record := range r.History.Of(evidence.KindAction) {
		isArrival := record.Action.Kind == evidence.ActionNavigate && arrivals == 0
		if isArrival {
			arrivals++
		} else if record.N > signedIn {
			stops = min(stops, record.N)
		}
	}
	// What was under way when the agent stopped still gets its answer.
	finishing := map[uint64]bool{}
	for _, x := range r.History.Exchanges {
		for _, account := range []*evidence.Exchange{x, x.Page} {
			if account != nil && x.Sent < stops {
				finishing[account.Sent], finishing[account.Answered], finishing[account.Ended] = true, true, true
			}
		}
	}
	omits := func(record *evidence.Record) bool {
		return record.N >= stops && !finishing[record.N] && record.Gap == nil
	}
	return replay{run: r, omits: omits, storesNothing: true}
}

// onlookersOwn are the kinds of record that depend on the policy, and not on the run.
var onlookersOwn = []evidence.Kind{evidence.KindSession, evidence.KindRead, evidence.KindClose, evidence.KindAttempt}

func (p replay) judge(judged *policy.Policy) *policy.Result {
	session := p.History.Session
	session.Pinned, session.Changes, session.From = true, false, 0
	var records []evidence.Record
	add := func(record evidence.Record) {
		record.N = uint64(len(records) + 1)
		record.SetKind()
		records = append(records, record)
	}
	// gather makes the reads that are wanted, until the recording has no more to give.
	gather := func(now time.Time, wanted func(history *evidence.History, began uint64) []policy.Want) {
		const mostRounds, pause = 200, 10 * time.Second
		began := uint64(len(records))
		for round, before := 0, 0; round < mostRounds && before < len(records); round++ {
			before = len(records)
			for _, want := range wanted(evidence.Join(records), began) {
				if want.Retry {
					now = now.Add(pause)
				}
				if got := p.answer(want); got != nil {
					got.Of, got.Purpose, got.URL, got.Step = want.Of, want.Purpose, want.URL, want.Step
					got.After, got.Began, got.Sent = uint64(len(records)), began, now
					add(evidence.Record{Time: now, Read: got})
				}
			}
		}
	}
	start := p.History.Records[0].Time
	add(evidence.Record{Time: start, Session: &session})
	gather(start, func(history *evidence.History, began uint64) []policy.Want {
		wants, _ := judged.WantedBaselines(history, p.Bodies, began, func(string) string { return "" })
		return wants
	})
	for i := range p.History.Records {
		record := &p.History.Records[i]
		if !slices.Contains(onlookersOwn, record.Kind) && !p.omits(record) {
			add(*record)
		}
	}
	gather(last(p.History.Records).Time, func(history *evidence.History, began uint64) []policy.Want {
		return judged.WantedReads(history, p.Bodies, began)
	})
	return policy.Judge(judged, evidence.Join(records), p.Bodies)
}

// answer returns the reading that stands for a read, or nil if the recording has none.
func (p replay) answer(want policy.Want) *evidence.Read {
	at := -1
	if p.survey != nil && want.Step == 0 {
		at = slices.IndexFunc(p.survey.Sources, func(source *facts.Source) bool { return isWanted(source, want) })
	}
	if own := p.ownRead(want); own != nil || at < 0 {
		return own
	}
	source := p.survey.Sources[at]
	isOfStart := want.Purpose == evidence.ForBaseline || p.storesNothing
	switch {
	case !isOfStart:
		return p.readOf(source.After)
	case source.Before == nil:
		return nil
	}
	got := p.readOf(source.Before)
	// It stands for a read that was made at another time, by the user who made the last one.
	final := p.readOf(source.After)
	got.Credentials, got.Held = final.Credentials, final.Held
	got.Header = where(got.Header, func(h webtext.Field) bool { return !strings.EqualFold(h.Name, "Date") })
	return got
}

// ownRead finds a read that the run's own policy made, as it does when a route is added.
func (p replay) ownRead(want policy.Want) *evidence.Read {
	purpose := want.Purpose
	if p.storesNothing {
		purpose = evidence.ForBaseline
	}
	for _, record := range slices.Backward(p.History.Of(evidence.KindRead)) {
		got := record.Read
		isUsable := purpose != evidence.ForBaseline || got.Status/100 == 2 || got.Status == http.StatusNotFound
		isSameRead := got.Of == want.Of && got.Step == want.Step && got.Purpose == purpose
		if isSameRead && isUsable {
			return new(*got)
		}
	}
	return nil
}

func isWanted(source *facts.Source, want policy.Want) bool {
	plain := func(address string) string { return webtext.UnescapeField(facts.Address(address)) }
	return source.Render == want.Render && plain(source.URL) == plain(want.URL) && sameJSON(source.Send, []byte(want.Send))
}

func sameJSON(a, b []byte) bool {
	return textOf(withoutNulls(parseJSON(a))) == textOf(withoutNulls(parseJSON(b)))
}

func withoutNulls(value any) any {
	object, _ := value.(map[string]any)
	for name, inner := range object {
		if withoutNulls(inner) == nil {
			delete(object, name)
		}
	}
	return value
}

// readOf returns a copy of the record behind a reading. An answer that the browser got is made into one.
func (p replay) readOf(reading *facts.Reading) *evidence.Read {
	record := p.History.At(reading.Ended)
	switch {
	case !reading.ByBrowser:
		return new(*record.Read)
	case reading.Exists() && record.End != nil:
		header := webtext.NewHeader(http.Header{"Content-Type": {record.End.Body.Type}})
		return &evidence.Read{Status: reading.Status, Header: header, Body: record.End.Body}
	}
	return &evidence.Read{Status: reading.Status, Body: &evidence.Body{}}
}

// provenPlan plans a policy and judges the good run by it. A readback that the run does not bear out is made to say
// less, or left out, and the writes that were allowed because of it are pinned again.
func (r *run) provenPlan() (*plan, *policy.Result) {
	rigours := map[*facts.Source]rigour{}
	for {
		p := r.plan(rigours, names{})
		judged, err := parseDraft(p.text(""))
		if err != nil {
			return p, nil
		}
		result := r.asRecorded().judge(judged)
		if !p.relax(result, rigours) {
			return p, result
		}
	}
}

// relax moves each source whose readback does not hold down by one rigour. It reports whether there was any.
func (p *plan) relax(result *policy.Result, rigours map[*facts.Source]rigour) bool {
	unmet := map[*facts.Source]bool{}
	for _, rb := range p.shown.readbacks {
		isUnmet := func(check policy.Check) bool { return check.Name == rb.name && check.Verdict != policy.Verified }
		if slices.ContainsFunc(result.Checks, isUnmet) {
			unmet[rb.source] = true
		}
	}
	for source := range unmet {
		rigours[source]++
	}
	return len(unmet) > 0
}
