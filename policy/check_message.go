package policy

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	"onlooker/internal/evidence"
	"onlooker/internal/protocol"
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
		ownKeys: []string{"match", "is_write"},
		reach:   evidence.ReachMessages,
		onWire:  true,
		list:    func(j *judge, r *eventRule) []event { return listMessages(j, r, streams) },
	}.compile(c, check)
	r.origins = streams.Origins()
	if n := check.node.Get("is_write"); n != nil {
		r.countsWrites = c.Bool(n)
	}
	return r
}

// frame is one thing that went over a stream. It may hold several messages.
type frame struct {
	record    uint64
	stream    *traffic.Call
	direction string
	event     match.Found
	body      *evidence.Body
}

func listMessages(j *judge, r *eventRule, streams *traffic.Selector) (events []event) {
	for _, f := range slices.Concat(streamFrames(j), polledFrames(j, streams)) {
		e := event{
			record:   f.record,
			counts:   streams.Matches(f.stream),
			values:   map[string]match.Found{"direction": match.Texts(f.direction), "event": f.event},
			body:     f.body,
			describe: fmt.Sprintf("a message %s on %s", f.direction, j.app.ShortURL(f.stream.URL)),
		}
		if e.counts.IsNo() && streams.Resembles(f.stream) {
			e.mayExceed = traffic.Alias
		}
		if e.counts.IsNo() && e.mayExceed.IsNo() {
			continue
		}
		for _, message := range messagesIn(j, f.body, match.Where(r.fields, (*match.Field).IsJSON)) {
			e.json = message
			events = append(events, e)
		}
	}
	return events
}

// messagesIn gives the JSON inside a frame, for some keys that look there. nil stands for the frame itself.
func messagesIn(j *judge, body *evidence.Body, fields []*match.Field) (messages []*match.Content) {
	if len(fields) == 0 {
		return []*match.Content{nil}
	}
	pieces := []*match.Content{j.log.Content(body)}
	if unwrapped := protocol.Unwrap(pieces[0].Text()); unwrapped != nil {
		pieces = match.EachText(unwrapped)
	}
	looksAtList := slices.ContainsFunc(fields, func(f *match.Field) bool {
		return f.Path.StartsAtFirstItem() || f.Path.LooksAcrossItems()
	})
	for _, piece := range pieces {
		if items := protocol.MessagesInList(piece.OnlyDocument()); items != nil && !looksAtList {
			messages = append(messages, match.EachJSON(items)...)
		} else {
			messages = append(messages, piece)
		}
	}
	return messages
}

// streamFrames are those of WebSockets and event streams.
func streamFrames(j *judge) (frames []frame) {
	methods := map[string]string{} // events can be the answer to a POST
	for _, x := range j.log.Exchanges {
		if x.IsStream() {
			methods[x.Request.ID] = x.Request.Method
		}
	}
	streams := map[[2]string]*traffic.Call{}
	for _, record := range j.log.Of(evidence.KindMessage) {
		m := record.Message
		method, name := http.MethodGet, match.Texts()
		if m.Event != "" {
			method, name = cmp.Or(methods[m.ID], http.MethodGet), match.Texts(m.Event)
		}
		key := [2]string{method, m.URL}
		if streams[key] == nil {
			streams[key] = traffic.Bodiless(method, m.URL)
		}
		frames = append(frames, frame{record.N, streams[key], m.Direction, name, m.Body})
	}
	return frames
}

// polledFrames are those that socket.io and SignalR carry in ordinary requests while they have no socket.
func polledFrames(j *judge, streams *traffic.Selector) (frames []frame) {
	for _, x := range j.log.Exchanges {
		isSocketIO := protocol.IsSocketIOPoll(x.URL)
		mayBePoll := isSocketIO || protocol.MayBeSignalRPoll(x.URL)
		if !mayBePoll || x.Inherited || !x.ToServer() {
			continue
		}
		f := frame{x.Sent, traffic.Bodiless(http.MethodGet, x.Request.URL), evidence.Sent, match.Texts(), x.RequestBody()}
		if x.Request.Method == http.MethodGet {
			f.record, f.direction, f.body = x.Ended, evidence.Received, x.ResponseBody()
		}
		wasDelivered := x.Request.Method != http.MethodGet || x.Status() == http.StatusOK && x.Ended != 0
		isOtherContent := !isSocketIO && !mayHoldFrames(f.body)
		if !wasDelivered || isOtherContent || !streams.Resembles(f.stream) {
			continue
		}
		content := j.log.Content(f.body)
		isUnkept := content.Missing != "" && j.log.ByVersion1
		if isSocketIO && !isUnkept || protocol.EndsLikeSignalR(content.Text()) {
			frames = append(frames, f)
		}
	}
	return frames
}

// mayHoldFrames keeps the pages, records and images that merely have ?id= in their address out of the receipt.
func mayHoldFrames(body *evidence.Body) bool {
	pollTypes := []string{"", "text/plain", "application/octet-stream"}
	return body == nil || slices.Contains(pollTypes, webtext.MediaType(body.Type))
}
