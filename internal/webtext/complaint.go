package webtext

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Names are compared in lower case and without underscores.
var (
	errorNames = []string{
		"error", "errors", "err", "errcode", "errorcode", "errormessage", "errormessages", "exception", "fault",
		"validationerrors", "usererrors", "haserror", "haserrors", "iserror", "failed",
	}
	successNames = []string{"ok", "success", "succeeded", "successful", "issuccess"}
	statusNames  = []string{"status", "stat", "result", "type", "outcome"}
	codeNames    = []string{"status", "statuscode", "code"}
	failureWords = []string{"error", "err", "fail", "failed", "failure", "false", "ko", "nok", "unauthorized"}
	noErrorWords = []string{"", "200", "false", "none", "no", "no error", "ok", "success", "null"}
)

func plainName(member string) string { return strings.ToLower(strings.ReplaceAll(member, "_", "")) }

// NamesState reports whether a member is one in which a record may keep its state, such as status.
func NamesState(member string) bool { return slices.Contains(statusNames, plainName(member)) }

// NamesSuccess reports whether a member is one that says if a request worked, such as ok.
func NamesSuccess(member string) bool { return slices.Contains(successNames, plainName(member)) }

// Envelopes returns the objects in which a JSON answer could report an error: itself, or the items of a batch.
// A list of records may have errors of its own, as a list of jobs does. A batch's failed item has little else.
func Envelopes(document any) (envelopes []map[string]any) {
	if object, isObject := document.(map[string]any); isObject {
		return []map[string]any{object}
	}
	items, _ := document.([]any)
	for _, item := range items {
		object, _ := item.(map[string]any)
		isRecord := object["id"] != nil && object["jsonrpc"] == nil
		looksLikeOne := len(object) == 1 || object["jsonrpc"] != nil || object["errors"] != nil
		if looksLikeOne && !isRecord {
			envelopes = append(envelopes, object)
		}
	}
	return envelopes
}

// Complains reports whether a member of a JSON answer is one of the usual ways to report an error.
func Complains(object map[string]any, member string) bool {
	name, value := plainName(member), object[member]
	text := scalarText(value)
	text = strings.ToLower(text)
	switch {
	case slices.Contains(errorNames, name):
		return holdsError(value)
	case slices.Contains(successNames, name):
		return text == "false" || text == "0"
	case slices.Contains(statusNames, name) && slices.Contains(failureWords, text):
		return true
	}
	// An HTTP status in the body is an error only beside a message, and not beside a record's own id.
	status, _ := strconv.Atoi(text)
	isErrorStatus := status >= 400 && status <= 599
	hasMessage := object["message"] != nil || object["msg"] != nil
	isEnvelope := hasMessage && object["id"] == nil
	return slices.Contains(codeNames, name) && isErrorStatus && isEnvelope
}

func holdsError(value any) bool {
	switch v := value.(type) {
	case nil:
		return false
	case []any:
		return len(v) > 0
	case map[string]any:
		for _, member := range v {
			if holdsError(member) {
				return true
			}
		}
		return false
	}
	text := scalarText(value)
	isZero := strings.Trim(text, "0") == ""
	return !isZero && !slices.Contains(noErrorWords, strings.TrimSuffix(strings.ToLower(text), "."))
}

func scalarText(value any) string {
	switch value.(type) {
	case nil, []any, map[string]any:
		return ""
	}
	return fmt.Sprint(value)
}
