package match

import (
	"slices"
	"strconv"
	"strings"
)

// Complaint is an error that a server reports in the body of a successful response.
type Complaint struct {
	// Member is the top-level name that holds it.
	Member string
	Value  any
}

func (c *Complaint) String() string { return c.Member + " is " + Show(c.Value) }

// Names are compared in lower case and without underscores.
var (
	errorNames = []string{
		"error", "errors", "err", "errcode", "errorcode", "errormessage", "errormessages", "exception", "fault",
		"validationerrors", "haserror", "haserrors", "iserror", "failed",
	}
	successNames = []string{"ok", "success", "succeeded", "successful", "issuccess"}
	statusNames  = []string{"status", "stat", "result", "type", "outcome"}
	codeNames    = []string{"status", "statuscode", "code"}
	failureWords = []string{"error", "err", "fail", "failed", "failure", "false", "ko", "nok", "unauthorized"}
	noErrorWords = []string{"", "0", "false", "none", "no", "ok", "success", "null"}
)

// ComplaintIn returns the error that a JSON answer reports, or nil. It knows the usual envelopes, such as
// {"ok": false}, {"errors": [...]}, {"status": "error"} and {"code": 403, "message": "..."}.
// A record may have such a member of its own, so a complaint is a doubt, and not a fact.
func ComplaintIn(document any) *Complaint {
	object, _ := document.(map[string]any)
	var first *Complaint
	for name, value := range object {
		if complains(name, value, object) && (first == nil || name < first.Member) {
			first = &Complaint{name, value}
		}
	}
	return first
}

func complains(name string, value any, object map[string]any) bool {
	name = strings.ToLower(strings.ReplaceAll(name, "_", ""))
	text, _ := TextOf(value)
	text = strings.ToLower(text)
	switch {
	case slices.Contains(errorNames, name):
		return holdsError(value)
	case slices.Contains(successNames, name):
		return text == "false" || text == "0" || isTag(value)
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
	text, _ := TextOf(value)
	return !slices.Contains(noErrorWords, strings.ToLower(text))
}

// AsksAbout reports whether one of some fields asks for the member that holds the complaint to be there.
// The policy then knows of it, and says what it must be.
func (c *Complaint) AsksAbout(fields []*Field) bool {
	return slices.ContainsFunc(fields, func(f *Field) bool {
		if !f.IsJSON() || f.Matcher.FitsAbsence() {
			return false
		}
		return len(f.Path.Locate(map[string]any{c.Member: c.Value})) > 0
	})
}
