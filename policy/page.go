package policy

import (
	"cmp"
	"slices"
	"strings"

	"onlooker/internal/webtext"

	"onlooker/internal/evidence"
	"onlooker/internal/tomldoc"
)

type pageRule struct {
	fields []*field
	ever   bool
}

func (c *compiler) page(n *tomldoc.Node) rule {
	r := c.pageKeys(n, kindPage, "when")
	if when := n.Get("when"); when != nil {
		r.ever = c.oneOf(when, "end", "ever") == "ever"
	}
	return r
}

func (c *compiler) blocked(n *tomldoc.Node) rule { return c.pageKeys(n, kindBlocked) }

func (c *compiler) pageKeys(n *tomldoc.Node, kind string, own ...string) *pageRule {
	faults := c.faults()
	r := &pageRule{fields: c.fields(n, "["+kind+"."+n.Key+"]", pageSchema, own...)}
	if len(r.fields) == 0 && c.faults() == faults {
		c.Errorf(n, "[%s.%s] says nothing about the page; add url, path, title, text or select", kind, n.Key)
	}
	return r
}

// view is a tab at one moment. Between states, only its address and the text that appeared are known.
type view struct {
	judge      *judge
	url, title string
	state      *evidence.State // nil between states
	appeared   string
	page       *dom
}

var betweenStates = unsettled("it may have been shown between two recorded states; only text is recorded there, so use text")

func (v *view) find(f *field) []found {
	switch {
	case f.source == "url":
		return []found{foundText(v.url)}
	case f.source == "path":
		return []found{foundText(decodePath(webtext.ParseURL(v.url).Path))}
	case f.source == "title":
		return []found{foundText(v.title)}
	case v.state != nil:
		if v.page == nil {
			v.page = parseState(v.judge.content(v.state.DOM))
		}
		return v.page.find(f)
	case f.source == "text" && f.matcher.positive():
		text := foundText(v.appeared)
		text.spaced = true
		return []found{text}
	}
	return []found{foundNothingSure(betweenStates)}
}

func (j *judge) view(r *evidence.Record) *view {
	if r.State != nil {
		return &view{judge: j, url: r.State.URL, title: r.State.Title, state: r.State}
	}
	// The separator keeps two lines that were never next to each other from making one phrase.
	return &view{judge: j, url: r.Text.URL, title: r.Text.Title, appeared: collapse(strings.Join(r.Text.Lines, " ¦ "))}
}

func (j *judge) tabs() []*evidence.TabHistory {
	only := j.history.Session.Tab
	return slices.DeleteFunc(slices.Clone(j.history.Tabs), func(tab *evidence.TabHistory) bool { return only != "" && tab.ID != only })
}

func lastState(tab *evidence.TabHistory) *evidence.Record {
	for _, r := range slices.Backward(tab.Views) {
		if r.State != nil {
			return r
		}
	}
	return nil
}

// glimpse is a view that was tested.
type glimpse struct {
	tested
	record *evidence.Record
	tab    *evidence.TabHistory
	url    string
}

func (r *pageRule) glimpses(j *judge, ever bool) []glimpse {
	var glimpses []glimpse
	for _, tab := range j.tabs() {
		if ever {
			glimpses = append(glimpses, r.everShown(j, tab)...)
		} else if g, counts := r.lastShown(j, tab); counts {
			glimpses = append(glimpses, g)
		}
	}
	return glimpses
}

func (r *pageRule) everShown(j *judge, tab *evidence.TabHistory) (glimpses []glimpse) {
	selects := slices.ContainsFunc(r.fields, func(f *field) bool { return f.selector != nil })
	for _, record := range tab.Views {
		v := j.view(record)
		if !j.inOrigin(webtext.ParseURL(v.url)) {
			continue
		}
		t := testFields(r.fields, v)
		if selects && t.truth == no && record.State != nil {
			// If only a selector stands in the way, it may have matched a moment later.
			others := slices.DeleteFunc(slices.Clone(r.fields), func(f *field) bool { return f.selector != nil })
			if testFields(others, v).truth != no {
				t.answer = betweenStates
			}
		}
		if glimpses = append(glimpses, glimpse{t, record, tab, v.url}); t.truth == yes && j.fresh(tab, record.N) {
			break
		}
	}
	return glimpses
}

func (r *pageRule) lastShown(j *judge, tab *evidence.TabHistory) (g glimpse, counts bool) {
	state := lastState(tab)
	if n := len(tab.Loads); n > 0 && (state == nil || tab.Loads[n-1].N > state.N) {
		load := tab.Loads[n-1]
		doubt := tested{answer: unseen("the tab loaded a page whose state could not be recorded")}
		return glimpse{doubt, load, tab, load.Navigation.URL}, j.inOrigin(webtext.ParseURL(load.Navigation.URL))
	}
	if state == nil || !j.inOrigin(webtext.ParseURL(state.State.URL)) {
		return glimpse{}, false
	}
	outdated := j.outdated(tab)
	if outdated.truth == yes {
		return glimpse{}, false
	}
	g = glimpse{testFields(r.fields, j.view(state)).and(tested{answer: outdated.not()}), state, tab, state.State.URL}
	for _, gap := range j.gaps(evidence.ReachPages, j.origins) {
		if gap.To > state.N && (gap.Tab == "" || gap.Tab == tab.ID) && (tab.Closed == 0 || gap.From <= tab.Closed) {
			g.tested = tested{answer: unseen("the tab's last state is not known: " + gap.Reason)}
		}
	}
	return g, true
}

func (r *pageRule) sight(j *judge) *tally {
	t := &tally{gaps: j.gaps(evidence.ReachPages, j.origins)}
	for _, g := range r.glimpses(j, true) {
		t.sightings = append(t.sightings, sighting{tested: g.tested, at: g.record.N, done: g.record.N})
	}
	return t
}

func (r *pageRule) judge(j *judge) outcome {
	o := outcome{answer: isNo, Check: Check{Expected: describeFields(r.fields), Observed: "no tab on " + j.originList(),
		Hint: "Leave a tab showing the result."}}
	glimpses := r.glimpses(j, r.ever)
	rank := func(g glimpse) int {
		score := 4 * int(g.truth)
		if g.truth == yes && j.fresh(g.tab, g.record.N) || g.truth != yes && g.record.State != nil {
			score++
		}
		return score
	}
	if len(glimpses) > 0 {
		best := slices.MaxFunc(glimpses, func(a, b glimpse) int {
			return cmp.Or(rank(a)-rank(b), b.misses-a.misses, cmp.Compare(a.record.N, b.record.N))
		})
		o.About, o.Observed = shortURL(webtext.ParseURL(best.url), j.Policy), ""
		best.explain(&o)
		o.cite(best.record.N)
		switch o.truth {
		case yes:
			if o.Observed = describeFields(r.fields); !j.fresh(best.tab, best.record.N) {
				o.unstored = best.record.N
			}
		case no:
			o.Hint, o.broken = "The page does not show what the policy asks for.", best.field.matcher.negative()
		default:
			o.Hint = ""
		}
	}
	for _, gap := range j.gaps(evidence.ReachPages, j.origins) {
		// A tab whose last state is known hides nothing from a check about the end.
		if o.truth == no && (r.ever || gap.Tab == "" || gap.To == evidence.Forever) {
			o.underGap(gap)
		}
	}
	return o
}

// excuseBlocked makes undone work inconclusive if the last active tab shows a wall.
func (j *judge) excuseBlocked(outcomes []outcome) {
	if !j.has(kindBlocked) || len(j.tabs()) == 0 {
		return
	}
	state := lastState(slices.MaxFunc(j.tabs(), func(a, b *evidence.TabHistory) int { return cmp.Compare(a.Active, b.Active) }))
	for _, check := range j.checks {
		if check.kind != kindBlocked || state == nil {
			continue
		}
		r, ready := resolve(j, check.rule)
		if ready.truth != yes || testFields(r.(*pageRule).fields, j.view(state)).truth != yes {
			continue
		}
		for i := range outcomes {
			if o := &outcomes[i]; o.truth == no && !o.broken || o.cause == CauseNeedsVerification {
				o.answer = answer{unknown, CauseBlocked, "the last active tab shows " + check.name}
				o.Hint, o.Final = "A person must get past it before the work can go on.", true
				o.cite(state.N)
			}
		}
	}
}
