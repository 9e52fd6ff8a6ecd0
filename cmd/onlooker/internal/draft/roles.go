package draft

import (
	"net/http"
	"regexp"
	"slices"
	"time"

	"onlooker/internal/evidence"
)

var (
	graphQLQuery = regexp.MustCompile(`^\s*(query\b|\{)`)
	signInPath   = regexp.MustCompile(`(?i)(log|sign)[-_]?(in|on|out)\b|/(sessions?|auth\w*|oauth2?|tokens?)(/|$)`)
	passwordName = regexp.MustCompile(`(?i)pass(word|wd)?\W*$|^(p|pw|pwd)$`)
	telemetry    = regexp.MustCompile(
		`(?i)\b(telemetry|analytics|beacon|metrics|track(ing)?|heartbeat|ping|presence|rum|poll(ing)?|keep-?alive)\b`)
	// chatter matches paths to which applications report by themselves. Unlike telemetry, these words
	// can also name an application's real records.
	chatter = regexp.MustCompile(`(?i)/(events?|logs?|stats|collect|seen|(page-?)?views?|visits?|activity|refresh|sync)/?$`)
)

// setAside marks the writes that sign in or only read, and returns those that could be the task's.
func (r *run) setAside() (candidates []*write) {
	for _, w := range r.writes {
		has := func(test func(field) bool) bool { return slices.ContainsFunc(w.fields, test) }
		signedIn := slices.ContainsFunc(r.writes, func(other *write) bool { return other.role == signIn && other.accepted() })
		begun := signedIn || slices.ContainsFunc(candidates, r.carries)
		sendsPassword := has(func(f field) bool { return evidence.IsTag(f.text) && passwordName.MatchString(f.name) })
		switch {
		case has(field.isGraphQLQuery):
			w.role = query
		case signInPath.MatchString(w.URL.Path), !begun && sendsPassword:
			w.role = signIn
			// Forget that the user's name was typed. Later writes may carry it without being the task's.
			r.typed = slices.DeleteFunc(r.typed, func(value string) bool {
				return has(func(f field) bool { return f.text == value })
			})
		case w.accepted() && w.Type() != "ping" && !telemetry.MatchString(w.URL.Path):
			candidates = append(candidates, w)
		}
	}
	return candidates
}

func (r *run) assignRoles() {
	candidates := r.setAside()
	// Previews, drafts and reports carry what was typed too. Of the likeliest writes, the last is the one that counted.
	likelihood := func(w *write) int {
		return 4*btoi(!chatter.MatchString(w.URL.Path)) + btoi(r.followsClick(w))*(1+btoi(isOneOff(w, r.writes)))
	}
	for _, value := range r.typed {
		var best *write
		for _, w := range candidates {
			carriesValue := slices.ContainsFunc(w.fields, func(f field) bool { return r.carried(f) == value })
			if carriesValue && (best == nil || likelihood(w) >= likelihood(best)) {
				best = w
			}
		}
		if best != nil {
			best.role = task
		}
	}
	for _, w := range candidates {
		deliberate := r.followsClick(w) && isOneOff(w, r.writes) && !chatter.MatchString(w.URL.Path)
		isTaskOfSameClick := func(other *write) bool { return other.role == task && other.Action == w.Action }
		if deliberate && !r.carries(w) && !slices.ContainsFunc(candidates, isTaskOfSameClick) {
			w.role = task
		}
	}
	if len(r.tasks()) > 0 {
		return
	}
	// With nothing else to go by, it is the last write that happened once, or else that a click caused.
	for _, test := range []func(*write) bool{func(w *write) bool { return isOneOff(w, r.writes) }, r.followsClick} {
		for _, w := range slices.Backward(candidates) {
			if test(w) && (w.Action == 0 || !r.followsNavigation(w)) {
				w.role = task
				return
			}
		}
	}
}

// promoteCreators counts a write as the task's if it made the record that the task went on to use.
func (r *run) promoteCreators() {
	for _, c := range slices.Backward(r.captures) {
		mayBeCreator := c.by.role == background && isOneOff(c.by, r.writes) && !oneUseName.MatchString(c.from)
		usesID := func(w *write) bool { return w.Sent > c.by.Answered && w.mentions(c.value) }
		if mayBeCreator && slices.ContainsFunc(r.tasks(), usesID) {
			c.by.role = task
		}
	}
}

// autosaved reports whether a write overwrote a record with nothing but typing to set it off. How many
// of those there are depends on timing.
func (r *run) autosaved(w *write) bool {
	action := r.history.At(w.Action)
	overwrites := w.Request.Method == http.MethodPut || w.Request.Method == http.MethodPatch || !isOneOff(w, r.writes)
	return action != nil && action.Action.Kind == evidence.ActionType && overwrites
}

func (r *run) followsClick(w *write) bool {
	const promptly = 3 * time.Second
	action := r.history.At(w.Action)
	if action == nil || r.followsNavigation(w) || r.autosaved(w) {
		return false
	}
	if r.history.At(w.Sent).Time.Sub(action.Time) > promptly {
		return false
	}
	// What a new page sends by itself is not the doing of the click that led to it.
	return !slices.ContainsFunc(r.history.Of(evidence.KindNavigation), func(n *evidence.Record) bool {
		loadsPage := n.Navigation.Request != "" && n.Navigation.Frame == ""
		return loadsPage && n.N > action.N && n.N < w.Sent
	})
}

func (r *run) followsNavigation(w *write) bool {
	action := r.history.At(w.Action)
	return action != nil && action.Action.Kind == evidence.ActionNavigate
}

// isOneOff reports whether no other write looks like this one. What an application does by itself, it does again and again.
func isOneOff(w *write, all []*write) bool {
	return !slices.ContainsFunc(all, func(other *write) bool {
		return other != w && sameRoute(w, other) && distinguishing(w, []*write{other}) == nil
	})
}

func sameRoute(a, b *write) bool {
	return a.Request.Method == b.Request.Method && a.URL.Origin == b.URL.Origin && a.URL.Path == b.URL.Path
}

func (r *run) tasks() []*write {
	return slices.DeleteFunc(slices.Clone(r.writes), func(w *write) bool { return w.role != task })
}

// distinguishing returns the field that best tells a write from others, or nil if none does.
func distinguishing(w *write, others []*write) *field {
	var best *field
	score := func(f *field) int {
		lacking := !slices.ContainsFunc(others, func(other *write) bool { return other.field(f.key) != nil })
		return 2*btoi(f.commands()) + btoi(lacking)
	}
	for i := range w.fields {
		f := &w.fields[i]
		shared := slices.ContainsFunc(others, func(other *write) bool {
			return other.field(f.key) != nil && other.field(f.key).text == f.text
		})
		usable := !shared && !f.volatile() && f.short()
		telling := f.commands() || f.names() || score(f) > 0
		isBetter := best == nil || score(f) > score(best)
		if usable && telling && isBetter {
			best = f
		}
	}
	return best
}

func (w *write) field(key string) *field {
	if i := slices.IndexFunc(w.fields, func(f field) bool { return f.key == key }); i >= 0 {
		return &w.fields[i]
	}
	return nil
}

func btoi(b bool) int {
	if b {
		return 1
	}
	return 0
}
