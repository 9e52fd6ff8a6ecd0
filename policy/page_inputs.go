package policy

import (
	"bytes"
	"slices"
	"sort"
	"strings"
	"time"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
	"onlooker/policy/internal/match"
)

// input is a click, a key, typing or an upload. A page can show its effect without the server ever hearing of it.
type input struct {
	*evidence.Record
	// browses means that it only led to something else to look at.
	browses bool
}

// inputsTo lists a tab's inputs in order.
func (t *tabs) inputsTo(tab *evidence.TabHistory) []input {
	if inputs, isListed := t.inputs[tab]; isListed {
		return inputs
	}
	var inputs []input
	for _, r := range t.judge.log.Of(evidence.KindAction) {
		if r.Action.Tab == tab.ID && r.Action.IsInput() {
			inputs = append(inputs, input{Record: r})
		}
	}
	for i := range inputs {
		until := uint64(evidence.Forever)
		// Typing takes effect with the click or key that follows it.
		if next := i + 1; next < len(inputs) && inputs[i].Action.Kind != evidence.ActionType {
			until = inputs[next].N
		}
		inputs[i].browses = t.onlyBrowses(inputs[i].Record, until)
	}
	t.inputs[tab] = inputs
	return inputs
}

// onlyBrowses reports whether an input moved about the application, going by what followed it up to a record.
// A link must lead to another address. Any other control must also make the page ask the server for something,
// and what was typed must be in such a request, as a search is.
func (t *tabs) onlyBrowses(r *evidence.Record, until uint64) bool {
	log, action := t.judge.log, r.Action
	if action.Role == evidence.RoleView || action.Kind == evidence.ActionKey && action.Value == "Tab" {
		return true
	}
	moved := slices.ContainsFunc(between(log.Of(evidence.KindNavigation), r.N, until), func(n *evidence.Record) bool {
		return n.Navigation.Tab == action.Tab && n.Navigation.Frame == "" && changesPlace(action.URL, n.Navigation.URL)
	})
	mayBeLink := action.Role == evidence.RoleLink || log.ByVersion1 && action.Kind == evidence.ActionClick
	if !moved || mayBeLink {
		return moved
	}
	return slices.ContainsFunc(log.Exchanges, func(x *evidence.Exchange) bool {
		follows := x.Tab() == action.Tab && x.Page.Sent > r.N && x.Page.Sent < until
		if !follows || !x.ToServer() || !slices.Contains([]string{"fetch", "xhr", "document"}, x.Type()) {
			return false
		}
		carriesIt := action.Kind != evidence.ActionType || strings.Contains(webtext.UnescapeField(x.URL.Target()), action.Value)
		return carriesIt && t.judge.app.IsNear(x.URL) && x.Status()/100 == 2
	})
}

// changesPlace ignores the empty fragment that a link used as a button leaves.
func changesPlace(from, to string) bool {
	return strings.TrimSuffix(from, "#") != strings.TrimSuffix(to, "#")
}

// between returns the records after one number and before another.
func between(records []*evidence.Record, after, before uint64) []*evidence.Record {
	from := sort.Search(len(records), func(i int) bool { return records[i].N > after })
	records = records[from:]
	return records[:sort.Search(len(records), func(i int) bool { return records[i].N >= before })]
}

// mayShowInput reports whether a view may show the effect of input, and not what the server sent.
func (t *tabs) mayShowInput(tab *evidence.TabHistory, shown *evidence.Record, about pagePart) bool {
	if isBeingTypedInto(shown) {
		return true
	}
	var loaded uint64
	if load := loadBefore(tab, shown.N); load != nil {
		loaded = load.N
	}
	touched := slices.ContainsFunc(t.inputsTo(tab), func(in input) bool {
		couldChangeIt := about == pageContent || in.Action.Kind == evidence.ActionType
		sinceLoad := in.N > loaded && in.N < shown.N
		return sinceLoad && couldChangeIt && !in.browses
	})
	if touched || about != pageContent {
		return touched
	}
	unwatched := slices.ContainsFunc(t.judge.gapsIn(evidence.ReachActions), func(gap evidence.Span) bool {
		return gap.To > loaded && gap.From < shown.N && coversTab(gap, tab)
	})
	return unwatched || t.showsDraft(tab, shown, loaded)
}

func isBeingTypedInto(shown *evidence.Record) bool {
	if shown.State != nil {
		return shown.State.Typing
	}
	return shown.Text.Typing
}

// showsDraft reports whether a page that was loaded afresh shows something that was typed earlier, and that the
// server was neither sent nor has sent. The page can then only have kept it in the browser.
func (t *tabs) showsDraft(tab *evidence.TabHistory, shown *evidence.Record, loaded uint64) bool {
	log := t.judge.log
	var lastWrite uint64
	for _, w := range t.writes() {
		if w.isSure {
			lastWrite = w.sent
		}
	}
	return slices.ContainsFunc(between(log.Of(evidence.KindAction), lastWrite, loaded), func(r *evidence.Record) bool {
		typed := match.Collapse(r.Action.Value)
		if r.Action.Kind != evidence.ActionType || r.Action.Secret || typed == "" {
			return false
		}
		return viewOf(shown, log.Bodies).has(typed) && !t.cameFromServer(tab, typed, r.N, shown.N)
	})
}

// cameFromServer reports whether, between two records, a text came in a message, or was in the address or the
// answer of something that a tab fetched.
func (t *tabs) cameFromServer(tab *evidence.TabHistory, text string, after, before uint64) bool {
	log := t.judge.log
	inMessage := slices.ContainsFunc(between(log.Of(evidence.KindMessage), after, before), func(r *evidence.Record) bool {
		return r.Message.Direction == evidence.Received && bytes.Contains(log.Content(r.Message.Body).Text(), []byte(text))
	})
	return inMessage || slices.ContainsFunc(log.Exchanges, func(x *evidence.Exchange) bool {
		inTime := x.Sent > after && x.Sent < before
		if !inTime || x.Tab() != tab.ID || !slices.Contains([]string{"fetch", "xhr", "document"}, x.Type()) {
			return false
		}
		if strings.Contains(webtext.UnescapeField(x.URL.Target()), text) {
			return true
		}
		answer := log.Content(log.ResponseBody(x))
		return bytes.Contains(answer.Text(), []byte(text)) || log.ByVersion1 && answer.Missing != ""
	})
}

// messagesAfterInput lists the socket messages that input may have caused. They count as writes. Those that a page
// sends as it opens do not, nor do the heartbeats that go on long afterwards.
func (t *tabs) messagesAfterInput() (writes []tabWrite) {
	const causedWithin = 10 * time.Second
	log := t.judge.log
	for _, r := range log.Of(evidence.KindMessage) {
		if r.Message.Direction != evidence.Sent || !t.judge.app.IsNear(webtext.ParseURL(r.Message.URL)) {
			continue
		}
		for _, tab := range log.Tabs {
			inputs := t.inputsTo(tab)
			earlier := sort.Search(len(inputs), func(i int) bool { return inputs[i].N > r.N })
			if earlier == 0 {
				continue
			}
			last, load := inputs[earlier-1], loadBefore(tab, r.N)
			onSamePage := load == nil || load.N < last.N
			if onSamePage && !last.browses && r.Time.Sub(last.Time) < causedWithin {
				writes = append(writes, tabWrite{sent: r.N, settled: r.N, tab: tab.ID, isSure: true})
			}
		}
	}
	return writes
}
