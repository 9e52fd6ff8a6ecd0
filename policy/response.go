package policy

import (
	"net/http"
	"slices"
	"strings"

	"onlooker/internal/webtext"

	"onlooker/internal/evidence"
)

// responseBody is nil if it is not known. A 304 has no body of its own, and stands for that of the 200 which it confirms.
func (j *judge) responseBody(x *evidence.Exchange) *evidence.Body {
	if x.Status() != http.StatusNotModified {
		return x.ResponseBody()
	}
	if j.cacheable == nil {
		j.cacheable = map[version][]*evidence.Exchange{}
		for _, other := range j.history.Exchanges {
			if other.Status() == http.StatusOK && other.Request.Method == http.MethodGet && other.ToServer() {
				v := versionOf(other.URL, other.Response.Header.Get("ETag"), other.Response.Header.Get("Last-Modified"))
				j.cacheable[v] = append(j.cacheable[v], other)
			}
		}
	}
	held := versionOf(x.URL, x.Request.Header.Get("If-None-Match"), x.Request.Header.Get("If-Modified-Since"))
	for _, earlier := range slices.Backward(j.cacheable[held]) {
		if held.validator != "" && earlier.Answered < x.Sent {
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

var serverUnheard = unseen("the agent altered the response, and only the proxy could have seen the server's own")

// isAgentsAnswer reports whether the only response on record is one that the agent put in place of the server's.
func isAgentsAnswer(x *evidence.Exchange) bool { return x.Route == evidence.RouteAltered && !x.Proxied }
