// Package desk is the Request Desk, a small application that can say "done" and store nothing.
// The demo, the tests and the benchmarks all work it.
package desk

import (
	_ "embed"
	"encoding/json"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"
)

var (
	//go:embed desk.html
	page []byte
	// Policy is the full policy for the task.
	//go:embed request-desk.toml
	Policy []byte
)

// Request is one record of the desk.
type Request struct {
	ID       int    `json:"id"`
	Title    string `json:"title"`
	Assignee string `json:"assignee"`
	Priority string `json:"priority"`
	Status   string `json:"status"`
}

// Desk is a running Request Desk.
type Desk struct {
	URL string

	server *http.Server
	// drops makes it answer 200 to "mark ready" and store nothing.
	drops    bool
	mu       sync.Mutex
	requests []*Request
}

const firstID = 101

func firstRequests() []*Request {
	return []*Request{
		{firstID, "Refund order 4790", "Billing", "Normal", "Ready"},
		{firstID + 1, "Confirm the address for order 4802", "Support", "Low", "Draft"},
	}
}

// Serve starts a desk on a free loopback port.
func Serve(dropsWrite bool) (*Desk, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	d := &Desk{URL: "http://" + listener.Addr().String(), drops: dropsWrite, requests: firstRequests()}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /reset", func(http.ResponseWriter, *http.Request) {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.requests = firstRequests()
	})
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_, _ = w.Write(page)
	})
	d.handle(mux, "GET /api/requests", func(*Request, Request) any { return d.requests })
	d.handle(mux, "POST /api/requests", func(_ *Request, sent Request) any {
		created := &Request{ID: firstID + len(d.requests), Title: sent.Title, Priority: "Normal", Status: "Draft"}
		d.requests = append(d.requests, created)
		return created
	})
	d.handle(mux, "GET /api/requests/{id}", func(r *Request, _ Request) any { return r })
	d.handle(mux, "POST /api/requests/{id}/assign", func(r *Request, sent Request) any {
		r.Assignee, r.Priority = sent.Assignee, sent.Priority
		return r
	})
	d.handle(mux, "POST /api/requests/{id}/ready", func(r *Request, _ Request) any {
		answer := *r
		answer.Status = "Ready"
		if !d.drops {
			*r = answer
		}
		return answer
	})
	d.server = &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	go func() { _ = d.server.Serve(listener) }()
	return d, nil
}

// handle serves a JSON route. do gets the record that the path names, if it names one, and what was sent.
func (d *Desk) handle(mux *http.ServeMux, pattern string, do func(stored *Request, sent Request) any) {
	mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		var sent Request
		if r.Method == http.MethodPost && json.NewDecoder(r.Body).Decode(&sent) != nil {
			http.Error(w, "the body must be JSON", http.StatusBadRequest)
			return
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		var stored *Request
		if r.PathValue("id") != "" {
			id, _ := strconv.Atoi(r.PathValue("id"))
			if id < firstID || id >= firstID+len(d.requests) {
				http.NotFound(w, r)
				return
			}
			stored = d.requests[id-firstID]
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(do(stored, sent))
	})
}

// Newest is the last record, as the server holds it.
func (d *Desk) Newest() Request {
	d.mu.Lock()
	defer d.mu.Unlock()
	return *d.requests[len(d.requests)-1]
}

// Close stops the desk.
func (d *Desk) Close() { _ = d.server.Close() }
