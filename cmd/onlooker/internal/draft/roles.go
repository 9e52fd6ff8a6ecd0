package draft

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"onlooker/internal/evidence"
	"onlooker/internal/protocol"
	"onlooker/internal/webtext"
)

// role is what a call was for.
type role int

const (
	// unneeded is a write that the server refused, or a GET that is not shown to act.
	unneeded role = iota
	// task is a call that a correct run must make.
	task
	// own is what the page sends by itself.
	own
	signIn
	// query is a GraphQL query, which only reads.
	query
	// lookup is a search that is sent as a write.
	lookup
	// scratch is a write to a record that is gone again by the end, such as an editor's draft.
	scratch
)

// assignRoles takes each write for the task's, unless something shows that it is not.
func (r *run) assignRoles() {
	for _, c := range r.calls {
		if c.role != signIn {
			c.role = r.firstRole(c)
		}
	}
	var setAside []*call
	for _, kind := range groupBy(r.callsIn(task), r.kindsOf(r.callsIn(task))) {
		setAside = append(setAside, r.setOwnAside(kind)...)
	}
	r.findLookups()
	r.findScratch()
	if r.hasTask() {
		return
	}
	// What differs from the page's own writes is all that is left to be the task.
	for _, c := range setAside {
		c.role = task
	}
	// Failing that, the write that had the password is. Deleting an account, say, asks for one too.
	if signIns := r.callsIn(signIn); len(signIns) > 0 && !r.hasTask() {
		last(signIns).role = task
	}
}

func (r *run) hasTask() bool {
	return r.taskBegan() != evidence.Forever
}

func (r *run) firstRole(c *call) role {
	switch {
	case isQuery(c):
		return query
	case c.Status()/100 == 4, protocol.AsksForFullQuery(c.reply):
		return unneeded
	case c.method() == http.MethodGet && !c.changedState && !isLinkThatActs(c):
		return unneeded
	}
	return task
}

func isQuery(c *call) bool {
	g := protocol.ParseGraphQL(c.sent)
	return g != nil && !g.Mutates && !g.Unclear
}

// taskBegan is the record of the task's first call or message.
func (r *run) taskBegan() uint64 {
	began := uint64(evidence.Forever)
	if tasks := r.callsIn(task); len(tasks) > 0 {
		began = tasks[0].Sent
	}
	if messages := r.taskMessages(); len(messages) > 0 {
		began = min(began, messages[0].N)
	}
	return began
}

// isLinkThatActs recognises a link that was answered by sending the browser elsewhere. It leaves out a page that
// has only moved or lies behind a sign-in, and signing out.
func isLinkThatActs(c *call) bool {
	if c.Status() != http.StatusFound && c.Status() != http.StatusSeeOther {
		return false
	}
	leadsOnToItself := strings.Contains(webtext.Unescape(c.location()), strings.TrimSuffix(webtext.Unescape(c.URL.Target()), "/"))
	signsOut := slices.ContainsFunc(c.Response.Header.SetCookies(), func(cookie webtext.Pair) bool {
		return strings.Trim(cookie.Value, `"`) == "" || cookie.Value == "deleted"
	})
	return !leadsOnToItself && !signsOut
}

func (c *call) location() string {
	if c.Response == nil {
		return ""
	}
	return c.Response.Header.Get("Location")
}

// kindsOf returns what tells one operation from another among some calls: the address, the names of the fields,
// and each value that may name an operation or a record. A PUT replaces what is at its address, so what lies deeper
// in its body does not count.
func (r *run) kindsOf(calls []*call) func(*call) string {
	takesInput := map[string]bool{}
	for _, c := range calls {
		for _, f := range c.fields {
			takesInput[c.placeOf(f)] = takesInput[c.placeOf(f)] || f.input != nil
		}
	}
	return func(c *call) string {
		parts := []string{c.route()}
		for _, f := range c.fields {
			switch {
			case isDeepInPut(c, f):
				parts = append(parts, f.member)
			case takesInput[c.placeOf(f)], r.varies(c, f), isMeasure(f):
				parts = append(parts, f.id())
			default:
				parts = append(parts, f.id()+"="+f.text())
			}
		}
		return strings.Join(slices.Compact(parts), "\n")
	}
}

var (
	number        = regexp.MustCompile(`^-?\d+(\.\d+)?$`)
	operationName = regexp.MustCompile(`(?i)^(a|op|opcode|do|fn|cmd|call|type|kind|mode)$|action|operation|method|command`)
)

// isMeasure reports whether a field is a number, or the address of a page, that only says how much or where.
// The page's own writes may differ in those and still do the same.
func isMeasure(f field) bool {
	isPage := strings.HasPrefix(f.text(), "/") || webtext.ParseURL(f.text()).IsWeb()
	isNamedSo := f.isNamedAsID() || operationName.MatchString(f.leaf)
	maySteer := isNamedSo || f.inList || f.source == "header"
	isAmount := number.MatchString(f.text())
	return (isPage || isAmount) && !maySteer
}

func isDeepInPut(c *call, f field) bool { return c.method() == http.MethodPut && f.name != f.member }

// setOwnAside finds the calls of one kind that the page sent by itself. It returns those among them that did
// follow an input, and are not plainly the same as one that did not.
func (r *run) setOwnAside(kind []*call) (doubtful []*call) {
	if slices.ContainsFunc(kind, (*call).carriesInput) {
		return nil
	}
	unprompted := r.unprompted(kind)
	isOneOffThatStored := len(kind) == 1 && kind[0].changedState
	if len(unprompted) == 0 || isOneOffThatStored {
		return nil
	}
	for _, c := range unprompted {
		c.role = own
	}
	differing := differingFields(unprompted)
	usual := r.pinnedValues(unprompted[0], differing)
	storesByItself := slices.ContainsFunc(unprompted, func(c *call) bool { return c.changedState })
	alwaysFollowsInput := !slices.ContainsFunc(kind, func(c *call) bool { return c.cause == nil || c.Type() == "ping" })
	for _, c := range kind {
		isDocument := c.method() == http.MethodPut
		storesMore := c.changedState && !storesByItself && !isDocument
		isDeliberate := storesMore || c.isCausedBy(evidence.ActionDrag)
		if !isDeliberate && r.pinnedValues(c, differing) == usual {
			c.role = own
		}
		hasOtherContent := isDocument && c.cause != nil && len(differingFields([]*call{unprompted[0], c})) > 0
		if hasOtherContent || alwaysFollowsInput {
			doubtful = append(doubtful, c)
		}
	}
	return doubtful
}

// unprompted returns the calls of one kind that no input accounts for: a beacon, one that came with no input before
// it on its page, and one that came again although the agent had done nothing more.
func (r *run) unprompted(kind []*call) (calls []*call) {
	if !r.inputs.wereWatched && !r.isPeriodic(kind) {
		return where(kind, func(c *call) bool { return c.Type() == "ping" })
	}
	for i, c := range kind {
		isBeacon := c.Type() == "ping" && !c.changedState
		isUnprompted := c.cause == nil || isBeacon || r.cameAgain(kind[:i+1])
		if submitsForm := c.Type() == "document"; isUnprompted && !submitsForm {
			calls = append(calls, c)
		}
	}
	return calls
}

// cameAgain reports whether the last of some calls repeats the one before after a long pause, or the two before
// after short ones. A second try after a failure is no such thing, and nor is the next step of a job.
func (r *run) cameAgain(calls []*call) bool {
	const longPause, shortPause = time.Second, 100 * time.Millisecond
	followsAfter := func(i int, pause time.Duration) bool {
		if i < 1 {
			return false
		}
		before, c := calls[i-1], calls[i]
		isRepeat := before.cause == c.cause && !before.wasRefused()
		return isRepeat && r.between(before.Answered, c.Sent) >= pause
	}
	end := len(calls) - 1
	isStep := calls[end].changedState && calls[end].method() != http.MethodPut
	keepsComing := followsAfter(end, shortPause) && followsAfter(end-1, shortPause)
	return !isStep && (keepsComing || followsAfter(end, longPause))
}

// isPeriodic reports whether some calls came by a timer. Without actions, nothing else shows that the page sent them.
func (r *run) isPeriodic(kind []*call) bool {
	const fewest = 3
	if len(kind) < fewest {
		return false
	}
	var gaps []time.Duration
	for i := 1; i < len(kind); i++ {
		gaps = append(gaps, r.between(kind[i-1].Sent, kind[i].Sent))
	}
	shortest := slices.Min(gaps)
	return shortest >= time.Second && slices.Max(gaps)-shortest < shortest/10
}

// between is the time from one record to another, or 0 if either is missing.
func (r *run) between(from, to uint64) time.Duration {
	a, b := r.History.At(from), r.History.At(to)
	if a == nil || b == nil {
		return 0
	}
	return b.Time.Sub(a.Time)
}

// differingFields returns the fields that are not the same in all of some calls.
func differingFields(calls []*call) map[string]bool {
	differing, seen, first := map[string]bool{}, map[string]int{}, map[string]string{}
	for _, c := range calls {
		for _, f := range c.fields {
			seen[f.id()]++
			if seen[f.id()] == 1 {
				first[f.id()] = f.text()
			} else if first[f.id()] != f.text() {
				differing[f.id()] = true
			}
		}
	}
	for id, count := range seen {
		if count < len(calls) {
			differing[id] = true
		}
	}
	return differing
}

// pinnedValues sums up the values in which a call must agree with others of its kind.
func (r *run) pinnedValues(c *call, differing map[string]bool) string {
	var values []string
	for _, f := range c.fields {
		if !differing[f.id()] && !r.varies(c, f) && !isDeepInPut(c, f) {
			values = append(values, f.text())
		}
	}
	return strings.Join(values, "\n")
}

// findLookups marks the searches. A search is answered with a list of records that were there before, one of
// which the task goes on to use.
func (r *run) findLookups() {
	usedAt := map[string]uint64{}
	for _, c := range r.callsIn(task) {
		for _, segment := range c.segments() {
			usedAt[segment] = c.Sent
		}
		for _, f := range c.fields {
			usedAt[f.text()] = c.Sent
		}
	}
	for _, c := range r.callsIn(task) {
		mayOnlyAsk := c.method() == http.MethodPost && c.Status() == http.StatusOK && !c.changedState
		typed := where(c.fields, func(f field) bool { return f.input != nil })
		if !mayOnlyAsk || len(typed) == 0 {
			continue
		}
		listed := where(jsonFields(c.reply), func(f field) bool { return f.inList })
		answers := func(test func(found, typed string) bool) bool {
			return slices.ContainsFunc(listed, func(f field) bool { return test(f.text(), typed[0].input.text) })
		}
		matchesInPart := answers(isProperPart) && !answers(strings.EqualFold)
		leadsToTask := slices.ContainsFunc(listed, func(f field) bool {
			wasThere := matchesInPart || !r.hearsay.isNew(f.text(), c.Sent) && len(f.text()) >= shortestDistinctive
			return f.isNamedAsID() && usedAt[f.text()] > c.Answered && wasThere
		})
		storesText := answers(strings.EqualFold) && r.hearsay.isNew(typed[0].input.text, c.Sent)
		if leadsToTask && !storesText {
			c.role = lookup
		}
	}
}

func isProperPart(found, typed string) bool {
	return len(found) > len(typed) && strings.Contains(strings.ToLower(found), strings.ToLower(typed))
}
