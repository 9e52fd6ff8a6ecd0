package webtext

import (
	"net/http"
	"slices"
	"testing"
)

func TestHeaderKeepsOrderAndOddCookies(t *testing.T) {
	h := NewHeader(http.Header{"X": {"b", "a"}, "Cookie": {`a={"x": 1}; b=c=d;`, "e=é"}, "Set-Cookie": {" s = 1 ; Path=/", "t="}})
	if got := h.Values("x"); !slices.Equal(got, []string{"b", "a"}) || h.Get("x") != "b" {
		t.Errorf("the values are %q", got)
	}
	if got := h.Cookies(); !slices.Equal(got, []Pair{{"a", `{"x": 1}`}, {"b", "c=d"}, {"e", "é"}}) {
		t.Errorf("the cookies are %q", got)
	}
	if got := h.SetCookies(); !slices.Equal(got, []Pair{{"s", "1"}, {"t", ""}}) {
		t.Errorf("the cookies set are %q", got)
	}
}
