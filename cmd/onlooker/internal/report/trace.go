package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"onlooker/internal/webtext"

	"onlooker/internal/evidence"
)

// Entry is one line of a history as a person reads it: an exchange with both witnesses' accounts joined, or one other record.
type Entry struct {
	N    uint64        `json:"n"`
	Time time.Time     `json:"time"`
	Kind evidence.Kind `json:"kind"`
	Text string        `json:"text"`
	URL  string        `json:"url,omitempty"`
	Tab  string        `json:"tab,omitempty"`
	// Failed marks an error, a failed request or a gap.
	Failed bool `json:"failed,omitempty"`
	// Action is the number of the action that it followed in its tab.
	Action uint64 `json:"action,omitempty"`
	// Count is how many identical entries in a row it stands for, if more than one.
	Count int `json:"count,omitempty"`

	Method  string         `json:"method,omitempty"`
	Status  int            `json:"status,omitempty"`
	Route   evidence.Route `json:"route,omitempty"`
	Type    string         `json:"type,omitempty"`
	Frame   string         `json:"frame,omitempty"`
	Millis  float64        `json:"ms,omitempty"`
	Pending bool           `json:"pending,omitempty"`
}

// EntryKinds are the kinds that entries have.
func EntryKinds() []evidence.Kind {
	return slices.DeleteFunc(evidence.Kinds(), func(k evidence.Kind) bool {
		return k == evidence.KindUpload || k == evidence.KindResponse || k == evidence.KindEnd
	})
}

// Entries lists a history in order. Bodies may be nil, and messages are then shown without their text.
func Entries(h *evidence.History, bodies evidence.Bodies) []Entry {
	entries := make([]Entry, 0, len(h.Exchanges))
	for _, x := range h.Exchanges {
		if !x.Inherited {
			entries = append(entries, exchangeEntry(h, x))
		}
	}
	for _, kind := range EntryKinds() {
		for _, r := range h.Of(kind) {
			e := Entry{N: r.N, Time: r.Time, Kind: r.Kind}
			describePage(&e, r, h)
			describeSession(&e, r, bodies)
			entries = append(entries, e)
		}
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return cmp.Compare(a.N, b.N) })
	return entries
}

func exchangeEntry(h *evidence.History, x *evidence.Exchange) Entry {
	e := Entry{N: x.Sent, Time: h.At(x.Sent).Time, Kind: evidence.KindRequest, URL: x.Request.URL, Tab: x.Tab(), Action: x.Action,
		Method: x.Request.Method, Status: x.Status(), Route: x.Route, Type: x.Type(), Pending: x.End == nil && !x.IsStream() && !x.Tampered()}
	if x.Page != nil {
		e.Frame = x.Page.Request.Frame
	}
	if end := h.At(x.Ended); end != nil {
		e.Millis = float64(end.Time.Sub(e.Time).Microseconds()) / 1000
	}
	e.Failed = x.Route != evidence.RouteHousekeeping && (e.Status >= 400 || x.Failure() != "")
	outcome := strconv.Itoa(e.Status)
	switch {
	case x.Failure() != "" && e.Status != 0:
		outcome += ", " + x.Failure()
	case x.Failure() != "":
		outcome = x.Failure()
	case e.Status != 0:
	case x.End != nil:
		outcome = "cancelled"
	default:
		outcome = "no answer"
	}
	if e.Text = e.Method + " " + e.URL + " → " + outcome; x.Route != evidence.RouteNetwork && (h.Session.Proxied || x.Route != evidence.RouteUnproxied) {
		e.Text += " (" + string(x.Route) + ")"
	}
	return e
}

func describePage(e *Entry, r *evidence.Record, h *evidence.History) {
	switch {
	case r.Action != nil:
		e.Text, e.URL, e.Tab = r.Action.Describe(), r.Action.URL, r.Action.Tab
	case r.Console != nil:
		c := r.Console
		e.Text, e.URL, e.Tab, e.Failed, e.Action = c.Level+": "+c.Text, cmp.Or(c.Source, c.Origin), c.Tab, c.Level == "error", h.ActionBefore(r.N)
	case r.Navigation != nil:
		e.Text, e.URL, e.Tab, e.Frame = r.Navigation.URL, r.Navigation.URL, r.Navigation.Tab, r.Navigation.Frame
		if e.Frame != "" {
			e.Text += " (in a frame)"
		}
	case r.State != nil:
		e.Text, e.URL, e.Tab = fmt.Sprintf("%q at %s", r.State.Title, r.State.URL), r.State.URL, r.State.Tab
	case r.Text != nil:
		e.Text, e.URL, e.Tab = fmt.Sprintf("showed %.200q", strings.Join(r.Text.Lines, "\n")), r.Text.URL, r.Text.Tab
	case r.Tab != nil:
		e.Text, e.Tab, e.Failed = fmt.Sprintf("%.6s %s", r.Tab.ID, r.Tab.Event), r.Tab.ID, r.Tab.Event == evidence.TabCrashed
	case r.Dialog != nil:
		e.Text, e.URL, e.Tab = fmt.Sprintf("%s %q", r.Dialog.Type, r.Dialog.Text), r.Dialog.URL, r.Dialog.Tab
		if r.Dialog.Accepted != nil {
			e.Text += map[bool]string{true: " accepted", false: " dismissed"}[*r.Dialog.Accepted]
		}
	case r.Download != nil:
		e.Text, e.URL, e.Tab = fmt.Sprintf("%q %s", r.Download.Name, r.Download.State), r.Download.URL, r.Download.Tab
	case r.Screenshot != nil:
		e.Text, e.Tab = r.Screenshot.Moment, r.Screenshot.Tab
	case r.Browser != nil:
		e.Text = strings.TrimSpace(r.Browser.Version + " " + r.Browser.Viewport + " " + r.Browser.Locale)
	}
}

func describeSession(e *Entry, r *evidence.Record, bodies evidence.Bodies) {
	switch {
	case r.Message != nil:
		e.Text, e.URL = strings.TrimSpace(r.Message.Direction+" "+r.Message.Event)+fmt.Sprintf(" %d bytes", r.Message.Body.Size), r.Message.URL
		if bodies != nil {
			if data, missing := r.Message.Body.Load(bodies); missing == "" {
				e.Text = fmt.Sprintf("%s %.160q", strings.TrimSpace(r.Message.Direction+" "+r.Message.Event), data)
			}
		}
	case r.Read != nil:
		read := r.Read
		e.Text = fmt.Sprintf("GET %s → %s (%s)", read.URL, cmp.Or(read.Error, strconv.Itoa(read.Status)), read.Purpose)
		e.URL, e.Status = read.URL, read.Status
	case r.Gap != nil:
		e.Text, e.Failed, e.Tab = r.Gap.Reason, true, r.Gap.Tab
	case r.Session != nil:
		e.Text = r.Session.ID + " opened " + cmp.Or(map[bool]string{true: "under " + r.Session.PolicyName}[r.Session.Policy != nil], "without a policy")
	case r.Attempt != nil:
		e.Text, e.Failed = r.Attempt.Verdict+": "+r.Attempt.Reason, r.Attempt.Verdict == "failed"
	case r.Close != nil:
		e.Text = r.Close.ID + ": " + r.Close.Reason
	case r.Question != nil:
		e.Text, e.URL = fmt.Sprintf("%s holds %s %s for a person", r.Question.Check, r.Question.Method, r.Question.URL), r.Question.URL
	case r.Decision != nil:
		verb := map[bool]string{true: "approved", false: "refused"}[r.Decision.Approved]
		e.Text, e.Failed = fmt.Sprintf("%s %s (%s)", r.Decision.Check, verb, r.Decision.By), !r.Decision.Approved
	case r.Lease != nil && r.Lease.Command != "":
		e.Text = "the agent's " + r.Lease.Command + " was refused"
	case r.Lease != nil:
		e.Text = "the wheel: " + r.Lease.Event
	case r.Start != nil:
		e.Text = "onlooker " + r.Start.Version
	}
}

// Filter picks entries. The zero value leaves out only the browser's housekeeping and onlooker's bookkeeping.
type Filter struct {
	Kinds []evidence.Kind
	// URL is a part of the address.
	URL    string
	Errors bool
	// All keeps what is otherwise left out.
	All bool
}

var bookkeeping = []evidence.Kind{evidence.KindState, evidence.KindScreenshot, evidence.KindBrowser, evidence.KindStart, evidence.KindTab}

// Keeps reports whether an entry passes.
func (f Filter) Keeps(e Entry) bool {
	quiet := e.Route == evidence.RouteHousekeeping || f.Kinds == nil && !e.Failed && slices.Contains(bookkeeping, e.Kind)
	return (f.All || !quiet) && (f.Kinds == nil || slices.Contains(f.Kinds, e.Kind)) && (e.Failed || !f.Errors) &&
		(strings.Contains(e.URL, f.URL) || strings.Contains(webtext.Unescape(e.URL), f.URL))
}

// Repeats reports whether an entry folds into the one before. A failure never does.
func (e Entry) Repeats(before Entry) bool {
	return !e.Failed && !before.Failed && e.Kind == before.Kind && e.Text == before.Text
}

// Fold filters entries and counts identical neighbours. A failure breaks a fold even if it is filtered out.
func Fold(entries []Entry, filter Filter) []Entry {
	folded := []Entry{}
	broken := true
	for _, e := range entries {
		switch last := len(folded) - 1; {
		case !filter.Keeps(e):
			broken = broken || e.Failed
		case !broken && e.Repeats(folded[last]):
			folded[last].Count = max(folded[last].Count, 1) + 1
		default:
			folded, broken = append(folded, e), false
		}
	}
	return folded
}

// Entry writes one line of a log. What followed an action is set in under it.
func (s Style) Entry(e Entry) string {
	const prefix = 33
	count, indent := "", ""
	if e.Count > 1 {
		count = fmt.Sprintf("  ×%d", e.Count)
	}
	if e.Action != 0 || e.Kind == evidence.KindNavigation || e.Kind == evidence.KindText {
		indent = "  "
	}
	text := Cut(indent+Plain(e.Text), s.Width-prefix-length(count))
	if e.Kind == evidence.KindRequest && length(indent+e.Text) > length(text) { // the outcome matters more than the end of the address
		at := strings.LastIndex(e.Text, " → ")
		outcome := Cut(Plain(e.Text[at:]), length(text)/2)
		text = Cut(indent+Plain(e.Text[:at]), length(text)-length(outcome)) + outcome
	}
	switch {
	case e.Failed:
		text = s.paint(red, text)
	case e.Kind == evidence.KindAction:
		text = s.paint(bold, text)
	}
	return s.Faint(fmt.Sprintf("%s %7s  %-10s", e.Time.Local().Format("15:04:05.000"), fmt.Sprintf("#%d", e.N), e.Kind)) + " " + text + count
}
