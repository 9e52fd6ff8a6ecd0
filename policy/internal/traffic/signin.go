package traffic

import (
	"regexp"
	"slices"
	"sort"
	"strings"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
	"onlooker/policy/internal/match"
	"onlooker/policy/internal/phrase"
)

const (
	signInWords = `(log[-_]?[io]n|sign[-_]?[io]n|sso|authorize|authenticate)`
	// signInRoutes name a sign-in page without those words.
	signInRoutes = `/sessions?/(new|expired)\b|/(auth|oauth2?|saml2?|cas)/?(\?|$)|session[-_]?(expired|timeout)`
)

var (
	// signInAddress finds a path or a query that can only name a sign-in page, such as /users/sign_in or ?do=login.
	signInAddress = regexp.MustCompile(`(?i)[/=]` + signInWords + `([/.?&;]|$)|` + signInRoutes)
	// signInMention finds the word in a longer name, which may be /wp-login.php or /blog/login-tips.
	signInMention = regexp.MustCompile(`(?i)[/=._-]` + signInWords + `([/.?&;_-]|$)`)
	// accountAddress finds the other requests that are meant to end on a sign-in page.
	accountAddress = regexp.MustCompile(`(?i:(^|[^a-z])(log|sign)[-_]?(out|off)|logout|signout)|(Log|Sign)O(ut|ff)` +
		`|(?i:` + signInWords + `([-_]?(check|submit|process))?(\.\w+)?/?$` +
		`|(reset|forgot)[-_/]?password|passwords?[-_/]?reset)`)
	// signUpAddress may also be that of signing up for an event, which takes no password.
	signUpAddress = regexp.MustCompile(`(?i)sign[-_]?up|regist(er|ration)`)
	passwordName  = regexp.MustCompile(`(?i)pass(w|\b|\d|_)|pwd`)
)

// mayLeadToSignIn reports whether the operation signs in, out or up, or resets a password.
func (op *Operation) mayLeadToSignIn() bool {
	u := op.Hops[0].URL
	if signInAddress.MatchString(u.Target()) || accountAddress.MatchString(u.Target()) {
		return true
	}
	return signUpAddress.MatchString(u.Target()) && passwordName.Match(op.sentText())
}

// namesSignIn reports whether an address to which the operation leads is that of a sign-in page.
// A word that the request itself had is part of a record's name, as in /issues/fix-login-button.
func (op *Operation) namesSignIn(u webtext.URL) bool {
	if signInAddress.MatchString(u.Target()) {
		return true
	}
	mention := signInMention.FindStringSubmatch(u.Target())
	if mention == nil {
		return false
	}
	sent := op.Hops[0].URL.Path + " " + string(op.sentText())
	return !strings.Contains(strings.ToLower(sent), strings.ToLower(mention[1]))
}

// signInPage returns the address of a sign-in page to which the operation was redirected, or "".
// When a session has run out, most servers answer any request that way, and store nothing.
func (op *Operation) signInPage() string {
	const mostRedirects = 10
	asked := op.Hops[0]
	wasAnsweredInPlace := len(op.Hops) == 1 && destination(asked) == ""
	if wasAnsweredInPlace || op.mayLeadToSignIn() {
		return ""
	}
	x := asked
	for range mostRedirects {
		if destination(x) == "" {
			break
		}
		location := locationOf(x)
		if op.namesSignIn(location) {
			return phrase.Clip(location.Origin+location.Path, phrase.Length)
		}
		x = op.log.firstAfter(x.Answered, location)
		if x == nil {
			return ""
		}
	}
	if x.URL.Path != asked.URL.Path && op.showsSignInForm(x) {
		return phrase.Clip(x.URL.Origin+x.URL.Path, phrase.Length)
	}
	return ""
}

// showsSignInForm reports whether an exchange that the operation ended in asks for a password.
// A form that leads back to its own page is no sign-in, even if that page asks for one.
func (op *Operation) showsSignInForm(x *evidence.Exchange) bool {
	cameFrom := webtext.ParseURL(op.Hops[0].Request.Header.Get("Referer"))
	return x.URL.Path != cameFrom.Path && op.log.asksForPassword(x)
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
