package signin

import (
	"net/http"
	"slices"
	"strings"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
)

// maxCalls bounds the requests that are remembered for one origin.
const maxCalls = 128

// call is a request of the page's, with the headers that its scripts added, tokens apart.
type call struct {
	segments      []string
	isGet, isPage bool
	header        http.Header
}

// calls are oldest first.
type calls []call

func segmentsOf(path string) []string {
	return strings.FieldsFunc(path, func(c rune) bool { return c == '/' })
}

// note remembers a request's headers. Its tokens go into tokens, where the latest value is the one that counts.
func (cs *calls) note(x *evidence.Exchange, tokens http.Header) {
	c := call{segmentsOf(x.URL.Path), x.Request.Method == http.MethodGet, x.Type() == "document", http.Header{}}
	c.isPage = c.isPage || x.Request.Header.Get("Upgrade-Insecure-Requests") != ""
	for _, f := range x.Request.Header {
		switch webtext.RoleOf(f.Name) {
		case webtext.Token:
			tokens.Set(f.Name, f.Raw())
		case webtext.Scope, webtext.OfAPI:
			c.header.Set(f.Name, f.Raw())
		case webtext.OfRequest, webtext.Signature:
		}
	}
	if x.IsAssetOrStream() || x.Request.Method == http.MethodOptions {
		return
	}
	*cs = append(slices.DeleteFunc(*cs, c.repeats), c)
	if len(*cs) > maxCalls {
		*cs = slices.Delete(*cs, 0, 1)
	}
}

func (c call) repeats(other call) bool {
	if c.isGet != other.isGet || c.isPage != other.isPage || !slices.Equal(c.segments, other.segments) {
		return false
	}
	for name := range other.header {
		if webtext.RoleOf(name) == webtext.Scope && c.header.Get(name) != other.header.Get(name) {
			return false
		}
	}
	return true
}

// shared counts the leading segments that a call's path has in common with another, and one more if they are the same.
func (c call) shared(segments []string) (n int) {
	for n < min(len(segments), len(c.segments)) && segments[n] == c.segments[n] {
		n++
	}
	if slices.Equal(segments, c.segments) {
		n++
	}
	return n
}

// headersFor returns the headers that the page would add to a GET of a path: those of its most similar
// request, and each scope that it ever named. unsure names the scopes that equally similar requests disagree on.
func (cs calls) headersFor(path string) (header http.Header, unsure []string) {
	segments := segmentsOf(path)
	likeness := func(c call) int {
		score := 4 * c.shared(segments)
		if c.isPage { // a page that was loaded whole must not be read as the fragment that a script gets
			score += 2
		}
		if c.isGet {
			score++
		}
		return score
	}
	ranked := slices.Clone(cs)
	slices.Reverse(ranked)
	slices.SortStableFunc(ranked, func(a, b call) int { return likeness(b) - likeness(a) })
	header = http.Header{}
	takenAt := map[string]int{}
	for i, c := range ranked {
		shared := c.shared(segments)
		isSameAPI := i == 0 && shared > 0
		for name, values := range c.header {
			isScope := webtext.RoleOf(name) == webtext.Scope
			switch {
			case header[name] == nil && (isScope || isSameAPI):
				header[name], takenAt[name] = values, shared
			case isScope && takenAt[name] == shared && values[0] != header.Get(name):
				unsure = append(unsure, evidence.HeldHeader(name))
			}
		}
	}
	slices.Sort(unsure)
	return header, slices.Compact(unsure)
}
