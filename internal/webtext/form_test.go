package webtext

import (
	"net/url"
	"slices"
	"testing"
)

const (
	multipartType = Multipart + "; boundary=b"
	twoParts      = "--b\r\nContent-Disposition: form-data; name=\"a\"\r\n\r\n1\r\n" +
		"--b\r\nContent-Disposition: form-data; name=\"f\"; filename=\"blob\"\r\n\r\n{}\r\n--b--\r\n"
)

func TestParseForm(t *testing.T) {
	for _, c := range []struct {
		name, data, contentType, page string
		want                          []Pair
	}{
		{"odd pairs", "a=1+2%2B&a=&&b&c=100%&d=%zz;e=%4", URLEncoded, "", []Pair{{"a", "1 2+"}, {"a", ""}, {"b", ""}, {"c", "100%"}, {"d", "%zz;e=%4"}}},
		{"windows-1252 with no label", "n=caf%E9+%80", URLEncoded, "", []Pair{{"n", "café €"}}},
		{"the page's charset", "n=%C4%E0", URLEncoded, "windows-1251", []Pair{{"n", "Да"}}},
		{"UTF-8 from a script on such a page", "n=%C3%A9", URLEncoded, "windows-1251", []Pair{{"n", "é"}}},
		{"a declared charset", "n=%C3%A9", URLEncoded + "; charset=windows-1252", "", []Pair{{"n", "Ã©"}}},
		{"a _charset_ field", "n=%C4&_charset_=windows-1251", URLEncoded, "", []Pair{{"n", "Д"}, {"_charset_", "windows-1251"}}},
		{"a field and a Blob", twoParts, multipartType, "", []Pair{{"a", "1"}, {"f", "{}"}}},
		{"an empty FormData", "--b--\r\n", multipartType, "", nil},
		{"not a form", "a=1", "text/plain", "", nil},
	} {
		if got, err := ParseForm([]byte(c.data), c.contentType, c.page); err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, %v", c.name, got, err)
		}
	}
}

func TestABrokenMultipartBodyIsNeverAShorterForm(t *testing.T) {
	broken := []string{"text--b--", "--b\r\nContent-Disposition: form-data; name=\"f\"; filename=\"a\\\"\r\n\r\n1\r\n--b--\r\n"}
	for n := range len(twoParts) - len("\r\n") {
		broken = append(broken, twoParts[:n])
	}
	for _, data := range broken {
		if pairs, err := ParseForm([]byte(data), multipartType, ""); err == nil {
			t.Errorf("%q gives %q", data, pairs)
		}
	}
}

func TestParseQueryUndoesEscaping(t *testing.T) {
	for r := range rune(0x200) {
		text := "%" + string(r) + "41"
		if got := ParseQuery(url.QueryEscape(text)+"="+url.QueryEscape(text), ""); !slices.Equal(got, []Pair{{text, text}}) {
			t.Errorf("%q gives %q", text, got)
		}
	}
}
