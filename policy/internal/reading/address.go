package reading

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
	"onlooker/policy/internal/match"
)

func isRedirect(read *evidence.Read) bool {
	return read.Status/100 == 3 && read.Status != http.StatusNotModified
}

// Redirect is where the reading was sent instead of being answered, or "".
func (r *Reading) Redirect() string {
	read := r.Last().Read
	switch {
	case isRedirect(read):
		return resolveURL(read.URL, read.Header.Get("Location"))
	case read.Landed == "":
	case !samePath(read.Landed, read.URL), leftRoute(read.URL, read.Landed):
		return read.Landed
	}
	return ""
}

func resolveURL(base, reference string) string {
	from, err := url.Parse(base)
	if err != nil {
		return reference
	}
	to, err := from.Parse(EscapeStrays(reference))
	if err != nil {
		return reference
	}
	to.Fragment = ""
	return to.String()
}

// EscapeStrays encodes what cannot stand in a URL, and leaves alone what is encoded already.
func EscapeStrays(target string) string {
	const forbidden = `"<>\^{|}` + "`"
	var out strings.Builder
	for i := range len(target) {
		c, escape := target[i], target[i:min(i+3, len(target))]
		isPrintable := c > ' ' && c < 0x7f
		isLonePercent := c == '%' && webtext.Unescape(escape) == escape
		if !isPrintable || isLonePercent || strings.IndexByte(forbidden, c) >= 0 {
			fmt.Fprintf(&out, "%%%02X", c)
		} else {
			out.WriteByte(c)
		}
	}
	return out.String()
}

func samePath(a, b string) bool {
	u, v := webtext.ParseURL(a), webtext.ParseURL(b)
	return u.Origin == v.Origin && match.TrimSlash(match.DecodePath(u.Path)) == match.TrimSlash(match.DecodePath(v.Path))
}

// Fragment is the end of an address from its #, or "".
func Fragment(address string) string {
	if at := strings.IndexByte(address, '#'); at >= 0 {
		return address[at:]
	}
	return ""
}

// leftRoute reports whether a page that keeps its path in the fragment, as in #/orders/7, went to another.
func leftRoute(from, to string) bool {
	route := func(address string) string { return strings.TrimLeft(Fragment(address), "#!") }
	return strings.HasPrefix(route(from), "/") && !samePath(route(from), route(to))
}

// sameRecord reports whether a redirect only tidies an address. It must keep the whole query, because in
// index.php?page=orders that is what names the page.
func sameRecord(from, to string) bool {
	query := func(address string) []webtext.Pair { return webtext.ParseQuery(webtext.ParseURL(address).Query, "") }
	kept := query(to)
	wasDropped := func(p webtext.Pair) bool { return !slices.Contains(kept, p) }
	return samePath(from, to) && !slices.ContainsFunc(query(from), wasDropped)
}
