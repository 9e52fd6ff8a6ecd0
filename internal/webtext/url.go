package webtext

import (
	"net/netip"
	"strings"

	"golang.org/x/net/publicsuffix"
)

// URL is a recorded URL taken apart. net/url refuses some that browsers send, such as /100%, and
// evidence must never be dropped for being odd.
type URL struct {
	// Origin is scheme://host[:port], in lower case and without a default port. A WebSocket's is
	// that of its handshake. It is empty for about:blank and the like.
	Origin string
	Host   string // without port or brackets
	Path   string // still percent-encoded
	Query  string
}

// ParseURL takes a URL apart. It never fails: text that is not an absolute URL becomes the Path.
func ParseURL(raw string) URL {
	raw, _, _ = strings.Cut(strings.TrimPrefix(raw, "blob:"), "#")
	var u URL
	raw, u.Query, _ = strings.Cut(raw, "?")
	scheme, rest, absolute := strings.Cut(raw, "://")
	if !absolute || scheme == "" || strings.ContainsAny(scheme, "/:") {
		u.Path = raw
		return u
	}
	authority := rest
	u.Path = "/"
	if slash := strings.IndexByte(rest, '/'); slash >= 0 {
		authority, u.Path = rest[:slash], rest[slash:]
	}
	authority = strings.ToLower(authority[strings.LastIndexByte(authority, '@')+1:])
	scheme = strings.ToLower(scheme)
	switch scheme {
	case "http", "ws":
		scheme, authority = "http", strings.TrimSuffix(authority, ":80")
	case "https", "wss":
		scheme, authority = "https", strings.TrimSuffix(authority, ":443")
	}
	u.Origin, u.Host = scheme+"://"+authority, authority
	if colon := strings.LastIndexByte(authority, ':'); colon > strings.LastIndexByte(authority, ']') {
		u.Host = authority[:colon]
	}
	u.Host = strings.Trim(u.Host, "[]")
	return u
}

// Target is the path and query.
func (u URL) Target() string {
	if u.Query == "" {
		return u.Path
	}
	return u.Path + "?" + u.Query
}

// IsWeb reports whether the URL is one that a server answers.
func (u URL) IsWeb() bool { return strings.HasPrefix(u.Origin, "http") }

// MatchHost reports whether host fits one of the patterns: a name, an address, "*.example.com" for
// its subdomains, or "*".
func MatchHost(patterns []string, host string) bool {
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	for _, pattern := range patterns {
		pattern = strings.ToLower(strings.TrimSuffix(strings.Trim(pattern, "[]"), "."))
		isSubdomain := strings.HasPrefix(pattern, "*.") && strings.HasSuffix(host, pattern[1:])
		if pattern == host || pattern == "*" || isSubdomain {
			return true
		}
	}
	return false
}

// ValidHostPattern reports whether MatchHost could ever match the pattern.
func ValidHostPattern(pattern string) bool {
	if _, err := netip.ParseAddr(strings.Trim(pattern, "[]")); err == nil || pattern == "*" {
		return true
	}
	name := strings.TrimPrefix(pattern, "*.")
	return name != "" && !strings.ContainsAny(name, "*/:@ \t?#")
}

// IsLoopback reports whether host names this machine, as browsers understand it.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return err == nil && address.Unmap().IsLoopback() || MatchHost([]string{"localhost", "*.localhost"}, host)
}

// SameSite reports whether two hosts are one, or subdomains of one site.
func SameSite(a, b string) bool {
	return site(a) == site(b) || strings.HasSuffix(a, "."+b) || strings.HasSuffix(b, "."+a)
}

func site(host string) string {
	if site, err := publicsuffix.EffectiveTLDPlusOne(host); err == nil && strings.Trim(host, "0123456789.") != "" {
		return site
	}
	return host
}
