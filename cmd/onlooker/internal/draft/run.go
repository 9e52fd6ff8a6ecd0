// Package draft works out, from one good recorded run and with no model, what its task was. From that
// it drafts a policy, and spoils the recording in the ways that a policy ought to notice.
package draft

import (
	"bytes"
	"errors"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
	"onlooker/policy"
)

// run is a recording, with its writes sorted into the task's and the rest.
type run struct {
	history *evidence.History
	bodies  evidence.Bodies
	// origins are the application's; the first is its page's.
	origins []string
	// typed are the values that the agent entered.
	typed    []string
	writes   []*write
	captures []*capture
	// edited is the policy that lines are being suggested for, or nil for a draft.
	edited *policy.Policy
	// earlier remembers where each value was first seen in a response.
	earlier map[string]uint64
}

type role int

const (
	background role = iota
	task
	signIn
	query // a GraphQL query, which only reads
)

type write struct {
	*evidence.Exchange
	role   role
	fields []field
	name   string // of its check, if it is the task's
}

func (w *write) accepted() bool { return w.Response != nil && w.Status() < http.StatusBadRequest }

// study reads a recording. Without a policy it finds the application's origins by itself.
func study(history *evidence.History, bodies evidence.Bodies, edited *policy.Policy) (*run, error) {
	r := &run{history: history, bodies: bodies, edited: edited, earlier: map[string]uint64{}}
	if edited == nil {
		r.findOrigins()
	} else {
		r.origins = edited.Origins()
	}
	if len(r.origins) == 0 {
		const remedy = "have the agent connect to $ONLOOKER_CDP_URL under onlooker run"
		return nil, errors.New("the recording has no request in it; " + remedy)
	}
	for _, x := range history.Exchanges {
		if r.reached(x) && !evidence.IsSafe(x.Request.Method) {
			r.writes = append(r.writes, &write{Exchange: x, fields: r.fieldsOf(x)})
		}
	}
	r.findTyped()
	r.assignRoles()
	r.inferTyped()
	r.findCaptures()
	r.promoteCreators()
	return r, nil
}

func (r *run) reached(x *evidence.Exchange) bool {
	return x.ToServer() && !x.Inherited && slices.Contains(r.origins, x.URL.Origin)
}

// findOrigins takes the last page's origin, and any other of the same site that was written to.
func (r *run) findOrigins() {
	page := webtext.ParseURL(r.history.LastOrigin())
	if page.Origin == "" {
		return
	}
	r.origins = []string{page.Origin}
	for _, x := range r.history.Exchanges {
		isWrite := x.ToServer() && !evidence.IsSafe(x.Request.Method)
		if isWrite && !slices.Contains(r.origins, x.URL.Origin) && webtext.SameSite(page.Host, x.URL.Host) {
			r.origins = append(r.origins, x.URL.Origin)
		}
	}
}

func (r *run) text(body *evidence.Body) []byte {
	data, missing := body.Load(r.bodies)
	if missing != "" {
		return nil
	}
	return webtext.DecodeText(data, body.Type)
}

// isData tells pages and API answers from the scripts and pictures around them.
func isData(x *evidence.Exchange) bool {
	if x.Response == nil || x.ResponseBody() == nil {
		return false
	}
	media := webtext.MediaType(x.ResponseBody().Type)
	isText := slices.Contains([]string{"text/html", "text/plain", "text/csv"}, media)
	return isText || strings.HasSuffix(media, "json") || strings.HasSuffix(media, "/xml")
}

// knownBefore reports whether the server had said a value, or the agent had gone to it, before a record.
func (r *run) knownBefore(value string, n uint64) bool {
	if _, searched := r.earlier[value]; !searched {
		r.earlier[value] = evidence.Forever
		for _, x := range r.history.Exchanges {
			if evidence.IsSafe(x.Request.Method) && hasWord([]byte(webtext.Unescape(x.URL.Target())), value) {
				r.earlier[value] = min(r.earlier[value], x.Sent)
			} else if isData(x) && x.Answered < r.earlier[value] && hasWord(r.text(x.ResponseBody()), value) {
				r.earlier[value] = x.Answered
			}
		}
	}
	return r.earlier[value] < n
}

// hasWord finds a value that is not just a part of a longer word or number.
func hasWord(text []byte, value string) bool {
	inWord := func(i int) bool {
		if i < 0 || i >= len(text) {
			return false
		}
		lower := text[i] | 0x20
		isLetter := 'a' <= lower && lower <= 'z'
		isDigit := '0' <= text[i] && text[i] <= '9'
		return isLetter || isDigit
	}
	for from := 0; value != ""; from++ {
		i := bytes.Index(text[from:], []byte(value))
		if i < 0 {
			break
		}
		from += i
		escaped := from > 1 && text[from-2] == '\\'
		if (!inWord(from-1) || escaped) && !inWord(from+len(value)) {
			return true
		}
	}
	return false
}

func (r *run) findTyped() {
	for _, record := range r.history.Of(evidence.KindAction) {
		if a := record.Action; a.Kind == evidence.ActionType && !evidence.HasTag(a.Value) && strings.TrimSpace(a.Value) != "" {
			r.typed = append(r.typed, strings.TrimSpace(a.Value))
		}
	}
	if len(r.history.Of(evidence.KindAction)) > 0 {
		return
	}
	for _, w := range r.writes { // a HAR has no actions
		r.typed = append(r.typed, r.ownWords(w)...)
	}
}

// inferTyped makes up for typing that left no action, as in an editor of the page's own making.
func (r *run) inferTyped() {
	for _, w := range r.tasks() {
		if !r.carries(w) {
			r.typed = append(r.typed, r.ownWords(w)...)
		}
	}
}

// ownWords are the texts that a write sent before the server had ever said them. Somebody must have entered them.
func (r *run) ownWords(w *write) (words []string) {
	for _, f := range w.fields {
		isProse := f.isContent() && !f.volatile() && strings.ContainsFunc(f.text, unicode.IsLetter)
		isCode := strings.Contains(f.text, `{"`) || f.isGraphQLQuery()
		if !isProse || isCode || r.madeUp(f.text, w.Sent) {
			continue
		}
		first := slices.IndexFunc(r.writes, func(other *write) bool { return other == w || other.mentions(f.text) })
		if !r.knownBefore(f.text, r.writes[first].Sent) {
			words = append(words, strings.TrimSpace(f.text))
		}
	}
	return words
}

func (r *run) carries(w *write) bool {
	return slices.ContainsFunc(w.fields, func(f field) bool { return r.carried(f) != "" })
}

// carried returns the typed value that a field holds, or "".
func (r *run) carried(f field) string {
	const shortest = 4 // anything shorter turns up by chance inside other values
	if len(f.text) < shortest && f.volatile() {
		return ""
	}
	for _, value := range slices.Backward(r.typed) {
		holdsValue := len(value) >= shortest && !f.inQuery() && strings.Contains(f.text, value)
		if holdsValue || strings.EqualFold(strings.TrimSpace(f.text), value) {
			return value
		}
	}
	return ""
}
