package draft

import (
	"encoding/json"
	"slices"
	"strings"

	"onlooker/internal/evidence"
)

// form is what the page showed of the form that sent a call.
type form struct {
	// shown has the names of the fields that a user can fill in.
	shown   map[string]bool
	buttons []button
}

type button struct{ name, value, label string }

// formOf reads the last state of the call's tab before it was sent. It takes the page for one form.
func (r *run) formOf(c *call) *form {
	if r.forms[c] != nil {
		return r.forms[c]
	}
	f := &form{shown: map[string]bool{}}
	r.forms[c] = f
	states := where(r.History.Of(evidence.KindState), func(s *evidence.Record) bool {
		return s.N < c.Sent && s.State.Tab == c.Tab()
	})
	var nodes []evidence.Node
	if len(states) == 0 || json.Unmarshal(r.text(last(states).State.DOM), &nodes) != nil {
		return f
	}
	for i, n := range nodes {
		name, kind := n.Attributes["name"], strings.ToLower(n.Attributes["type"])
		switch {
		case name == "":
		case n.Element == "input" && kind == "submit":
			f.buttons = append(f.buttons, button{name, n.Attributes["value"], n.Attributes["value"]})
		case n.Element == "button" && (kind == "" || kind == "submit"):
			f.buttons = append(f.buttons, button{name, n.Attributes["value"], textUnder(nodes[i:])})
		case slices.Contains([]string{"input", "select", "textarea"}, n.Element) && kind != "hidden":
			f.shown[name] = true
		}
	}
	return f
}

// textUnder is the text of the first of some nodes.
func textUnder(nodes []evidence.Node) string {
	var words []string
	for _, n := range nodes[1:] {
		if n.Depth <= nodes[0].Depth {
			break
		}
		words = append(words, strings.Fields(n.Text)...)
	}
	return strings.Join(words, " ")
}

// whereNext are the words with which a button's label says only where the browser goes afterwards.
var whereNext = strings.Fields(
	"and & + , then add another continue editing edit close stay exit back go return to list view changes")

// saveButtons returns the values, by name, of the button that sent a call and of those that do the same, such as
// "Save and continue editing" beside "Save". A label with any other word, as in "Save and send", may do more.
func (f *form) saveButtons(c *call) map[string][]string {
	core := func(label string) string {
		words := strings.Fields(strings.ToLower(label))
		for len(words) > 1 && slices.Contains(whereNext, last(words)) {
			words = words[:len(words)-1]
		}
		return strings.Join(words, " ")
	}
	pressed := ""
	if c.isCausedBy(evidence.ActionClick) {
		pressed = c.cause.Action.Target
	}
	for _, b := range f.buttons {
		if slices.ContainsFunc(c.fields, func(sent field) bool { return sent.name == b.name && sent.text() == b.value }) {
			pressed = b.label
		}
	}
	alike := map[string][]string{}
	for _, b := range f.buttons {
		if pressed != "" && core(b.label) == core(pressed) {
			alike[b.name] = append(alike[b.name], b.value)
		}
	}
	for name := range alike {
		isSent := slices.ContainsFunc(c.fields, func(sent field) bool { return sent.name == name })
		if f.sharesName(name) && !isSent {
			delete(alike, name)
		}
	}
	return alike
}

func (f *form) sharesName(name string) bool {
	same := where(f.buttons, func(b button) bool { return b.name == name })
	return slices.ContainsFunc(same, func(b button) bool { return b.value != same[0].value })
}
