package render

import (
	"testing"

	"onlooker/daemon/internal/signin"
)

func TestOnlyMessagesThatAskAreSent(t *testing.T) {
	agent := signin.Rendering{
		Typed:    signin.Typed{"Minutes"},
		Openings: []string{`{"room":"a17"}`, `{"op":"markRead"}`, `{"subscribe":"update"}`, "Z\x02\x08\x01"},
	}
	for message, want := range map[string]bool{
		`40`:                                   true,
		`{"type":"connection_init"}`:           true,
		`["1","1","room:7","phx_join",{}]`:     true,
		`{"room":"b52"}`:                       true,
		`{"subscribe":"update"}`:               true,
		"Z\x02\x08\x07":                        true,
		"b\x02\x08\x07":                        false,
		`Ready`:                                false,
		`{"op":"markRead"}`:                    false,
		`{"op":"get","title":"Minutes"}`:       false,
		`{"query":"mutation { ship(id: 1) }"}`: false,
	} {
		if got := onlyAsks(message, false, agent); got != want {
			t.Errorf("%q: sent is %t, want %t", message, got, want)
		}
	}
	if !onlyAsks("b\x02\x08\x07", true, signin.Rendering{}) {
		t.Error("a binary protocol cannot start before the agent has used it")
	}
}
