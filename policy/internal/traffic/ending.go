package traffic

import (
	"net/http"
	"reflect"
	"slices"
	"strings"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
	"onlooker/policy/internal/logic"
	"onlooker/policy/internal/match"
	"onlooker/policy/internal/protocol"
)

// Why the server's answer to a request is not known.
var (
	noAnswer      = logic.Unsettled("the request got no answer, and may have been stored")
	serverUnheard = logic.Unseen("the agent altered the response, and only the proxy could have seen the server's own")
)

// WasRefused reports whether a guard stopped a request.
func WasRefused(x *evidence.Exchange) bool { return x.End != nil && x.End.Refused }

// WasHeard answers whether the server's own answer is on record. It never answers no.
func (c *Call) WasHeard() logic.Answer {
	switch {
	case c.Response == nil:
		return noAnswer
	case c.Route == evidence.RouteAltered && !c.Proxied:
		return serverUnheard
	}
	return logic.Yes
}

// Accepted answers whether the server carried the call out. It is yes only if the answer is on record,
// is a success, does not lead to a sign-in page, and has no error inside.
//
// asked are a check's keys about the response. A sign-in page or an error that they ask for is no doubt.
func (c *Call) Accepted(asked ...*match.Field) logic.Answer {
	if heard := c.WasHeard(); !heard.IsYes() {
		return heard
	}
	switch status := c.Status(); {
	case status >= http.StatusInternalServerError:
		return logic.Unsettled("it was answered 5xx, and may still have been stored")
	case status >= http.StatusBadRequest:
		return logic.NoBecause("the server did not accept it")
	case isSentOn(c.Exchange) && !evidence.IsSafe(c.Request.Method):
		return logic.Unsettled("the server sent it on to another address, and it was not seen to get there")
	}
	if page := c.signInPage(); page != "" && !asksForHeader(asked, "Location") {
		return logic.Unsettled("it was sent on to " + page + ", which looks like a sign-in page, " +
			"so it may not have been stored; if that is where it should lead, say so with response.header.location")
	}
	return c.withoutError(asked)
}

func asksForHeader(fields []*match.Field, name string) bool {
	return slices.ContainsFunc(fields, func(f *match.Field) bool {
		return f.Source == "response.header" && strings.EqualFold(f.Key, name) && !f.Matcher.FitsAbsence()
	})
}

// An answer of another type may be JSON all the same, but an error in it would be short.
const largestMislabelled = 64 << 10

// ErrorInside describes the error that a successful answer is seen to hold, or is "".
func (c *Call) ErrorInside() string {
	if answer := c.withoutError(nil); answer.Cause != logic.Gap {
		return answer.Why
	}
	return ""
}

// withoutError answers whether a successful answer is free of errors inside. Only the answers to a POST
// or the like are looked at: what a GET returns is a record, whose own status may be "failed".
func (c *Call) withoutError(asked []*match.Field) logic.Answer {
	hasAnswerOfItsOwn := c.Status()/100 == 2 && c.Status() != http.StatusNoContent && !c.IsStream()
	if !hasAnswerOfItsOwn || evidence.IsSafe(c.Request.Method) && c.graphQL == nil {
		return logic.Yes
	}
	contentType, body := c.Response.Header.Get("Content-Type"), c.ResponseBody()
	if protocol.IsGRPC(contentType) {
		return c.withoutGRPCError(contentType, asked)
	}
	isJSON := strings.Contains(contentType, "json")
	isText := contentType == "" || strings.HasPrefix(contentType, "text/")
	mayBeMislabelled := isText && body != nil && body.Size <= largestMislabelled
	if !isJSON && !mayBeMislabelled {
		return logic.Yes
	}
	answer := c.answer()
	if answer.Missing != "" && isJSON {
		return c.mayHideError(answer.Missing)
	}
	interpretations, _ := answer.JSON()
	for _, document := range interpretations {
		if without := c.judgeComplaint(document, asked); !without.IsYes() {
			return without
		}
	}
	return logic.Yes
}

// mayHideError doubts an answer that the proxy should have kept. Nobody else promises to keep one: a HAR
// often has none, and that is what the weaknesses no-proxy and no-readback stand for.
func (c *Call) mayHideError(missing string) logic.Answer {
	body := c.ResponseBody()
	isTooLargeForError := body != nil && body.Lost == evidence.TooLarge
	isKeptByProxy := c.Proxied && c.log.Session.Proxied && !c.log.ByVersion1
	if !isKeptByProxy || isTooLargeForError {
		return logic.Yes
	}
	return logic.Unseen("its answer may hold an error: " + missing)
}

func (c *Call) judgeComplaint(answer any, asked []*match.Field) logic.Answer {
	if items, isList := answer.([]any); isList { // the answers to a batch that is judged whole, or to a bulk write
		return logic.Any(items, func(item any) logic.Answer {
			if object, _ := item.(map[string]any); match.ComplaintIn(object) == nil || asksAboutList(asked) {
				return logic.No
			}
			return c.errorInList(item)
		}).Not()
	}
	complaint := match.ComplaintIn(answer)
	if complaint == nil || complaint.AsksAbout(asked) {
		return logic.Yes
	}
	request := c.sent().Document()
	// A record that is sent back may have had such a member all along.
	if sent, _ := request.(map[string]any); reflect.DeepEqual(sent[complaint.Member], complaint.Value) {
		return logic.Yes
	}
	if protocol.IsRefusal(request, answer) {
		return logic.NoBecause("its answer holds an error: " + complaint.String())
	}
	return logic.Unsettled("its answer holds an error: " + complaint.String())
}

// errorInList doubts the answer to a list of calls. A list of records that one call returned is no such thing.
func (c *Call) errorInList(item any) logic.Answer {
	_, sentList := c.sent().Document().([]any)
	if !sentList && protocol.Procedures(c.URL) == nil {
		return logic.No
	}
	return logic.Unsettled("one of its answers holds an error: " + match.ComplaintIn(item).String())
}

func asksAboutList(fields []*match.Field) bool {
	return slices.ContainsFunc(fields, func(f *match.Field) bool {
		return strings.Contains(f.Name, "error") && !f.Matcher.FitsAbsence()
	})
}

// withoutGRPCError needs a status of 0, in the headers or in the last frame.
func (c *Call) withoutGRPCError(contentType string, asked []*match.Field) logic.Answer {
	status := c.Response.Header.Get("Grpc-Status")
	if status == "" {
		data, missing := c.ResponseBody().Load(c.log.Bodies)
		if missing != "" {
			return c.mayHideError(missing)
		}
		status = protocol.GRPCStatus(data, contentType)
	}
	why := "its answer holds an error: grpc-status is " + status
	if message := c.Response.Header.Get("Grpc-Message"); message != "" {
		why += ", " + match.Show(webtext.Unescape(message))
	}
	switch {
	case status == "0", asksForHeader(asked, "Grpc-Status"):
		return logic.Yes
	case status == "":
		return logic.Unseen("its answer has no grpc-status that can be read")
	case protocol.IsGRPCRefusal(status):
		return logic.NoBecause(why)
	}
	return logic.Unsettled(why)
}

// sent is what the call's json keys look in.
func (c *Call) sent() *match.Content {
	if c.json != nil {
		return c.json
	}
	return c.log.Content(c.sentBody())
}

// answer is the response's body or, in a batch, this call's part of it.
func (c *Call) answer() *match.Content {
	whole := c.log.Content(c.log.ResponseBody(c.Exchange))
	if c.envelope == noEnvelope {
		return whole
	}
	if c.answers == nil {
		c.answers, _ = whole.OnlyDocument().([]any)
	}
	if c.answers == nil { // the batch as a whole was refused, or its answer cannot be read
		return whole
	}
	request := c.sent().Document()
	own, found := protocol.AnswerTo(request, c.index, c.size, c.answers)
	if !found && !protocol.IsNotification(request) {
		return &match.Content{Missing: "the answer to the batch has none for this call"}
	}
	return match.JSON(own)
}
