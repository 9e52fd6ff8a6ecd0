package reading

import (
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"onlooker/internal/webtext"
	"onlooker/policy/internal/match"
)

// note is something beside a list that looks like paging, such as "total": 40. It may be a member of the
// answer, a header, or a parameter of the address.
type note struct {
	name  string
	value any
	role  role
}

// role is what a note's name says that it is.
type role int

const (
	unrelated   role = iota
	saysMore         // has_more
	saysCut          // truncated, which proves nothing by being false
	saysLast         // isLast
	saysEarlier      // previous
	nextPlace        // next_cursor
	somePlace        // cursor, which may be this page's or the next one's
	pageTotal        // total_pages
	recordTotal      // total
	recordCount      // count, which may be this page's or the whole list's
	pageSize         // limit
	pageNumber       // page
	skipped          // offset
	unexplained      // anything else that looks like paging
)

const recordWords = `(count|items?|results?|elements|records?|rows?|entries|hits|size|objects|docs)`

// roles are tried in order, on a name as plainName gives it.
var roles = []struct {
	role  role
	names *regexp.Regexp
}{
	{unrelated, regexp.MustCompile(`ratelimit|quota|retryafter|homepage|webpage|nextjs|^(start|before)cursor$`)},
	{saysMore, regexp.MustCompile(`^(has|is)?more(available|pages|data|` + recordWords + `)*$|^hasnext(page)?$|^istruncated$`)},
	{saysCut, regexp.MustCompile(`truncated|incomplete|^(is)?partial|^remaining|remaining(count)?$|` +
		`^hasmore|limit(exceeded|reached)`)},
	{saysLast, regexp.MustCompile(`^(is)?(last|done|complete|finished|end|eof)$|^islastpage$|^endof(list|results)$|^nomore`)},
	{saysEarlier, regexp.MustCompile(`^(has)?prev(ious)?(page)?(url|link)?$`)},
	{nextPlace, regexp.MustCompile(`^next(page|url|uri|href|link|cursor|token|offset|marker|key|batch|start|id|records)*$|` +
		`^continu(e|ation)|^lastevaluatedkey$`)},
	{somePlace, regexp.MustCompile(`cursor|^(page|paging|pagination|resumption)?token$|^(starting|search|start)?after$|` +
		`^(marker|bookmark|scrollid)$`)},
	{pageTotal, regexp.MustCompile(`^(total|num|nb|numberof|max)?pages$|^(last|total)page$|^pages?count$`)},
	{recordTotal, regexp.MustCompile(`^total` + recordWords + `*$|^` + recordWords + `total(count)?$|^(numfound|nbhits)$`)},
	{recordCount, regexp.MustCompile(`^(num|` + recordWords + `)?count$|^num` + recordWords + `$`)},
	{pageSize, regexp.MustCompile(`^(page)?(limit|size)$|perpage$|^max` + recordWords + `$|^(top|take|first|rows|maxkeys)$`)},
	{pageNumber, regexp.MustCompile(`^(current)?page(d|number|num|no|index)?$`)},
	{skipped, regexp.MustCompile(`^(page)?(offset|skip|start|startat|startindex)$`)},
	{unexplained, regexp.MustCompile(`^next|paginat|paging|continuation|^(last|max)(id|key)$`)},
}

var (
	namePrefix = regexp.MustCompile(`^(x-(wp-|ms-|pagination-|paging-)?|.*@odata\.|\w+:)`)
	notInName  = regexp.MustCompile(`[^a-z0-9]`)
	// namesEnvelope matches the objects that hold nothing but notes.
	namesEnvelope = regexp.MustCompile(
		`^((response)?meta(data)?|links?|pag(ing|ination|er|e|es|eable)(info|meta|data)?|cursors?|view|info)$`)
	// namesAnything matches the names that a record may have for reasons of its own.
	namesAnything = regexp.MustCompile(`^(total|count|size|limit|page|pages|offset|start|end|first|last|top|rows|token|after|` +
		`(is)?(done|complete|finished)|remaining.*|next|prev|previous|marker|bookmark)$`)
	namesIdentity = regexp.MustCompile(`^(id|uuid|sku|slug|currency|subtotal|order(id|number))$`)
	namesPrice    = regexp.MustCompile(`price|amount|cost|total`)
	namesQuantity = regexp.MustCompile(`^(qty|quantity)$`)
	contentRange  = regexp.MustCompile(`(\d+)-\d+/(\d+|\*)|\*/(\d+)`)
)

// plainName makes one name of has_more, hasMore and X-Has-More.
func plainName(name string) string {
	return notInName.ReplaceAllString(namePrefix.ReplaceAllString(strings.ToLower(name), ""), "")
}

func noteOf(name string, value any) note {
	plain := plainName(name)
	for _, r := range roles {
		if r.names.MatchString(plain) {
			return note{name, value, r.role}
		}
	}
	return note{name, value, unrelated}
}

// notesIn gathers the notes of one object on the way to a list. onward is the member that leads to the list.
func notesIn(object map[string]any, onward string, items []any) (notes []note) {
	for _, name := range slices.Sorted(maps.Keys(object)) {
		value, plain := object[name], plainName(name)
		inner, isObject := value.(map[string]any)
		n := noteOf(name, value)
		ofList, isAboutList := strings.CutPrefix(plain, plainName(onward))
		if isAboutList && n.role == unrelated {
			n.role = noteOf(ofList, value).role // as in comments_count beside comments
		}
		links, isArray := value.([]any)
		isNeighbour := isRecord(inner) && namesAnything.MatchString(plain) // as the next article is
		switch {
		case name == onward:
		case isObject && namesEnvelope.MatchString(plain):
			notes = append(notes, notesIn(inner, "", nil)...)
		case isArray && namesEnvelope.MatchString(plain):
			notes = append(notes, notesInLinks(links)...)
		case isObject && n.role == recordTotal:
			notes = append(notes, note{name, inner["value"], recordCount})
		case n.role == unrelated, isNeighbour, n.role == recordTotal && isSumOf(value, items):
		default:
			notes = append(notes, n)
		}
	}
	if isRecord(object) {
		return withoutOwnMembers(notes)
	}
	return notes
}

// notesInLinks reads a list such as [{"rel": "next", "href": "…"}].
func notesInLinks(links []any) (notes []note) {
	for _, item := range links {
		object, _ := item.(map[string]any)
		for _, key := range []string{"rel", "relation"} {
			if object[key] == "next" {
				notes = append(notes, note{"next", object, nextPlace})
			}
		}
	}
	return notes
}

// isRecord tells an order, which has an id or a currency, from the envelope of a list.
func isRecord(object map[string]any) bool {
	for name := range object {
		if namesIdentity.MatchString(plainName(name)) && !strings.HasPrefix(name, "@") {
			return true
		}
	}
	return false
}

// withoutOwnMembers drops what may be a record's own, such as its total, unless a total and a position come together.
func withoutOwnMembers(notes []note) []note {
	has := func(roles ...role) bool {
		return slices.ContainsFunc(notes, func(n note) bool { return slices.Contains(roles, n.role) })
	}
	if has(recordTotal, recordCount, pageTotal) && has(pageSize, pageNumber, skipped) {
		return notes
	}
	return slices.DeleteFunc(notes, func(n note) bool {
		_, isAddress := n.address()
		return n.role == unexplained || namesAnything.MatchString(plainName(n.name)) && !isAddress
	})
}

// isSumOf reports whether a total is money: it has a fraction, or it is what the items' prices add up to.
func isSumOf(total any, items []any) bool {
	text, _ := match.TextOf(total)
	if strings.Contains(text, ".") {
		return true
	}
	sums := map[string]float64{}
	for _, item := range items {
		object, _ := item.(map[string]any)
		quantity := 1.0
		for _, name := range slices.Sorted(maps.Keys(object)) {
			if namesQuantity.MatchString(plainName(name)) {
				quantity = amount(object[name])
			}
		}
		for name, value := range object {
			if namesPrice.MatchString(plainName(name)) {
				sums[name] += amount(value)
				sums[name+" times quantity"] += amount(value) * quantity
			}
		}
	}
	const cent = 0.01
	isTotal := func(sum float64) bool { return math.Abs(sum-amount(total)) < cent }
	return slices.ContainsFunc(slices.Collect(maps.Values(sums)), isTotal)
}

// amount is 0 for what is no number.
func amount(value any) float64 {
	text, _ := match.TextOf(value)
	number, _ := strconv.ParseFloat(text, 64)
	return number
}

func notesInHeader(header webtext.Header) (notes []note) {
	for _, line := range header {
		name, value := line.Name, line.Value
		if documents, err := webtext.ParseJSON([]byte(value)); err == nil && namesEnvelope.MatchString(plainName(name)) {
			object, _ := documents[0].(map[string]any)
			notes = append(notes, notesIn(object, "", nil)...)
		} else if plainName(name) != "token" {
			notes = append(notes, noteOf(name, value))
		}
	}
	ranged := contentRange.FindStringSubmatch(header.Get("Content-Range"))
	if ranged != nil {
		notes = append(notes, note{"the start of Content-Range", ranged[1], skipped})
	}
	if ranged != nil && ranged[2] != "*" {
		notes = append(notes, note{"the total of Content-Range", ranged[2] + ranged[3], recordTotal})
	}
	return notes
}

// notesInAddress gathers the parameters that ask for a part of a list.
func notesInAddress(address string) (notes []note) {
	u := webtext.ParseURL(address)
	if numbered := pageInPath.FindStringSubmatch(u.Path); numbered != nil {
		notes = append(notes, note{"the address's page", numbered[1], pageNumber})
	}
	for _, pair := range webtext.ParseQuery(u.Query, "") {
		n := noteOf(pair.Name, pair.Value)
		_, isNumber := n.number()
		isPlace := n.role == somePlace || n.role == nextPlace
		isCredential := plainName(n.name) == "token"
		n.name = "the address's " + n.name
		switch {
		case isPlace && !isCredential && isSet(n.value):
			notes = append(notes, note{n.name, n.value, saysEarlier})
		case isNumber && slices.Contains([]role{pageSize, pageNumber, skipped}, n.role):
			notes = append(notes, n)
		case isNumber && n.role == recordCount:
			notes = append(notes, note{n.name, n.value, pageSize})
		}
	}
	return notes
}

// isSet reports whether a value is anything but null, "", false, 0, or an object or array of only those.
func isSet(value any) bool {
	switch v := value.(type) {
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Values(v)), isSet)
	case []any:
		return slices.ContainsFunc(v, isSet)
	}
	text, _ := match.TextOf(value)
	return text != "" && text != "0" && !strings.EqualFold(text, "false")
}

func (n note) countsRecords() bool { return n.role == recordTotal || n.role == recordCount }

func (n note) number() (number int, isNumber bool) {
	text, _ := match.TextOf(n.value)
	number, err := strconv.Atoi(text)
	return number, err == nil
}

// flag returns the note's value if it is true or false.
func (n note) flag() (value, isFlag bool) {
	text, _ := match.TextOf(n.value)
	value = strings.EqualFold(text, "true")
	return value, value || strings.EqualFold(text, "false")
}

var looksLikeAddress = regexp.MustCompile(`^(https?://|/|\?)`)

// address returns the note's value if it is a URL, or the URL in it if it is a link.
func (n note) address() (address string, isAddress bool) {
	object, _ := n.value.(map[string]any)
	for _, value := range []any{n.value, object["href"], object["url"]} {
		text, _ := value.(string)
		if looksLikeAddress.MatchString(text) {
			return text, true
		}
	}
	return "", false
}
