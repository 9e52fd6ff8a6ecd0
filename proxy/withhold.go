package proxy

import (
	"io"

	"github.com/gobwas/ws"
)

// sendUnlessWithheld passes a page's WebSocket messages on whole, apart from those that Options.Withhold names.
// It returns when either side fails.
func (x *exchange) sendUnlessWithheld(server io.Writer, page io.Reader) {
	var frames []ws.Frame
	var message []byte
	for {
		frame, err := ws.ReadFrame(page)
		if err != nil {
			return
		}
		toSend := []ws.Frame{frame}
		if !frame.Header.OpCode.IsControl() {
			frames, message = append(frames, frame), append(message, ws.UnmaskFrame(frame).Payload...)
			if !frame.Header.Fin {
				continue
			}
			toSend = frames
			if x.Withhold(x.url, message) {
				toSend = nil
			}
			frames, message = nil, nil
		}
		for _, each := range toSend {
			if ws.WriteFrame(server, each) != nil {
				return
			}
		}
	}
}
