package proxy

import (
	"errors"
	"io"
	"time"

	"onlooker/internal/webtext"

	"onlooker/internal/evidence"
)

// readEvents records server-sent events until the stream ends or cannot be read.
func (x *exchange) readEvents(stream *lagReader, encodings []string) {
	decoded, err := webtext.Decoder(stream, encodings)
	if err == nil {
		defer decoded.Close()
		err = webtext.ParseEvents(decoded, func(event string, data []byte) {
			x.record(evidence.Record{Message: &evidence.Message{ID: x.id, URL: x.url, Direction: evidence.Received,
				Event: event, Body: evidence.NewBody(data, "")}})
		})
	}
	// A stream that merely ended or broke off hides no event, since the page got none either.
	if err != nil && !errors.Is(err, stream.err) && !errors.Is(err, io.ErrUnexpectedEOF) {
		x.unreadable(stream, err)
	}
}

// unreadable forwards the rest of a stream that can no longer be parsed, under a gap.
func (x *exchange) unreadable(stream *lagReader, why error) {
	gap := evidence.Gap{Key: x.id, Open: true, Since: time.Now(), Origin: webtext.ParseURL(x.url).Origin,
		Reach: []evidence.Reach{evidence.ReachMessages}, Reason: "the messages of " + x.url + " could not be read: " + why.Error()}
	closed := gap
	closed.Open = false
	x.record(evidence.Record{Gap: &gap})
	_ = stream.finish()
	x.record(evidence.Record{Gap: &closed})
}
