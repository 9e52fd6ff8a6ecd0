package policy

import (
	"net/http"
	"slices"

	"onlooker/internal/evidence"
	"onlooker/policy/internal/reading"
)

// getThatMayPrecede returns a GET that may have changed the record before a baseline was read, or nil.
// A GET is harmless if it was a step towards signing in: the server then took it for a visitor's.
func (r *readbackRule) getThatMayPrecede(j *judge, start *reading.Reading) *evidence.Exchange {
	first := start.First()
	var earlier []act
	for _, a := range j.acts() {
		if a.Sent <= first.Read.After && !a.Inherited && r.readsFrom(a.URL) {
			earlier = append(earlier, a)
		}
	}
	if j.log.ByVersion1 && !wasReadAtJudging(j, start) {
		return nil // that version held only writes for a baseline
	}
	for i, a := range earlier {
		// The session's first reading holds up every request, so only what the browser alone saw can precede it.
		previous := r.baselineBefore(j, a.Sent)
		if a.isWrite || r.isOwnAddress(a.URL) || previous == nil {
			continue
		}
		signsIn := func(later act) bool { return later.isWrite || setsCookie(later.Exchange) }
		signedInSince := slices.ContainsFunc(earlier[i+1:], signsIn)
		gainedCredentials := previous.First().Read.Credentials != first.Read.Credentials &&
			(setsCookie(a.Exchange) || lacksAny(a.Exchange, first.Read.Held))
		if wasOutage(previous) || !signedInSince && !gainedCredentials {
			return a.Exchange
		}
	}
	return nil
}

// baselineBefore is the last attempt at a baseline before a record, or nil.
func (r *readbackRule) baselineBefore(j *judge, record uint64) *reading.Reading {
	for _, got := range slices.Backward(r.readings(j, evidence.ForBaseline)) {
		if got.First().N < record {
			return got
		}
	}
	return nil
}

// wasOutage reports whether a reading failed in a way that does not show a visitor to be shut out.
func wasOutage(got *reading.Reading) bool {
	status := got.Status()
	return status == 0 || status == http.StatusTooManyRequests || status >= http.StatusInternalServerError
}

// lacksAny reports whether a request was sent without one of the cookies and headers that Read.Held names.
func lacksAny(x *evidence.Exchange, held []string) bool {
	var sent []string
	for _, cookie := range x.Request.Header.Cookies() {
		sent = append(sent, evidence.HeldCookie(cookie.Name))
	}
	for _, f := range x.Request.Header {
		sent = append(sent, evidence.HeldHeader(f.Name))
	}
	return slices.ContainsFunc(held, func(name string) bool { return !slices.Contains(sent, name) })
}

// wasReadAtJudging reports whether no write or socket came after a baseline of version 1 to have set it off.
func wasReadAtJudging(j *judge, start *reading.Reading) bool {
	return !slices.ContainsFunc(j.log.Exchanges, func(x *evidence.Exchange) bool {
		return x.Sent > start.First().N && (!evidence.IsSafe(x.Request.Method) || x.Type() == "websocket")
	})
}
