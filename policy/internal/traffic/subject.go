package traffic

import (
	"strings"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
	"onlooker/policy/internal/logic"
	"onlooker/policy/internal/match"
)

// Schema has the keys that test a request and its response.
var Schema = match.Schema{
	"url": match.PlainKey, "path": match.PlainKey, "type": match.PlainKey,
	"query": match.NamedKey, "header": match.NamedKey, "cookie": match.NamedKey,
	"form": match.NamedKey, "json": match.JSONKey, "body": match.SubstringKey,
	"status": match.StatusKey, "response": match.ResponseKey,
}

// IsAboutBody reports whether a field looks in the request's body.
func IsAboutBody(f *match.Field) bool {
	return f.Source == "json" || f.Source == "form" || f.Source == "body"
}

func isAboutResponse(f *match.Field) bool {
	return f.Source == "status" || strings.HasPrefix(f.Source, match.ResponsePrefix)
}

// Subject looks the keys of Schema up in an exchange.
func (l *Log) Subject(x *evidence.Exchange) match.Subject { return &subject{Exchange: x, log: l} }

type subject struct {
	*evidence.Exchange
	log            *Log
	sent, received *match.Content
}

var headersPartial = logic.Unseen("the browser does not report every header, and the proxy did not see this request")

func (s *subject) Find(f *match.Field) []match.Found {
	switch {
	case isAboutResponse(f) && s.Response == nil:
		return []match.Found{match.NothingSure(NoAnswer)}
	case f.Source == "json", f.Source == "body":
		return s.requestContent().Find(f)
	case f.Source == "response.json", f.Source == "response.body":
		return s.responseContent().Find(f)
	}
	return []match.Found{s.findOne(f)}
}

func (s *subject) requestContent() *match.Content {
	if s.sent == nil {
		s.sent = s.log.Content(s.RequestBody())
	}
	return s.sent
}

func (s *subject) responseContent() *match.Content {
	if s.received == nil {
		s.received = s.log.Content(s.log.ResponseBody(s.Exchange))
	}
	return s.received
}

func (s *subject) findOne(f *match.Field) match.Found {
	switch f.Source {
	case "url":
		return match.Texts(s.Request.URL)
	case "path":
		return match.Texts(match.DecodePath(s.URL.Path))
	case "type":
		if s.Type() == "" {
			return match.NothingSure(logic.Unseen("the browser did not say what type of request it was"))
		}
		return match.Texts(s.Type())
	case "query":
		return match.Named(webtext.ParseQuery(s.URL.Query, s.Charset), f.Key)
	case "form":
		return s.requestContent().FindInForm(f.Key, s.Charset)
	case "header":
		if strings.EqualFold(f.Key, "Host") {
			_, host, _ := strings.Cut(s.URL.Origin, "://")
			return match.Texts(host)
		}
		return s.fromHeaders(match.Texts(s.Request.Header.Values(f.Key)...))
	case "cookie":
		return s.fromHeaders(match.Named(s.Request.Header.Cookies(), f.Key))
	case "status":
		return match.Number(s.Status())
	case "response.cookie":
		return s.fromHeaders(match.Named(s.Response.Header.SetCookies(), f.Key))
	}
	return s.fromHeaders(match.Texts(s.Response.Header.Values(f.Key)...))
}

// fromHeaders doubts that a header is absent unless the proxy saw the exchange.
func (s *subject) fromHeaders(found match.Found) match.Found {
	if !s.Proxied && len(found.Values) == 0 {
		found.Doubt = &headersPartial
	}
	return found
}
