package policy

import (
	"cmp"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
	"onlooker/policy/internal/match"
	"onlooker/policy/internal/reading"
)

// queueHorizon is how long after within a server's queued work is taken to have been done.
const queueHorizon = time.Minute

// actsBefore lists the requests that a reading must come after. GETs and allowed writes that a page sends
// by itself once judging has begun are left out, since there may be no end to them.
func (r *readbackRule) actsBefore(j *judge, got *reading.Reading) []act {
	first := got.First().Read
	began := cmp.Or(first.Began, first.After)
	return slices.DeleteFunc(slices.Clone(j.acts()), func(a act) bool {
		if !a.isWrite && (j.log.ByVersion1 || r.isOwnAddress(a.URL)) {
			return true
		}
		return a.isBackground && a.Sent > began && a.Action <= began
	})
}

// isLateEnough requires that the server had answered every request that could change the record.
// A baseline must be early enough instead, which readback_baseline.go sees to.
func (r *readbackRule) isLateEnough(j *judge, got *reading.Reading, _ []*match.Field) *doubt {
	if !isForVerdict(got) {
		return nil
	}
	after, acts := got.First().Read.After, r.actsBefore(j, got)
	for i, a := range acts {
		wasCutOff := endedUnanswered(a.Exchange) && a.Ended <= after
		switch {
		case a.done() != 0 && a.done() <= after:
		case !wasCutOff:
			why := "the server had not answered " + r.app.RequestLine(a.Exchange) + " when the record was read"
			hint := "Judge again once it has. If that request changes nothing, as a long poll does not, add it to reads."
			return unsettled(why, hint).citing(a.Sent).passing(0)
		case a.isWrite && !wasRetried(j, a, acts[i+1:]):
			why := r.app.RequestLine(a.Exchange) + " never got an answer, so the server may act on it after the record was read"
			hint := "Check the record, and send the request again if it is needed. If it changes nothing, add it to reads."
			return unsettled(why, hint).citing(a.Sent)
		}
	}
	return nil
}

// wasRetried reports whether the server has since answered a request with the same method and address.
// One address may take many kinds of call, so JSON must be the same too. A form need not be, since its tokens change.
func wasRetried(j *judge, lost act, later []act) bool {
	sent := j.log.Content(lost.RequestBody())
	return slices.ContainsFunc(later, func(a act) bool {
		isSame := a.Request.Method == lost.Request.Method && a.URL == lost.URL
		if !isSame || a.Sent <= lost.Ended || a.done() == 0 {
			return false
		}
		return sent.Document() == nil || reflect.DeepEqual(sent.Document(), j.log.Content(a.RequestBody()).Document())
	})
}

// queuedWork is something that the server may still be working on, with no answer to come that would say when it is done.
type queuedWork struct {
	what          string
	record        uint64
	wait, horizon time.Duration
}

// mayGoOn reports whether the server may go on with a request after its end.
func mayGoOn(j *judge, a act) bool {
	const originTimedOut = 524
	goesOn := []int{http.StatusAccepted, http.StatusBadGateway, http.StatusGatewayTimeout, originTimedOut}
	switch {
	case endedUnanswered(a.Exchange), slices.Contains(goesOn, a.Status()):
		return true
	case !a.isWrite || a.End == nil:
		return false
	case a.End.Error != "", a.Status() == http.StatusServiceUnavailable: // which some routers give when they stop waiting
		return true
	}
	answer, _ := j.log.Content(a.ResponseBody()).Document().(map[string]any)
	return saysQueued(answer)
}

// saysQueued reports whether an answer stands for a job. A record, which has an id of its own, may merely belong to one.
func saysQueued(answer map[string]any) bool {
	hasQueuedState := slices.ContainsFunc([]string{"status", "state"}, func(name string) bool {
		state, _ := answer[name].(string)
		return slices.Contains([]string{"queued", "enqueued"}, strings.ToLower(state))
	})
	jobNames := []string{"job_id", "jobId", "task_id", "taskId"}
	namesJob := slices.ContainsFunc(jobNames, func(name string) bool { return answer[name] != nil })
	return hasQueuedState || namesJob && answer["id"] == nil
}

func (r *readbackRule) queuedWork(j *judge, got *reading.Reading) []queuedWork {
	var queued []queuedWork
	for _, a := range r.actsBefore(j, got) {
		if mayGoOn(j, a) {
			record := cmp.Or(a.done(), a.Ended)
			queued = append(queued, queuedWork{r.app.ExchangeLine(a.Exchange), record, r.within, r.within + queueHorizon})
		}
	}
	began := cmp.Or(got.First().Read.Began, got.First().Read.After)
	for _, m := range slices.Backward(j.log.Of(evidence.KindMessage)) {
		if m.N <= began && m.Message.Direction == evidence.Sent && r.app.IsNear(webtext.ParseURL(m.Message.URL)) {
			// A socket never says that a message has been dealt with, but most are dealt with at once.
			wait := min(r.within, time.Second)
			return append(queued, queuedWork{"a message over a socket", m.N, wait, min(r.within, defaultWithin)})
		}
	}
	return queued
}

// outlastsQueuedWork requires that the record was read until a wait had passed, after a 202 and its like.
func (r *readbackRule) outlastsQueuedWork(j *judge, got *reading.Reading, _ []*match.Field) *doubt {
	if !isForVerdict(got) || j.log.ByVersion1 {
		return nil
	}
	readings, now := r.readings(j, evidence.ForVerdict), sentAt(got.First())
	for _, work := range r.queuedWork(j, got) {
		first := slices.IndexFunc(readings, func(other *reading.Reading) bool { return other.First().Read.After >= work.record })
		if first < 0 || now.Sub(timeOf(j, work.record)) >= work.horizon {
			continue
		}
		if now.Sub(sentAt(readings[first].First())) < work.wait {
			why := fmt.Sprintf("the record was not watched for %s after %s, which may act late", work.wait, work.what)
			return unsettled(why, "Judge again, and let the reads run their time.").citing(work.record).passing(work.wait)
		}
	}
	return nil
}
