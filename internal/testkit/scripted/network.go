package scripted

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
)

// Reply is what a server answers. The zero value is an empty 200.
type Reply struct {
	Status int
	Header []string // "Name: value"
	Body   string
	Type   string // guessed from Body if empty
	Lost   string // why the body was not kept whole
	Error  string // why there was no answer at all
}

// JSON is a 200 with a JSON body.
func JSON(body string) Reply { return Reply{Body: body, Type: "application/json"} }

// Call is a request's details and its reply. The zero value is a fetch by Tab that both witnesses saw answered 200.
type Call struct {
	Header []string // "Name: value"
	Body   string
	Type   string // guessed from Body if empty
	Lost   string // why the body was not kept whole
	Reply  Reply
	Tab    string
	// Resource is the browser's type of request.
	Resource string
	// Source, if set, is where the browser got the response without the proxy seeing anything.
	Source evidence.Source
	// Pending leaves the request without an answer or an end.
	Pending bool
}

// Send records an exchange such as "POST /orders", and returns the number by which verdicts cite it.
func (r *Run) Send(line string, call Call) uint64 {
	method, target, _ := strings.Cut(line, " ")
	sent, id := r.last()+1, r.nextID()
	witnesses := []evidence.Witness{evidence.ByProxy, evidence.ByBrowser}
	if call.Source != "" || !r.Session().Proxied {
		witnesses = witnesses[1:]
	}
	for _, witness := range witnesses {
		request := &evidence.Request{ID: id, Method: method, URL: absolute(target), HasBody: call.Body != "" || call.Lost != ""}
		upload := body(call.Body, call.Type, call.Lost)
		request.Header = header(call.Header, upload.Type)
		if witness == evidence.ByBrowser {
			request.Tab, request.Type, request.Initiator = cmp.Or(call.Tab, Tab), cmp.Or(call.Resource, "fetch"), Origin
		}
		r.Add(evidence.Record{Witness: witness, Request: request})
		if request.HasBody && witness == witnesses[0] {
			r.Add(evidence.Record{Witness: witness, Upload: &evidence.Upload{ID: id, Body: upload}})
		}
	}
	for i := 0; i < len(witnesses) && !call.Pending; i++ {
		reply, end := call.Reply, &evidence.End{ID: id, Error: call.Reply.Error}
		if reply.Error == "" {
			received := body(reply.Body, reply.Type, reply.Lost)
			status := cmp.Or(reply.Status, http.StatusOK)
			response := &evidence.Response{ID: id, Status: status, Header: header(reply.Header, received.Type)}
			if witnesses[i] == evidence.ByBrowser {
				response.Source = cmp.Or(call.Source, evidence.FromNetwork)
			}
			if i == 0 {
				end.Body = received
			} else {
				response.Exchange = id
			}
			r.Add(evidence.Record{Witness: witnesses[i], Response: response})
		}
		r.Add(evidence.Record{Witness: witnesses[i], End: end})
	}
	return sent
}

func (r *Run) nextID() string { return fmt.Sprintf("x%d", r.last()+1) }

func body(text, contentType, lost string) *evidence.Body {
	switch {
	case contentType != "" || text == "":
	case text[0] == '{' || text[0] == '[':
		contentType = "application/json"
	case text[0] == '<':
		contentType = "text/html"
	case strings.Contains(text, "="):
		contentType = webtext.URLEncoded
	default:
		contentType = "text/plain"
	}
	return &evidence.Body{Data: []byte(text), Type: contentType, Lost: lost}
}

func header(lines []string, contentType string) webtext.Header {
	h := http.Header{}
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ": ")
		h.Add(name, value)
	}
	if contentType != "" {
		h.Set("Content-Type", contentType)
	}
	return webtext.NewHeader(h)
}
