package protocol

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"onlooker/internal/webtext"
)

// IsRefusal reports whether an answer says, by its protocol's own rules, that the call was never run.
// After any other error, a part of the work may have been stored.
func IsRefusal(call, answer any) bool {
	object, _ := answer.(map[string]any)
	failure, _ := object["error"].(map[string]any)
	switch _, hasData := object["data"]; {
	case IsGraphQL(call): // data is left out only if execution did not begin
		return object["errors"] != nil && !hasData
	case isRPC(call): // malformed, invalid, no such method, or invalid parameters
		return slices.Contains([]string{"-32700", "-32600", "-32601", "-32602"}, fmt.Sprint(failure["code"]))
	}
	// tRPC gives each call of a batch the status that it would have had alone.
	if wrapped, isWrapped := failure["json"].(map[string]any); isWrapped {
		failure = wrapped
	}
	details, _ := failure["data"].(map[string]any)
	return strings.HasPrefix(fmt.Sprint(details["httpStatus"]), "4")
}

// IsGRPC reports whether a Content-Type is that of gRPC or gRPC-web.
func IsGRPC(contentType string) bool {
	return strings.HasPrefix(webtext.MediaType(contentType), "application/grpc")
}

// grpcRefusals are the codes that blame the caller: invalid argument, not found, already exists,
// permission denied, failed precondition, out of range, unimplemented and unauthenticated.
var grpcRefusals = []string{"3", "5", "6", "7", "9", "11", "12", "16"}

// IsGRPCRefusal reports whether a gRPC status says that the call was not carried out.
func IsGRPCRefusal(status string) bool { return slices.Contains(grpcRefusals, status) }

var (
	grpcStatusLine = regexp.MustCompile(`(?im)^grpc-status: *(\d+)`)
	base64Run      = regexp.MustCompile(`[A-Za-z0-9+/]+`)
)

// GRPCStatus finds the status in the last frame of a gRPC-web body, or returns "".
func GRPCStatus(body []byte, contentType string) string {
	const headSize, trailerFlag = 5, 0x80
	if strings.Contains(contentType, "grpc-web-text") {
		var decoded []byte
		for _, run := range base64Run.FindAll(body, -1) { // each frame may be padded by itself
			decoded, _ = base64.RawStdEncoding.AppendDecode(decoded, run)
		}
		body = decoded
	}
	for len(body) >= headSize {
		flags, size := body[0], uint64(binary.BigEndian.Uint32(body[1:]))
		body = body[headSize:]
		if size > uint64(len(body)) {
			break
		}
		if line := grpcStatusLine.FindSubmatch(body[:size]); line != nil && flags&trailerFlag != 0 {
			return string(line[1])
		}
		body = body[size:]
	}
	return ""
}
