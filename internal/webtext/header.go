package webtext

import (
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// Field is one header line. A value that is not UTF-8 is kept in Bytes, which JSON can carry.
type Field struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	Bytes []byte `json:"bytes,omitempty"`
}

// NewField makes a field from a value's exact bytes.
func NewField(name, value string) Field {
	if utf8.ValidString(value) {
		return Field{Name: name, Value: value}
	}
	return Field{Name: name, Value: latin1(value), Bytes: []byte(value)}
}

// Raw returns the value's exact bytes.
func (f Field) Raw() string {
	if f.Bytes != nil {
		return string(f.Bytes)
	}
	return f.Value
}

func latin1(s string) string {
	runes := make([]rune, len(s))
	for i := range len(s) {
		runes[i] = rune(s[i])
	}
	return string(runes)
}

// Header is a list of fields, sorted by name. Names compare without regard to case.
type Header []Field

// NewHeader copies h.
func NewHeader(h http.Header) Header {
	header := make(Header, 0, len(h))
	for name, values := range h {
		for _, value := range values {
			header = append(header, NewField(name, value))
		}
	}
	slices.SortStableFunc(header, func(a, b Field) int { return strings.Compare(a.Name, b.Name) })
	return header
}

// Get returns the first value of a field, or "".
func (h Header) Get(name string) string {
	for _, f := range h {
		if strings.EqualFold(f.Name, name) {
			return f.Value
		}
	}
	return ""
}

// Values returns every value of a field.
func (h Header) Values(name string) []string {
	var values []string
	for _, f := range h {
		if strings.EqualFold(f.Name, name) {
			values = append(values, f.Value)
		}
	}
	return values
}

// Pair is a name and a value from a query, a form or a list of cookies.
type Pair struct{ Name, Value string }

// Cookies reads the Cookie fields. Unlike net/http it keeps values that browsers send and the RFC forbids.
func (h Header) Cookies() []Pair {
	var cookies []Pair
	for _, line := range h.Values("Cookie") {
		for part := range strings.SplitSeq(line, ";") {
			if name, value, _ := strings.Cut(strings.TrimSpace(part), "="); name != "" {
				cookies = append(cookies, Pair{name, value})
			}
		}
	}
	return cookies
}

// SetCookies reads the name and value of each Set-Cookie field.
func (h Header) SetCookies() []Pair {
	var cookies []Pair
	for _, line := range h.Values("Set-Cookie") {
		first, _, _ := strings.Cut(line, ";")
		name, value, _ := strings.Cut(first, "=")
		cookies = append(cookies, Pair{strings.TrimSpace(name), strings.TrimSpace(value)})
	}
	return cookies
}

// ClearedCookies names the cookies that a response, received at some time, removes and does not set anew.
func (h Header) ClearedCookies(now time.Time) (names []string) {
	lines := h.Values("Set-Cookie")
	for i, set := range h.SetCookies() {
		// Only the attributes are parsed here: net/http refuses values that browsers take.
		_, attributes, _ := strings.Cut(lines[i], ";")
		parsed, err := http.ParseSetCookie("name=value;" + attributes)
		if err != nil {
			continue
		}
		isPast := parsed.MaxAge == 0 && !parsed.Expires.IsZero() && parsed.Expires.Before(now)
		names = slices.DeleteFunc(names, func(name string) bool { return name == set.Name })
		if set.Value == "" || parsed.MaxAge < 0 || isPast {
			names = append(names, set.Name)
		}
	}
	return names
}

// MediaType returns a Content-Type's type in lower case, without parameters.
func MediaType(contentType string) string {
	media, _, _ := strings.Cut(contentType, ";")
	return strings.ToLower(strings.TrimSpace(media))
}
