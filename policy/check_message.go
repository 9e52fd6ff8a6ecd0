package policy

import (
	"cmp"
	"fmt"
	"net/http"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
	"onlooker/policy/internal/match"
	"onlooker/policy/internal/syntax"
	"onlooker/policy/internal/traffic"
)

// compileMessage compiles [message.NAME], which counts WebSocket messages and server-sent events.
func compileMessage(c *syntax.Compiler, check *definition) rule {
	streams := traffic.Everything(check.app)
	if n := check.node.Get("match"); n != nil {
		streams = traffic.CompileMatch(c, check.app, n)
	}
	r := eventKind{
		noun: "message",
		keys: match.Schema{
			"direction": match.PlainKey, "event": match.PlainKey, "json": match.JSONKey, "body": match.SubstringKey,
		},
		words:   map[string][]string{"direction": {evidence.Sent, evidence.Received}},
		ownKeys: []string{"match"},
		reach:   evidence.ReachMessages,
		onWire:  true,
		list:    func(j *judge, _ *eventRule) []event { return listMessages(j, streams) },
	}.compile(c, check)
	r.origins = streams.Origins()
	return r
}

func listMessages(j *judge, streams *traffic.Selector) (events []event) {
	methods := map[string]string{} // events can be the answer to a POST
	for _, x := range j.log.Exchanges {
		if x.IsStream() {
			methods[x.Request.ID] = x.Request.Method
		}
	}
	for _, record := range j.log.Of(evidence.KindMessage) {
		m := record.Message
		method, name := http.MethodGet, match.Texts()
		if m.Event != "" {
			method, name = cmp.Or(methods[m.ID], http.MethodGet), match.Texts(m.Event)
		}
		stream := &evidence.Exchange{Request: &evidence.Request{Method: method}, URL: webtext.ParseURL(m.URL)}
		events = append(events, event{
			record:   record.N,
			counts:   streams.Matches(stream),
			values:   map[string]match.Found{"direction": match.Texts(m.Direction), "event": name},
			body:     m.Body,
			describe: fmt.Sprintf("a message %s on %s", m.Direction, j.app.ShortURL(stream.URL)),
		})
	}
	return events
}
