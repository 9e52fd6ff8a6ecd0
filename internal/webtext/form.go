package webtext

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"strconv"
	"strings"
	"unicode/utf8"
)

// The media types of forms.
const (
	URLEncoded = "application/x-www-form-urlencoded"
	Multipart  = "multipart/form-data"
)

// Unescape undoes percent-encoding. A stray % stays as it is, as it does for browsers and most servers.
func Unescape(s string) string {
	if !strings.Contains(s, "%") {
		return s
	}
	out := make([]byte, 0, len(s))
	for i := 0; i < len(s); i++ {
		if s[i] == '%' && i+2 < len(s) {
			if b, err := strconv.ParseUint(s[i+1:i+3], 16, 8); err == nil {
				out = append(out, byte(b))
				i += 2
				continue
			}
		}
		out = append(out, s[i])
	}
	return string(out)
}

// UnescapeField undoes the encoding of a name or value in a query or form.
func UnescapeField(s string) string {
	return Unescape(strings.ReplaceAll(s, "+", " "))
}

// ParseQuery reads a query string. Bytes that are not UTF-8 are read in the page's charset.
func ParseQuery(query, pageCharset string) []Pair {
	return decodePairs(splitPairs(query), "", pageCharset)
}

func splitPairs(encoded string) []Pair {
	var pairs []Pair
	for part := range strings.SplitSeq(encoded, "&") {
		if part != "" {
			name, value, _ := strings.Cut(part, "=")
			pairs = append(pairs, Pair{UnescapeField(name), UnescapeField(value)})
		}
	}
	return pairs
}

func decodePairs(pairs []Pair, declared, pageCharset string) []Pair {
	for _, p := range pairs {
		if p.Name == "_charset_" {
			declared = cmp.Or(declared, p.Value)
		}
	}
	decode := func(s string) string {
		if declared == "" && utf8.ValidString(s) {
			return s
		}
		return string(fromCharset([]byte(s), cmp.Or(declared, pageCharset)))
	}
	for i, p := range pairs {
		pairs[i] = Pair{decode(p.Name), decode(p.Value)}
	}
	return pairs
}

// ParseForm reads a URL-encoded or multipart body; a file's value is its content. Any other body has no fields.
func ParseForm(data []byte, contentType, pageCharset string) ([]Pair, error) {
	var pairs []Pair
	switch MediaType(contentType) {
	case URLEncoded:
		pairs = splitPairs(string(data))
	case Multipart:
		var err error
		pairs, err = parseParts(data, contentType)
		if err != nil {
			return nil, err
		}
	}
	return decodePairs(pairs, charsetOf(contentType), pageCharset), nil
}

func parseParts(data []byte, contentType string) ([]Pair, error) {
	_, parameters, err := mime.ParseMediaType(contentType)
	if err != nil {
		return nil, err
	}
	if !bytes.Contains(data, []byte("--"+parameters["boundary"]+"--")) {
		return nil, errors.New("the multipart body has no closing boundary")
	}
	var pairs []Pair
	parts := multipart.NewReader(bytes.NewReader(data), parameters["boundary"])
	for {
		part, err := parts.NextPart()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF means that the body broke off
			return pairs, nil
		} else if err != nil {
			return nil, err
		}
		// A field whose name cannot be read must not pass for an absent one.
		if _, _, err := mime.ParseMediaType(part.Header.Get("Content-Disposition")); err != nil {
			return nil, fmt.Errorf("the name of part %d cannot be read: %w", len(pairs)+1, err)
		}
		value, err := io.ReadAll(part)
		if err != nil {
			return nil, err
		}
		pairs = append(pairs, Pair{part.FormName(), string(value)})
	}
}
