package draft

import (
	"errors"
	"slices"

	"onlooker/internal/evidence"
	"onlooker/internal/facts"
	"onlooker/internal/webtext"
)

// Recording is a session's history, with the bodies that it refers to.
type Recording struct {
	History *evidence.History
	Bodies  evidence.Bodies
}

// run is a recording, with all that has been worked out about it.
type run struct {
	Recording
	// origins are the application's. The first is that of its last page.
	origins []string
	// survey is nil for a plain recording.
	survey *facts.Survey
	// calls are the writes, and the GETs that may have acted, in the order sent.
	calls    []*call
	messages []*message
	inputs   *inputs
	hearsay  *hearsay
	// steps say, for each source of the survey, what changed between its readings and with which calls.
	steps map[*facts.Source][]step
	// varied has the fields that differed when the run was repeated, by call.placeOf.
	varied map[string]bool
	// sent has the values of the task's writes that do not vary, and sentAs each value as name=value.
	// named has every value, and the parts of their addresses too.
	sent, sentAs, named map[string]bool
	// entered are the values that the agent entered and the task carried.
	entered []string
	// began is the record of the task's first call or message.
	began uint64
	vars  *variables
	// inherited has, by value, the variables of the policy that a route is added to. No others are made then.
	inherited map[string]string
	names     names
	forms     map[*call]*form
}

// study reads a recording, and sorts its writes into the task's and the rest.
func study(recording Recording) (*run, error) {
	r := &run{Recording: recording, forms: map[*call]*form{}, varied: map[string]bool{}}
	r.findOrigins()
	if len(r.origins) == 0 {
		const remedy = "have the agent connect to $ONLOOKER_CDP_URL under onlooker run"
		return nil, errors.New("the recording has no request in it; " + remedy)
	}
	r.survey = facts.Surveyed(r.History, r.Bodies)
	r.inputs = findInputs(r.History)
	r.findCalls()
	r.findSignIns()
	r.findCarriedInput()
	r.findMessages()
	r.hearsay = r.listen()
	r.findSteps()
	r.assignRoles()
	return r, nil
}

// findOrigins takes the last page's origin, and any other of the same site that was written to.
func (r *run) findOrigins() {
	page := webtext.ParseURL(r.History.LastOrigin())
	if page.Origin == "" {
		return
	}
	r.origins = []string{page.Origin}
	for _, x := range r.History.Exchanges {
		mayWrite := x.ToServer() && (!evidence.IsSafe(x.Request.Method) || x.Type() == "websocket")
		if mayWrite && !slices.Contains(r.origins, x.URL.Origin) && webtext.SameSite(page.Host, x.URL.Host) {
			r.origins = append(r.origins, x.URL.Origin)
		}
	}
}

// reached reports whether a request of this session set out for the application.
func (r *run) reached(x *evidence.Exchange) bool {
	return x.ToServer() && !x.Inherited && slices.Contains(r.origins, x.URL.Origin)
}

// isLive tells a watched run from a HAR file, which cannot be read back.
func (r *run) isLive() bool {
	return len(r.History.Of(evidence.KindBrowser)) > 0 || r.History.Session.Proxied
}

// text is a body in UTF-8, or nil if it was not kept.
func (r *run) text(body *evidence.Body) []byte {
	data, missing := body.Load(r.Bodies)
	if missing != "" {
		return nil
	}
	return webtext.DecodeText(data, body.Type)
}

// sources are those of the survey. A plain recording has none.
func (r *run) sources() []*facts.Source {
	if r.survey == nil {
		return nil
	}
	return r.survey.Sources
}

// callsIn returns the calls that have one of some roles.
func (r *run) callsIn(roles ...role) []*call {
	return where(r.calls, func(c *call) bool { return slices.Contains(roles, c.role) })
}

func where[T any](items []T, keep func(T) bool) (kept []T) {
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// groupBy keeps the order of the items, and that in which the groups first appear.
func groupBy[T any](items []T, keyOf func(T) string) (groups [][]T) {
	place := map[string]int{}
	for _, item := range items {
		key := keyOf(item)
		if _, isKnown := place[key]; !isKnown {
			place[key], groups = len(groups), append(groups, nil)
		}
		groups[place[key]] = append(groups[place[key]], item)
	}
	return groups
}

func last[T any](items []T) T { return items[len(items)-1] }

// distinct keeps the first of each text.
func distinct(texts []string) []string {
	seen := map[string]bool{}
	return where(texts, func(text string) bool {
		isNew := !seen[text]
		seen[text] = true
		return isNew
	})
}
