package traffic

import (
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strings"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
	"onlooker/policy/internal/match"
)

// One server, or one of its routes, has many names. This file gives each a plain form, so that a
// prohibition cannot be passed by spelling a request differently. What it merges is never taken as the
// same, only as possibly the same.

// plainHost has one name for this machine, and drops www.
func plainHost(host string) string {
	host = strings.TrimPrefix(strings.TrimSuffix(host, "."), "www.")
	address, err := netip.ParseAddr(host)
	if err == nil && (address.Unmap().IsLoopback() || address.IsUnspecified()) {
		return "localhost"
	}
	return host
}

// mayBeSameServer ignores the scheme, since a site answers on both, and compares any port that is named.
func mayBeSameServer(a, b webtext.URL) bool {
	hostA, hostB := plainHost(a.Host), plainHost(b.Host)
	bothLocal := webtext.IsLoopback(hostA) && webtext.IsLoopback(hostB) // every name under .localhost is this machine
	return portOf(a) == portOf(b) && (hostA == hostB || bothLocal)
}

func portOf(u webtext.URL) string {
	_, afterHost, _ := strings.Cut(u.Origin, "://")
	return strings.TrimLeft(strings.TrimPrefix(strings.TrimPrefix(afterHost, "["), u.Host), "]:")
}

// MayBe reports whether a URL is the application's, or may reach the same server under another name.
func (app Application) MayBe(u webtext.URL) bool {
	return app.Has(u) || u.IsWeb() && slices.ContainsFunc(app, func(origin string) bool {
		return mayBeSameServer(webtext.ParseURL(origin), u)
	})
}

var (
	pathParameter = regexp.MustCompile(`;[^/]*`)
	leadingZeros  = regexp.MustCompile(`/[0+]+(\d+)\b`)
	// formatSuffix is how a request may name the format that it wants, as /notes/2.json does in Rails.
	formatSuffix = regexp.MustCompile(`\.(json|xml|html?|turbo_stream)$`)
)

// plainPath undoes what common servers ignore in a path: letter case, ;parameters, doubled and backward
// slashes, dot segments, a front controller, and zeros before an id.
func plainPath(raw string) string {
	pieces := evidence.SplitTags(match.DecodePath(raw))
	for i := 0; i < len(pieces); i += 2 {
		pieces[i] = strings.ToLower(pieces[i])
	}
	plain := strings.ReplaceAll(strings.Join(pieces, ""), `\`, "/")
	plain = strings.ReplaceAll(pathParameter.ReplaceAllString(plain, ""), "/index.php/", "/")
	plain = leadingZeros.ReplaceAllString(plain, "/$1")
	return strings.TrimRight(path.Clean("/"+plain), ". ")
}

// withoutFormat drops a suffix such as .json from a pattern's path, unless that is all it asks of a name, as in /*.json.
func withoutFormat(pattern string) string {
	bare := formatSuffix.ReplaceAllString(pattern, "")
	if strings.HasSuffix(bare, "*") {
		return pattern
	}
	return bare
}
