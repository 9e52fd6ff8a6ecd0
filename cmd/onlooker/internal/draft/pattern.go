package draft

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"onlooker/internal/protocol"
	"onlooker/internal/webtext"
)

// pattern is the keys that select a request: its address, the fields that are pinned, and the only others that it may have.
type pattern struct {
	match string
	pins  []string
	// free are named as other_fields lists them.
	free []string
	// isOpen means that it may have any other field.
	isOpen bool
}

func (p *pattern) pin(f field, matcher string) {
	p.pins = append(p.pins, f.key()+" = "+matcher)
	p.free = slices.DeleteFunc(p.free, func(id string) bool { return id == f.id() })
}

func (p *pattern) lines() []string {
	lines := append([]string{"match = " + p.match}, p.pins...)
	if p.isOpen {
		return lines
	}
	return append(lines, list("other_fields", quoteEach(p.free)))
}

// identity is the same for two patterns that pin the same.
func (p *pattern) identity() string { return p.match + "\n" + strings.Join(p.pins, "\n") }

func nothing(field) bool { return false }

// patternOf pins every field of a call, but for those that vary and those that isFree picks.
func (r *run) patternOf(c *call, isFree func(field) bool) *pattern {
	p := &pattern{match: r.matchOf(c), isOpen: c.bodyIsLost}
	for _, f := range r.foldLargeMembers(c, isFree) {
		maker := r.vars.madeBy(f.text())
		isEarlierID := maker != nil && maker.Sent < c.Sent
		switch {
		case isEarlierID && maker.role == task && !isFree(f):
			p.pin(f, r.exactly(f.value, f.leaf))
		case isFree(f), r.varies(c, f), isEarlierID && maker.role == own && r.vars.whole(f.text(), f.leaf) != nil:
			if f.source != "header" {
				p.free = append(p.free, f.id())
			}
		default:
			p.pin(f, r.matcherOf(c, f))
		}
	}
	return p
}

// foldLargeMembers returns a call's fields with each large member as one, if all that is inside it is pinned as it is.
// A policy then has its digest, in the place of a line for each value.
func (r *run) foldLargeMembers(c *call, isFree func(field) bool) (fields []field) {
	const mostSpelledOut = 20
	object, _ := c.sent.(map[string]any)
	needsOwnLine := func(f field) bool {
		holdsVariable := f.input != nil || r.vars.whole(f.text(), f.leaf) != nil
		willDiffer := r.varies(c, f) || len(r.steadyPieces(f.text())) > 1
		return holdsVariable || willDiffer || isFree(f)
	}
	for _, inside := range groupBy(c.fields, func(f field) string { return f.source + "." + f.member }) {
		whole := field{source: "json", name: inside[0].member, member: inside[0].member, value: object[inside[0].member]}
		if len(inside) > mostSpelledOut && whole.value != nil && !slices.ContainsFunc(inside, needsOwnLine) {
			inside = []field{whole}
		}
		fields = append(fields, inside...)
	}
	return fields
}

// matcherOf pins a field that holds no id which an earlier call made.
func (r *run) matcherOf(c *call, f field) string {
	isDocument := f.id() == "json.query" && protocol.ParseGraphQL(c.sent) != nil
	const longestDocument = 200
	var matcher string
	switch {
	case isDocument && len(f.text()) > longestDocument && f.input == nil:
		return r.byDigest(f.text())
	case r.vars.madeBy(f.text()) != nil: // the id that comes later is the same only by chance
		matcher = r.withoutVariables().exactly(f.value, f.leaf)
	default:
		matcher = r.exactly(f.value, f.leaf)
	}
	// Under body, a plain string need only be contained.
	if f.source == "body" && strings.HasPrefix(matcher, `"`) {
		return "{ equals = " + matcher + " }"
	}
	return matcher
}

func (r *run) withoutVariables() *run {
	plain := *r
	plain.vars = &variables{}
	return &plain
}

// trimmedFromMatch are the characters that are dropped from the end of a match string, unless they are encoded.
const trimmedFromMatch = " \t\r\n/"

var matchSigns = strings.NewReplacer("%", "%25", "*", "%2A", "?", "%3F", "#", "%23")

// matchOf writes a call's method and path. An id that will be another next time is its capture, or else a wildcard.
func (r *run) matchOf(c *call) string {
	raw, segments := strings.Split(c.path, "/"), c.segments()
	written := make([]string, len(segments))
	for i := 1; i < len(segments); i++ {
		stem, extension := cutExtension(segments[i])
		v := r.idInPath(stem, segments[i-1])
		isCaptured := v != nil && v.capture != nil && v.capture.by.Sent <= c.Sent
		needsEncoding := !utf8.ValidString(segments[i]) || strings.Trim(segments[i], trimmedFromMatch) != segments[i]
		// Only the name under which a record is put can have been typed. A route may have the same word by chance.
		isChosenName := i == len(segments)-1 && c.method() == http.MethodPut
		switch {
		case isCaptured && v.capture.by.role == task && v.capture.by != c:
			written[i] = v.reference() + inString(matchSigns.Replace(extension))
		case isCaptured, r.segmentVaries(c, segments[i]):
			written[i] = "*"
		case v != nil && v.capture != nil, needsEncoding:
			written[i] = inString(strings.ReplaceAll(raw[i], "*", "%2A"))
		case v != nil && v.isID, isChosenName:
			written[i] = r.vars.weave(segments[i], segments[i-1], matchSigns.Replace)
		default:
			written[i] = r.vars.idsOnly().weave(segments[i], "", matchSigns.Replace)
		}
	}
	return fmt.Sprintf(`"%s %s%s"`, inString(c.method()), r.originPrefix(c.URL), strings.Join(written, "/"))
}

func cutExtension(segment string) (stem, extension string) {
	if dot := strings.LastIndexByte(segment, '.'); dot > 0 {
		return segment[:dot], segment[dot:]
	}
	return segment, ""
}

func (r *run) segmentVaries(c *call, segment string) bool {
	isNumber := len(segment) >= shortestDistinctive && strings.Trim(segment, "0123456789") == ""
	isPagesOwnNumber := c.role == own && isNumber && r.hearsay.isNew(segment, c.Sent)
	return isPagesOwnNumber || len(r.steadyPieces(segment)) > 1
}

// addressOf writes the address of a source, for get. isCaptured means that it holds an id which the task made.
func (r *run) addressOf(address string) (quoted string, isCaptured bool) {
	u := webtext.ParseURL(address)
	refer := func(raw, decoded, place string, find func(value, place string) *variable) string {
		stem, extension := cutExtension(decoded)
		v, rest := find(decoded, place), ""
		if v == nil && strings.HasSuffix(raw, extension) {
			v, rest = find(stem, place), extension
		}
		if v == nil || !v.isID || !v.isKnownInPolicy() {
			return inString(raw)
		}
		isCaptured = isCaptured || v.capture != nil
		return v.reference() + inString(rest)
	}
	raw, segments := strings.Split(u.Path, "/"), segmentsOf(u.Path)
	for i := 1; i < len(raw); i++ {
		written := refer(raw[i], segments[i], segments[i-1], r.idInPath)
		woven := r.vars.idsOnly().weave(segments[i], "", url.PathEscape)
		if len(referencesIn(written)) < len(referencesIn(woven)) {
			written = woven
		}
		raw[i] = written
	}
	var parameters []string
	for parameter := range strings.SplitSeq(u.Query, "&") {
		name, value, hasValue := strings.Cut(parameter, "=")
		switch {
		case parameter == "", defeatsCaches(webtext.Pair{Name: name, Value: value}), r.isNow(value):
		case hasValue:
			parameters = append(parameters, inString(name)+"="+refer(value, webtext.UnescapeField(value), name, r.vars.whole))
		default:
			parameters = append(parameters, inString(parameter))
		}
	}
	target := webtext.URL{Path: strings.Join(raw, "/"), Query: strings.Join(parameters, "&")}.Target()
	if _, fragment, hasFragment := strings.Cut(address, "#"); hasFragment {
		target += "#" + inString(fragment)
	}
	return `"` + r.originPrefix(u) + target + `"`, isCaptured
}
