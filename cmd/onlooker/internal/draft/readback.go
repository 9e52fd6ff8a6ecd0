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

const mostReadbackKeys = 4

// readback proposes the GET, of those after the task's writes, that shows most of what they wrote.
func (r *run) readback(tasks []*write) string {
	if len(tasks) == 0 {
		return ""
	}
	best, bestScore := "", 0
	for _, x := range r.history.Exchanges {
		answeredGet := r.reached(x) && x.Request.Method == http.MethodGet && x.Response != nil
		afterTask := x.Sent >= tasks[len(tasks)-1].Answered
		if !answeredGet || !afterTask || evidence.HasTag(x.Request.URL) {
			continue
		}
		address := r.address(x)
		if address == "" {
			continue
		}
		// The record's own address beats a list, and JSON beats a page.
		v := r.view(x, tasks)
		keys := v.keys()
		if score := 4*len(keys) + 6*btoi(v.own) + btoi(v.document != nil); len(keys) > 0 && score >= bestScore {
			best = fmt.Sprintf("[readback.%s]\nget = \"%s\"\n%s\n", r.freeName("record"), address, strings.Join(keys, "\n"))
			bestScore = score
		}
	}
	return best
}

// identifiers are the values that say which record the task was about.
func (r *run) identifiers(tasks []*write) (ids []string) {
	for _, c := range r.captures {
		if c.by.role == task {
			ids = append(ids, c.value)
		}
	}
	for _, w := range tasks {
		segments := strings.Split(w.URL.Path, "/")
		for i, segment := range segments {
			addressed := i == len(segments)-1 && w.Request.Method != http.MethodPost && segment != ""
			segment = webtext.Unescape(segment)
			if addressed || digits.MatchString(segment) && !apiVersion.MatchString(segment) {
				ids = append(ids, segment)
			}
		}
		for _, f := range w.fields {
			readable := f.text != "" && !evidence.HasTag(f.text)
			usedOnce := isRandom(f.text) && oneUseName.MatchString(f.name)
			if f.names() && readable && !usedOnce {
				ids = append(ids, f.text)
			}
		}
	}
	return ids
}

var apiVersion = regexp.MustCompile(`^v\d+(\.\d+)?$`)

// address writes a GET's URL for get, with captures in and cache-busters out. It is "" if the address will not hold next time.
func (r *run) address(x *evidence.Exchange) string {
	holds := true
	refer := func(raw string) string {
		stem, extension, dotted := strings.Cut(raw, ".")
		text := r.repeatable(webtext.Unescape(stem), inString(stem), x.Sent)
		holds = holds && (text != "" || stem == "")
		if dotted {
			text += "." + inString(extension)
		}
		return text
	}
	segments := strings.Split(x.URL.Path, "/")
	for i := range segments {
		segments[i] = refer(segments[i])
	}
	var parameters []string
	for parameter := range strings.SplitSeq(x.URL.Query, "&") {
		name, value, hasValue := strings.Cut(parameter, "=")
		switch f := (field{name: name, text: value}); {
		case parameter == "", timestamp.MatchString(name), f.volatile() && !f.names():
		case hasValue && (f.names() || len(value) > 3):
			parameters = append(parameters, inString(name)+"="+refer(value))
		default:
			parameters = append(parameters, inString(parameter))
		}
	}
	if !holds {
		return ""
	}
	return r.prefix(x.URL) + webtext.URL{Path: strings.Join(segments, "/"), Query: strings.Join(parameters, "&")}.Target()
}

// evidenceOf lists the values whose being stored shows that the task was done.
func (r *run) evidenceOf(tasks []*write) []string {
	values := r.written(tasks)
	for _, w := range tasks {
		if r.carries(w) {
			continue
		}
		for _, f := range w.fields {
			if f.isContent() && f.pinnable() && !r.madeUp(f.text, w.Sent) {
				values = append(values, f.text)
			}
		}
	}
	return values
}

// view is the answer to a GET after the task, beside what the same address answered before it.
type view struct {
	*run
	x     *evidence.Exchange
	tasks []*write
	// ids name the task's record, and values are what was written to it.
	ids, values []string
	body, was   []byte
	document    []any // the body, if it is JSON
	// own means that the address names the task's record, and fresh that the task created that record.
	own, fresh bool
}

func (r *run) view(x *evidence.Exchange, tasks []*write) *view {
	v := &view{run: r, x: x, tasks: tasks, ids: r.identifiers(tasks), values: r.evidenceOf(tasks)}
	for _, id := range v.ids {
		if hasWord([]byte(webtext.Unescape(x.URL.Target())), id) {
			v.own, v.fresh = true, v.fresh || r.generated(id, x.Sent) != nil
		}
	}
	if !isData(x) {
		return v
	}
	v.body = r.text(x.ResponseBody())
	if documents, err := webtext.ParseJSON(v.body); err == nil {
		v.document = documents
	}
	for _, earlier := range v.earlierAnswers() {
		if earlier.URL.Path == x.URL.Path && r.address(earlier) == r.address(x) {
			v.was = r.text(earlier.ResponseBody())
		}
	}
	return v
}

func (v *view) earlierAnswers() []*evidence.Exchange {
	return slices.DeleteFunc(slices.Clone(v.history.Exchanges), func(x *evidence.Exchange) bool {
		return x.Sent >= v.tasks[0].Sent || !isSuccessfulGet(x) || !isData(x)
	})
}

// keys are those of a readback that the answer satisfies because of the task.
func (v *view) keys() []string {
	status := v.x.Status()
	gone := status == http.StatusNotFound || status == http.StatusGone
	switch {
	case gone && v.own && v.deletes():
		return []string{fmt.Sprint("status = ", status)}
	case status != http.StatusOK || v.body == nil:
		return nil
	case v.document != nil:
		return v.jsonKeys()
	}
	return v.pageKeys()
}

var deletion = regexp.MustCompile(`(?i)delete|remove|destroy`)

func (v *view) deletes() bool {
	last := v.tasks[len(v.tasks)-1]
	return deletion.MatchString(last.Request.Method+last.URL.Path) ||
		slices.ContainsFunc(last.fields, func(f field) bool { return f.commands() && deletion.MatchString(f.name+f.text) })
}

// unheardOf reports whether the server had not shown a value anywhere before the task.
func (v *view) unheardOf(value string) bool { return !v.knownBefore(value, v.tasks[0].Sent) }
