package policy_test

import (
	"slices"
	"strings"
	"testing"

	"onlooker/internal/testkit/scripted"
	"onlooker/policy"
)

func TestSourcesThatAreRefused(t *testing.T) {
	for keys, want := range map[string]string{
		"post = '/g'\nsend.query = 'mutation { pay }'":       "GraphQL mutation",
		"post = '/g'\nsend = [{ query = 'mutation { a }' }]": "GraphQL mutation",
		"post = '/g'":                   "needs a body",
		"get = '/g'\nsend.a = 1":        "body of a post",
		"get = '/g'\ncommand = ['cat']": "keep one",
		"command = 'cat a'":             "no shell",
	} {
		_, err := policy.Parse("p.toml", []byte("origin = 'http://app.test'\n[readback.r]\nbody = 'x'\n"+keys), policy.Options{})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", keys, err, want)
		}
	}
}

func TestOnlyAPlainCapturedValueReachesACommand(t *testing.T) {
	const text = "[request.add]\nmatch = 'POST /a'\ncapture.id = { from = 'response.json.id' }\n" +
		"[readback.r]\ncommand = ['show', '${id}']\nbody = 'x'"
	for id, isPlain := range map[string]bool{"A-17": true, "--all": false, "1 or 1": false, "../a": false, ".quit": false} {
		run := scripted.Start(t, text)
		run.Send("POST /a", scripted.Call{Reply: scripted.JSON(`{"id":"` + id + `"}`)})
		history, bodies := run.History()
		wants := run.Policy.WantedReads(history, bodies, 0)
		if (len(wants) == 1) != isPlain || isPlain && !slices.Equal(wants[0].Command, []string{"show", id}) {
			t.Errorf("for %q it wants %+v", id, wants)
		}
	}
}
