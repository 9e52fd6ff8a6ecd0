package traffic

import (
	"net/http"
	"regexp"
	"slices"
	"sort"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
	"onlooker/policy/internal/match"
	"onlooker/policy/internal/phrase"
)

var (
	// signInAddress finds a path or a query that names a sign-in page, such as /users/sign_in or ?do=login.
	signInAddress = regexp.MustCompile(`(?i)([/=._-](log[-_]?[io]n|sign[-_]?[io]n|sso|authorize|authenticate)([/.?&;_-]|$)` +
		`|/sessions?/(new|expired)\b|/(auth|oauth2?|saml2?|cas)/?(\?|$)|session[-_]?(expired|timeout))`)
	// accountAddress finds the requests that are meant to end on a sign-in page.
	accountAddress = regexp.MustCompile(`(?i)(log|sign)[-_]?(out|off|up)|regist(er|ration)`)
)

// signInPage returns the address of a sign-in page to which the operation was redirected, or "".
// When a session has run out, most servers answer any request that way, and store nothing.
func (op *Operation) signInPage() string {
	const mostRedirects = 10
	asked := op.Hops[0]
	if len(op.Hops) == 1 && !isRedirect(asked) {
		return ""
	}
	if target := asked.URL.Target(); signInAddress.MatchString(target) || accountAddress.MatchString(target) {
		return ""
	}
	x := asked
	for range mostRedirects {
		if !isRedirect(x) {
			break
		}
		location := locationOf(x)
		if signInAddress.MatchString(location.Target()) {
			return phrase.Clip(location.Origin+location.Path, phrase.Length)
		}
		x = op.log.firstAfter(x.Answered, location)
		if x == nil {
			return ""
		}
	}
	// A form that leads back to its own page is no sign-in, even if that page asks for a password.
	cameFrom := webtext.ParseURL(asked.Request.Header.Get("Referer"))
	isElsewhere := x.URL.Path != asked.URL.Path && x.URL.Path != cameFrom.Path
	if isElsewhere && op.log.asksForPassword(x) {
		return phrase.Clip(x.URL.Origin+x.URL.Path, phrase.Length)
	}
	return ""
}

func isRedirect(x *evidence.Exchange) bool {
	return x.Status()/100 == 3 && x.Status() != http.StatusNotModified
}

// firstAfter finds the request with which the browser followed a redirect, or nil.
func (l *Log) firstAfter(record uint64, u webtext.URL) *evidence.Exchange {
	const mostBetween = 200 // the browser follows at once
	from := sort.Search(len(l.Exchanges), func(i int) bool { return l.Exchanges[i].Sent > record })
	soonAfter := l.Exchanges[from:min(from+mostBetween, len(l.Exchanges))]
	if at := slices.IndexFunc(soonAfter, func(x *evidence.Exchange) bool { return x.URL == u }); at >= 0 {
		return soonAfter[at]
	}
	return nil
}

func (l *Log) asksForPassword(x *evidence.Exchange) bool {
	body := x.ResponseBody()
	if body == nil || webtext.MediaType(body.Type) != "text/html" {
		return false
	}
	return match.IsSignInForm(l.Content(body))
}
