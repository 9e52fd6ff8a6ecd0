package signin

import (
	"fmt"
	"strings"
	"testing"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
)

func TestAReadGetsTheHeadersOfThePagesMostSimilarRequest(t *testing.T) {
	var keyring Keyring
	for _, line := range []string{
		"GET /api/v1/orders X-Api-Version=1 X-Workspace-Id=5 If-None-Match=a Range=b Traceparent=c X-Request-Id=d",
		"POST /api/v2/notes X-Api-Version=2 X-Csrf-Token=k Idempotency-Key=e X-Http-Method-Override=PUT X-Signature=f",
		"GET /orders Upgrade-Insecure-Requests=1",
		"GET /orders X-Requested-With=XMLHttpRequest Hx-Request=true",
		"GET /teams X-Team=a",
		"GET /teams X-Team=b",
	} {
		words := strings.Fields(line)
		request := &evidence.Request{Method: words[0], URL: "http://app.test" + words[1]}
		for _, field := range words[2:] {
			name, value, _ := strings.Cut(field, "=")
			request.Header = append(request.Header, webtext.NewField(name, value))
		}
		keyring.NoteRequest(request)
	}
	for path, want := range map[string]string{
		"/api/v1/orders/7": "map[X-Api-Version:[1] X-Team:[b] X-Workspace-Id:[5]]",
		"/api/v2/notes":    "map[X-Api-Version:[2] X-Team:[b] X-Workspace-Id:[5]]",
		"/orders":          "map[X-Team:[b] X-Workspace-Id:[5]]",
	} {
		with := keyring.For("http://app.test" + path)
		got := fmt.Sprint(with.Page, with.Secret, with.Unsure)
		if want += " map[X-Csrf-Token:[k]] [header x-team]"; got != want {
			t.Errorf("%s is read with %s, want %s", path, got, want)
		}
	}
}
