package facts

import (
	"net/http"
	"regexp"
	"slices"
	"strings"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
)

var (
	// actingWords are verbs that an address has if asking for it does something.
	actingWords = strings.Fields(`accept ack activate add apply approve archive assign ban block buy cancel checkout claim
		clear clone close complete confirm consume create deactivate decline decrement del delete deny destroy disable
		dismiss do download drop duplicate empty enable enroll execute export finish flag flush follow generate impersonate
		import increment install invite join kill leave like lock mark merge move pay pin pop promote publish purge redeem
		refresh refund regenerate reject remove rename renew reopen resend reset resolve restart restore retry revert revoke
		rotate run save send set ship shutdown star start stop submit subscribe switch sync toggle track transfer trash trigger
		unarchive unblock undo unfollow uninstall unlike unlock unpin unpublish unstar unsubscribe update upgrade upvote verify
		void vote wipe`)
	// commandNames are the query fields whose value says what to do.
	commandNames = strings.Fields("a act action cmd command do fn func method mode op operation task")
	oneTimeNames = regexp.MustCompile(`(?i)token|nonce|ticket|signature|^(code|otp|sig|once|magic|sectok|sesskey)$`)
	oneTimePath  = regexp.MustCompile(`(?i)/(once|one-?time|magic(-?link)?|otp|token|callback)(/|$)`)
	signsOut     = regexp.MustCompile(`(?i)(log|sign)[_-]?(out|off)`)
	wordInName   = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+`)
)

// MayAct says why one of the browser's requests may have changed something, or returns "" for a plain read.
// It takes any POST for a write: Query can tell that some only read.
func MayAct(history *evidence.History, x *evidence.Exchange) string {
	isRedirect := x.Status()/100 == 3 && x.Status() != http.StatusNotModified
	cause := history.At(x.Action)
	followsInput := cause != nil && cause.Action != nil && cause.Action.IsInput()
	switch {
	case !evidence.IsSafe(x.Request.Method):
		return "it is a write"
	case x.Request.Method != http.MethodGet, x.IsAssetOrStream():
		return ""
	case isRedirect && followsInput:
		return "it redirected after a click"
	case x.Response != nil && strings.HasPrefix(strings.ToLower(x.Response.Header.Get("Content-Disposition")), "attachment"):
		return "it is a download"
	}
	return AddressMayAct(x.URL)
}

// AddressMayAct says why a GET of an address may change something, going by the address alone, or returns "".
func AddressMayAct(u webtext.URL) string {
	const oneTime, acts = "its address may work only once", "its address says that it acts"
	switch {
	case signsOut.MatchString(u.Target()):
		return "it signs out"
	case evidence.HasTag(u.Target()), oneTimePath.MatchString(u.Path):
		return oneTime
	case slices.ContainsFunc(strings.Split(webtext.Unescape(u.Path), "/"), namesAction):
		return acts
	}
	for _, field := range webtext.ParseQuery(u.Query, "") {
		isCommand := slices.Contains(commandNames, strings.ToLower(field.Name))
		isPaging := slices.Contains([]string{"start", "pageToken", "page_token"}, field.Name)
		switch {
		case isPaging:
		case oneTimeNames.MatchString(field.Name):
			return oneTime
		case field.Name == "query" && strings.HasPrefix(strings.TrimSpace(field.Value), "mutation"):
			return acts
		case isCommand && field.Value == "edit":
			return "it opens an editor, which may take a lock"
		case isCommand && namesAction(field.Value), !isCommand && namesAction(field.Name):
			return acts
		}
	}
	return ""
}

// namesAction recognises names such as delete, markRead and add-to-cart.php, and also order_delete.
func namesAction(name string) bool {
	name, _, _ = strings.Cut(name, ".")
	words := wordInName.FindAllString(name, -1)
	isVerb := func(word string) bool { return slices.Contains(actingWords, strings.ToLower(word)) }
	return len(words) > 0 && (isVerb(words[0]) || isVerb(words[len(words)-1]))
}

var cacheBuster = regexp.MustCompile(`^((_|t|ts|time|timestamp|cb|nocache)=)?1\d{9}(\d{3})?$|^_rsc=`)

// Address leaves out of a URL what a page adds only to get past caches, so that the same read has the same address.
func Address(url string) string {
	url, fragment, hasFragment := strings.Cut(url, "#")
	path, query, _ := strings.Cut(url, "?")
	query = strings.Join(slices.DeleteFunc(strings.Split(query, "&"), cacheBuster.MatchString), "&")
	if query != "" {
		path += "?" + query
	}
	if hasFragment {
		path += "#" + fragment
	}
	return path
}
