package policy

import (
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"onlooker/internal/evidence"
	"onlooker/policy/internal/traffic"
)

// act is a request that could change the application: a write, or a GET such as a link that deletes.
type act struct {
	*evidence.Exchange
	isWrite bool
	// isBackground marks a GET or an allowed write. A page may go on sending those for ever.
	isBackground bool
}

// done is the number of the record by which the server had dealt with the request, or 0.
// A server may store a write only as it finishes the answer.
func (a act) done() uint64 {
	switch {
	case a.Response == nil:
		return 0
	case !a.isWrite, a.isBackground && a.IsStream():
		return a.Answered
	}
	return a.Ended
}

func (a act) isPending() bool { return a.done() == 0 && a.End == nil }

// findActs lists the requests to the application and its neighbours that could change something, oldest first.
func findActs(j *judge) []act {
	var acts []act
	polls := longPolls{j, map[string]*evidence.Exchange{}}
	for _, x := range j.log.Exchanges {
		isOnlyRecalled := x.Inherited && !x.Proxied
		mayHaveArrived := x.ToServer() && !neverArrived(x)
		if isOnlyRecalled || !mayHaveArrived || !j.app.IsNear(x.URL) {
			continue
		}
		a := act{Exchange: x, isWrite: j.ledger.mayWrite(x)}
		if !a.isWrite && !isGetThatMayAct(j, j.log.OperationOf(x)) {
			continue
		}
		a.isBackground = !a.isWrite || j.ledger.isAllowed(x).IsYes()
		if !a.isBackground || !polls.include(x) {
			acts = append(acts, a)
		}
	}
	return acts
}

// failedToConnect matches the browser's errors, and those of the proxy of version 1, from before anything was sent.
var failedToConnect = regexp.MustCompile(`^net::ERR_(CONNECTION_REFUSED|NAME_NOT_RESOLVED|CERT_)|^dial tcp`)

func neverArrived(x *evidence.Exchange) bool {
	return endedUnanswered(x) && (x.End.Unsent || failedToConnect.MatchString(x.End.Error))
}

func endedUnanswered(x *evidence.Exchange) bool { return x.Response == nil && x.End != nil }

// isGetThatMayAct leaves out assets, streams and what the policy lists in reads.
func isGetThatMayAct(j *judge, op *traffic.Operation) bool {
	return op.Request.Method == http.MethodGet && !op.IsAssetOrStream() && !j.fitsAny(j.readOnly, op.Whole()).IsYes()
}

// longPolls recognises requests that a server holds until it has news. It must be shown them in order.
type longPolls struct {
	judge  *judge
	latest map[string]*evidence.Exchange // by question
}

var (
	pollEndpoint = regexp.MustCompile(`(?i)^(long[-_]?)?poll(ing)?$`)
	pollQuery    = regexp.MustCompile(`(?i)(^|&)(transport|feed)=(long[-_]?)?poll(ing)?(&|$)`)
	cursorName   = regexp.MustCompile(`(?i)^(_|t|ts|time.*|since.*|after|last.*|cursor|ack|seq.*|version|wait)$`)
)

// include reports whether a request is named as a poll, or asks again what was answered a moment ago.
func (p longPolls) include(x *evidence.Exchange) bool {
	const atOnce = time.Second
	if x.Type() == "document" {
		return false
	}
	sendsToSocket := x.Request.Method != http.MethodGet && pollQuery.MatchString(x.URL.Query)
	if pollEndpoint.MatchString(path.Base(x.URL.Path)) || pollQuery.MatchString(x.URL.Query) {
		return !sendsToSocket
	}
	body := x.RequestBody()
	if body == nil || body.Lost != "" {
		return false
	}
	question := strings.Join([]string{x.Request.Method, x.URL.Origin, x.URL.Path, withoutCursors(x.URL.Query), body.Digest}, " ")
	before := p.latest[question]
	p.latest[question] = x
	if before == nil || before.Status()/100 != 2 || before.Action != x.Action {
		return false
	}
	hadEnded := before.Ended != 0 && before.Ended < x.Sent
	pause := timeOf(p.judge, x.Sent).Sub(timeOf(p.judge, before.Ended))
	return hadEnded && pause < atOnce
}

func withoutCursors(query string) string {
	values, err := url.ParseQuery(query)
	if err != nil {
		return query
	}
	for name := range values {
		if cursorName.MatchString(name) {
			delete(values, name)
		}
	}
	return values.Encode()
}

// timeOf is when a record was written. One from before these records counts as of their start.
func timeOf(j *judge, record uint64) time.Time {
	if r := j.log.At(record); r != nil {
		return r.Time
	}
	return j.log.Records[0].Time
}

func (p *Policy) readsBack() bool { return p.any(func(t traits) bool { return t.readsBack }) }

// WritesInFlight reports whether a request that judging should wait for has not been answered.
func (p *Policy) WritesInFlight(history *evidence.History, bodies evidence.Bodies) bool {
	return p.AwaitsAnswers(history, bodies, evidence.Forever)
}

// AwaitsAnswers is WritesInFlight for a caller that must not be held up by a page that never stops.
// GETs and allowed writes, which matter only to a readback, count if they were sent by the given record.
func (p *Policy) AwaitsAnswers(history *evidence.History, bodies evidence.Bodies, sentBy uint64) bool {
	readsBack := p.readsBack()
	return slices.ContainsFunc(findActs(newJudge(p, history, bodies)), func(a act) bool {
		matters := !a.isBackground || readsBack && a.Sent <= sentBy
		mayNeverEnd := a.IsStream() || a.Tampered() && !a.Proxied
		return matters && a.isPending() && !mayNeverEnd
	})
}

// NeedsAnswer reports whether judging would wait for the answer to a request, even if the page has given it up.
func (p *Policy) NeedsAnswer(request *evidence.Request) bool {
	op := traffic.Held(request, func() *evidence.Body { return &evidence.Body{} })
	if !p.app.IsNear(op.URL) {
		return false
	}
	if !evidence.IsSafe(request.Method) {
		return true
	}
	return p.readsBack() && isGetThatMayAct(newJudge(p, evidence.Join(nil), evidence.BodyMap{}), op)
}
