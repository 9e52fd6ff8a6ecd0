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
		if !c.changed(p.source) {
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
	key := ""
	if p.Key != "" {
		key = changes[0].Record
	}
	namesIt := func(text string) bool { return text != "" && (text == key || isInAddress(text, p.source.URL)) }
	isItsID := func(text string) bool { return namesIt(text) && r.vars.declaredAs(text) != nil }
	addressHasID := slices.ContainsFunc(c.segments(), isItsID)
	bodyHasID := slices.ContainsFunc(c.fields, func(f field) bool { return isItsID(f.text()) })
	// A record that is one of a kind, such as a profile, is written where it is read, or read by a query.
	isOneOfAKind := p.Key == "" && (isSameAddress(c, p.source) || p.source.Send != nil)
	isAboutRecord := addressHasID || bodyHasID || isOneOfAKind
	if !isAboutRecord || !mayBeEdit(p, c) {
		return nil
	}
	e := &effect{stored: map[string]bool{}, watched: map[string]bool{}}
	for _, f := range c.fields {
		isStored := slices.ContainsFunc(changes, func(change facts.Change) bool { return stores(p, change, c, f) })
		switch {
		case namesIt(f.text()):
		case isStored:
			e.stored[f.id()] = true
		case f.input != nil:
			return nil
		}
	}
	if len(e.stored) == 0 {
		return nil
	}
	if showsFields := p.Shape != facts.Lines && p.Shape != facts.Table; showsFields && addressHasID {
		r.findWatched(e, p, facts.Fields(p.source.After.Records(p.Part)[key]), c, namesIt)
	}
	return e
}

func isSameAddress(c *call, source *facts.Source) bool {
	u := webtext.ParseURL(source.URL)
	return slices.Equal(segmentsOf(u.Path), c.segments()) && u.Query == "" || facts.Address(c.Request.URL) == source.URL
}

// mayBeEdit is false for a call that makes a record. Plain text does not show whether a value took another's place
// or is only the latest of many, so there the method must say.
func mayBeEdit(p *part, c *call) bool {
	if p.Shape == facts.Lines {
		return c.overwrites()
	}
	return c.Status() != http.StatusCreated && c.method() != http.MethodGet
}

// isInAddress reports whether a value is a whole segment or parameter of an address.
func isInAddress(value, address string) bool {
	u := webtext.ParseURL(address)
	hasIt := func(p webtext.Pair) bool { return p.Value == value }
	return slices.Contains(segmentsOf(u.Path), value) || slices.ContainsFunc(webtext.ParseQuery(u.Query, ""), hasIt)
}

// stores reports whether a change shows the value of a field, under that field's name.
func stores(p *part, change facts.Change, c *call, f field) bool {
	if change.Kind != facts.Changed || f.source == "header" || f.inList {
		return false
	}
	if p.Shape == facts.Lines {
		return f.input != nil && hasWord(textOf(change.After), f.text()) && !hasWord(textOf(change.Before), f.text())
	}
	// A POST below a record, whose value shows inside another member, has added something: its last comment, say.
	isElsewhere := p.source.Send == nil && !c.overwrites() && !isSameAddress(c, p.source)
	if isElsewhere && strings.HasPrefix(change.Field, "$") && change.Field != f.name {
		return false
	}
	shownAs, sentAs := plainLetters(leafOf(change.Field)), plainLetters(lastName(f))
	isItsColumn := p.Shape == facts.Table && strings.HasPrefix(shownAs, sentAs)
	isSameName := shownAs == sentAs || change.Field == f.name || isItsColumn
	return isSameName && showsValue(change.After, f)
}

// lastName is the name of a field without what a framework puts around it, as in user[email].
func lastName(f field) string { return leafOf("$" + f.leaf) }

func plainLetters(name string) string { return notInName.ReplaceAllString(strings.ToLower(name), "") }

// showsValue reports whether a read's value is the one that a field sent. A box that is sent is ticked.
func showsValue(shown any, f field) bool {
	items, isList := shown.([]any)
	isOnlyItem := isList && len(items) == 1 && textOf(items[0]) == f.text()
	isTicked := shown == true && f.source == "form"
	return textOf(shown) == f.text() || isOnlyItem || isTicked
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
		isHidden := f.source == "form" && !shownValues[f.text()] && !form.shown[f.name]
		namesRecord := namesIt(f.text()) || f.isNamedAsID()
		maySteer := isHidden || namesRecord || f.source == "query"
		if isStamp || isMirrored && !maySteer {
			e.watched[f.id()] = true
		}
	}
	for name := range form.shown {
		isIt := func(f field) bool { return f.name == name || f.source == "form" && f.leaf == name }
		wasSent := slices.ContainsFunc(c.fields, isIt)
		if p.Shape == facts.Form && isCompared(name) && !wasSent {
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
	isWayBack := func(f field) bool {
		return c.Type() == "document" && f.source == "query" && c.IsWayBack(webtext.Pair{Name: f.name, Value: f.text()})
	}
	p := r.patternOf(c, func(f field) bool {
		if e.stored[f.id()] {
			return isLoose
		}
		return e.watched[f.id()] || isButton(f) || isWayBack(f)
	})
	for _, f := range where(c.fields, isWayBack) {
		p.free = slices.DeleteFunc(p.free, func(id string) bool { return id == f.id() })
	}
	if c.Type() == "document" { // a form that was reached through a search passes the search on
		p.free = append(p.free, "way-back")
	}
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
