package policy

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"onlooker/internal/evidence"
	"onlooker/policy/internal/logic"
)

// tabs works out how much a page proves: whether it came from the server after the work was done.
type tabs struct {
	judge  *judge
	sent   []tabWrite // nil until first asked for
	inputs map[*evidence.TabHistory][]input
}

func newTabs(j *judge) *tabs { return &tabs{judge: j, inputs: map[*evidence.TabHistory][]input{}} }

// judged are the tabs that page checks look at. A session may be about only one.
func (t *tabs) judged() []*evidence.TabHistory {
	only := t.judge.log.Session.Tab
	return slices.DeleteFunc(slices.Clone(t.judge.log.Tabs), func(tab *evidence.TabHistory) bool {
		return only != "" && tab.ID != only
	})
}

// isOutdated answers whether another tab wrote after this one had closed.
func (t *tabs) isOutdated(tab *evidence.TabHistory) logic.Answer {
	if tab.Closed == 0 {
		return logic.No
	}
	j := t.judge
	perhaps := logic.Unseen("another tab may have written, unseen, after this one closed")
	unwatched := slices.DeleteFunc(j.gapsIn(evidence.ReachPages), func(gap evidence.Span) bool {
		return gap.To <= tab.Closed || gap.Tab == tab.ID
	})
	outdated := logic.Any(j.ledger.all(), func(w write) logic.Answer {
		switch {
		case w.Sent <= tab.Closed || !j.app.Has(w.URL) || w.Tab() == tab.ID:
		case w.Tab() != "":
			return w.isWrite
		case w.Page == nil && anyCovers(unwatched, w.Sent):
			return perhaps
		}
		return logic.No
	})
	if slices.ContainsFunc(unwatched, func(gap evidence.Span) bool { return gap.Hides(evidence.ReachRequests) }) {
		return outdated.Or(perhaps)
	}
	return outdated
}

// pagePart is the most that a page check looks at.
type pagePart int

const (
	pageAddress pagePart = iota
	pageTitle
	pageContent
)

// isFresh reports whether a view stands for the record: its page was loaded from the server after the last input
// to it, and after any tab's last write. An address claims less, and only its own tab's writes count against it.
func (t *tabs) isFresh(tab *evidence.TabHistory, shown *evidence.Record, about pagePart, ever bool) bool {
	var settled uint64
	wrote := tab.Found != 0 && tab.Found < shown.N // it may have written anything before it was watched
	if wrote {
		settled = tab.Found
	}
	for _, w := range t.writes() {
		isLater, isAnotherTabs := w.sent >= shown.N, w.tab != "" && w.tab != tab.ID
		leavesAddress := about == pageAddress && (isLater || isAnotherTabs)
		// What a page once showed is not undone by the background traffic that follows.
		isBackground := ever && isLater && w.isAllowed
		if !leavesAddress && !isBackground {
			wrote, settled = true, max(settled, w.settled)
		}
	}
	if wrote && !t.wasFetchedAfter(loadBefore(tab, shown.N), settled) {
		return false
	}
	return about == pageAddress || !t.mayShowInput(tab, shown, about)
}

// wasFetchedAfter reports whether the server sent a load's document after a record, and not in answer to a write.
// A cache's copy that may be older does not count.
func (t *tabs) wasFetchedAfter(load *evidence.Record, record uint64) bool {
	if load == nil {
		return false
	}
	x := t.judge.log.LastHop(load.Navigation.Request)
	if x == nil || x.Fetched <= record || t.judge.ledger.mayWrite(x) {
		return false
	}
	if !t.mayPredate(x, record) {
		return true
	}
	// A copy of an application's shell will do, if the page then got its data from the server.
	return slices.ContainsFunc(t.judge.log.Exchanges, func(data *evidence.Exchange) bool {
		isPagesOwn := data.Tab() == x.Tab() && data.Sent > x.Sent && slices.Contains([]string{"fetch", "xhr"}, data.Type())
		wasServed := data.Status() == http.StatusOK && t.judge.app.IsNear(data.URL)
		return isPagesOwn && wasServed && !t.mayPredate(data, record)
	})
}

// mayPredate reports whether an answer is a cache's copy that may be older than a record.
func (t *tabs) mayPredate(x *evidence.Exchange, record uint64) bool {
	sinceRecord := timeOf(t.judge, x.Sent).Sub(timeOf(t.judge, record))
	return x.Response != nil && staleSign(x.Response.Header, sinceRecord, time.Time{}) != ""
}

// loadBefore returns the load of the document that a tab had at a record, or nil.
func loadBefore(tab *evidence.TabHistory, record uint64) *evidence.Record {
	loads := between(tab.Loads, 0, record)
	if len(loads) == 0 {
		return nil
	}
	return loads[len(loads)-1]
}

// tabWrite is a write as a page sees it: the records by which it had been sent and answered.
type tabWrite struct {
	sent, settled uint64
	tab           string // empty if it is not known
	// isSure means that it is known to be a write.
	isSure, isAllowed bool
}

// writes lists the writes of every tab and worker, in the order sent.
// One that never reached the server is among them: it can put a toast on the page all the same.
func (t *tabs) writes() []tabWrite {
	if t.sent != nil {
		return t.sent
	}
	j := t.judge
	t.sent = append([]tabWrite{}, t.messagesAfterInput()...)
	for _, x := range j.log.Exchanges {
		if j.app.IsNear(x.URL) && j.ledger.mayWrite(x) {
			w := placeWrite(x)
			w.isAllowed, w.isSure = j.ledger.isAllowed(x).IsYes(), j.ledger.isWrite(x).IsYes()
			t.sent = append(t.sent, w)
		}
	}
	slices.SortFunc(t.sent, func(a, b tabWrite) int { return cmp.Compare(a.sent, b.sent) })
	return t.sent
}

// placeWrite uses the browser's record of the sending where there is one, since a tab's states are in step with that.
func placeWrite(x *evidence.Exchange) tabWrite {
	w := tabWrite{sent: x.Sent, settled: max(x.Sent, cmp.Or(x.Answered, x.Ended)), tab: x.Tab()}
	if x.Page != nil && x.Inherited {
		w.sent = 0
	} else if x.Page != nil {
		w.sent = x.Page.Sent
	}
	if x.Proxied && x.Answered == 0 && x.Ended == 0 {
		w.settled = evidence.Forever
	}
	return w
}
