package signin

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
	"onlooker/witness"
)

// These bound the memory of a daemon that runs for weeks.
const maxRemembered, maxValue, maxOpening = 1024, 8 << 10, 2 << 10

// Usage is what the browser has been seen to do with values: which were typed, sent and set by a server.
// It tells credentials from drafts. It is kept in memory only, and the zero value is empty.
type Usage struct {
	mu sync.Mutex // no other lock is taken while it is held
	// typed has what was typed or chosen in fields.
	typed recent
	// inHeaders has the values of the headers that pages' scripts added, and inAddresses the parts of the URLs they fetched.
	inHeaders, inAddresses recent
	// serverCookies has the name=value of each cookie that a server set.
	serverCookies recent
	// openings has the socket messages that were sent before any input to the page.
	openings recent
	hadInput bool
	// given has the storage entries that the user gave the browser.
	given []witness.Item
}

// recent is a set that forgets its oldest half when it is full.
type recent struct{ newer, older map[string]bool }

func (r *recent) add(value string) {
	if value == "" || len(value) > maxValue || r.newer[value] {
		return
	}
	if r.newer == nil || len(r.newer) >= maxRemembered {
		r.newer, r.older = map[string]bool{}, r.newer
	}
	r.newer[strings.Clone(value)] = true
}

func (r *recent) has(value string) bool { return r.newer[value] || r.older[value] }

func (r *recent) all() (values []string) {
	for _, half := range []map[string]bool{r.newer, r.older} {
		for value := range half {
			values = append(values, value)
		}
	}
	return values
}

// browserHeaders are those that say nothing about who asks, or that the browser adds by itself.
var browserHeaders = []string{
	"Accept", "Cache-", "Connection", "Content-", "Cookie", "Host", "If-", "Origin", "Pragma", "Priority",
	"Proxy-", "Range", "Referer", "Sec-Ch-", "Sec-Fetch-", "Sec-Websocket-Key", "Upgrade", "User-Agent",
}

// Note takes a record that has not been redacted.
func (u *Usage) Note(record *evidence.Record) {
	u.mu.Lock()
	defer u.mu.Unlock()
	switch {
	case record.Request != nil:
		u.noteRequest(record.Request)
	case record.Response != nil:
		for _, line := range record.Response.Header.Values("Set-Cookie") {
			pair, _, _ := strings.Cut(line, ";")
			u.serverCookies.add(strings.TrimSpace(pair))
		}
	case record.Navigation != nil && record.Navigation.Frame == "" && record.Navigation.Request != "":
		u.hadInput = false
	case record.Action != nil && record.Action.IsInput():
		u.hadInput = true
		if record.Action.Kind == evidence.ActionType && !record.Action.Secret {
			u.typed.add(strings.TrimSpace(record.Action.Value))
		}
	case record.Message != nil && record.Message.Direction == evidence.Sent && !u.hadInput:
		if body := record.Message.Body; body != nil && len(body.Data) <= maxOpening {
			u.openings.add(string(body.Data))
		}
	}
}

func (u *Usage) noteRequest(request *evidence.Request) {
	for _, f := range request.Header {
		if slices.ContainsFunc(browserHeaders, func(prefix string) bool { return strings.HasPrefix(f.Name, prefix) }) {
			continue
		}
		value := f.Raw()
		u.inHeaders.add(value)
		u.inHeaders.add(value[strings.LastIndexByte(value, ' ')+1:]) // what follows a scheme such as Bearer
	}
	if isFetched := request.Type == "fetch" || request.Type == "xhr"; isFetched && evidence.IsSafe(request.Method) {
		isSeparator := func(c rune) bool { return strings.ContainsRune("/?&=", c) }
		for _, part := range strings.FieldsFunc(webtext.ParseURL(request.URL).Target(), isSeparator) {
			u.inAddresses.add(webtext.Unescape(part))
		}
	}
}

// Typed is what was typed or chosen in the browser's fields, apart from passwords.
type Typed []string

// In reports whether a text holds something that was typed. Very short input counts only as the whole text.
func (t Typed) In(text string) bool {
	const distinctive = 3
	unescaped, _ := url.QueryUnescape(text)
	return slices.ContainsFunc(t, func(typed string) bool {
		if len(typed) < distinctive {
			return text == typed
		}
		return strings.Contains(text, typed) || strings.Contains(unescaped, typed)
	})
}

var tokenCharacters = regexp.MustCompile(`^[\w.~+/=:|%-]{16,}$`)

// looksLikeToken reports whether a value is long, has no spaces, and is not just words.
func looksLikeToken(value string) bool {
	return tokenCharacters.MatchString(value) && strings.ContainsAny(value, "0123456789")
}
