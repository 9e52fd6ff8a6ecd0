package control

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"
)

// sendTimeout keeps a client that has stopped listening from holding up the host.
const sendTimeout = 10 * time.Second

// Call is one call being answered.
type Call struct {
	input *json.Decoder

	mu sync.Mutex // no other lock is taken while it is held
	w  http.ResponseWriter
}

// Progress tells the client how the call is coming on.
func (c *Call) Progress(value any) { c.send(map[string]any{"progress": value}) }

// Started tells the client that its session is open.
func (c *Call) Started(value any) { c.send(map[string]any{"started": value}) }

// Next waits for the next value that the client of a stream sends.
func (c *Call) Next(value any) error { return c.input.Decode(value) }

// StopInput makes Next return.
func (c *Call) StopInput() { _ = http.NewResponseController(c.w).SetReadDeadline(time.Now()) }

func (c *Call) send(value any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	response := http.NewResponseController(c.w)
	_ = response.SetWriteDeadline(time.Now().Add(sendTimeout))
	_ = json.NewEncoder(c.w).Encode(value)
	_ = response.Flush()
}

// Handle serves an operation whose request is one value.
func Handle[In, Out any](mux *http.ServeMux, operation string, do func(context.Context, In, *Call) (Out, error)) {
	handle(mux, operation, false, do)
}

// HandleStream serves an operation whose request stays open after its first value.
func HandleStream[In, Out any](mux *http.ServeMux, operation string, do func(context.Context, In, *Call) (Out, error)) {
	handle(mux, operation, true, do)
}

func handle[In, Out any](mux *http.ServeMux, operation string, stream bool, do func(context.Context, In, *Call) (Out, error)) {
	mux.HandleFunc("POST /v1/"+operation, func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).EnableFullDuplex()
		call := &Call{w: w, input: json.NewDecoder(r.Body)}
		var in In
		var out Out
		err := call.Next(&in)
		if err == nil && !stream {
			_, err = io.Copy(io.Discard, r.Body) // only then does net/http notice a client that has gone
		}
		if err == nil {
			out, err = do(r.Context(), in, call)
		}
		last := event{}
		if err == nil {
			last.Result, err = json.Marshal(out)
		}
		for kind, target := range errorKinds {
			if errors.Is(err, target) {
				last.Kind = kind
			}
		}
		if err != nil {
			last.Error = err.Error()
		}
		call.send(last)
	})
}
