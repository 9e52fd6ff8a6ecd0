package traffic

import (
	"net/http"

	"onlooker/internal/evidence"
	"onlooker/policy/internal/logic"
)

// Why the server's answer to a request is not known.
var (
	NoAnswer      = logic.Unsettled("the request got no answer")
	ServerUnheard = logic.Unseen("the agent altered the response, and only the proxy could have seen the server's own")
)

// HasAgentsAnswer reports whether the only response on record is one that the agent put in place of the server's.
func HasAgentsAnswer(x *evidence.Exchange) bool {
	return x.Route == evidence.RouteAltered && !x.Proxied
}

// WasRefused reports whether a guard stopped a request.
func WasRefused(x *evidence.Exchange) bool { return x.End != nil && x.End.Refused }

// Accepted answers whether the server took a write.
func Accepted(x *evidence.Exchange) logic.Answer {
	switch {
	case x.Response == nil:
		return logic.Unsettled("it got no answer, and may have been stored")
	case HasAgentsAnswer(x):
		return ServerUnheard
	case x.Status() >= http.StatusInternalServerError:
		return logic.Unsettled("it was answered 5xx, and may still have been stored")
	}
	return logic.Known(x.Status() < http.StatusBadRequest)
}
