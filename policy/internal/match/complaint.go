package match

import (
	"maps"
	"reflect"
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
		"validationerrors", "usererrors", "haserror", "haserrors", "iserror", "failed",
	}
	successNames = []string{"ok", "success", "succeeded", "successful", "issuccess"}
	statusNames  = []string{"status", "stat", "result", "type", "outcome"}
	codeNames    = []string{"status", "statuscode", "code"}
	failureWords = []string{"error", "err", "fail", "failed", "failure", "false", "ko", "nok", "unauthorized"}
	noErrorWords = []string{"", "200", "false", "none", "no", "no error", "ok", "success", "null"}
)

// ComplaintIn returns the error that a JSON answer reports, or nil. It knows the usual envelopes, such as
// {"ok": false}, {"errors": [...]}, {"status": "error"} and {"code": 403, "message": "..."}.
// A record may have such a member of its own, so a complaint is a doubt, and not a fact.
func ComplaintIn(document any) *Complaint {
	if all := ComplaintsIn(document); len(all) > 0 {
		return all[0]
	}
	return nil
}

// ComplaintsIn returns every one, in the order of their names.
func ComplaintsIn(document any) (all []*Complaint) {
	object, _ := document.(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(object)) {
		if complains(name, object[name], object) {
			all = append(all, &Complaint{name, object[name]})
		}
	}
	return all
}

// MayBeState reports whether the member is one in which a record keeps its state, such as status.
func (c *Complaint) MayBeState() bool { return slices.Contains(statusNames, strings.ToLower(c.Member)) }

// Echoes reports whether a request had the same member, as a form field or in its JSON. It is then the record's own.
func (c *Complaint) Echoes(request *Content, pageCharset string) bool {
	if !request.IsForm() {
		return c.isIn(request.Document())
	}
	text, isText := TextOf(c.Value)
	return isText && slices.Contains(request.Lenient(c.Member, pageCharset), any(text))
}

// isIn also looks in nested objects, since a record is often sent wrapped: {"job": {"status": "failed"}}.
func (c *Complaint) isIn(value any) bool {
	object, _ := value.(map[string]any)
	return reflect.DeepEqual(object[c.Member], c.Value) || slices.ContainsFunc(slices.Collect(maps.Values(object)), c.isIn)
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
	isZero := strings.Trim(text, "0") == ""
	return !isZero && !slices.Contains(noErrorWords, strings.TrimSuffix(strings.ToLower(text), "."))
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
