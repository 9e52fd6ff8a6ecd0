package proxy

import (
	"errors"
	"io"

	"github.com/gobwas/ws"

	"onlooker/internal/evidence"
)

// sendUnlessWithheld passes a page's WebSocket messages on whole, apart from those that Options.Withhold names.
// It returns when either side fails, or a message is too large to hold.
func (x *exchange) sendUnlessWithheld(server io.Writer, page io.Reader) {
	var frames []ws.Frame
	var message []byte
	for {
		frame, err := readFrame(page, evidence.MaxBody-len(message))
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

func readFrame(page io.Reader, room int) (ws.Frame, error) {
	header, err := ws.ReadHeader(page)
	if err != nil {
		return ws.Frame{}, err
	}
	if header.Length > int64(room) {
		return ws.Frame{}, errors.New(evidence.TooLarge)
	}
	frame := ws.Frame{Header: header, Payload: make([]byte, header.Length)}
	_, err = io.ReadFull(page, frame.Payload)
	return frame, err
}
