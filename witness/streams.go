package witness

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"strings"
	"time"

	"onlooker/internal/evidence"
)

// Messages are recorded here only for the sockets and streams that the proxy does not carry.

func (o *Observer) socketCreated(t *watched, e *struct {
	RequestID string `json:"requestId"`
	URL       string `json:"url"`
}) {
	if t.isPrivate() {
		o.omitRequest(e.URL, true)
		return
	}
	// The URL is recorded with http or https, which is how the proxy sees the handshake.
	r := &request{id: e.RequestID, url: "http" + strings.TrimPrefix(e.URL, "ws"), target: t}
	o.requests[r.id] = r
	o.recordExchange(evidence.Record{Request: &evidence.Request{ID: r.id, Method: http.MethodGet, URL: r.url,
		Type: "websocket", Tab: t.tabID(), Initiator: t.origin()}})
}

func (o *Observer) socketAnswered(_ *watched, e *struct {
	RequestID string   `json:"requestId"`
	Response  response `json:"response"`
}) {
	if r := o.requests[e.RequestID]; r != nil {
		// Without an address, answer would take a refused handshake for one that never reached a server.
		e.Response.RemoteIPAddress = "not reported for sockets"
		o.answer(r, &e.Response)
	}
}

type frameEvent struct {
	RequestID string `json:"requestId"`
	Response  struct {
		Opcode      int    `json:"opcode"`
		PayloadData string `json:"payloadData"`
	} `json:"response"`
}

func (o *Observer) socketSent(t *watched, e *frameEvent)     { o.frame(t, e, evidence.Sent) }
func (o *Observer) socketReceived(t *watched, e *frameEvent) { o.frame(t, e, evidence.Received) }

func (o *Observer) frame(t *watched, e *frameEvent, direction string) {
	const binary = 2
	data := []byte(e.Response.PayloadData)
	if e.Response.Opcode == binary {
		data, _ = base64.StdEncoding.DecodeString(e.Response.PayloadData)
	}
	o.message(t, e.RequestID, evidence.Message{Direction: direction, Body: evidence.NewBody(data, "")})
}

func (o *Observer) eventReceived(t *watched, e *struct {
	RequestID string `json:"requestId"`
	EventName string `json:"eventName"`
	Data      string `json:"data"`
}) {
	o.message(t, e.RequestID, evidence.Message{Direction: evidence.Received, Event: cmp.Or(e.EventName, "message"),
		Body: evidence.NewBody([]byte(e.Data), "")})
}

func (o *Observer) message(t *watched, id string, m evidence.Message) {
	switch r := o.requests[id]; {
	case r != nil && !r.proxied:
		m.ID, m.URL = id, r.url
		o.recordExchange(evidence.Record{Message: &m})
	case t.isPrivate():
	case r == nil && !o.options.Proxied && !t.strayMessages:
		t.strayMessages = true
		o.recordGap(evidence.Gap{
			Key:    "messages " + string(t.session),
			Reason: "a socket was opened before the observer attached, so its address is not known",
			Reach:  []evidence.Reach{evidence.ReachMessages},
			Since:  time.Now(),
			Open:   true,
		})
	}
}

func (o *Observer) socketFailed(_ *watched, e *struct {
	RequestID    string `json:"requestId"`
	ErrorMessage string `json:"errorMessage"`
}) {
	if r := o.requests[e.RequestID]; r != nil {
		o.end(r, evidence.End{Error: e.ErrorMessage, Cancelled: strings.Contains(e.ErrorMessage, "closed before")})
	}
}

func (o *Observer) socketClosed(_ *watched, e *requestIDEvent) {
	if r := o.requests[e.RequestID]; r != nil {
		o.end(r, evidence.End{Cancelled: !r.answered})
	}
}
