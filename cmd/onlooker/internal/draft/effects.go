package draft

import (
	"net/http"
	"slices"
	"strings"

	"onlooker/internal/facts"
	"onlooker/internal/webtext"
)

// effect is what the readbacks see of a write that stores values in one record. Such a write may be sent again,
// and with other values in these fields, because the record has to end up right whatever came before.
type effect struct {
	// stored are the fields whose values are the result.
	stored map[string]bool
	// watched are the other fields that a readback finds unchanged in the same record.
	watched map[string]bool
}

// findEffects notes what one compared part sees of each write that it changed with.
func (r *run) findEffects(s *showing, p *part) {
	for _, c := range r.callsIn(task) {
		if !r.cameWith(p.source, c) {
			continue
		}
		if slices.ContainsFunc(p.results, func(change facts.Change) bool { return change.Kind == facts.Added && p.Key != "" }) {
			s.creators[c] = true
		}
		for _, changes := range groupBy(p.results, func(change facts.Change) string { return change.Record }) {
			e := r.effectOn(p, changes, c)
			isMore := e != nil && (s.effects[c] == nil || len(e.watched) > len(s.effects[c].watched))
			if isMore {
				s.effects[c] = e
			}
		}
	}
}

// effectOn returns nil unless a call overwrote fields of one record, and each thing that was typed for it shows there.
// Anything else may add up when it is repeated, as a payment does.
func (r *run) effectOn(p *part, changes []facts.Change, c *call) *effect {
	key, source := changes[0].Record, webtext.ParseURL(p.source.URL)
	if p.Key == "" {
		key = ""
	}
	isOwnAddress := slices.Equal(segmentsOf(source.Path), c.segments()) && source.Query == "" ||
		facts.Address(c.Request.URL) == p.source.URL
	namesIt := func(text string) bool { return text != "" && (text == key || isInAddress(text, p.source.URL)) }
	addressNamesIt := isOwnAddress && p.Key == "" || slices.ContainsFunc(c.segments(), func(segment string) bool {
		v := r.vars.byValue[segment]
		return v != nil && v.isID && namesIt(segment)
	})
	fieldNamesIt := slices.ContainsFunc(c.fields, func(f field) bool { return namesIt(f.text()) && r.vars.byValue[f.text()] != nil })
	isEdit := c.Status() != http.StatusCreated && c.method() != http.MethodGet && (p.Shape != facts.Lines || c.overwrites())
	if !isEdit || !addressNamesIt && !fieldNamesIt && !(p.Shape == facts.Record && p.source.Send != nil) {
		return nil
	}
	e := &effect{stored: map[string]bool{}, watched: map[string]bool{}}
	for _, f := range c.fields {
		isStored := slices.ContainsFunc(changes, func(change facts.Change) bool { return stores(p, change, f) })
		switch {
		case isStored && !namesIt(f.text()):
			e.stored[f.id()] = true
		case f.input != nil && !namesIt(f.text()):
			return nil
		}
	}
	if len(e.stored) == 0 {
		return nil
	}
	if addressNamesIt && p.Shape != facts.Lines && p.Shape != facts.Table {
		r.findWatched(e, p, facts.Fields(p.source.After.Records(p.Part)[key]), c, namesIt)
	}
	return e
}

// isInAddress reports whether a value is a whole segment or parameter of an address.
func isInAddress(value, address string) bool {
	u := webtext.ParseURL(address)
	hasIt := func(p webtext.Pair) bool { return p.Value == value }
	return slices.Contains(segmentsOf(u.Path), value) || slices.ContainsFunc(webtext.ParseQuery(u.Query, ""), hasIt)
}

// stores reports whether a change shows the value of a field, under that field's name.
func stores(p *part, change facts.Change, f field) bool {
	if change.Kind != facts.Changed || f.source == "header" || f.inList {
		return false
	}
	if p.Shape == facts.Lines {
		return f.input != nil && hasWord(textOf(change.After), f.text()) && !hasWord(textOf(change.Before), f.text())
	}
	name := plainLetters(leafOf(change.Field))
	isSameName := name == plainLetters(lastName(f)) || p.Shape == facts.Table && strings.Contains(name, plainLetters(lastName(f)))
	return (isSameName || p.Shape == facts.Form && change.Field == f.name) && showsValue(change.After, f)
}

// lastName is the name of a field without what a framework puts around it, as in user[email].
func lastName(f field) string { return leafOf("$" + f.leaf) }

func plainLetters(name string) string { return notInName.ReplaceAllString(strings.ToLower(name), "") }

// showsValue reports whether a read's value is the one that a field sent. A box that is sent is ticked.
func showsValue(shown any, f field) bool {
	items, isList := shown.([]any)
	isOnlyItem := isList && len(items) == 1 && textOf(items[0]) == f.text()
	return textOf(shown) == f.text() || isOnlyItem || shown == true && f.source == "form"
}

// findWatched frees the fields that the record has too. Any change to them shows in the readback, since the call's
// address keeps it to this record. A field that names a record, or that the user does not see, could still turn the
// call to something else, and stays pinned.
func (r *run) findWatched(e *effect, p *part, record map[string]any, c *call, namesIt func(string) bool) {
	form := r.formOf(c)
	isCompared := func(name string) bool {
		_, has := record[name]
		return has && !slices.Contains(p.ignored, name)
	}
	shownValues := map[string]bool{}
	for _, f := range c.fields {
		shownValues[f.text()] = shownValues[f.text()] || form.shown[f.name] && f.text() != ""
	}
	for _, f := range c.fields {
		_, isInRecord := record[f.name]
		// The server's own stamps come back to it, and it checks them itself.
		isStamp := isInRecord && slices.Contains(r.stampsOf(p), f.name)
		isMirrored := isCompared(f.name) && showsValue(record[f.name], f)
		mayRedirect := namesIt(f.text()) || f.isNamedAsID() || f.source == "form" && !shownValues[f.text()] && !form.shown[f.name]
		if isStamp || isMirrored && !mayRedirect && f.source != "query" {
			e.watched[f.id()] = true
		}
	}
	for name := range form.shown {
		if p.Shape == facts.Form && isCompared(name) && !slices.ContainsFunc(c.fields, func(f field) bool { return f.name == name }) {
			e.watched["form."+name] = true
		}
	}
}

// stampsOf are the fields of a part that change whenever its record is saved.
func (r *run) stampsOf(p *part) (names []string) {
	for _, change := range p.Changes {
		if change.Kind == facts.Changed && r.isStamp(p, change) && !r.wasSent(change) {
			names = append(names, change.Field)
		}
	}
	return names
}

// savePattern fits a save whose effect the readbacks see. If isLoose, what it stores is left free too.
func (r *run) savePattern(c *call, e *effect, isLoose bool) *pattern {
	buttons := r.formOf(c).saveButtons(c)
	isButton := func(f field) bool { return f.source == "form" && buttons[f.name] != nil }
	p := r.patternOf(c, func(f field) bool {
		if e.stored[f.id()] {
			return isLoose
		}
		return e.watched[f.id()] || isButton(f)
	})
	for id := range e.watched {
		if !e.stored[id] {
			p.free = append(p.free, id)
		}
	}
	for name, values := range buttons {
		p.free = append(p.free, "form."+name)
		// Buttons that share a name differ in their values, and some of those may do something else.
		if sent := where(c.fields, func(f field) bool { return f.name == name }); len(sent) > 0 && r.formOf(c).sharesName(name) {
			p.pin(sent[0], "{ one_of = ["+strings.Join(quoteEach(values), ", ")+"] }")
		}
	}
	slices.Sort(p.free)
	p.free = slices.Compact(p.free)
	return p
}
