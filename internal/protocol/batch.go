package protocol

import (
	"reflect"
	"slices"
	"strconv"
	"strings"

	"onlooker/internal/webtext"
)

// Calls returns the items of a JSON-RPC or GraphQL batch, or nil for any other value.
func Calls(document any) []any {
	items, _ := document.([]any)
	if len(items) == 0 || slices.ContainsFunc(items, func(item any) bool { return !isRPC(item) && !IsGraphQL(item) }) {
		return nil
	}
	return items
}

// MessagesInList returns the items of a batch that came over a socket, or the JSON inside the strings
// of a SockJS frame. It returns nil for any other value.
func MessagesInList(document any) (messages []any) {
	if calls := Calls(document); calls != nil {
		return calls
	}
	items, _ := document.([]any)
	for _, item := range items {
		text, _ := item.(string)
		inner, err := webtext.ParseJSON([]byte(text))
		if err != nil || len(inner) > 1 {
			return nil
		}
		messages = append(messages, inner[0])
	}
	return messages
}

// isRPC knows a JSON-RPC call, with or without its version. A record that has a method, such as a
// payment, has other members too.
func isRPC(value any) bool {
	object, _ := value.(map[string]any)
	_, hasMethod := object["method"].(string)
	return hasMethod && (object["jsonrpc"] != nil || hasOnly(object, "method", "params", "id"))
}

func hasOnly(object map[string]any, names ...string) bool {
	for name := range object {
		if !slices.Contains(names, name) {
			return false
		}
	}
	return true
}

// Procedures returns the path of each call in a tRPC batch, or nil for any other request.
// /trpc/a,b?batch=1 calls /trpc/a and /trpc/b.
func Procedures(u webtext.URL) (paths []string) {
	if !slices.Contains([]string{"1", "true"}, queryValue(u, "batch")) {
		return nil
	}
	at := strings.LastIndexByte(u.Path, '/') + 1
	for name := range strings.SplitSeq(strings.ReplaceAll(u.Path[at:], "%2C", ","), ",") {
		paths = append(paths, u.Path[:at]+name)
	}
	return paths
}

// Input is what a tRPC batch gives one of its calls. They are numbered: {"0": ..., "1": ...}.
func Input(batch any, index int) (input any, isBatch bool) {
	object, isBatch := batch.(map[string]any)
	for name := range object {
		if _, err := strconv.Atoi(name); err != nil {
			return nil, false
		}
	}
	return object[strconv.Itoa(index)], isBatch
}

// AnswerTo finds one call's answer among those to a batch. JSON-RPC may answer in any order, and names
// each call by its id. The others keep the order.
func AnswerTo(call any, index, calls int, answers []any) (answer any, found bool) {
	asked, _ := call.(map[string]any)
	if id := asked["id"]; isRPC(call) && id != nil {
		// Most servers keep the order, so the search starts at the call's own place.
		for i := range answers {
			each := answers[(index+i)%len(answers)]
			if object, _ := each.(map[string]any); reflect.DeepEqual(object["id"], id) {
				return each, true
			}
		}
		return nil, false
	}
	if len(answers) != calls {
		return nil, false
	}
	return answers[index], true
}

// IsNotification reports whether a call is one that JSON-RPC never answers.
func IsNotification(call any) bool {
	object, _ := call.(map[string]any)
	return isRPC(call) && object["id"] == nil
}
