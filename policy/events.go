package policy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"onlooker/internal/webtext"

	"onlooker/internal/evidence"
	"onlooker/internal/tomldoc"
)

// eventKind describes one of the checks that count something other than requests.
type eventKind struct {
	name  string
	keys  schema
	words map[string][]string // the only values that some keys can have
	reach evidence.Reach
	// anywhere means that it can count outside the application.
	anywhere bool
	list     func(j *judge, r *eventRule) []event
}

// event is one thing that happened. Its keys are looked up in values, and else in body.
type event struct {
	record   uint64
	began    uint64 // if it took time, and record is its end
	values   map[string]found
	body     func() *content
	selected answer
	describe string
}

func (e event) find(f *field) []found {
	if value, has := e.values[f.source]; has {
		return []found{value}
	}
	return e.body().find(f)
}

type eventRule struct {
	bounds
	kind     *eventKind
	name     string
	selector selector // for the match of a message
	fields   []*field
}

func (k *eventKind) compile(c *compiler, n *tomldoc.Node) rule {
	r := &eventRule{kind: k, name: k.name + "." + n.Key, bounds: c.bounds(n)}
	own := []string{"count", "after"}
	if k.reach == evidence.ReachMessages {
		if own = append(own, "match"); n.Get("match") != nil {
			r.selector.patterns = c.patterns(n.Get("match"))
		}
	}
	r.fields = c.fields(n, "["+r.name+"]", k.keys, own...)
	for _, child := range n.Children {
		if _, isText := child.Value.(string); isText && !isReference(child) && k.words[child.Key] != nil {
			c.oneOf(child, k.words[child.Key]...)
		}
	}
	return r
}

func (r *eventRule) sight(j *judge) *tally {
	var origins []string
	if !r.kind.anywhere {
		origins = r.selector.origins(j.Policy)
	}
	t := &tally{gaps: j.gaps(r.kind.reach, origins)}
	for _, e := range r.kind.list(j, r) {
		if e.selected.truth != no {
			t.sightings = append(t.sightings, sighting{at: e.record, began: e.began, done: e.record, describe: func() string { return e.describe },
				tested: tested{answer: e.selected}.and(testFields(r.fields, e))})
		}
	}
	t.keepAfter(j, r.after)
	return t
}

func (r *eventRule) judge(j *judge) outcome {
	what := "any " + r.kind.name
	if len(r.fields) > 0 {
		what = r.kind.name + " with " + describeFields(r.fields)
	}
	t := j.tallyOf(j.check(r.name))
	o := t.verdict(&r.bounds, what)
	if o.broken {
		o.Hint = "The policy does not allow this to happen so often."
	} else if o.truth == no {
		t.nearMisses(&o)
		o.Hint = "It has not happened as the policy asks. Do that step."
	}
	return o
}

var messageEvents = &eventKind{name: "message", reach: evidence.ReachMessages,
	keys:  schema{"direction": plainKey, "event": plainKey, "json": jsonKey, "body": substringKey},
	words: map[string][]string{"direction": {evidence.Sent, evidence.Received}},
	list: func(j *judge, r *eventRule) (events []event) {
		methods := map[string]string{} // events can be the answer to a POST
		for _, x := range j.history.Exchanges {
			if x.IsStream() {
				methods[x.Request.ID] = x.Request.Method
			}
		}
		for _, record := range j.history.Of(evidence.KindMessage) {
			m := record.Message
			handshake := &evidence.Exchange{Request: &evidence.Request{Method: http.MethodGet}, URL: webtext.ParseURL(m.URL)}
			name := foundText()
			if m.Event != "" {
				name, handshake.Request.Method = foundText(m.Event), cmp.Or(methods[m.ID], http.MethodGet)
			}
			events = append(events, event{record: record.N, selected: r.selector.matches(j, handshake),
				values:   map[string]found{"direction": foundText(m.Direction), "event": name},
				body:     func() *content { return j.content(m.Body) },
				describe: fmt.Sprintf("a message %s on %s", m.Direction, shortURL(handshake.URL, j.Policy))})
		}
		return events
	}}

var consoleEvents = &eventKind{name: "console", reach: evidence.ReachConsole,
	keys:  schema{"level": plainKey, "text": substringKey},
	words: map[string][]string{"level": {"error", "warning", "info", "log", "debug"}},
	list: func(j *judge, _ *eventRule) (events []event) {
		for _, record := range consoleLines(j) {
			line := record.Console
			events = append(events, event{record: record.N, selected: known(line.Request == ""), describe: describeConsole(line),
				values: map[string]found{"level": foundText(line.Level), "text": consoleText(line)}})
		}
		return events
	}}

var actionEvents = &eventKind{name: "action", reach: evidence.ReachActions, anywhere: true,
	keys: schema{"kind": plainKey, "target": plainKey, "value": plainKey, "url": plainKey},
	words: map[string][]string{"kind": {evidence.ActionNavigate, evidence.ActionClick, evidence.ActionType, evidence.ActionKey,
		evidence.ActionUpload, evidence.ActionIntercept}},
	list: func(j *judge, r *eventRule) (events []event) {
		// A policy may well forbid something elsewhere, but a click on another site's Save is not the one it wants.
		meansAnywhere := r.max == 0 || slices.ContainsFunc(r.fields, func(f *field) bool { return f.source == "url" })
		for _, record := range j.history.Of(evidence.KindAction) {
			a, selected := record.Action, isYes
			if u := webtext.ParseURL(a.URL); !meansAnywhere && a.Kind != evidence.ActionNavigate && u.IsWeb() && !j.inOrigin(u) {
				selected = ambiguous("it was done on " + u.Origin + ", outside origin; give url to say where it counts")
			}
			events = append(events, event{record: record.N, selected: selected, describe: a.Describe(), values: map[string]found{
				"kind": foundText(a.Kind), "target": foundText(a.Target), "value": foundText(a.Value), "url": foundText(a.URL)}})
		}
		return events
	}}

var dialogEvents = &eventKind{name: "dialog", reach: evidence.ReachActions,
	keys:  schema{"type": plainKey, "text": substringKey, "accepted": plainKey},
	words: map[string][]string{"type": {"alert", "confirm", "prompt", "beforeunload"}},
	list: func(j *judge, _ *eventRule) (events []event) {
		open := map[string]int{}
		for _, record := range j.history.Of(evidence.KindDialog) {
			d := record.Dialog
			i, isOpen := open[d.Tab]
			if d.Accepted == nil || !isOpen {
				u := webtext.ParseURL(d.URL)
				i, open[d.Tab] = len(events), len(events)
				events = append(events, event{record: record.N, selected: known(j.inOrigin(u) || !u.IsWeb()), describe: d.Type + " " + show(d.Text),
					values: map[string]found{"type": foundText(d.Type), "text": foundText(d.Text),
						"accepted": foundNothingSure(unsettled("the dialog has not been answered"))}})
			}
			if d.Accepted != nil {
				events[i].values["accepted"] = found{values: []any{*d.Accepted}}
				delete(open, d.Tab)
			}
		}
		return events
	}}

var downloadEvents = &eventKind{name: "download", reach: evidence.ReachActions, anywhere: true,
	keys: schema{"name": plainKey, "size": plainKey, "sha256": plainKey, "body": substringKey},
	list: func(j *judge, _ *eventRule) (events []event) {
		latest := map[string]*evidence.Record{}
		var begun []*evidence.Record
		for _, record := range j.history.Of(evidence.KindDownload) {
			if latest[record.Download.ID] = record; record.Download.State == evidence.DownloadBegun {
				begun = append(begun, record)
			}
		}
		taken := map[*evidence.Exchange]bool{}
		for _, record := range begun {
			e := downloadEvent(j, latest[record.Download.ID], downloaded(j, record, taken))
			e.began = record.N
			events = append(events, e)
		}
		return events
	}}

// downloaded finds the exchange that carried a download: the last of its URL to be answered before it began.
func downloaded(j *judge, begun *evidence.Record, taken map[*evidence.Exchange]bool) *evidence.Body {
	u := webtext.ParseURL(begun.Download.URL)
	for _, x := range slices.Backward(j.history.Exchanges) {
		if x.URL == u && x.Answered != 0 && x.Answered < begun.N && !taken[x] && x.Request.Method != http.MethodHead && !strings.HasPrefix(begun.Download.URL, "blob:") {
			if taken[x] = true; x.Tampered() || x.Status() == http.StatusPartialContent {
				return nil
			}
			return j.responseBody(x)
		}
	}
	return nil
}

func downloadEvent(j *judge, record *evidence.Record, body *evidence.Body) event {
	d := record.Download
	e := event{record: record.N, selected: known(d.State == evidence.DownloadCompleted), describe: "download " + show(d.Name),
		body:   func() *content { return j.content(body) },
		values: map[string]found{"name": foundText(d.Name), "size": {values: []any{json.Number(fmt.Sprint(d.Size))}}}}
	switch {
	case body == nil || body.Lost != "":
		_, missing := body.Load(j.bodies)
		e.values["sha256"] = foundNothingSure(unseen(missing))
	case body.Redacted:
		e.values["sha256"] = foundNothingSure(redacted)
	case body.Size == 0:
		e.values["sha256"] = foundText(evidence.Digest(nil))
	default:
		e.values["sha256"] = foundText(body.Digest)
	}
	if d.State == evidence.DownloadBegun {
		e.selected = unsettled("the download has not ended")
		e.values["size"] = foundNothingSure(e.selected)
	}
	return e
}
