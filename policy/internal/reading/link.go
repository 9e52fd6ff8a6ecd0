package reading

import (
	"regexp"
	"slices"
	"strings"

	"onlooker/internal/webtext"
)

// link is one entry of a Link header (RFC 8288).
type link struct {
	target     string
	parameters map[string]string
}

const linkParameterSyntax = `\s*;\s*([^\s=;,]*)\s*(?:=\s*(?:"((?:[^"\\]|\\.)*)"|([^;,]*)))?`

var (
	linkEntry     = regexp.MustCompile(`<([^>]*)>((?:` + linkParameterSyntax + `)*)`)
	linkParameter = regexp.MustCompile(linkParameterSyntax)
	quotedPair    = regexp.MustCompile(`\\(.)`)
)

// parseLinks takes each entry with all of its parameters, so nothing in a quoted string can start another.
func parseLinks(value string) (links []link) {
	for _, entry := range linkEntry.FindAllStringSubmatch(value, -1) {
		parameters := map[string]string{}
		// Where a parameter is repeated, the first counts.
		for _, p := range slices.Backward(linkParameter.FindAllStringSubmatch(entry[2], -1)) {
			parameters[strings.ToLower(p[1])] = quotedPair.ReplaceAllString(p[2], "$1") + strings.Trim(p[3], " \t'")
		}
		links = append(links, link{strings.TrimSpace(entry[1]), parameters})
	}
	return links
}

// findLink returns the first link that has a relation, or nil.
func findLink(header webtext.Header, relation string) *link {
	for _, value := range header.Values("Link") {
		for _, l := range parseLinks(value) {
			if slices.Contains(strings.Fields(strings.ToLower(l.parameters["rel"])), relation) {
				return &l
			}
		}
	}
	return nil
}
