package daemon

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"onlooker/internal/webtext"

	"onlooker/internal/evidence"
	"onlooker/witness"
)

// maxOrigins bounds the memory of a daemon that sees the whole web.
const maxOrigins = 4096

// credentials are what the browser last held for each origin. They are kept in memory only, so that
// readbacks work after the browser has closed.
type credentials struct {
	mu       sync.Mutex
	origins  map[string]*held
	requests map[string]webtext.URL // where each request in flight went, for its Set-Cookie
}

type held struct {
	cookies []cookie
	// tokens sign a request in by themselves. A session may also be bound to the traits of its browser.
	tokens, traits http.Header
	storage        witness.Storage
}

type cookie struct{ name, value, path string }

var (
	tokenHeader = regexp.MustCompile(`(?i)^authorization$|-(api-?key|(auth|access|session)-?token)$|^api-?key$`)
	traits      = []string{"User-Agent", "Accept-Language", "Accept-Encoding"}
)

func (c *credentials) of(origin string) *held {
	if c.origins == nil || c.origins[origin] == nil && len(c.origins) >= maxOrigins {
		c.origins, c.requests = map[string]*held{}, map[string]webtext.URL{}
	}
	if c.origins[origin] == nil {
		c.origins[origin] = &held{tokens: http.Header{}, traits: http.Header{}}
	}
	return c.origins[origin]
}

// noteRequest must see a request before its secrets are removed.
func (c *credentials) noteRequest(request *evidence.Request) {
	u := webtext.ParseURL(request.URL)
	c.mu.Lock()
	defer c.mu.Unlock()
	h := c.of(u.Origin)
	c.requests[request.ID] = u
	for _, f := range request.Header {
		switch {
		case slices.Contains(traits, f.Name):
			// A media request asks for another encoding than the page did.
			if h.traits.Get(f.Name) == "" || request.Header.Get("Upgrade-Insecure-Requests") != "" {
				h.traits.Set(f.Name, f.Raw())
			}
		case (strings.HasPrefix(f.Name, "A") || strings.HasPrefix(f.Name, "X")) && tokenHeader.MatchString(f.Name):
			h.tokens.Set(f.Name, f.Raw())
		}
	}
	for _, sent := range request.Header.Cookies() {
		applies := func(known cookie) bool { return known.name == sent.Name && pathMatches(u.Path, known.path) }
		if !slices.ContainsFunc(h.cookies, func(known cookie) bool { return applies(known) && known.value == sent.Value }) {
			h.cookies = append(slices.DeleteFunc(h.cookies, applies), cookie{sent.Name, sent.Value, "/"})
		}
	}
}

func (c *credentials) noteResponse(id string, header webtext.Header) {
	c.mu.Lock()
	defer c.mu.Unlock()
	u, known := c.requests[id]
	if delete(c.requests, id); !known {
		return
	}
	for _, line := range header.Values("Set-Cookie") {
		// Only the attributes are parsed here: net/http refuses values that browsers take.
		pair, attributes, _ := strings.Cut(line, ";")
		name, value, _ := strings.Cut(pair, "=")
		parsed, err := http.ParseSetCookie("name=value;" + attributes)
		if err != nil {
			continue
		}
		set := cookie{strings.TrimSpace(name), strings.TrimSpace(value), parsed.Path}
		if !strings.HasPrefix(set.path, "/") {
			set.path = u.Path[:max(strings.LastIndexByte(u.Path, '/'), 1)]
		}
		h := c.of(u.Origin)
		h.cookies = slices.DeleteFunc(h.cookies, func(old cookie) bool { return old.name == set.name && (old.path == set.path || old.path == "/") })
		if parsed.MaxAge > 0 || parsed.MaxAge == 0 && (parsed.Expires.IsZero() || parsed.Expires.After(time.Now())) {
			h.cookies = append(h.cookies, set)
		}
	}
}

// noteJar takes the browser's own store, which also has what scripts set and earlier days left.
// An empty one changes nothing: what the browser last held still reads the record.
func (c *credentials) noteJar(origin string, jar []witness.Cookie) {
	u := webtext.ParseURL(origin)
	var cookies []cookie
	for _, k := range jar {
		forHost := k.Domain == u.Host || k.Domain == "["+u.Host+"]" || strings.HasPrefix(k.Domain, ".") && strings.HasSuffix("."+u.Host, k.Domain)
		if forHost && (!k.Secure || strings.HasPrefix(origin, "https") || webtext.IsLoopback(u.Host)) {
			cookies = append(cookies, cookie{k.Name, k.Value, k.Path})
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if cookies != nil {
		c.of(origin).cookies = cookies
	}
}

func (c *credentials) noteStorage(storage witness.Storage) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.of(storage.Origin).storage = storage
}

func pathMatches(path, cookiePath string) bool {
	rest, ok := strings.CutPrefix(path, cookiePath)
	return ok && (rest == "" || rest[0] == '/' || strings.HasSuffix(cookiePath, "/"))
}

// signIn is all that one read is sent with.
type signIn struct {
	// secret has the credentials themselves, and traits what goes with them.
	secret, traits http.Header
	// identity is for a read that is rendered.
	identity witness.Identity
}

// fingerprint is the same for the same credentials, and empty for none.
func (s signIn) fingerprint() string {
	var lines []string
	for _, f := range webtext.NewHeader(s.secret) {
		parts := strings.Split(f.Value, "; ")
		slices.Sort(parts)
		lines = append(lines, f.Name+"="+strings.Join(parts, ";"))
	}
	return strings.Join(lines, ",")
}

func (c *credentials) forURL(url string) signIn {
	u := webtext.ParseURL(url)
	c.mu.Lock()
	defer c.mu.Unlock()
	h := c.of(u.Origin)
	s := signIn{secret: h.tokens.Clone()}
	cookies := slices.Clone(h.cookies)
	slices.SortStableFunc(cookies, func(a, b cookie) int { return len(b.path) - len(a.path) })
	var pairs []string
	for _, k := range cookies {
		if pathMatches(u.Path, k.path) {
			pairs = append(pairs, k.name+"="+k.value)
		}
		s.identity.Cookies = append(s.identity.Cookies, witness.Cookie{Name: k.name, Value: k.value, URL: u.Origin, Path: k.path,
			Secure: strings.HasPrefix(k.name, "__Secure-") || strings.HasPrefix(k.name, "__Host-")})
	}
	if pairs != nil {
		s.secret.Set("Cookie", strings.Join(pairs, "; "))
	}
	if len(s.secret) > 0 {
		s.traits = h.traits.Clone()
	}
	if len(h.storage.LocalStorage)+len(h.storage.SessionStorage) > 0 {
		s.identity.Origins = []witness.Storage{h.storage}
	}
	return s
}
