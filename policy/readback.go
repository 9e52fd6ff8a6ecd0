package policy

import (
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"onlooker/internal/webtext"

	"onlooker/internal/evidence"
	"onlooker/internal/tomldoc"
)

const defaultWithin = 5 * time.Second

type readbackRule struct {
	source
	within                  time.Duration
	fields, validIf, before []*field
	unchanged               bool
	ignore                  []*jsonPath
	list                    *keyedList
	// late means that the URL has a capture in it, so it cannot be read at the start.
	late bool
}

var readbackKeys = []string{"get", "render", "within", "valid_if", "before", "unchanged", "ignore",
	"list", "key", "changed", "added", "removed", "next"}

func (c *compiler) readback(n *tomldoc.Node) rule {
	where := "[readback." + n.Key + "]"
	r := &readbackRule{within: defaultWithin}
	if render := n.Get("render"); render != nil {
		r.render = c.Bool(render)
	}
	if get := n.Get("get"); get == nil {
		c.Errorf(n, `%s does not say what to read; add get = "/path"`, where)
	} else {
		r.url, r.late = c.readbackURL(get, r.render), len(c.needs) > 0
	}
	r.fields = c.fields(n, where, answerSchema, readbackKeys...)
	for _, child := range n.Children {
		switch child.Key {
		case "within":
			r.within = c.Duration(child)
		case "valid_if":
			r.validIf = c.prefixed("valid_if.", c.fields(child, where+" valid_if", answerSchema))
		case "before":
			r.before = c.prefixed("before.", c.fields(child, where+" before", answerSchema))
		case "unchanged":
			r.unchanged = c.Bool(child)
		case "ignore":
			for _, item := range child.Items() {
				if text, ok := c.String(item); ok {
					r.ignore = append(r.ignore, c.jsonPath(item, text))
				}
			}
		}
	}
	r.list = c.keyedList(n, &r.source)
	r.paged = r.list != nil || r.unchanged || slices.ContainsFunc(r.allFields(), func(f *field) bool { return f.path != nil && f.path.several() })
	readsJSON := r.list != nil || slices.ContainsFunc(r.allFields(), func(f *field) bool { return f.path != nil })
	if r.accept = "*/*"; readsJSON {
		// With */* beside it, some frameworks take the request for a browser's and send a page.
		r.accept = "application/json, application/*+json;q=0.9, text/plain;q=0.5"
	}
	switch {
	case r.render && readsJSON:
		c.Errorf(n.Get("render"), "a rendered page has no JSON; check it with text or select, or leave render out")
	case r.ignore != nil && !r.unchanged && r.list == nil:
		c.Errorf(n.Get("ignore"), "ignore has no effect without unchanged = true or key")
	case len(r.fields) == 0 && !r.unchanged && r.list == nil:
		c.warn(n, "%s checks only that the answer is 200; say what the record must hold", where)
	}
	return r
}

func (*compiler) prefixed(prefix string, fields []*field) []*field {
	for _, f := range fields {
		f.name = prefix + f.name
	}
	return fields
}

func (c *compiler) readbackURL(n *tomldoc.Node, render bool) string {
	faults, wholeCapture := c.faults(), false
	text := strings.TrimSpace(c.expand(n, func(ref reference) string {
		switch {
		case ref.whole:
			wholeCapture = ref.captured
			return ref.value
		case ref.captured:
			return strings.ReplaceAll(url.QueryEscape(ref.value), "+", "%20")
		}
		return quoteInURL(ref)
	}))
	u := webtext.ParseURL(text)
	switch {
	case c.faults() > faults, len(c.policy.origins) == 0, len(c.unbound) > 0, wholeCapture && c.captured == nil:
		return ""
	case u.Origin == "" && strings.HasPrefix(text, "/") && !strings.HasPrefix(text, "//"):
		u.Origin = c.policy.origins[0]
	case u.Origin == "":
		c.Errorf(n, `get must be a path that starts with /, or a whole URL, not %q`, text)
	case !c.policy.inOrigin(u):
		c.Errorf(n, "get is outside the application; add %s to origin, or correct it", u.Origin)
	}
	if slices.ContainsFunc(strings.Split(webtext.Unescape(u.Path), "/"), func(s string) bool { return s == "." || s == ".." }) {
		c.Errorf(n, "get has . or .. in its path, which would read something else; write the path itself")
	}
	if render {
		return u.Origin + escapeStrays(u.Target()+fragment(text))
	} else if fragment(text) != "" {
		c.warn(n, "a server never sees what follows #; add render = true if the page's scripts read it")
	}
	return u.Origin + escapeStrays(u.Target())
}

// escapeStrays encodes what cannot stand in a URL, and leaves alone what is encoded already.
func escapeStrays(target string) string {
	var out strings.Builder
	for i := range len(target) {
		c := target[i]
		if c <= ' ' || c >= 0x7f || strings.IndexByte(`"<>\^`+"`{|}", c) >= 0 || c == '%' && webtext.Unescape(target[i:min(i+3, len(target))]) == target[i:min(i+3, len(target))] {
			fmt.Fprintf(&out, "%%%02X", c)
		} else {
			out.WriteByte(c)
		}
	}
	return out.String()
}

func (r *readbackRule) allFields() []*field { return slices.Concat(r.fields, r.validIf, r.before) }

func (r *readbackRule) needsBaseline() bool { return r.before != nil || r.unchanged || r.list != nil }

func statusFields(fields []*field) []*field {
	return slices.DeleteFunc(slices.Clone(fields), func(f *field) bool { return f.source != "status" })
}

// asksFor reports whether one of some status fields names a status. Ruling out another is not asking for it.
func asksFor(statuses []*field, status int) bool {
	return slices.ContainsFunc(statuses, func(f *field) bool {
		return !f.matcher.negative() && f.matcher.test(foundNumber(status)).truth == yes
	})
}

var statusOK = &field{name: "status", source: "status",
	matcher: &matcher{operators: []*operator{{name: "equals", operand: foundNumber(http.StatusOK).values[0]}}}}

func (r *readbackRule) judge(j *judge) outcome {
	readings := j.readings(r.source, evidence.ForVerdict)
	about := "GET " + shortAddress(r.url, j.Policy)
	if len(readings) == 0 {
		return outcome{answer: unsettled("it was never read"), again: true, Check: Check{About: about,
			Hint: "A recording is judged as it is, and nothing is sent. Run the task under this policy."}}
	}
	latest := readings[len(readings)-1]
	o := r.judgeReading(j, latest)
	o.About, o.Evidence = about, append([]uint64{latest.first().N}, o.Evidence...)
	if o.truth == yes {
		o.Observed = about + " → " + r.summary(latest)
		return o
	}
	attempts := j.history.Of(evidence.KindAttempt)
	for _, attempt := range attempts {
		if attempt.N < latest.first().N {
			readings = slices.DeleteFunc(readings, func(earlier *reading) bool { return earlier.first().N < attempt.N })
		}
	}
	if len(readings) > 1 {
		o.Note = fmt.Sprintf("%d reads in %.0f s", len(readings), math.Round(latest.last().Time.Sub(readings[0].first().Time).Seconds()))
	}
	if o.truth == no && o.Hint == "" {
		o.Hint = unstoredHint(j)
	}
	return o
}

func (r *readbackRule) summary(latest *reading) string {
	parts := []string{fmt.Sprint(latest.last().Read.Status)}
	if fields := slices.DeleteFunc(slices.Clone(r.fields), func(f *field) bool { return f.source == "status" }); len(fields) > 0 {
		parts = append(parts, describeFields(fields))
	}
	if r.unchanged {
		parts = append(parts, "unchanged")
	}
	if r.list != nil {
		parts = append(parts, r.list.summary())
	}
	return strings.Join(parts, ", ")
}

func unstoredHint(j *judge) string {
	for _, w := range slices.Backward(j.unallowedWrites()) {
		if accepted(w.Exchange).truth == yes && j.expected(w.Exchange).truth == yes {
			return fmt.Sprintf("The server answered %d and did not store this. Read the record before trying again.", w.Status())
		}
	}
	return "The record is not as the policy asks. Read it before trying again."
}

func (r *readbackRule) judgeReading(j *judge, latest *reading) outcome {
	o := outcome{answer: isYes, again: true}
	for _, w := range j.unallowedWrites() {
		if w.Ended == 0 || w.Ended > latest.first().Read.After {
			o.answer = unsettled(requestLine(w.Exchange, j.Policy) + " had not ended when the record was read")
			o.Hint = "Judge again once it has. If it is background traffic, add it to [writes].allow."
			o.cite(w.Sent)
			return o
		}
	}
	if o.answer, o.Hint = r.isRecord(j, latest, r.fields); o.truth != yes {
		return o
	}
	fields := r.fields
	if len(statusFields(fields)) == 0 {
		fields = append([]*field{statusOK}, fields...)
	}
	testFields(fields, latest).explain(&o)
	if !r.needsBaseline() {
		return o
	}
	compared := r.compareWithBaseline(j, latest)
	if compared.truth < o.truth || compared.broken {
		return compared
	}
	o.Evidence = compared.Evidence
	return o
}

const signInHint = "If reading it needs credentials that the browser did not hold, give them in [auth]."

// isRecord answers whether a reading is the record at all. It never answers no. asked are the
// fields that it will be held to.
func (r *readbackRule) isRecord(j *judge, g *reading, asked []*field) (a answer, hint string) {
	read := g.last().Read
	statuses := statusFields(asked)
	wanted := asksFor(statuses, read.Status) && testFields(statuses, g).truth == yes
	switch status := read.Status; {
	case read.Error != "":
		return unsettled("the read got no answer: " + clip(read.Error, 2*shownLength)), "Judge again when the application is up."
	case read.Credentials == "" && j.heldCredentials(webtext.ParseURL(r.url).Origin) && (status == http.StatusNotFound || g.mayBeEmptyList(r, asked)):
		return unsettled("it found nothing, but was read without the credentials that the browser held"), signInHint
	case len(g.pages()) > 1 && status != http.StatusOK:
		return unsettled(fmt.Sprintf("a later page of the list was answered %d", status)), "Judge again when the application answers."
	case wanted && status >= http.StatusMultipleChoices:
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return unsettled(fmt.Sprintf("the read was answered %d", status)), signInHint
	case status == http.StatusTooManyRequests, status >= http.StatusInternalServerError, status == http.StatusPartialContent && !wanted:
		return unsettled(fmt.Sprintf("the read was answered %d", status)), "Judge again when the application answers."
	case g.redirect() != "":
		return unsettled("the read was redirected to " + shortAddress(g.redirect(), j.Policy)),
			"If that is a login page, give credentials in [auth]. If it is the record, read that address instead."
	}
	if valid := testFields(r.validIf, g); valid.truth == no {
		return unsettled("the answer is not the record: " + valid.miss()), signInHint
	} else if valid.truth == unknown {
		return answer{unknown, valid.cause, "the answer may not be the record: " + valid.miss()}, ""
	}
	wantsJSON := r.list != nil || slices.ContainsFunc(asked, func(f *field) bool { return f.path != nil })
	for _, page := range g.pages() {
		body := g.contentAt(page)
		if !wantsJSON || body.missing != "" || read.Status >= http.StatusMultipleChoices {
			continue
		}
		if _, err := body.json(); err != nil {
			return unsettled("the answer is not JSON but " + show(string(body.decoded()[:min(len(body.decoded()), shownLength/2)]))), signInHint
		}
	}
	return isYes, ""
}

// heldCredentials reports whether the browser had any for an origin, at any time in the session.
func (j *judge) heldCredentials(origin string) bool {
	return slices.ContainsFunc(j.history.Of(evidence.KindRead), func(r *evidence.Record) bool {
		return r.Read.Credentials != "" && webtext.ParseURL(r.Read.URL).Origin == origin
	}) || slices.ContainsFunc(j.history.Exchanges, func(x *evidence.Exchange) bool {
		return x.URL.Origin == origin && (x.Request.Header.Get("Cookie") != "" || x.Request.Header.Get("Authorization") != "" ||
			x.Response != nil && x.Response.Header.Get("Set-Cookie") != "")
	})
}
