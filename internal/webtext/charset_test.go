package webtext

import "testing"

func TestDecodeText(t *testing.T) {
	for _, c := range []struct{ name, data, contentType, want string }{
		{"a byte-order mark is dropped", "\xef\xbb\xbf{}", "application/json", "{}"},
		{"the mark beats the label", "\xff\xfe\xe9\x00", "text/plain; charset=gbk", "é"},
		{"big-endian UTF-16", "\xfe\xff\x00\xe9", "", "é"},
		{"labelled UTF-16 JSON", "1\x00", "application/json; charset=utf-16le", "1"},
		{"JSON is UTF-8 despite its label", `"é"`, "application/ld+json; charset=iso-8859-1", `"é"`},
		{"latin1 means windows-1252", "\x80\xe9", "text/html; charset=ISO-8859-1", "€é"},
		{"Shift_JIS, quoted", "\x93\xfa\x96\x7b", `text/plain; Charset="Shift_JIS"`, "日本"},
		{"a faulty parameter does not hide the charset", "\xd6\xd0", "text/html;charset=gbk;odd", "中"},
		{"a meta element", "<meta charset=windows-1251>\xc4\xe0", "text/html", "<meta charset=windows-1251>Да"},
		{"no label, UTF-8", "é", "text/html", "é"},
		{"no label, not UTF-8", "caf\xe9", "", "café"},
		{"an unknown label", "é", "text/plain; charset=nonsense", "é"},
		{"a stray byte leaves the rest alone", "Échec \xff", "text/html; charset=utf-8", "Échec ÿ"},
		{"unassigned bytes stay different", "\x81\x8d", "", "\u0081\u008d"},
	} {
		if got := string(DecodeText([]byte(c.data), c.contentType)); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
