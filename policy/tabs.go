package policy

import (
	"cmp"
	"slices"
	"sort"

	"onlooker/internal/evidence"
	"onlooker/policy/internal/logic"
)

// tabs works out how much a page proves: whether it came from the server after the work was done.
type tabs struct {
	judge  *judge
	writes map[*evidence.TabHistory][]tabWrite
}

func newTabs(j *judge) *tabs { return &tabs{judge: j, writes: map[*evidence.TabHistory][]tabWrite{}} }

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

// isFresh reports whether what a tab showed at a record was loaded from the server after the tab's last write.
func (t *tabs) isFresh(tab *evidence.TabHistory, at uint64) bool {
	writes := t.writesOf(tab)
	earlier := sort.Search(len(writes), func(i int) bool { return writes[i].sent >= at })
	if earlier == 0 {
		return true
	}
	for _, load := range slices.Backward(tab.Loads) {
		if load.N < at {
			x := t.judge.log.LastHop(load.Navigation.Request)
			return x != nil && x.Fetched > writes[earlier-1].settled && !t.judge.ledger.mayWrite(x)
		}
	}
	return false
}

// tabWrite says by which record a tab's write, and every one that it sent before, had been answered.
type tabWrite struct{ sent, settled uint64 }

// writesOf lists, in the order sent, a tab's writes and those that the proxy saw while the tab was unobserved.
// One that never reached the server is among them: it can put a toast on the page all the same.
func (t *tabs) writesOf(tab *evidence.TabHistory) []tabWrite {
	if writes, isListed := t.writes[tab]; isListed {
		return writes
	}
	j := t.judge
	var writes []tabWrite
	if tab.Found != 0 { // it may have written anything before it was watched
		writes = append(writes, tabWrite{tab.Found, tab.Found})
	}
	unwatched := slices.DeleteFunc(j.gapsIn(evidence.ReachPages), func(gap evidence.Span) bool { return !coversTab(gap, tab) })
	for _, x := range j.log.Exchanges {
		mayHaveSent := x.Tab() == tab.ID || x.Page == nil && anyCovers(unwatched, x.Sent)
		if mayHaveSent && j.ledger.mayWrite(x) && j.app.IsNear(x.URL) {
			writes = append(writes, placeWrite(x))
		}
	}
	slices.SortFunc(writes, func(a, b tabWrite) int { return cmp.Compare(a.sent, b.sent) })
	for i := 1; i < len(writes); i++ {
		writes[i].settled = max(writes[i].settled, writes[i-1].settled)
	}
	t.writes[tab] = writes
	return writes
}

// placeWrite uses the browser's record of the sending where there is one, since a tab's states are in step with that.
func placeWrite(x *evidence.Exchange) tabWrite {
	w := tabWrite{sent: x.Sent, settled: max(x.Sent, cmp.Or(x.Answered, x.Ended))}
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
