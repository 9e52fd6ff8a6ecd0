package signin

import (
	"slices"
	"testing"

	"onlooker/internal/evidence"
	"onlooker/internal/webtext"
	"onlooker/witness"
)

func TestARenderedReadGetsCredentialsAndNoDrafts(t *testing.T) {
	const origin, token = "http://app.localhost", "k7Jq2mX9vB4nR8sT1w"
	var ring Keyring
	ring.Usage.Note(&evidence.Record{Action: &evidence.Action{Kind: evidence.ActionType, Value: "Ada King"}})
	ring.Usage.Note(&evidence.Record{Request: &evidence.Request{Method: "GET", URL: origin + "/projects/77", Type: "fetch",
		Header: webtext.Header{webtext.NewField("Authorization", "Bearer "+token), webtext.NewField("X-Tenant", "acme")}}})
	ring.NoteJar(origin, []witness.Cookie{
		{Name: "sid", Value: "s1", Domain: "app.localhost", Path: "/"},
		{Name: "name", Value: "Ada%20King", Domain: "app.localhost", Path: "/"},
	})
	ring.NoteStorage(witness.Storage{Origin: origin, LocalStorage: []witness.Item{
		{Name: "t", Value: token}, {Name: "org", Value: "acme"}, {Name: "project", Value: "77"},
		{Name: "draft", Value: "Ada King"}, {Name: "outbox", Value: `["Ready"]`},
		{Name: "state", Value: `{"key":"` + token + `","expires_at":1900000000,"status":"Ready","user":{"id":4,"name":"Ada King"}}`},
	}})

	got := ring.For(origin + "/")
	want := []witness.Item{{Name: "t", Value: token}, {Name: "org", Value: "acme"},
		{Name: "state", Value: `{"expires_at":1900000000,"key":"` + token + `","user":{"id":4}}`}}
	if given := got.Identity.Origins[0].LocalStorage; !slices.Equal(given, want) {
		t.Errorf("the page is given %v", given)
	}
	if cookies := got.Identity.Cookies; len(cookies) != 1 || cookies[0].Name != "sid" {
		t.Errorf("its cookies are %v", cookies)
	}
	if withheld := got.Rendering.Withheld; !slices.Equal(withheld, []string{"the cookie name", "the storage entry project"}) {
		t.Errorf("the read would be in doubt for %q", withheld)
	}
}
