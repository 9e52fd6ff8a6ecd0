package har

import (
	"bytes"
	"encoding/base64"
	"slices"
	"time"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
)

// messagesOf returns a stream's messages. ahead holds the events to come, starting with the stream's own response.
func messagesOf(e *entry, body *evidence.Body, ahead []event) (records []evidence.Record) {
	opened := ahead[0].at
	// A message with no time has a known place only if nothing else happened while the stream was open.
	alone := len(ahead) == 1 || !ahead[1].at.Before(opened.Add(milliseconds(e.Timings.Receive.value)))
	add := func(when number, direction, event string, body *evidence.Body) {
		at := time.UnixMicro(int64(min(when.value, 1e11) * 1e6)).UTC()
		if at.Before(opened) {
			at = opened
		}
		if when.known || alone {
			message := &evidence.Message{Direction: direction, Event: event, Body: body}
			records = append(records, evidence.Record{Witness: evidence.ByBrowser, Time: at, Message: message})
		}
	}
	for _, m := range e.Messages {
		if direction, known := map[string]string{"send": evidence.Sent, "receive": evidence.Received}[m.Type]; known {
			add(m.Time, direction, "", m.body())
		}
	}
	for _, m := range e.Events {
		add(m.Time, evidence.Received, m.Name, evidence.NewBody([]byte(m.Data), ""))
	}
	if len(e.Events) == 0 && webtext.MediaType(body.Type) == "text/event-stream" {
		_ = webtext.ParseEvents(bytes.NewReader(body.Data), func(event string, data []byte) {
			add(number{}, evidence.Received, event, evidence.NewBody(bytes.Clone(data), ""))
		})
	}
	return records
}

func (m socketMessage) body() *evidence.Body {
	if m.Data != nil && m.Opcode.value != binaryOpcode {
		return evidence.NewBody([]byte(*m.Data), "")
	} else if m.Data != nil {
		if data, err := base64.StdEncoding.DecodeString(*m.Data); err == nil {
			return evidence.NewBody(data, "")
		}
	}
	return &evidence.Body{Lost: notIncluded}
}

// messageQueue holds messages back until their time, so that they fall in place among the requests.
type messageQueue []evidence.Record

func (q *messageQueue) add(id, address string, records []evidence.Record) {
	for _, r := range records {
		r.Message.ID, r.Message.URL = id, address
	}
	if len(records) > 0 {
		*q = append(*q, records...)
		slices.SortStableFunc(*q, func(a, b evidence.Record) int { return a.Time.Compare(b.Time) })
	}
}

func (q *messageQueue) release(sink evidence.Sink, until time.Time) {
	for ; len(*q) > 0 && !(*q)[0].Time.After(until); *q = (*q)[1:] {
		sink.Record((*q)[0])
	}
}
