package survey

import (
	"net/http"
	"slices"

	"onlooker/internal/evidence"
	"onlooker/internal/facts"
	"onlooker/internal/webtext"
)

// observations are what the browser's own traffic says about what to read, and about when that is safe.
type observations struct {
	bodies  evidence.Bodies
	taken   map[uint64]bool // the exchanges that have been looked at, by their first record
	sources []*source
	leftOut map[string]bool
	skips   []facts.Skip

	// origins are the application's: the policy's, the pages', and those that a page both reads and writes.
	origins     []string
	read, wrote map[string]bool
	// readsRecords means that some JSON that the browser read holds a list of records.
	readsRecords bool
	page         string // the address that a tab last showed

	// These are record numbers: of the last input, typed password, act, and page that the server sent.
	lastInput, lastPassword, lastAct, lastPage uint64
	// awaitsAnswer means that a request that may act is in flight.
	awaitsAnswer bool
	// tokens are those of each origin's last page that had any. An origin is in mayRotateTokens until two
	// of its pages in a row have had the same.
	tokens          map[string][]string
	mayRotateTokens map[string]bool
	rotatesCookies  map[string]bool
	// lastMessage is the number of the last message that a page sent on a socket.
	lastMessage uint64
}

func newObservations(origins []string, bodies evidence.Bodies) observations {
	return observations{
		bodies: bodies, origins: slices.Clone(origins),
		taken: map[uint64]bool{}, leftOut: map[string]bool{}, read: map[string]bool{}, wrote: map[string]bool{},
		tokens: map[string][]string{}, mayRotateTokens: map[string]bool{}, rotatesCookies: map[string]bool{},
	}
}

func (o *observations) isApplication(origin string) bool {
	host := webtext.ParseURL(origin).Host
	isNear := func(own string) bool { return webtext.SameSite(webtext.ParseURL(own).Host, host) }
	return slices.ContainsFunc(o.origins, isNear) || o.read[origin] && o.wrote[origin]
}

func (o *observations) update(history *evidence.History) {
	for _, record := range history.Of(evidence.KindAction) {
		if record.Action.IsInput() {
			o.lastInput = record.N
		}
		if record.Action.Secret {
			o.lastPassword = record.N
		}
	}
	for _, record := range history.Of(evidence.KindMessage) {
		if record.Message.Direction == evidence.Sent {
			o.lastMessage = record.N
		}
	}
	for _, record := range history.Of(evidence.KindNavigation) {
		if record.Navigation.Frame == "" && webtext.ParseURL(record.Navigation.URL).IsWeb() {
			o.page = record.Navigation.URL
			o.addOrigin(webtext.ParseURL(o.page).Origin)
		}
	}
	o.awaitsAnswer = false
	for _, x := range history.Exchanges {
		if o.taken[x.Sent] || !x.Proxied || !x.ToServer() {
			continue
		}
		mayAct := facts.MayAct(history, x)
		if facts.Query(x, o.bodies) != nil {
			mayAct = ""
		}
		if mayAct != "" {
			o.lastAct = max(o.lastAct, x.Sent)
			o.awaitsAnswer = o.awaitsAnswer || x.Response == nil && x.End == nil
		}
		if x.End != nil && x.Response != nil {
			o.taken[x.Sent] = true
			o.take(x, mayAct)
		}
	}
}

func (o *observations) addOrigin(origin string) {
	if !slices.Contains(o.origins, origin) {
		o.origins = append(o.origins, origin)
	}
}

// take looks at an exchange that has ended.
func (o *observations) take(x *evidence.Exchange, mayAct string) {
	origin := x.URL.Origin
	if x.Request.Header.Get("Sec-Fetch-Dest") == "document" || len(o.origins) == 0 {
		o.addOrigin(origin)
	}
	if x.Type() == "document" && x.Status()/100 != 3 {
		o.lastPage = max(o.lastPage, x.Sent)
		o.noteTokens(x)
	}
	switch {
	case !evidence.IsSafe(x.Request.Method) && mayAct != "":
		o.wrote[origin] = true
		o.addLocation(x)
	case x.Request.Method == http.MethodPost, x.Request.Method == http.MethodGet && !x.IsAssetOrStream():
		o.read[origin] = true
		if mayAct == "" && replacesCookie(x) {
			o.rotatesCookies[origin] = true
		}
		o.addRead(x, mayAct)
	}
}

func (o *observations) noteTokens(page *evidence.Exchange) {
	answer, _ := facts.Load(page.ResponseBody(), o.bodies, false)
	if answer.Page == nil {
		return
	}
	if tokens, origin := answer.Page.Tokens(), page.URL.Origin; tokens != nil {
		o.mayRotateTokens[origin], o.tokens[origin] = !slices.Equal(tokens, o.tokens[origin]), tokens
	}
}

// replacesCookie reports whether an answer gave another value to a cookie that its request carried.
func replacesCookie(x *evidence.Exchange) bool {
	for _, set := range x.Response.Header.SetCookies() {
		isReplaced := func(sent webtext.Pair) bool { return sent.Name == set.Name && sent.Value != set.Value }
		isDeletion := slices.Contains([]string{"", `""`, "deleted"}, set.Value)
		if !isDeletion && slices.ContainsFunc(x.Request.Header.Cookies(), isReplaced) {
			return true
		}
	}
	return false
}

// due returns what can be read now: what never has been, and what may have changed since it was.
func (o *observations) due() (unread, stale []*source) {
	for _, s := range o.readable() {
		switch {
		case o.wouldDisturb(s):
		case s.lastRead == 0:
			unread = append(unread, s)
		case s.lastRead < max(o.lastAct, o.lastMessage):
			stale = append(stale, s)
		}
	}
	return unread, stale
}

// wouldDisturb reports whether reading a source now could spoil the run. The browser's own answer then stands in.
func (o *observations) wouldDisturb(s *source) bool {
	// The server may be keeping a message for the next page. Missing a sign-in would be worse than taking its message.
	maybeFlash := o.lastAct > o.lastPage && s.lastRead >= o.lastPassword
	switch {
	case s.render:
		return false // nothing else shows this page's records
	case o.rotatesCookies[s.origin]:
		return true // the read could retire the browser's cookie
	case s.isJSON:
		return false
	}
	// A page that is made anew could retire the token in the form that the browser is about to send.
	return maybeFlash || o.mayRotateTokens[s.origin]
}
