package traffic

import (
	"net/http"
	"slices"
	"strings"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
	"onlooker/policy/internal/match"
)

// Log is a history with its bodies, and the indexes that are built when first needed.
type Log struct {
	*evidence.History
	Bodies evidence.Bodies
	// ByVersion1 means that these are the records of a version 1 receipt. That version made fewer reads,
	// said less about each, and kept only the bodies that its own checks looked at.
	ByVersion1 bool

	operations  []*Operation
	operationOf map[*evidence.Exchange]*Operation
	cacheable   map[version][]*evidence.Exchange
	lastHops    map[string]*evidence.Exchange
}

// Content loads a body.
func (l *Log) Content(body *evidence.Body) *match.Content { return match.Load(body, l.Bodies) }

// ResponseBody is nil if it is not known. A 304 has no body of its own, and stands for that of the 200 which it confirms.
func (l *Log) ResponseBody(x *evidence.Exchange) *evidence.Body {
	if x.Status() != http.StatusNotModified {
		return x.ResponseBody()
	}
	held := versionOf(x.URL, x.Request.Header.Get("If-None-Match"), x.Request.Header.Get("If-Modified-Since"))
	if held.validator == "" {
		return nil
	}
	for _, earlier := range slices.Backward(l.fetchesOf(held)) {
		if earlier.Answered < x.Sent {
			return earlier.ResponseBody()
		}
	}
	return nil
}

// version names one state of a resource, as a cache does.
type version struct {
	url       webtext.URL
	validator string
}

func versionOf(url webtext.URL, entityTag, modified string) version {
	if entityTag != "" {
		return version{url, strings.TrimPrefix(entityTag, "W/")}
	}
	return version{url, modified}
}

func (l *Log) fetchesOf(wanted version) []*evidence.Exchange {
	if l.cacheable == nil {
		l.cacheable = map[version][]*evidence.Exchange{}
		for _, x := range l.Exchanges {
			if x.Status() == http.StatusOK && x.Request.Method == http.MethodGet && x.ToServer() {
				v := versionOf(x.URL, x.Response.Header.Get("ETag"), x.Response.Header.Get("Last-Modified"))
				l.cacheable[v] = append(l.cacheable[v], x)
			}
		}
	}
	return l.cacheable[wanted]
}

// LastHop is the exchange in which the redirects of one of the browser's requests ended, or nil.
func (l *Log) LastHop(request string) *evidence.Exchange {
	if l.lastHops == nil {
		l.lastHops = map[string]*evidence.Exchange{}
		for _, x := range l.Exchanges {
			if x.Page == nil {
				continue
			}
			if other := l.lastHops[x.Page.Request.ID]; other == nil || other.Page.Sent < x.Page.Sent {
				l.lastHops[x.Page.Request.ID] = x
			}
		}
	}
	return l.lastHops[request]
}
