package signin

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"onlooker/witness"
)

// Rendering is what a rendered read needs to know of the agent's browser, beside its identity.
type Rendering struct {
	// Withheld names the cookies and storage entries that were left out, though they may choose what the page shows.
	Withheld []string
	Typed    Typed
	// Openings are socket messages that the agent's pages sent before any input to them.
	Openings []string
}

var (
	credentialName = regexp.MustCompile(`(?i)token|auth|jwt|session|secret|credential|api.?key`)
	// A page often checks these before it uses its token.
	companionName = regexp.MustCompile(
		`(?i)(token.?type|expires?(.?(at|in|on))?|expiry|expiration(.?time)?|(logged|signed).?in|authenticated|^scope)$`)
	// These say who is signed in, or how a stored object is laid out.
	accountName = regexp.MustCompile(`(?i)^((current.?)?user|account|profile|version|_persist)$`)
	accountPart = regexp.MustCompile(`(?i)^(u?id|sub|roles?|permissions|version|rehydrated)$`)
)

// withoutDrafts gives credentials the part of an origin's storage that signs a page in, and takes out the cookies
// in which a script kept what was typed. A page that was given the rest could show unsaved work as the record, or send it.
func (u *Usage) withoutDrafts(c *Credentials, storage witness.Storage) {
	u.mu.Lock()
	defer u.mu.Unlock()
	s := sieve{usage: u, typed: u.typed.all(), cookies: c.Identity.Cookies}
	c.Identity.Cookies = slices.DeleteFunc(slices.Clone(c.Identity.Cookies), s.isDraftCookie)
	storage.LocalStorage, storage.SessionStorage = s.items(storage.LocalStorage), s.items(storage.SessionStorage)
	if len(storage.LocalStorage)+len(storage.SessionStorage) > 0 {
		c.Identity.Origins = []witness.Storage{storage}
	}
	c.Rendering = Rendering{Withheld: s.withheld, Typed: s.typed, Openings: u.openings.all()}
}

// NoteGiven takes storage that the user gave the browser to start with. It is from before the work, so it is no draft.
func (u *Usage) NoteGiven(storage witness.Storage) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.given = append(u.given, slices.Concat(storage.LocalStorage, storage.SessionStorage)...)
}

// sieve sorts what one origin keeps in the browser.
type sieve struct {
	usage    *Usage
	typed    Typed
	cookies  []witness.Cookie
	withheld []string
}

func (s *sieve) isDraftCookie(k witness.Cookie) bool {
	isCredential := credentialName.MatchString(k.Name) && looksLikeToken(k.Value)
	if isCredential || s.usage.serverCookies.has(k.Name+"="+k.Value) || !s.typed.In(k.Value) {
		return false
	}
	s.withheld = append(s.withheld, "the cookie "+k.Name)
	return true
}

func (s *sieve) items(all []witness.Item) (kept []witness.Item) {
	for _, item := range all {
		if slices.Contains(s.usage.given, item) {
			kept = append(kept, item)
		} else if value, keeps := s.text(item.Name, item.Value, false); keeps {
			kept = append(kept, witness.Item{Name: item.Name, Value: value})
		} else if bare := strings.Trim(item.Value, `"`); s.mayChooseData(bare) {
			s.withheld = append(s.withheld, "the storage entry "+item.Name)
		}
	}
	return kept
}

// mayChooseData reports whether a value that is left out could be a credential after all, or name what a page fetches.
func (s *sieve) mayChooseData(value string) bool {
	return looksLikeToken(value) || s.usage.inAddresses.has(value)
}

// text returns what is kept of a stored string, which is often JSON. inAccount means that it describes who is signed in.
func (s *sieve) text(name, text string, inAccount bool) (kept string, keeps bool) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var value any
	if !json.Valid([]byte(text)) || decoder.Decode(&value) != nil {
		return text, s.keepsScalar(name, text, inAccount)
	}
	value, keeps = s.value(name, value, inAccount)
	encoded, err := json.Marshal(value)
	return string(encoded), keeps && err == nil
}

// value returns what is kept of a JSON value.
func (s *sieve) value(name string, value any, inAccount bool) (kept any, keeps bool) {
	inAccount = inAccount || accountName.MatchString(name)
	switch v := value.(type) {
	case string:
		return s.text(name, v, inAccount)
	case map[string]any:
		members := map[string]any{}
		for key, member := range v {
			if part, keeps := s.value(key, member, inAccount); keeps {
				members[key] = part
			}
		}
		return members, len(members) > 0
	case []any:
		var items []any
		for _, item := range v {
			if part, keeps := s.value(name, item, inAccount); keeps {
				items = append(items, part)
			}
		}
		return items, len(items) > 0
	}
	return value, value != nil && s.keepsScalar(name, fmt.Sprint(value), inAccount)
}

func (s *sieve) keepsScalar(name, value string, inAccount bool) bool {
	const shortestContext = 4 // "1" is in a header by chance
	inHeader := s.usage.inHeaders.has(value)
	if looksLikeToken(value) {
		inCookie := slices.ContainsFunc(s.cookies, func(k witness.Cookie) bool { return k.Value == value })
		isUntyped := !slices.Contains(s.typed, value)
		isKeptAsCredential := inCookie || credentialName.MatchString(name)
		if inHeader || isUntyped && isKeptAsCredential {
			return true
		}
	}
	isFlag := value == "true" || value == "false"
	isContext := inHeader && len(value) >= shortestContext && !isFlag
	describesSignIn := companionName.MatchString(name) || inAccount && accountPart.MatchString(name)
	return (isContext || describesSignIn) && !s.typed.In(value)
}
