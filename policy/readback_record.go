package policy

import (
	"fmt"
	"net/http"
	"slices"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
	"onlooker/policy/internal/logic"
	"onlooker/policy/internal/match"
	"onlooker/policy/internal/phrase"
	"onlooker/policy/internal/reading"
)

const (
	signInHint   = "If reading it needs credentials that the browser did not hold, give them in [auth]."
	answersHint  = "Judge again when the application answers."
	redirectHint = "If that is a login page, give credentials in [auth]. If it is the record, read that address instead."
)

// isRecord answers whether a reading is the record at all. It never answers no. asked are the
// fields that it will be held to.
func (r *readbackRule) isRecord(j *judge, got *reading.Reading, asked []*match.Field) (is logic.Answer, hint string) {
	if is, hint := r.wasAnswered(j, got, asked); !is.IsYes() {
		return is, hint
	}
	switch valid := match.Test(r.validIf, got); {
	case valid.IsNo():
		return logic.Unsettled("the answer is not the record: " + valid.Miss()), signInHint
	case valid.IsUnknown():
		return logic.Unknown(valid.Cause, "the answer may not be the record: "+valid.Miss()), ""
	}
	wantsJSON := r.list != nil || slices.ContainsFunc(asked, (*match.Field).IsJSON)
	if !wantsJSON || got.Status() >= http.StatusMultipleChoices {
		return logic.Yes, ""
	}
	for _, page := range got.Pages() {
		content := page.Content()
		if _, err := content.JSON(); err != nil && content.Missing == "" {
			start := content.Text()[:min(len(content.Text()), phrase.Length/2)]
			return logic.Unsettled("the answer is not JSON but " + match.Show(string(start))), signInHint
		}
	}
	return logic.Yes, ""
}

// wasAnswered goes by the status: the server must have dealt with the read as it would with the browser's.
func (r *readbackRule) wasAnswered(j *judge, got *reading.Reading, asked []*match.Field) (was logic.Answer, hint string) {
	read, status := got.Last().Read, got.Status()
	statusIsWanted := asksForStatus(asked, status) && match.Test(match.Where(asked, isStatus), got).IsYes()
	lacksCredentials := read.Credentials == "" && heldCredentials(j, webtext.ParseURL(r.source.URL).Origin)
	question := reading.Question{Fields: asked, Whole: r.unchanged, List: r.list}
	wasAnsweredWith := logic.Unsettled(fmt.Sprintf("the read was answered %d", status))
	switch {
	case read.Error != "":
		why := "the read got no answer: " + phrase.Clip(read.Error, 2*phrase.Length)
		return logic.Unsettled(why), "Judge again when the application is up."
	case lacksCredentials && (status == http.StatusNotFound || got.MayBeEmptyList(question)):
		return logic.Unsettled("it found nothing, but was read without the credentials that the browser held"), signInHint
	case len(got.Pages()) > 1 && status != http.StatusOK:
		return logic.Unsettled(fmt.Sprintf("a later page of the list was answered %d", status)), answersHint
	case statusIsWanted && status >= http.StatusMultipleChoices:
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return wasAnsweredWith, signInHint
	case status == http.StatusTooManyRequests, status >= http.StatusInternalServerError:
		return wasAnsweredWith, answersHint
	case status == http.StatusPartialContent && !statusIsWanted:
		return wasAnsweredWith, answersHint
	case got.Redirect() != "":
		return logic.Unsettled("the read was redirected to " + r.shortAddress(got.Redirect())), redirectHint
	}
	return logic.Yes, ""
}

// asksForStatus reports whether one of some fields names a status. Ruling out another is not asking for it.
func asksForStatus(fields []*match.Field, status int) bool {
	return slices.ContainsFunc(fields, func(f *match.Field) bool {
		return isStatus(f) && !f.Matcher.FitsAbsence() && f.Matcher.Test(match.Number(status)).IsYes()
	})
}

// heldCredentials reports whether the browser had any for an origin, at any time in the session.
func heldCredentials(j *judge, origin string) bool {
	wereRead := func(r *evidence.Record) bool {
		return r.Read.Credentials != "" && webtext.ParseURL(r.Read.URL).Origin == origin
	}
	werePassed := func(x *evidence.Exchange) bool {
		if x.URL.Origin != origin {
			return false
		}
		sent := x.Request.Header.Get("Cookie") != "" || x.Request.Header.Get("Authorization") != ""
		return sent || x.Response != nil && x.Response.Header.Get("Set-Cookie") != ""
	}
	return slices.ContainsFunc(j.log.Of(evidence.KindRead), wereRead) || slices.ContainsFunc(j.log.Exchanges, werePassed)
}
