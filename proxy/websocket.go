package proxy

import (
	"context"
	"io"
	"net/http"
	"strings"

	"onlooker/internal/evidence"
)

// upgrade carries a WebSocket. The bytes pass unchanged; a copy is parsed for the record.
func (x *exchange) upgrade(response *http.Response) {
	server, writable := response.Body.(io.ReadWriteCloser)
	if !writable {
		x.fail(http.StatusBadGateway, evidence.End{Error: "the server switched protocols without being asked to"})
		return
	}
	client, buffered, err := http.NewResponseController(x.w).Hijack()
	if err != nil {
		x.fail(http.StatusBadGateway, evidence.End{Error: err.Error()})
		return
	}
	defer context.AfterFunc(x.ctx, func() { _, _ = client.Close(), server.Close() })()
	_, _ = buffered.WriteString("HTTP/1.1 " + response.Status + "\r\n")
	_ = response.Header.Write(buffered)
	_, _ = buffered.WriteString("\r\n")
	_ = buffered.Flush() // a failure shows at once in the relays

	extensions := strings.Join(response.Header.Values("Sec-WebSocket-Extensions"), ",")
	deflate := strings.Contains(extensions, "permessage-deflate")
	relay := func(to io.Writer, from io.Reader, direction string) func() {
		return func() {
			buffer := make([]byte, 32<<10)
			next := func() ([]byte, error) { n, err := from.Read(buffer); return buffer[:n], err }
			stream := &lagReader{next: next, send: func(p []byte) error { _, err := to.Write(p); return err }}
			err := parseFrames(stream, deflate, func(body *evidence.Body) {
				x.record(evidence.Record{Message: &evidence.Message{ID: x.id, URL: x.url, Direction: direction, Body: body}})
			})
			parserGaveUp := stream.err == nil || len(stream.unread) > 0
			if parserGaveUp {
				x.unreadable(stream, err)
			}
			_, _ = to.Write(stream.held)
		}
	}
	send := relay(server, buffered, evidence.Sent)
	if x.Withhold != nil {
		send = func() { x.sendUnlessWithheld(server, buffered) }
	}
	splice(client, server, send, relay(client, server, evidence.Received))
	x.record(evidence.Record{End: &evidence.End{ID: x.id, Body: &evidence.Body{}}})
}
