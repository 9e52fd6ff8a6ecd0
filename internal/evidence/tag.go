package evidence

import (
	"encoding/hex"
	"strings"
)

// A tag stands where a secret stood: REDACTED, a mark, and 16 hex digits of a keyed hash. It needs no
// escaping in a URL, a header, JSON or HTML. The mark is "-" if the secret had no white space, and "_"
// if it had, so that a tag for a token cannot be taken to hide a phrase.
const (
	tagWord   = "REDACTED"
	tagDigits = 16
	// TagLength is the length of every tag.
	TagLength = len(tagWord) + 1 + tagDigits
)

// NewTag makes a tag from a secret's keyed hash.
func NewTag(hash []byte, spaced bool) string {
	mark := "-"
	if spaced {
		mark = "_"
	}
	return tagWord + mark + hex.EncodeToString(hash[:tagDigits/2])
}

// IndexTag returns the offset of the first tag in s, or -1.
func IndexTag(s string) int {
	for from := 0; ; from++ {
		i := strings.Index(s[from:], tagWord)
		from += i
		if i < 0 || len(s)-from < TagLength {
			return -1
		}
		mark, digits := s[from+len(tagWord)], s[from+len(tagWord)+1:from+TagLength]
		if (mark == '-' || mark == '_') && strings.Trim(digits, "0123456789abcdef") == "" {
			return from
		}
	}
}

// HasTag reports whether any of s was redacted.
func HasTag(s string) bool { return IndexTag(s) >= 0 }

// IsTag reports whether all of s was redacted.
func IsTag(s string) bool { return len(s) == TagLength && HasTag(s) }

// TagIsSpaced reports whether a tag may hide white space.
func TagIsSpaced(tag string) bool { return tag[len(tagWord)] == '_' }

// SplitTags cuts s into plain text and tags, alternately. The first and last pieces are plain, and may be empty.
func SplitTags(s string) []string {
	var pieces []string
	for i := IndexTag(s); i >= 0; i = IndexTag(s) {
		pieces = append(pieces, s[:i], s[i:i+TagLength])
		s = s[i+TagLength:]
	}
	return append(pieces, s)
}
