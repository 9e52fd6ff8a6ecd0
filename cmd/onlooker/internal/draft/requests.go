package draft

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
)

// duty is a request that a correct run must send, with the calls of the good run that it stands for.
type duty struct {
	name  string
	calls []*call
	// exact fits the last of the calls.
	exact *pattern
	// loose is set if the request may also be sent with other values, as when a typo is saved and mended.
	loose *pattern
	// isRead means that a readback sees its whole effect. Without that, a loose one must be the last of its kind.
	isRead bool
	// mayRepeat means that the page sends it after each save.
	mayRepeat bool
	after     *duty
}

func (d *duty) final() *call { return last(d.calls) }

// findDuties sorts the task's calls into the requests that a policy asks for.
func (r *run) findDuties(shown *showing) (duties []*duty) {
	tasks := where(r.callsIn(task), func(c *call) bool { return !c.wasRefused() })
	onRoute := map[string]int{}
	for _, c := range r.calls {
		onRoute[c.route()]++
	}
	var pinned []*call
	for _, calls := range groupBy(tasks, (*call).route) {
		read, rest := r.readDuties(calls, shown)
		duties = append(duties, read...)
		if autosave := r.autosaveDuty(rest, onRoute); autosave != nil {
			duties = append(duties, autosave)
		} else {
			pinned = append(pinned, rest...)
		}
	}
	patterns := map[*call]*pattern{}
	sameRequest := func(c *call) string {
		patterns[c] = r.patternOf(c, nothing)
		return fmt.Sprint(patterns[c].lines(), c.Status())
	}
	for _, calls := range groupBy(pinned, sameRequest) {
		duties = append(duties, &duty{calls: calls, exact: patterns[last(calls)]})
	}
	slices.SortStableFunc(duties, func(a, b *duty) int { return int(a.calls[0].Sent) - int(b.calls[0].Sent) })
	for _, d := range duties {
		d.name = r.names.take("request.", r.verbOf(d.final()), "save")
	}
	markFollowers(duties)
	r.keepOrder(duties)
	return duties
}

// readDuties takes, from the calls on one route, those whose whole effect a readback sees.
func (r *run) readDuties(calls []*call, shown *showing) (duties []*duty, rest []*call) {
	rest = slices.Clone(calls)
	for _, c := range slices.Backward(calls) {
		effect := shown.effects[c]
		if effect == nil || !slices.Contains(rest, c) {
			continue
		}
		d := &duty{isRead: true, exact: r.savePattern(c, effect, false), loose: r.savePattern(c, effect, true)}
		isSameSave := func(other *call) bool {
			p := r.savePattern(other, effect, true)
			hasOtherField := slices.ContainsFunc(p.free, func(id string) bool { return !slices.Contains(d.loose.free, id) })
			return other.Sent <= c.Sent && p.identity() == d.loose.identity() && !hasOtherField
		}
		d.calls = where(rest, isSameSave)
		duties, rest = append(duties, d), slices.DeleteFunc(rest, isSameSave)
	}
	return duties, rest
}

// autosaveDuty takes the calls on one route if each overwrites the one before, and timing decides how many there are.
// Only the last then counts. The route must have no other use, since last goes by the route.
func (r *run) autosaveDuty(all []*call, onRoute map[string]int) *duty {
	if len(all) == 0 || len(all) != onRoute[all[0].route()] || len(groupBy(all, r.kindsOf(all))) > 1 {
		return nil
	}
	final, differing := last(all), differingFields(all)
	overwrites := final.overwrites() || growsByTyping(all)
	if !overwrites || !slices.ContainsFunc(all, r.isSetOffByTyping) {
		return nil
	}
	// A number that counts up beside the text is its revision. Anything else that differs may name another record.
	isRevision := func(f field) bool { return differing[f.id()] && revisionName.MatchString(f.leaf) }
	isFree := func(f field) bool { return f.input != nil && !f.isNamedAsID() || isRevision(f) }
	if slices.ContainsFunc(final.fields, func(f field) bool { return differing[f.id()] && !isFree(f) && !r.varies(final, f) }) {
		return nil
	}
	return &duty{calls: all, exact: r.patternOf(final, isRevision), loose: r.patternOf(final, isFree)}
}

var revisionName = regexp.MustCompile(`(?i)(^|[\W_])(rev|revision|version|seq|etag)$|[a-z](?-i:Version|Revision)$`)

func (r *run) isSetOffByTyping(c *call) bool {
	isStillTyping := slices.ContainsFunc(c.fields, func(f field) bool { return f.input != nil && f.input.N > c.Sent })
	return isStillTyping || c.isCausedBy(evidence.ActionType)
}

// growsByTyping reports whether each of several calls sent the start of what the last one sent.
func growsByTyping(calls []*call) bool {
	final := last(calls)
	at := slices.IndexFunc(final.fields, func(f field) bool { return f.input != nil })
	return len(calls) > 1 && at >= 0 && !slices.ContainsFunc(calls[:len(calls)-1], func(c *call) bool {
		return at >= len(c.fields) || !isProperPart(final.fields[at].text(), c.fields[at].text())
	})
}

// markFollowers finds what the page sends after a save that may be repeated, such as the taking of a checkpoint.
func markFollowers(duties []*duty) {
	savedAt := map[*evidence.Record]uint64{}
	for _, d := range duties {
		if c := d.final(); d.isRead && c.cause != nil {
			savedAt[c.cause] = c.Answered
		}
	}
	for _, d := range duties {
		d.mayRepeat = d.loose == nil && slices.ContainsFunc(d.calls, func(c *call) bool {
			answered, followsSave := savedAt[c.cause]
			return followsSave && c.Sent > answered && !c.carriesInput()
		})
	}
}

// keepOrder makes a request wait for the one before it that was about the same record, as publishing waits for saving.
func (r *run) keepOrder(duties []*duty) {
	latest := map[string]*duty{}
	for _, d := range duties {
		first := d.calls[0]
		subjects := []string{first.URL.Origin + first.path}
		for _, segment := range first.segments() {
			if v := r.vars.byValue[segment]; v != nil && v.isID {
				subjects = append(subjects, v.reference())
			}
		}
		for _, subject := range subjects {
			earlier := latest[subject]
			isCounted := d.loose == nil && !d.mayRepeat
			hasEarlier := earlier != nil && earlier != d
			if hasEarlier && isCounted && earlier.isOverBy(first) {
				d.after = earlier
			}
			latest[subject] = d
		}
	}
}

// isOverBy reports whether the agent went on to a call only when this duty was done. Two requests that one click
// sets off may come in either order.
func (d *duty) isOverBy(c *call) bool {
	final := d.final()
	wasAnswered := final.Answered != 0 && final.Answered < c.Sent
	sharesCause := c.cause != nil && c.cause == final.cause
	return !d.mayRepeat && wasAnswered && !sharesCause
}

// verbOf names a check after the button that set it off, or else after what it did.
func (r *run) verbOf(c *call) string {
	const mostWords = 2
	switch {
	case c.method() == http.MethodDelete:
		return "delete"
	case c.isCausedBy(evidence.ActionClick) && len(strings.Fields(c.cause.Action.Target)) <= mostWords:
		return c.cause.Action.Target
	case c.Status() == http.StatusCreated:
		return "create"
	}
	return "save"
}

// requestCheck writes a duty's check, without its captures.
func (r *run) requestCheck(d *duty) table {
	c := d.final()
	lines := append(d.exact.lines(), fmt.Sprint("status = ", c.Status()))
	if c.Response == nil {
		lines = d.exact.lines()
	}
	if !d.isRead {
		lines = append(lines, r.answerKeys(c)...)
	}
	var how string
	switch {
	case d.isRead:
		how = "The server accepts it with the final values."
	case d.loose != nil:
		how, lines = "The page saves as one types, and the last save has the final values.", append(lines, "last = true")
	case d.mayRepeat:
		how = "The page sends it after each save."
	default:
		how = "It is accepted " + times(len(d.calls)) + ", with just these values."
		lines = append(lines, fmt.Sprint("count = ", len(d.calls)))
	}
	if d.after != nil {
		lines = append(lines, fmt.Sprintf("after = %q", d.after.name))
	}
	return table{comment: describeCause(c.cause) + " " + how, name: d.name, lines: lines}
}

func describeCause(cause *evidence.Record) string {
	if cause == nil || evidence.HasTag(cause.Action.Describe()) {
		return "A write of the task."
	}
	return "Sent when the agent " + cause.Action.Describe() + "."
}

// answerKeys pin how the server said that it had done the work: where it sent the browser, and the flags in its answer.
func (r *run) answerKeys(c *call) (lines []string) {
	if c.wasRedirected() && c.location() != "" {
		return []string{"response.header.location = " + r.locationMatcher(c)}
	}
	const deepest, mostFlags = 3, 6
	for _, f := range jsonFields(c.reply) {
		if isFlag(c, f) && strings.Count(f.name, ".") <= deepest && len(lines) < mostFlags {
			lines = append(lines, "response."+f.key()+" = "+r.withoutVariables().exactly(f.value, ""))
		}
	}
	text := string(r.text(c.ResponseBody()))
	if word := strings.TrimSpace(text); c.reply == nil && plainWord.MatchString(word) {
		lines = append(lines, `response.body = { matches = '^\s*`+word+`\s*$' }`)
	}
	return lines
}

var (
	plainWord   = regexp.MustCompile(`^[A-Za-z_ ]{1,20}$`)
	outcomeName = regexp.MustCompile(`(?i)status|state|result|code|error|fail|success|^ok$|__typename|affected|updated|deleted`)
)

// isFlag reports whether a value of an answer may say how the call went: any true or false, and a word, a small
// number or an empty list under a name such as status or errors.
func isFlag(c *call, f field) bool {
	_, isBoolean := f.value.(bool)
	isPlain := plainWord.MatchString(f.text()) || slices.Contains([]string{"0", "1", "200", "[]"}, f.text())
	isOnlyAWord := f.name == "$" && c.reply != nil && !hasDigit.MatchString(f.text())
	isOutcome := isPlain && (isOnlyAWord || outcomeName.MatchString(f.leaf))
	return !f.inList && (isBoolean || isOutcome)
}

// locationMatcher pins where a redirect led, but for the ids that the call made.
func (r *run) locationMatcher(c *call) string {
	location, prefix := c.location(), ""
	u := webtext.ParseURL(location)
	if i := slices.Index(r.origins, u.Origin); i >= 0 && strings.HasPrefix(location, u.Origin) {
		location, prefix = location[len(u.Origin):], r.originReference(i)
	}
	const anyID = `[^/?&#]+`
	var plain, expression string
	place, isExact := "", true
	for _, part := range locationPart.FindAllString(location, -1) {
		v := r.idInPath(part, place)
		isKept := v != nil && v.isKnownInPolicy() && r.vars.madeBy(part) != c
		switch {
		case isKept && v.isID:
			plain, expression = plain+v.reference(), expression+v.reference()
		case v != nil && v.capture != nil, len(r.steadyPieces(part)) > 1, looksRandom(part) && r.hearsay.isNew(part, c.Sent):
			expression, isExact = expression+anyID, false
		default:
			plain, expression = plain+inString(part), expression+inString(regexp.QuoteMeta(part))
		}
		if len(part) > 1 {
			place = part
		}
	}
	if isExact {
		return `"` + prefix + plain + `"`
	}
	return `{ matches = "^` + prefix + expression + `$" }`
}

var locationPart = regexp.MustCompile(`[^/?&=#.]+|.`)

// otherRecordsCheck keeps a link that acts from being followed for other records too. [writes] does not see a GET.
func (r *run) otherRecordsCheck(duties []*duty) (checks []table) {
	links := where(duties, func(d *duty) bool { return d.final().method() == http.MethodGet })
	anyRecord := func(d *duty) string {
		match := anyReference.ReplaceAllString(d.exact.match, "/*")
		words := where(d.final().fields, func(f field) bool { return f.source == "query" && f.isWord() && !f.isNamedAsID() })
		p := &pattern{match: match, isOpen: true}
		for _, f := range words {
			p.pin(f, r.exactly(f.value, f.leaf))
		}
		return strings.Join(p.lines(), "\n")
	}
	for _, alike := range groupBy(links, anyRecord) {
		count := 0
		for _, d := range alike {
			count += len(d.calls)
		}
		checks = append(checks, table{
			comment: "That link is followed for no other record.",
			name:    r.names.take("", "", alike[0].name+"_only"),
			lines:   []string{anyRecord(alike[0]), fmt.Sprintf("count = { max = %d }", count)},
		})
	}
	return checks
}

var anyReference = regexp.MustCompile(`/\$\{\w+\}`)
