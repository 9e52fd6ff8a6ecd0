package proxy

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
)

// answerInstead gives the client an answer of onlooker's own. The record shows a request that was not
// forwarded and has no response, so nothing made up can be taken for the server's.
func (x *exchange) answerInstead(fault string) {
	sent := x.upload.readAhead()
	x.upload.drain()
	x.record(evidence.Record{End: &evidence.End{ID: x.id, Refused: true}})
	header := x.w.Header()
	header.Set(evidence.ExchangeHeader, x.id)
	header.Set("Cache-Control", "no-store")
	if origin := x.r.Header.Get("Origin"); origin != "" {
		header.Set("Access-Control-Allow-Origin", origin)
		header.Set("Access-Control-Allow-Credentials", "true")
	}
	wantsPage := strings.HasPrefix(x.r.Header.Get("Accept"), "text/html")
	switch {
	case fault == evidence.FaultFailWrite:
		http.Error(x.w, "Service Unavailable", http.StatusServiceUnavailable)
	case wantsPage:
		header.Set("Location", x.formPage())
		x.w.WriteHeader(http.StatusSeeOther)
	default:
		header.Set("Content-Type", "application/json")
		documents, err := webtext.ParseJSON(sent.Data)
		if err != nil {
			documents = []any{nil}
		}
		_ = json.NewEncoder(x.w).Encode(successFor(documents[0])) // it fails only if the client has gone
	}
}

// formPage is the page that a form was sent from, or else the application's first.
func (x *exchange) formPage() string {
	if from := x.r.Referer(); from != "" {
		return from
	}
	return "/"
}

// loseAnswer records the server's answer whole, and gives the client a network error.
func (x *exchange) loseAnswer(response *http.Response) {
	recorded := webtext.NewHeader(response.Header)
	x.record(evidence.Record{Response: &evidence.Response{ID: x.id, Status: response.StatusCode, Header: recorded}})
	capture, end, lost := evidence.NewCapture(response.ContentLength), &evidence.End{ID: x.id}, ""
	if _, err := io.Copy(capture, io.LimitReader(response.Body, evidence.MaxBody+1)); err != nil {
		end.Error, lost = err.Error(), "the response was cut off"
	}
	end.Body = capture.Body(webtext.NewHeader(response.Header), lost)
	x.record(evidence.Record{End: end})
	x.upload.drain()
	x.cutOff()
}

// cutOff fails the request in a way that Chromium does not hide. If a reused connection merely closes, it
// sends the request again by itself. It never does after a reset HTTP/2 stream, or a head with two lengths.
func (x *exchange) cutOff() {
	conn, _, err := http.NewResponseController(x.w).Hijack()
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	defer conn.Close()
	_, _ = io.WriteString(conn, "HTTP/1.1 502 Bad Gateway\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n")
}
