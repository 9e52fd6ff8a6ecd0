package proxy

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/gobwas/ws"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
)

// FuzzFrames reads any bytes as frames, in one piece and byte by byte, and then as the content of a message.
func FuzzFrames(f *testing.F) {
	f.Add([]byte("\x81\x02hi\x89\x00\x01\x01a\x80\x81\x01\x02\x03\x04c"), false)
	f.Add([]byte("\xc1\x07\xf2\x48\xcd\xc9\xc9\x07\x00\xc1\x05\xf2\x00\x11\x00\x00"), true)
	f.Add([]byte("\x82\x7f\x7f\xff\xff\xff\xff\xff\xff\xff"), false)
	f.Fuzz(func(t *testing.T, data []byte, deflate bool) {
		messages := func(r io.Reader) (all []string) {
			err := parseFrames(r, deflate, func(body *evidence.Body) { all = append(all, body.Lost+":"+string(body.Data)) })
			if err == nil {
				t.Fatal("the stream ended without an error")
			}
			return all
		}
		if whole, split := messages(bytes.NewReader(data)), messages(iotest.OneByteReader(bytes.NewReader(data))); !slices.Equal(whole, split) {
			t.Fatalf("whole it gives %q, and in pieces %q", whole, split)
		}
		half := len(data) / 2
		framed := slices.Concat(ws.MustCompileFrame(ws.MaskFrame(ws.NewFrame(ws.OpBinary, false, data[:half]))),
			ws.CompiledPing, ws.MustCompileFrame(ws.NewFrame(ws.OpContinuation, true, data[half:])))
		if got := messages(bytes.NewReader(framed)); !slices.Equal(got, []string{":" + string(data)}) {
			t.Fatalf("sent in two fragments, it gives %q", got)
		}
	})
}

// FuzzEvents requires the same events however a stream is split, and whichever line ending it uses.
func FuzzEvents(f *testing.F) {
	f.Add("\ufeffevent: tick\r\ndata: 1\rdata\n\n: comment\ndata:2\r\n\r\ndata: unfinished")
	f.Add("data:\r\r\n\nid: 1\ndata:  x\r\r")
	f.Fuzz(func(t *testing.T, stream string) {
		events := func(r io.Reader) (all []string) {
			if err := webtext.ParseEvents(r, func(event string, data []byte) { all = append(all, event, string(data)) }); err != nil {
				t.Fatal(err)
			}
			return all
		}
		want := events(strings.NewReader(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(stream)))
		for _, r := range []io.Reader{strings.NewReader(stream), iotest.OneByteReader(strings.NewReader(stream))} {
			if got := events(r); !slices.Equal(got, want) {
				t.Fatalf("got %q, want %q", got, want)
			}
		}
	})
}
