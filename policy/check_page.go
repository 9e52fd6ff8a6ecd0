package policy

import (
	"cmp"
	"slices"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
	"onlooker/policy/internal/logic"
	"onlooker/policy/internal/match"
	"onlooker/policy/internal/syntax"
	"onlooker/policy/internal/traffic"
)

// pageRule is [page.NAME]: a tab of the application showed something, at the end or ever.
type pageRule struct {
	app    traffic.Application
	fields []*match.Field
	ever   bool
}

func compilePage(c *syntax.Compiler, check *definition) rule {
	r := &pageRule{app: check.app, fields: compilePageKeys(c, check, "when")}
	if when := check.node.Get("when"); when != nil {
		r.ever = c.OneOf(when, "end", "ever") == "ever"
	}
	return r
}

func (r *pageRule) traits() traits {
	forbids := slices.ContainsFunc(r.fields, func(f *match.Field) bool { return f.Matcher.FitsAbsence() })
	return traits{aboutAbsence: forbids && !r.ever}
}

func (r *pageRule) touchedBy(gap evidence.Span) bool { return hides(gap, evidence.ReachPages, r.app) }

// isFresh reports whether the part of a view that the check looks at stands for the record.
func (r *pageRule) isFresh(j *judge, tab *evidence.TabHistory, shown *evidence.Record) bool {
	about := pageAddress
	for _, f := range r.fields {
		switch f.Source {
		case "url", "path":
		case "title":
			about = max(about, pageTitle)
		default:
			about = pageContent
		}
	}
	return j.tabs.isFresh(tab, shown, about, r.ever)
}

// glimpse is a view that was tested.
type glimpse struct {
	match.Tested
	record *evidence.Record
	tab    *evidence.TabHistory
	url    string
}

// everShown tests each view of each tab, up to the first in it that fits and is fresh.
func (r *pageRule) everShown(j *judge) (glimpses []glimpse) {
	others := match.Where(r.fields, func(f *match.Field) bool { return !f.IsSelector() })
	hasSelector := len(others) < len(r.fields)
	for _, tab := range j.tabs.judged() {
		for _, record := range tab.Views {
			v := viewOf(record, j.log.Bodies)
			if !r.app.HasAddress(v.url) {
				continue
			}
			t := match.Test(r.fields, v)
			// If only a selector stands in the way, it may have matched a moment later.
			missedState := t.IsNo() && record.State != nil
			if hasSelector && missedState && !match.Test(others, v).IsNo() {
				t.Answer = betweenStates
			}
			glimpses = append(glimpses, glimpse{t, record, tab, v.url})
			if t.IsYes() && r.isFresh(j, tab, record) {
				break
			}
		}
	}
	return glimpses
}

// lastShown tests the last state of each tab that was left on the application.
func (r *pageRule) lastShown(j *judge) (glimpses []glimpse) {
	for _, tab := range j.tabs.judged() {
		state := lastState(tab)
		if load := loadAfter(tab, state); load != nil {
			if r.app.HasAddress(load.Navigation.URL) {
				unrecorded := match.Tested{Answer: logic.Unseen("the tab loaded a page whose state could not be recorded")}
				glimpses = append(glimpses, glimpse{unrecorded, load, tab, load.Navigation.URL})
			}
			continue
		}
		if state == nil || !r.app.HasAddress(state.State.URL) {
			continue
		}
		if outdated := j.tabs.isOutdated(tab); !outdated.IsYes() {
			glimpses = append(glimpses, glimpse{r.testLast(j, tab, state).Provided(outdated.Not()), state, tab, state.State.URL})
		}
	}
	return glimpses
}

// loadAfter returns the tab's last load if no state was recorded after it, or else nil.
func loadAfter(tab *evidence.TabHistory, state *evidence.Record) *evidence.Record {
	if len(tab.Loads) == 0 {
		return nil
	}
	load := tab.Loads[len(tab.Loads)-1]
	if state != nil && state.N >= load.N {
		return nil
	}
	return load
}

func (r *pageRule) testLast(j *judge, tab *evidence.TabHistory, state *evidence.Record) match.Tested {
	for _, gap := range slices.Backward(j.gapsOf(r)) {
		beganWhileOpen := tab.Closed == 0 || gap.From <= tab.Closed
		if gap.To > state.N && beganWhileOpen && coversTab(gap, tab) {
			return match.Tested{Answer: logic.Unseen("the tab's last state is not known: " + gap.Reason)}
		}
	}
	return match.Test(r.fields, viewOf(state, j.log.Bodies))
}

func (r *pageRule) count(j *judge) *tally {
	t := &tally{gaps: j.gapsOf(r)}
	for _, g := range r.everShown(j) {
		t.sightings = append(t.sightings, sighting{Tested: g.Tested, at: g.record.N, done: g.record.N})
	}
	return t
}

func (r *pageRule) judge(j *judge) outcome {
	look := r.lastShown
	if r.ever {
		look = r.everShown
	}
	o := outcome{answer: logic.No, Check: Check{
		Expected: match.Describe(r.fields), Observed: "no tab on " + r.app.String(), Hint: "Leave a tab showing the result.",
	}}
	if glimpses := look(j); len(glimpses) > 0 {
		o = r.explain(j, r.bestGlimpse(j, glimpses))
	}
	for _, gap := range j.gapsOf(r) {
		// A gap in one tab that has closed again hides nothing from a check about the end.
		couldHideMatch := r.ever || gap.Tab == "" || gap.To == evidence.Forever
		if o.answer.IsNo() && couldHideMatch {
			o.underGap(gap)
		}
	}
	return o
}

// bestGlimpse is the one that comes closest to fitting. Of two that fit, a fresh one proves more.
// Of two that do not, a whole state shows more.
func (r *pageRule) bestGlimpse(j *judge, glimpses []glimpse) glimpse {
	merit := func(g glimpse) int {
		isFreshMatch := g.IsYes() && r.isFresh(j, g.tab, g.record)
		isWholeMiss := !g.IsYes() && g.record.State != nil
		if isFreshMatch || isWholeMiss {
			return 1
		}
		return 0
	}
	return slices.MaxFunc(glimpses, func(a, b glimpse) int {
		fewerMisses, later := b.Misses-a.Misses, cmp.Compare(a.record.N, b.record.N)
		return cmp.Or(logic.Compare(a.Answer, b.Answer), merit(a)-merit(b), fewerMisses, later)
	})
}

func (r *pageRule) explain(j *judge, best glimpse) outcome {
	o := outcome{Check: Check{About: r.app.ShortURL(webtext.ParseURL(best.url)), Expected: match.Describe(r.fields)}}
	o.take(best.Tested)
	o.cite(best.record.N)
	switch {
	case best.IsYes():
		o.Observed = match.Describe(r.fields)
		if !r.isFresh(j, best.tab, best.record) {
			o.unstored = best.record.N
		}
	case best.IsNo():
		o.Hint, o.broken = "The page does not show what the policy asks for.", best.Field.Matcher.FitsAbsence()
	}
	return o
}
