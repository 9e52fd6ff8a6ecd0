package policy

import (
	"slices"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
	"onlooker/policy/internal/match"
	"onlooker/policy/internal/phrase"
	"onlooker/policy/internal/reading"
	"onlooker/policy/internal/traffic"
)

const dataCameHint = "Add a valid_if for something that the page shows only once its data has come."

// hasItsData requires that a rendered page got enough of its data to be held to some fields.
// A page in doubt still proves what it shows. It does not prove that something is absent or unchanged, nor that
// the work was left undone.
func (r *readbackRule) hasItsData(j *judge, got *reading.Reading, asked []*match.Field) *doubt {
	onPage := match.Where(asked, isAboutContent)
	comparesWhole := r.unchanged || r.list != nil
	asksForMore := comparesWhole || slices.ContainsFunc(onPage, func(f *match.Field) bool { return !f.IsPositive() })
	for _, seen := range got.Last().Read.Doubts {
		// An old copy can show what is no longer so.
		showsEnough := !asksForMore && seen.Kind != evidence.DoubtCached && !match.Test(onPage, got).IsNo()
		if !showsEnough && !r.settles(j, got, seen) {
			what, hint := r.explainDoubt(seen)
			return unsettled("the page may not show the whole record, because "+what, hint)
		}
	}
	return nil
}

func isAboutContent(f *match.Field) bool { return !isStatus(f) && f.Source != "header" }

// settles reports whether valid_if, by showing that the data has come, removes a doubt.
func (r *readbackRule) settles(j *judge, got *reading.Reading, seen evidence.Doubt) bool {
	signs := match.Where(r.validIf, func(f *match.Field) bool { return isAboutContent(f) && !f.Matcher.FitsAbsence() })
	if len(signs) == 0 || !match.Test(signs, got).IsYes() {
		return false
	}
	switch seen.Kind {
	case evidence.DoubtStream, evidence.DoubtHeld, evidence.DoubtBusy, evidence.DoubtWithheld, evidence.DoubtMissing:
		return true // these are common on a page that has all of its data
	case evidence.DoubtRefused:
		// The page was denied an answer for certain, so the policy must also say that this was a write of the page's own.
		request := &evidence.Request{Method: seen.Method, URL: seen.URL, HasBody: true}
		op := traffic.Held(request, func() *evidence.Body { return &evidence.Body{Lost: "it was not recorded"} })
		return j.ledger.callIsAllowed(op.Unopened()).IsYes()
	}
	return false
}

func (r *readbackRule) explainDoubt(seen evidence.Doubt) (what, hint string) {
	address := r.app.ShortURL(webtext.ParseURL(seen.URL))
	request, detail := "its request "+seen.Method+" "+address, phrase.Clip(seen.Detail, 2*phrase.Length)
	switch seen.Kind {
	case evidence.DoubtRefused:
		return request + " was refused, since a readback may not write",
			"If that request only reads, list it in reads. If the page does not need it, list it in [writes].allow " +
				"and add a valid_if for something that the page shows only once its data has come."
	case evidence.DoubtFailed:
		return request + " " + detail, "Judge again when the application answers it, or read the record without render."
	case evidence.DoubtMissing:
		return request + " " + detail, dataCameHint
	case evidence.DoubtCached:
		return request + " was answered with a cache's old copy", "Judge again when the copy has expired."
	case evidence.DoubtPending:
		return request + " was not answered in time", "Judge again, or read the record without render."
	case evidence.DoubtStream:
		return "more could have come over " + address, dataCameHint
	case evidence.DoubtHeld:
		return "a message to " + address + " was held back, since it could have changed something", dataCameHint
	case evidence.DoubtWithheld:
		return "it was not given " + detail + ", which may be a draft", dataCameHint
	}
	return "it still had timers to run", dataCameHint
}
