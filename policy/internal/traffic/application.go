// Package traffic is the layer between the exchanges of a history and the checks that count them.
//
// Checks judge what the server was asked to do and how that ended, not how it was spelled. So a Log
// turns its exchanges into Operations, which follow 307s and challenges and know the real method, and
// each of those into Calls, which are the items of a batch. A Call says whether it was Accepted.
//
// A Selector is the part of a policy that picks calls. It says whether one fits, and whether one that
// does not could still reach the same place. An Application is the origins that a policy is about.
package traffic

import (
	"slices"
	"strconv"
	"strings"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
	"onlooker/policy/internal/phrase"
)

// Application is the list of origins that a policy is about.
type Application []string

// Has reports whether a URL is the application's.
func (app Application) Has(u webtext.URL) bool { return slices.Contains(app, u.Origin) }

// HasAddress is Has for a URL that has not been parsed.
func (app Application) HasAddress(address string) bool { return app.Has(webtext.ParseURL(address)) }

// HasNeighbour reports whether a URL is on another port or subdomain of the application's site.
func (app Application) HasNeighbour(u webtext.URL) bool { return !app.Has(u) && app.IsNear(u) }

// IsNear reports whether a URL is the application's or a neighbour's.
func (app Application) IsNear(u webtext.URL) bool {
	return app.MayBe(u) || slices.ContainsFunc(app, func(origin string) bool {
		host := webtext.ParseURL(origin).Host
		return webtext.SameSite(host, u.Host) || plainHost(host) == plainHost(u.Host)
	})
}

func (app Application) String() string { return strings.Join(app, ", ") }

// ShortURL leaves out the origin where it can only be the application's.
func (app Application) ShortURL(u webtext.URL) string {
	target := phrase.Clip(strings.ToValidUTF8(webtext.Unescape(u.Target()), "\ufffd"), phrase.Length)
	if len(app) == 1 && app.Has(u) {
		return target
	}
	return u.Origin + target
}

// RequestLine is a request's method and address.
func (app Application) RequestLine(x *evidence.Exchange) string {
	return x.Request.Method + " " + app.ShortURL(x.URL)
}

var routeNotes = map[evidence.Route]string{
	evidence.RouteCache:         "from the cache",
	evidence.RouteServiceWorker: "from a service worker",
	evidence.RouteMocked:        "made up by the agent; the server never saw it",
	evidence.RouteAltered:       "the agent altered the response",
	evidence.RouteRewritten:     "the agent rewrote the request",
	evidence.RouteUnsent:        "it never left the browser",
}

// ExchangeLine is a request's line with how it ended: POST /orders → 201.
func (app Application) ExchangeLine(x *evidence.Exchange) string {
	ending := "no answer"
	switch {
	case x.Response != nil:
		ending = strconv.Itoa(x.Status())
	case x.Request.Fault != "" && !x.ToServer():
		ending = "not forwarded"
	case WasRefused(x):
		ending = "refused"
	}
	line := app.RequestLine(x) + " → " + ending
	if fault := x.Request.Fault; fault != "" {
		return line + " (" + fault + ": " + evidence.DescribeFault(fault) + ")"
	}
	if note := routeNotes[x.Route]; note != "" {
		return line + " (" + note + ")"
	}
	if failure := x.Failure(); failure != "" {
		return line + " (" + phrase.Clip(failure, 2*phrase.Length) + ")"
	}
	return line
}
