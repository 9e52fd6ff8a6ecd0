package protocol

import (
	"bytes"
	"maps"
	"regexp"
	"slices"

	"onlooker/internal/webtext"
)

var (
	xmlFault = regexp.MustCompile(`<(methodResponse|([\w.-]+:)?Body)\b[^>]*>\s*<([\w.-]+:)?[Ff]ault[\s/>]`)
	// innerFailure is the status line of one part of a multi-status or a multipart batch.
	innerFailure = regexp.MustCompile(`(?m)(?:^|status>)(HTTP/1\.[01] [45]\d\d)\b`)
	// actionRow is a row of the answer to a React server action: its number, and an object or a thrown error.
	actionRow = regexp.MustCompile(`^[0-9a-f]+:(E?)(\{.*)`)
)

// FaultIn describes the failure in an XML-RPC, SOAP, multi-status or multipart answer, or returns "".
func FaultIn(text []byte) string {
	if xmlFault.Match(text) {
		return "it is a fault"
	}
	if line := innerFailure.FindSubmatch(text); line != nil {
		return "a part of it is " + string(line[1])
	}
	return ""
}

// StreamedAnswers returns the answers in JSON lines, in a tRPC stream, or from a React server action.
func StreamedAnswers(text []byte) (answers []any) {
	const actionResultRow = "1:" // the other rows are the page, drawn again
	for line := range bytes.Lines(text) {
		row := actionRow.FindSubmatch(line)
		switch {
		case row == nil:
			answers = append(answers, outermostObjects(withoutSuperJSON(parse(line)))...)
		case !bytes.HasPrefix(line, []byte(actionResultRow)):
		case len(row[1]) > 0:
			answers = append(answers, map[string]any{"error": parse(row[2])})
		default:
			answers = append(answers, parse(row[2]))
		}
	}
	return answers
}

// parse returns nil for text that is not JSON.
func parse(text []byte) any {
	interpretations, err := webtext.ParseJSON(text)
	if err != nil {
		return nil
	}
	return interpretations[0]
}

// withoutSuperJSON takes off the {"json": ..., "meta": ...} in which tRPC often wraps a value.
func withoutSuperJSON(value any) any {
	if object, _ := value.(map[string]any); object["json"] != nil && hasOnly(object, "json", "meta") {
		return object["json"]
	}
	return value
}

func outermostObjects(value any) (objects []any) {
	switch v := value.(type) {
	case map[string]any:
		return []any{v}
	case []any:
		for _, item := range v {
			objects = append(objects, outermostObjects(item)...)
		}
	}
	return objects
}

// Payloads returns what the application's own code answered, inside the envelope of GraphQL, JSON-RPC or tRPC.
func Payloads(call, answer any) (payloads []any) {
	object, _ := answer.(map[string]any)
	if IsGraphQL(call) {
		fields, _ := object["data"].(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			payloads = append(payloads, fields[name])
		}
		return payloads
	}
	if isRPC(call) {
		return []any{object["result"]}
	}
	if result, _ := object["result"].(map[string]any); hasOnly(object, "result") {
		return []any{withoutSuperJSON(result["data"])}
	}
	return nil
}

// InnerStatuses returns the status of each answer in {"responses": [...]}.
func InnerStatuses(answer any) (statuses []any) {
	object, _ := answer.(map[string]any)
	for _, item := range outermostObjects(object["responses"]) {
		response, _ := item.(map[string]any)
		statuses = append(statuses, response["status"])
	}
	return statuses
}

// AsksForFullQuery reports whether an answer only tells a GraphQL client to send the text of a persisted query.
func AsksForFullQuery(answer any) bool {
	object, _ := answer.(map[string]any)
	errors, _ := object["errors"].([]any)
	if len(errors) != 1 {
		return false
	}
	only, _ := errors[0].(map[string]any)
	return only["message"] == "PersistedQueryNotFound"
}
