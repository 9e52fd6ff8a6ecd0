package policy

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"onlooker/internal/evidence"
	"onlooker/policy/internal/match"
	"onlooker/policy/internal/phrase"
)

// The kinds of finding.
const (
	FindingRepeatedWrite   = "repeated-write"
	FindingErrorInSuccess  = "error-in-success"
	FindingFalseSuccess    = "success-after-failure"
	FindingUnansweredWrite = "unanswered-write"
	FindingMockedResponse  = "mocked-response"
	FindingThirdPartyWrite = "third-party-write"
)

// findings gathers at most maxCited of each kind.
type findings struct {
	judge  *judge
	list   []Finding
	byKind map[string]int
	// complained has the exchanges that were answered with an error inside a success.
	complained map[*evidence.Exchange]bool
}

func (f *findings) full(kind string) bool { return f.byKind[kind] >= maxCited }

func (f *findings) add(kind, text string, records ...uint64) {
	if !f.full(kind) {
		f.byKind[kind]++
		f.list = append(f.list, Finding{kind, text, records[:min(len(records), maxCited)]})
	}
}

func findContradictions(j *judge) []Finding {
	f := &findings{judge: j, list: []Finding{}, byKind: map[string]int{}, complained: map[*evidence.Exchange]bool{}}
	writes := slices.DeleteFunc(slices.Clone(j.ledger.all()), func(w write) bool { return w.Inherited })
	writes = slices.CompactFunc(writes, func(a, b write) bool { return a.Exchange == b.Exchange }) // a batch is one request
	f.repeats(writes)
	f.oddWrites(writes)
	f.oddResponses()
	f.falseSuccesses()
	return f.list
}

func (f *findings) repeats(writes []write) {
	sent := map[string][]uint64{}
	var repeated []write
	key := func(w write) string { return w.Request.Method + " " + w.Request.URL + " " + w.RequestBody().Digest }
	for _, w := range writes {
		bodyIsKnown := w.RequestBody() != nil && w.RequestBody().Lost == ""
		succeeded := w.WasHeard().IsYes() && w.Status() < http.StatusBadRequest
		if !bodyIsKnown || w.allowed.IsYes() || !succeeded {
			continue
		}
		sent[key(w)] = append(sent[key(w)], w.Sent)
		if len(sent[key(w)]) == 2 {
			repeated = append(repeated, w)
		}
	}
	for _, w := range repeated {
		records, line := sent[key(w)], f.judge.app.RequestLine(w.Exchange)
		text := fmt.Sprintf("%s was accepted %s with the same body", line, phrase.Times(len(records)))
		f.add(FindingRepeatedWrite, text, records...)
	}
}

func (f *findings) oddWrites(writes []write) {
	app, thirdParties := f.judge.app, map[string]bool{}
	for _, w := range writes {
		if w.Response == nil && !w.allowed.IsYes() {
			f.add(FindingUnansweredWrite, app.RequestLine(w.Exchange)+" never got an answer, and may have been stored", w.Sent)
		}
		if len(app) > 0 && !thirdParties[w.URL.Origin] && !app.IsNear(w.URL) {
			thirdParties[w.URL.Origin] = true
			f.add(FindingThirdPartyWrite, app.RequestLine(w.Exchange)+" wrote to a third party", w.Sent)
		}
	}
}

func (f *findings) oddResponses() {
	app := f.judge.app
	for _, x := range f.judge.log.Exchanges {
		if x.Inherited {
			continue
		}
		if x.Tampered() {
			f.add(FindingMockedResponse, "the page saw a response that the server did not send it: "+app.ExchangeLine(x), x.Sent)
		}
		if complaint := f.errorIn(x); complaint != "" {
			f.complained[x] = true
			f.add(FindingErrorInSuccess, app.ExchangeLine(x)+", but "+complaint, x.Sent)
		}
	}
}

// errorIn describes the error that a successful answer to a POST or the like holds, or is "".
// It leaves large answers and those of third parties alone, because each body that is looked at goes into the receipt.
func (f *findings) errorIn(x *evidence.Exchange) string {
	const largest = 64 << 10
	body, app := x.ResponseBody(), f.judge.app
	if evidence.IsSafe(x.Request.Method) || body == nil || body.Size > largest {
		return ""
	}
	if len(app) > 0 && !app.IsNear(x.URL) {
		return ""
	}
	if op := f.judge.log.OperationOf(x); op.Exchange == x {
		for _, call := range op.Calls() {
			if why := call.ErrorInside(); why != "" {
				return why
			}
		}
	}
	return ""
}

var (
	successWords = regexp.MustCompile(
		`(?i)\b(success(ful(ly)?)?|saved|done|completed?|created|updated|deleted|submitted|sent|confirmed|marked|thank you)\b`)
	failureWords = regexp.MustCompile(`(?i)\b(not|never|no|fail\w*|error|unable|cannot|last)\b|n['’]t\b`)
)

// falseSuccesses looks at the text that appeared after a failed write, up to the tab's next write or page.
func (f *findings) falseSuccesses() {
	j := f.judge
	writesOfTab := map[string][]*evidence.Exchange{}
	for _, x := range j.log.Exchanges {
		if x.Tab() != "" && !x.Inherited && j.ledger.mayWrite(x) {
			writesOfTab[x.Tab()] = append(writesOfTab[x.Tab()], x)
		}
	}
	for _, tab := range j.log.Tabs {
		writes := writesOfTab[tab.ID]
		for i, x := range writes {
			failed := x.Status() >= http.StatusBadRequest || x.Failure() != "" || f.complained[x]
			if !failed || f.full(FindingFalseSuccess) {
				continue
			}
			until := nextLoad(tab, x.Page)
			if i+1 < len(writes) {
				until = min(until, writes[i+1].Page.Sent)
			}
			if record, line := successBetween(tab, x.Page.Sent, until); record != 0 {
				text := fmt.Sprintf("the page showed %s after %s", match.Show(line), j.app.ExchangeLine(x))
				f.add(FindingFalseSuccess, text, x.Sent, record)
			}
		}
	}
}

// nextLoad is the record at which a tab first went to a page that was not the answer to a request.
func nextLoad(tab *evidence.TabHistory, after *evidence.Exchange) uint64 {
	for _, load := range tab.Loads {
		if load.N > after.Sent && load.Navigation.Request != after.Request.ID {
			return load.N
		}
	}
	return evidence.Forever
}

func successBetween(tab *evidence.TabHistory, from, until uint64) (record uint64, line string) {
	const longest = 120
	for _, view := range tab.Views {
		if view.Text == nil || view.N < from || view.N > until {
			continue
		}
		for line := range strings.SplitSeq(strings.Join(view.Text.Lines, "\n"), "\n") {
			if len(line) <= longest && successWords.MatchString(line) && !failureWords.MatchString(line) {
				return view.N, line
			}
		}
	}
	return 0, ""
}
