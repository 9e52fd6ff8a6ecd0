package facts

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"onlooker/internal/evidence"
	"onlooker/internal/protocol"
	"onlooker/internal/webtext"
)

// Query returns the body of a POST that surely only reads: a GraphQL query, or a batch of them.
// For any other request it returns nil.
func Query(x *evidence.Exchange, bodies evidence.Bodies) []byte {
	isJSON := strings.HasSuffix(webtext.MediaType(x.Request.Header.Get("Content-Type")), "json")
	if x.Request.Method != http.MethodPost || !isJSON {
		return nil
	}
	body, _ := x.RequestBody().Load(bodies)
	documents, err := webtext.ParseJSON(body)
	if err != nil || len(documents) > 1 {
		return nil
	}
	calls, isBatch := documents[0].([]any)
	if !isBatch {
		calls = documents
	}
	if len(calls) == 0 || slices.ContainsFunc(calls, mayMutate) {
		return nil
	}
	return body
}

func mayMutate(call any) bool {
	request := protocol.ParseGraphQL(call)
	if request == nil || !protocol.IsGraphQL(call) {
		return true
	}
	return request.Mutates || request.Unclear
}

// SourceID is the name under which a survey records the readings of one source. send is nil for a GET.
func SourceID(url string, render bool, send []byte) string {
	const digits = 16
	return evidence.Digest(fmt.Appendf(nil, "survey %q %t %q", Address(url), render, send))[:digits]
}

// browsersReads returns the browser's GETs and queries, by the ID that a source for them has.
func browsersReads(history *evidence.History, bodies evidence.Bodies) map[string][]*evidence.Exchange {
	reads := map[string][]*evidence.Exchange{}
	for _, x := range history.Exchanges {
		if send := Query(x, bodies); send != nil || x.Request.Method == http.MethodGet {
			id := SourceID(x.Request.URL, false, send)
			reads[id] = append(reads[id], x)
		}
	}
	return reads
}
