package draft

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"onlooker/internal/evidence"
	"onlooker/internal/protocol"
	"onlooker/internal/webtext"
)

// message is something that the page sent on a socket.
type message struct {
	*evidence.Record
	socket webtext.URL
	// fields are those of its JSON. A message that is not JSON has a copy of its body for each input that it holds.
	fields []field
	isJSON bool
	// cause is the input that it came soon after, or nil.
	cause *evidence.Record
}

func (m *message) carriesInput() bool {
	return slices.ContainsFunc(m.fields, func(f field) bool { return f.input != nil })
}

func (r *run) findMessages() {
	pages := newPageTimes(r.History)
	for _, record := range r.History.Of(evidence.KindMessage) {
		socket, text := webtext.ParseURL(record.Message.URL), r.text(record.Message.Body)
		if record.Message.Direction != evidence.Sent || !slices.Contains(r.origins, socket.Origin) {
			continue
		}
		pieces := protocol.Unwrap(text)
		if pieces == nil {
			pieces = [][]byte{text}
		}
		for _, piece := range pieces {
			document := parseJSON(piece)
			documents := protocol.MessagesInList(document)
			if documents == nil {
				documents = []any{document}
			}
			for _, document := range documents {
				m := &message{Record: record, socket: socket, cause: pages.causeAt(record.N)}
				r.readMessage(m, document, string(text))
				r.messages = append(r.messages, m)
			}
		}
	}
}

func (r *run) readMessage(m *message, document any, text string) {
	switch document.(type) {
	case map[string]any, []any:
		m.fields, m.isJSON = jsonFields(document), true
		markCarried(m.fields, r.inputs.near(m.Record))
		return
	}
	m.fields = []field{{source: "body", value: text}}
	for _, in := range slices.Backward(r.inputs.near(m.Record)) {
		if holds(text, in.text) || text == in.text {
			m.fields = append(m.fields, field{source: "body", value: text, input: in})
		}
	}
}

// taskMessages are those that carried input, or that a click set off and the page never sends by itself.
func (r *run) taskMessages() []*message {
	kindOf := func(m *message) string {
		kind := m.socket.Path
		for _, f := range m.fields {
			if f.isWord() || !m.isJSON {
				kind += "\n" + f.text()
			}
		}
		return kind
	}
	var tasks []*message
	for _, kind := range groupBy(r.messages, kindOf) {
		isPagesOwn := false
		for i, m := range kind {
			cameAgain := i > 0 && kind[i-1].cause == m.cause && !namesRecord(m)
			isPagesOwn = isPagesOwn || m.cause == nil || cameAgain
		}
		tasks = append(tasks, where(kind, func(m *message) bool {
			signsIn := slices.ContainsFunc(evidence.SplitTags(string(r.text(m.Message.Body))), func(piece string) bool {
				return r.inputs.passwords[piece]
			})
			isPing := !m.isJSON && len(m.fields[0].text()) <= len("ping")
			isPrompted := !isPagesOwn && !isPing
			return !signsIn && (isPrompted || m.carriesInput())
		})...)
	}
	slices.SortStableFunc(tasks, func(a, b *message) int { return int(a.N) - int(b.N) })
	return tasks
}

func namesRecord(m *message) bool { return slices.ContainsFunc(m.fields, field.isNamedAsID) }

// messageChecks ask for the task's messages. If readbacks show the result, they need only have been sent.
func (r *run) messageChecks(resultIsShown bool) (checks []table) {
	tasks, counters := r.taskMessages(), r.counters()
	if resultIsShown {
		// Text in a binary message cannot be told from the rest of it, so the readback must speak for that.
		tasks = where(tasks, func(m *message) bool { return m.isJSON || m.carriesInput() })
	}
	keysOf := func(m *message) string { return strings.Join(r.messageKeys(m, counters), "\n") }
	for _, same := range groupBy(tasks, keysOf) {
		m := same[0]
		check := table{name: r.names.take("message.", "send", ""), lines: []string{keysOf(m), "is_write = true"}}
		check.comment = strings.Replace(describeCause(m.cause), "A write", "A message", 1)
		if m.isJSON && (!resultIsShown || !m.carriesInput()) {
			check.lines = append(check.lines, fmt.Sprint("count = ", len(same)))
		}
		checks = append(checks, check)
	}
	for _, onSocket := range groupBy(r.messages, r.socketOf) {
		isTasks := slices.ContainsFunc(tasks, func(m *message) bool { return m.socket == onSocket[0].socket })
		if isTasks {
			checks = append(checks, r.noOtherMessage(onSocket, resultIsShown)...)
		}
	}
	return checks
}

func (r *run) socketOf(m *message) string {
	opening := &evidence.Exchange{Request: &evidence.Request{Method: http.MethodGet}, URL: m.socket, Sent: m.N}
	segments := strings.Split(r.matchOf(&call{Exchange: opening, path: m.socket.Path}), "/")
	for i, segment := range segments[:len(segments)-1] {
		if i > 0 && hasDigit.MatchString(segment) && !strings.Contains(segment, "${") { // a connection's own name
			segments[i] = "*"
		}
	}
	return "match = " + strings.Join(segments, "/") + "\ndirection = \"sent\""
}

// counters are the fields that number the messages: each is greater than the one before.
func (r *run) counters() map[string]bool {
	const fewest = 3
	rises, previous, falls := map[string]int{}, map[string]int{}, map[string]bool{}
	for _, m := range r.messages {
		for _, f := range m.fields {
			var n int
			if _, err := fmt.Sscan(f.text(), &n); err != nil || f.name != f.member {
				continue
			}
			falls[f.id()] = falls[f.id()] || rises[f.id()] > 0 && n != previous[f.id()]+1
			rises[f.id()], previous[f.id()] = rises[f.id()]+1, n
		}
	}
	counters := map[string]bool{}
	for id, count := range rises {
		counters[id] = count >= fewest && !falls[id]
	}
	return counters
}

func (r *run) messageKeys(m *message, counters map[string]bool) []string {
	lines := []string{r.socketOf(m)}
	if !m.isJSON {
		return append(lines, "body = "+r.opaqueMatcher(m))
	}
	for _, f := range m.fields {
		text := f.text()
		isSecret := evidence.IsTag(text) || evidence.HasTag(f.name)
		isOfMoment := counters[f.id()] || r.isNow(text) || r.isMadeUp(text, m.N)
		if f.input != nil || !isSecret && !isOfMoment {
			lines = append(lines, f.key()+" = "+r.exactly(f.value, f.leaf))
		}
	}
	return lines
}

// opaqueMatcher asks that a message which is not JSON holds each input, in order and not as a part of a longer word.
func (r *run) opaqueMatcher(m *message) string {
	text, carried := m.fields[0].text(), m.fields[1:]
	if len(carried) == 0 {
		return r.matcherOf(&call{}, m.fields[0])
	}
	slices.SortStableFunc(carried, func(a, b field) int {
		return strings.Index(text, a.input.text) - strings.Index(text, b.input.text)
	})
	var parts []string
	end := 0
	for _, f := range carried {
		at := strings.Index(text[end:], f.input.text)
		if at < 0 {
			continue
		}
		start := end + at
		end = start + len(f.input.text)
		part := r.vars.weave(f.input.text, r.placeOfValue(f.input.text), regexp.QuoteMeta)
		parts = append(parts, wordEdge(text, start)+part+wordEdge(text, end))
	}
	return `{ matches = "(?s)` + strings.Join(parts, ".*") + `" }`
}

var wordByte = regexp.MustCompile(`^\w`)

// wordEdge is \b, as it stands in a TOML string, if a word begins or ends at a place.
func wordEdge(text string, at int) string {
	follows := at > 0 && wordByte.MatchString(text[at-1:])
	if follows != wordByte.MatchString(text[at:]) {
		return `\\b`
	}
	return ""
}

// noOtherMessage does for a socket what [writes] does for requests. If each message names its operation in one
// field, no other operation may be sent. Otherwise, unless readbacks see the result, no more messages may be.
func (r *run) noOtherMessage(sent []*message, resultIsShown bool) []table {
	check := table{name: r.names.take("message.", "others", ""), lines: []string{r.socketOf(sent[0])}}
	inJSON := where(sent, func(m *message) bool { return m.isJSON })
	if key, operations := operationField(inJSON); key != "" {
		check.comment = "No other operation is sent on the socket."
		matcher := "{ exists = true, not = { " + strings.ReplaceAll(list("one_of", quoteEach(operations)), "\n", "") + " } }"
		check.lines = append(check.lines, key+" = "+matcher, "count = 0")
		return []table{check}
	}
	if resultIsShown {
		return nil
	}
	check.comment = "No more is sent on the socket than the good run sent."
	check.lines = append(check.lines, fmt.Sprintf("count = { max = %d }", len(sent)))
	return []table{check}
}

// operationField finds the top-level field that is a word in every message, and has the most different values.
func operationField(messages []*message) (key string, values []string) {
	mayNameOperation := func(f field) bool { return f.name == f.member && f.input == nil && f.isWord() }
	var words []field
	for _, m := range messages {
		words = append(words, where(m.fields, mayNameOperation)...)
	}
	for _, same := range groupBy(words, field.id) {
		var texts []string
		for _, f := range same {
			texts = append(texts, f.text())
		}
		_, isText := same[0].value.(string)
		texts = distinct(texts)
		if isText && len(same) == len(messages) && len(texts) > len(values) {
			key, values = same[0].key(), texts
		}
	}
	return key, values
}
