package evidence

import (
	"bytes"
	"fmt"
	"strconv"
	"time"

	"onlooker/internal/webtext"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

var encoding = json.JoinOptions(json.Deterministic(true), jsontext.AllowInvalidUTF8(true))

// appendOpen appends a record as JSON, without its closing brace.
func appendOpen(dst []byte, r *Record) []byte {
	if line, ok := appendCommon(dst, r); ok {
		return line
	}
	return appendAny(dst, *r)
}

func appendAny(dst []byte, r Record) []byte {
	buffer := bytes.NewBuffer(dst)
	if err := json.MarshalWrite(buffer, &r, encoding); err != nil {
		panic(fmt.Sprintf("evidence: a %s record cannot be encoded: %v", r.Kind, err))
	}
	return buffer.Bytes()[:buffer.Len()-1]
}

// appendCommon writes the proxy's three records of an ordinary exchange without reflection, which
// would cost an eighth of forwarding it. The bytes are those of appendAny, and a test holds them to that.
func appendCommon(dst []byte, r *Record) (_ []byte, ok bool) {
	if r.Witness != ByProxy || r.Restates != 0 {
		return nil, false
	}
	w := writer(dst)
	w.number(`{"n":`, int64(r.N))
	w = append(r.Time.AppendFormat(append(w, `,"time":"`...), time.RFC3339Nano), '"')
	w.text(`,"kind":`, string(r.Kind))
	w.text(`,"witness":`, string(r.Witness))
	switch q, a, e := r.Request, r.Response, r.End; {
	case q != nil && !q.Housekeeping && q.Type == "" && q.Tab == "" && q.Frame == "" && q.Initiator == "":
		w.text(`,"request":{"id":`, q.ID)
		w.text(`,"method":`, q.Method)
		w.text(`,"url":`, q.URL)
		if ok = w.header(q.Header); q.HasBody {
			w = append(w, `,"has_body":true`...)
		}
	case a != nil && a.Source == "" && a.Exchange == "":
		w.text(`,"response":{"id":`, a.ID)
		w.number(`,"status":`, int64(a.Status))
		ok = w.header(a.Header)
	case e != nil && *e == End{ID: e.ID, Body: e.Body} && e.Body != nil && e.Body.Digest != "" && e.Body.Type != "" && e.Body.Lost == "" && !e.Body.Redacted:
		w.text(`,"end":{"id":`, e.ID)
		w.text(`,"body":{"digest":`, e.Body.Digest)
		w.number(`,"size":`, int64(e.Body.Size))
		w.text(`,"type":`, e.Body.Type)
		w, ok = append(w, '}'), true
	}
	return append(w, '}'), ok
}

type writer []byte

func (w *writer) number(before string, n int64) { *w = strconv.AppendInt(append(*w, before...), n, 10) }

func (w *writer) text(before, s string) {
	*w = append(*w, before...)
	for i := range len(s) {
		if c := s[i]; c < ' ' || c == '"' || c == '\\' || c > '~' {
			*w, _ = jsontext.AppendQuote(*w, s) // it replaces what is not UTF-8, as appendAny does
			return
		}
	}
	*w = append(append(append(*w, '"'), s...), '"')
}

func (w *writer) header(h webtext.Header) (ok bool) {
	before := `,"header":[{"name":`
	for _, f := range h {
		if f.Bytes != nil {
			return false
		}
		w.text(before, f.Name)
		w.text(`,"value":`, f.Value)
		before = `},{"name":`
	}
	if len(h) > 0 {
		*w = append(*w, "}]"...)
	}
	return true
}
