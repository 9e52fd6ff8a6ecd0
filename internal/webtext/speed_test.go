package webtext

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"

	"onlooker/internal/testkit/measure"
)

// orders is about 1 KiB of JSON.
var orders = []byte(`{"status":"ok","orders":[` +
	strings.Repeat(`{"id":481516,"reference":"9f86d081884c7d65","title":"Follow up on this order","ready":true},`, 11) + `{}]}`)

func BenchmarkReusingBuffers(b *testing.B) {
	body := make([]byte, 1<<20)
	collect := func() *Collector {
		c := NewCollector(int64(len(body)))
		_, _ = c.Write(body)
		return &c
	}
	measure.Gain(b, func() { collect().Release() }, func() { collect() })
}

func BenchmarkReusingGzipReaders(b *testing.B) {
	var wire bytes.Buffer
	w := gzip.NewWriter(&wire)
	_, _ = w.Write(orders)
	_ = w.Close()
	decode := func() io.Closer {
		r, err := Decoder(bytes.NewReader(wire.Bytes()), []string{"gzip"})
		if err != nil {
			b.Fatal(err)
		}
		_, _ = io.Copy(io.Discard, r)
		return r
	}
	// A decoder that is not closed never returns its reader to the pool.
	measure.Gain(b, func() { _ = decode().Close() }, func() { decode() })
}

func BenchmarkParsingOneMember(b *testing.B) {
	measure.Gain(b, func() { _, _ = ParseMember(orders, "status") }, func() { _, _ = ParseJSON(orders) })
}

func BenchmarkReusingJSONDecoders(b *testing.B) {
	parse := func() { _, _ = ParseMember(orders, "status") }
	measure.Gain(b, parse, func() {
		parse()
		decoders.Get() // so that the next call finds the pool empty
	})
}
