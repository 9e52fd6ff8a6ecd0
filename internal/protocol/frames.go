// Package protocol knows how applications wrap their calls: batches, GraphQL documents, socket frames,
// and the errors that each protocol reports inside a 200. It works on text and JSON values alone.
package protocol

import (
	"bytes"
	"regexp"
	"strings"

	"onlooker/internal/webtext"
)

// recordSeparator ends each SignalR message, and stands between the packets of a socket.io poll.
const recordSeparator = "\x1e"

var (
	// socketIOHead is what comes before a packet's JSON: its type, and perhaps a count of attachments, a
	// namespace and an id, as in 42/admin,7["remove"]. SockJS puts a single letter there.
	socketIOHead = regexp.MustCompile(`^(\d{1,2}(\d+-)?(/[^,\[{]*,)?\d*|[ac])[\[{]`)
	// socketIOControl is a packet without JSON, such as a ping or the joining of a namespace.
	socketIOControl = regexp.MustCompile(`^\d{1,2}(probe|/[^,\[{]*,?)?$`)
)

// Unwrap returns the JSON texts inside a socket.io, SockJS or SignalR frame, or the lines of NDJSON.
// It returns nil for anything else, plain JSON included.
func Unwrap(text []byte) (pieces [][]byte) {
	text = bytes.TrimSpace(text)
	if bytes.Contains(text, []byte(recordSeparator)) {
		for piece := range bytes.SplitSeq(text, []byte(recordSeparator)) {
			if len(piece) > 0 {
				pieces = append(pieces, withoutHead(piece))
			}
		}
		return pieces
	}
	if inner := withoutHead(text); len(inner) != len(text) {
		return [][]byte{inner}
	}
	return jsonLines(text)
}

func withoutHead(packet []byte) []byte {
	if head := socketIOHead.Find(packet); head != nil {
		return packet[len(head)-1:]
	}
	if socketIOControl.Match(packet) {
		return packet[:0]
	}
	return packet
}

// jsonLines returns nil unless there are several lines, and the first is a whole JSON value.
func jsonLines(text []byte) (lines [][]byte) {
	first, _, hasMore := bytes.Cut(text, []byte("\n"))
	if !hasMore || !bytes.HasPrefix(first, []byte("{")) && !bytes.HasPrefix(first, []byte("[")) {
		return nil
	}
	if _, err := webtext.ParseJSON(first); err != nil {
		return nil
	}
	for line := range bytes.Lines(text) {
		if line := bytes.TrimSpace(line); len(line) > 0 {
			lines = append(lines, line)
		}
	}
	return lines
}

// IsSocketIOPoll reports whether a request stands in for a socket.io socket, as they do until it is open.
func IsSocketIOPoll(u webtext.URL) bool {
	return queryValue(u, "EIO") != "" && queryValue(u, "transport") == "polling"
}

// MayBeSignalRPoll reports whether a request names a SignalR connection. EndsLikeSignalR then tells.
func MayBeSignalRPoll(u webtext.URL) bool { return queryValue(u, "id") != "" }

// EndsLikeSignalR reports whether a body is a run of SignalR messages.
func EndsLikeSignalR(text []byte) bool { return bytes.HasSuffix(text, []byte(recordSeparator)) }

func queryValue(u webtext.URL, name string) string {
	if !strings.Contains(u.Query, name+"=") {
		return ""
	}
	for _, pair := range webtext.ParseQuery(u.Query, "") {
		if pair.Name == name {
			return pair.Value
		}
	}
	return ""
}
