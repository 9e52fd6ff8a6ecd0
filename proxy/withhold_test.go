package proxy

import (
	"bytes"
	"testing"

	"github.com/gobwas/ws"
)

func TestWithheldMessagesNeverReachTheServer(t *testing.T) {
	wire := func(frames ...ws.Frame) string {
		var stream bytes.Buffer
		for _, frame := range frames {
			stream.Write(must(ws.CompileFrame(ws.MaskFrameWith(frame, [4]byte{1, 2, 3, 4}))))
		}
		return stream.String()
	}
	begins := func(text string) ws.Frame { return ws.NewFrame(ws.OpText, false, []byte(text)) }
	ends := func(text string) ws.Frame { return ws.NewFrame(ws.OpContinuation, true, []byte(text)) }
	save, join, ping := ws.NewTextFrame([]byte("save")), ws.NewTextFrame([]byte("join")), ws.NewPingFrame([]byte("save"))
	for name, c := range map[string]struct{ sent, want string }{
		"others pass unchanged":         {wire(join, save, join), wire(join, join)},
		"fragments are judged together": {wire(begins("sa"), ends("ve"), begins("jo"), ends("in")), wire(begins("jo"), ends("in"))},
		"a ping between them passes":    {wire(begins("sa"), ping, ends("ve")), wire(ping)},
		"half a message is not sent":    {wire(begins("jo")), ""},
	} {
		x := &exchange{Proxy: &Proxy{}}
		x.Withhold = func(_ string, message []byte) bool { return string(message) == "save" }
		var server bytes.Buffer
		x.sendUnlessWithheld(&server, bytes.NewBufferString(c.sent))
		equal(t, name, server.String(), c.want)
	}
}
