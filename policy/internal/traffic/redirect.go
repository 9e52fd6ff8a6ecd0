package traffic

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
	"onlooker/policy/internal/logic"
	"onlooker/policy/internal/match"
	"onlooker/policy/internal/phrase"
)

// scriptRedirects are the headers with which htmx, Remix and Next.js tell a page's script where to go.
var scriptRedirects = []string{"HX-Redirect", "HX-Location", "X-Remix-Redirect", "X-Action-Redirect"}

func isRedirect(x *evidence.Exchange) bool {
	return x.Status()/100 == 3 && x.Status() != http.StatusNotModified
}

// destination is where an answer's headers send the browser or the page's script, or "".
func destination(x *evidence.Exchange) (address string) {
	if x.Response == nil {
		return ""
	}
	if isRedirect(x) {
		return x.Response.Header.Get("Location")
	}
	for _, name := range scriptRedirects {
		address = cmp.Or(address, x.Response.Header.Get(name))
	}
	return address
}

// leadsOnward doubts a call that was sent on to somewhere that says it was not carried out.
func (c *Call) leadsOnward(asked []*match.Field) logic.Answer {
	const remedy = ", so it may not have been stored; if that is where it should lead, say so with response.header.location"
	isAskedFor := func(header string) bool { return asksForHeader(asked, header) }
	if isAskedFor("Location") || slices.ContainsFunc(scriptRedirects, isAskedFor) {
		return logic.Yes
	}
	if page := c.signInPage(); page != "" {
		return logic.Unsettled("it was sent on to " + page + ", which looks like a sign-in page" + remedy)
	}
	if destination(c.Exchange) == "" || evidence.IsSafe(c.Request.Method) {
		return logic.Yes
	}
	to := locationOf(c.Exchange)
	isRespelled := mayBeSameServer(to, c.URL) && plainPath(to.Path) == plainPath(c.URL.Path)
	isMoved := c.Status() == http.StatusMovedPermanently && to != c.URL
	switch {
	case isMoved && isRespelled && to.Query == c.URL.Query:
		return logic.Unsettled("a 301 sent it on, without its body, to another spelling of its address" + remedy)
	case reportsError(to) && !reportsError(c.URL):
		return logic.Unsettled("it was sent on to " + phrase.Clip(to.Target(), phrase.Length) + ", which names an error" + remedy)
	}
	return logic.Yes
}

// reportsError knows addresses such as /notes/new?error=too_long. ?status=failed is more often a list's filter.
func reportsError(u webtext.URL) bool {
	return slices.ContainsFunc(webtext.ParseQuery(u.Query, ""), func(pair webtext.Pair) bool {
		isError := strings.HasPrefix(strings.ToLower(pair.Name), "err")
		return isError && match.ComplaintIn(map[string]any{pair.Name: pair.Value}) != nil
	})
}
