package webtext

import "testing"

func TestParseURL(t *testing.T) {
	for raw, want := range map[string]URL{
		"HTTP://u:p@Host:80/100%?a=/b#c": {"http://host", "host", "/100%", "a=/b"},
		"wss://host:443?q":               {"https://host", "host", "/", "q"},
		"https://host:80/@a":             {"https://host:80", "host", "/@a", ""},
		"http://[::1]:8080/":             {"http://[::1]:8080", "::1", "/", ""},
		"http://[::80]/":                 {"http://[::80]", "::80", "/", ""},
		"blob:http://host/1":             {"http://host", "host", "/1", ""},
		"/x?next=http://host/":           {Path: "/x", Query: "next=http://host/"},
		"data:text/html,http://host/":    {Path: "data:text/html,http://host/"},
	} {
		if got := ParseURL(raw); got != want {
			t.Errorf("%s gives %+v", raw, got)
		}
	}
}

func TestMatchHost(t *testing.T) {
	for _, c := range []struct {
		pattern, host string
		want          bool
	}{
		{"A.test", "a.TEST.", true}, {"a.test.", "a.test", true}, {"*.a.test", "c.b.a.test", true}, {"[::1]", "::1", true}, {"*", "a", true},
		{"*.a.test", "a.test", false}, {"*.a.test", "ba.test", false}, {"a.test", "b.a.test", false}, {"a.test", "a.test.b", false},
	} {
		if !ValidHostPattern(c.pattern) || MatchHost([]string{c.pattern}, c.host) != c.want {
			t.Errorf("%s against %s is not %v", c.pattern, c.host, c.want)
		}
	}
	for _, pattern := range []string{"", "*.", "a*.test", "a.test:80", "http://a.test"} {
		if ValidHostPattern(pattern) {
			t.Errorf("%q passes for a pattern", pattern)
		}
	}
}

func TestIsLoopback(t *testing.T) {
	for host, want := range map[string]bool{
		"localhost": true, "a.localhost.": true, "127.9.9.9": true, "::1": true, "::ffff:127.0.0.1": true,
		"localhost.test": false, "127.0.0.1.test": false, "0.0.0.0": false, "": false,
	} {
		if IsLoopback(host) != want {
			t.Errorf("%q is not %v", host, want)
		}
	}
}
