package webtext

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding/charmap"
)

var byteOrderMarks = []struct{ mark, charset string }{
	{"\xef\xbb\xbf", "utf-8"}, {"\xff\xfe", "utf-16le"}, {"\xfe\xff", "utf-16be"},
}

// DecodeText reads bytes as a browser would: by their byte-order mark, their Content-Type, an HTML
// meta element, or else as UTF-8 where they are that and windows-1252 where not.
func DecodeText(data []byte, contentType string) []byte {
	for _, bom := range byteOrderMarks {
		if rest, ok := bytes.CutPrefix(data, []byte(bom.mark)); ok {
			return fromCharset(rest, bom.charset)
		}
	}
	label := charsetOf(contentType)
	switch media := MediaType(contentType); {
	case strings.HasSuffix(media, "json") && utf8.Valid(data) && bytes.IndexByte(data, 0) < 0:
		return data // JSON is UTF-8 whatever its label says
	case label == "" && media == "text/html" && !utf8.Valid(data):
		_, label, _ = charset.DetermineEncoding(data, contentType)
	}
	return fromCharset(data, label)
}

// charsetOf is as lenient as browsers are: mime.ParseMediaType drops every parameter if one is faulty.
func charsetOf(contentType string) string {
	for parameter := range strings.SplitSeq(contentType, ";") {
		if name, value, _ := strings.Cut(parameter, "="); strings.EqualFold(strings.TrimSpace(name), "charset") {
			return strings.Trim(value, "\"' \t")
		}
	}
	return ""
}

func fromCharset(data []byte, label string) []byte {
	encoding, name := charset.Lookup(label)
	if encoding == nil || name == "utf-8" {
		return repairUTF8(data)
	}
	decoded, err := encoding.NewDecoder().Bytes(data)
	if err != nil {
		return []byte(latin1(string(data)))
	}
	return decoded
}

// repairUTF8 reads each byte that is not UTF-8 as windows-1252. One stray byte thus leaves the rest of
// a text as it is, and, unlike with U+FFFD, different stray bytes stay different.
func repairUTF8(data []byte) []byte {
	if utf8.Valid(data) {
		return data
	}
	text := make([]byte, 0, len(data)+len(data)/4)
	for len(data) > 0 {
		r, size := utf8.DecodeRune(data)
		if r == utf8.RuneError && size == 1 {
			r = charmap.Windows1252.DecodeByte(data[0])
			if r == utf8.RuneError {
				r = rune(data[0])
			}
		}
		text, data = utf8.AppendRune(text, r), data[size:]
	}
	return text
}
