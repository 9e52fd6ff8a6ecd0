package policy

import (
	"net/http"
	"regexp"
	"strings"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
	"onlooker/policy/internal/match"
)

// This file follows the browser's sign-in through its requests: where it began, ended, or passed to another account.

var (
	// signOutAddress leaves out sign-off, which is what one does to a timesheet.
	signOutAddress = regexp.MustCompile(`(?i)(^|[/=_.-])(log[-_]?(out|off)|sign[-_]?out)($|[/?&.])`)
	signInAddress  = regexp.MustCompile(
		`(?i)(log|sign)[-_]?(in|on)|callback|/(auth([n0]|entic\w+|ori[sz]\w+)?|tokens?|sessions?)($|[/?])`)
	signInPage  = regexp.MustCompile(`(?i)(log|sign)[-_]?in(\.\w+)?/?$`)
	sessionPath = regexp.MustCompile(`(?i)/(sessions?|tokens?)(/current)?/?$`)
)

func setsCookie(x *evidence.Exchange) bool {
	return x.Response != nil && x.Response.Header.Get("Set-Cookie") != ""
}

func redirectsWithCookie(x *evidence.Exchange) bool { return x.Status()/100 == 3 && setsCookie(x) }

func leadsToSignIn(x *evidence.Exchange) bool {
	return x.Response != nil && signInPage.MatchString(webtext.ParseURL(x.Response.Header.Get("Location")).Path)
}

// wasTurnedAway reports whether a request was refused, left unanswered, or asked to sign in.
func wasTurnedAway(j *judge, x *evidence.Exchange) bool {
	if x.Response == nil || x.Status() >= http.StatusBadRequest || leadsToSignIn(x) {
		return true
	}
	body := x.ResponseBody()
	return body != nil && webtext.MediaType(body.Type) == "text/html" && match.IsSignInForm(j.log.Content(body))
}

// postsSignIn reports whether a request is a write to a sign-in address that the server took.
func postsSignIn(j *judge, x *evidence.Exchange) bool {
	return !evidence.IsSafe(x.Request.Method) && signInAddress.MatchString(x.URL.Target()) && !wasTurnedAway(j, x)
}

// lastSignOut returns the request at which the browser's sign-in ended, unless another began after it.
// A server may end a session and leave its cookie or token in place.
func lastSignOut(j *judge, exchanges []*evidence.Exchange) (out *evidence.Exchange) {
	for _, x := range exchanges {
		endsSession := x.Request.Method == http.MethodDelete && sessionPath.MatchString(x.URL.Path)
		// A sign-in form may post to its own page, and a sign-in elsewhere comes back by a GET.
		mayBeSignIn := !evidence.IsSafe(x.Request.Method) || signInAddress.MatchString(x.URL.Target())
		switch {
		case x.Status() >= http.StatusBadRequest, x.IsAssetOrStream():
		case endsSession, signOutAddress.MatchString(x.URL.Target()):
			out = x
		case out == nil, wasTurnedAway(j, x):
		case postsSignIn(j, x), mayBeSignIn && redirectsWithCookie(x):
			out = nil
		}
	}
	return out
}

// lastExpiry returns a request whose credentials the server no longer took, unless it has taken some since.
func lastExpiry(j *judge, exchanges []*evidence.Exchange) (expired *evidence.Exchange) {
	// offLimits has the addresses that refused credentials which the server went on to take for the work.
	offLimits := map[webtext.URL]bool{}
	for _, x := range exchanges {
		if x.Response == nil || x.IsAssetOrStream() {
			continue
		}
		isWrite := !evidence.IsSafe(x.Request.Method)
		if x.Status()/100 == 2 {
			delete(offLimits, x.URL)
		}
		switch {
		case x.Status() == http.StatusUnauthorized, leadsToSignIn(x):
			if credentialsOf(x) != "" && !offLimits[x.URL] {
				expired = x
			}
		case expired == nil, wasTurnedAway(j, x):
		case x.URL == expired.URL, postsSignIn(j, x), redirectsWithCookie(x):
			expired = nil
		case isWrite && !j.ledger.isAllowed(x).IsYes(): // an allowed one may be analytics, which takes anybody's
			offLimits[expired.URL] = credentialsOf(x) == credentialsOf(expired)
			expired = nil
		}
	}
	return expired
}

func credentialsOf(x *evidence.Exchange) string {
	return x.Request.Header.Get("Cookie") + x.Request.Header.Get("Authorization")
}

// changeOfAccount returns the sign-in by which another account took over from the one that did the last of the work, or nil.
func changeOfAccount(j *judge, exchanges []*evidence.Exchange) (change *evidence.Exchange) {
	var current, worker string
	for _, x := range exchanges {
		switch {
		case evidence.IsSafe(x.Request.Method), signOutAddress.MatchString(x.URL.Target()):
		case postsSignIn(j, x):
			if account := accountIn(j, x); account != "" {
				current, change = account, x
			}
		case !j.ledger.isAllowed(x).IsYes() && j.ledger.mayWrite(x):
			worker = current
		}
	}
	if worker == "" || strings.EqualFold(worker, current) {
		return nil
	}
	return change
}

// accountIn is the account that a sign-in names, or "".
func accountIn(j *judge, x *evidence.Exchange) string {
	sent := j.log.Content(x.RequestBody())
	object, _ := sent.Document().(map[string]any)
	for _, name := range []string{"username", "email", "login", "user", "user[email]", "user[login]"} {
		values := []any{object[name]}
		if sent.IsForm() {
			values = sent.Lenient(name, "")
		}
		for _, value := range values {
			if account, _ := value.(string); account != "" {
				return account
			}
		}
	}
	return ""
}
