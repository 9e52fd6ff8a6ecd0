package scripted

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"time"

	"onlooker/internal/webtext"

	"onlooker/internal/evidence"
	"onlooker/policy"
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
			response := &evidence.Response{ID: id, Status: cmp.Or(reply.Status, http.StatusOK), Header: header(reply.Header, received.Type)}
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

// Serve sets what reads of a target get from now on: each reply in turn, then the last for ever.
// A target that is not served answers 404.
func (r *Run) Serve(target string, replies ...Reply) {
	r.ServeFunc(target, func(string) Reply {
		reply := replies[0]
		if len(replies) > 1 {
			replies = replies[1:]
		}
		return reply
	})
}

// ServeFunc is Serve for an answer that depends on who asks.
func (r *Run) ServeFunc(target string, answer func(credentials string) Reply) {
	r.servers[absolute(target)] = answer
}

// Baselines makes the reads that are wanted at the start or before a write.
func (r *Run) Baselines() (state policy.BaselineState) {
	r.t.Helper()
	began := r.last()
	r.satisfy(func(history *evidence.History, bodies evidence.Bodies) (wants []policy.Want) {
		wants, state = r.Policy.WantedBaselines(history, bodies, began, func(string) string { return r.Credentials })
		return wants
	})
	return state
}

// ReadBack makes the reads that a verdict needs, and returns how many there were. Each retry takes a second.
func (r *Run) ReadBack() int {
	r.t.Helper()
	began := r.last()
	r.satisfy(func(history *evidence.History, bodies evidence.Bodies) []policy.Want {
		return r.Policy.WantedReads(history, bodies, began)
	})
	return len(r.Records[began:])
}

func (r *Run) satisfy(wanted func(*evidence.History, evidence.Bodies) []policy.Want) {
	r.t.Helper()
	const mostRounds = 300
	for range mostRounds {
		wants := wanted(r.History())
		if len(wants) == 0 {
			return
		}
		for _, want := range wants {
			r.read(want)
		}
	}
	r.t.Fatalf("the policy still wants reads after %d rounds", mostRounds)
}

func (r *Run) read(want policy.Want) {
	read := &evidence.Read{Of: want.Of, Step: want.Step, Purpose: want.Purpose, After: r.last(), URL: want.URL, Credentials: r.Credentials}
	if want.Purpose == evidence.ForControl {
		read.Credentials = want.Credentials
	}
	if want.Retry {
		r.now = r.now.Add(time.Second)
	}
	reply := Reply{Status: http.StatusNotFound}
	if answer := r.servers[want.URL]; answer != nil {
		reply = answer(read.Credentials)
	}
	if read.Error = reply.Error; reply.Error == "" {
		if read.Body = body(reply.Body, reply.Type, reply.Lost); want.Render {
			read.Body.Data, read.Landed = r.serialise(reply.Body), want.URL
		}
		read.Status, read.Header = cmp.Or(reply.Status, http.StatusOK), header(reply.Header, read.Body.Type)
	}
	r.Add(evidence.Record{Read: read})
}
