package evidence

import (
	"net/http"
	"runtime"
	"testing"
	"time"

	"onlooker/internal/testkit/measure"
	"onlooker/internal/webtext"
)

// ordinaryExchange is what the proxy records of one GET.
func ordinaryExchange() []Record {
	header := webtext.NewHeader(http.Header{
		"Content-Type": {"application/json"}, "Content-Length": {"1024"}, "Date": {"Thu, 01 Jan 2026 12:00:00 GMT"},
	})
	records := []Record{
		{Request: &Request{ID: "x1", Method: http.MethodGet, URL: "https://app.test/api/orders/1", Header: header}},
		{Response: &Response{ID: "x1", Status: http.StatusOK, Header: header}},
		{End: &End{ID: "x1", Body: &Body{Digest: Digest(nil), Size: 1024, Type: "application/json"}}},
	}
	for i := range records {
		records[i].Witness, records[i].Time = ByProxy, time.Unix(1e9, 123456000).UTC()
		records[i].SetKind()
	}
	return records
}

func BenchmarkTheCommonEncoder(b *testing.B) {
	records, line := ordinaryExchange(), make([]byte, 0, 4096)
	measure.Gain(b, func() {
		for i := range records {
			appendOpen(line, &records[i])
		}
	}, func() {
		for _, r := range records {
			appendAny(line, r)
		}
	})
}

// The gain is in elapsed time, and shows only while a second core is free.
func BenchmarkDecodingInParallel(b *testing.B) {
	var chain Chain
	var lines []byte
	for range 6000 {
		for _, r := range ordinaryExchange() {
			lines = chain.Append(lines, &r)
		}
	}
	decode := func() {
		if _, err := new(Chain).Decode(lines); err != nil {
			b.Fatal(err)
		}
	}
	measure.Gain(b, decode, func() {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
		decode()
	})
}
