package catch

import (
	"strings"
	"testing"
)

func TestANewSessionNamesTheStandIn(t *testing.T) {
	expand := strings.NewReplacer("OPTIONS", `"goog:chromeOptions"`).Replace
	for given, want := range map[string]string{
		`{}`: `{"alwaysMatch":{OPTIONS:{"binary":"/in"}}}`,
		`{"alwaysMatch":{OPTIONS:{"binary":"/own"}},"firstMatch":[{}]}`: `{"alwaysMatch":{OPTIONS:` +
			`{"args":["--onlooker-program=/own"],"binary":"/in"}},"firstMatch":[{}]}`,
		`{"firstMatch":[{OPTIONS:{"binary":"/in"}}]}`:         `{"alwaysMatch":{},"firstMatch":[{OPTIONS:{"binary":"/in"}}]}`,
		`{"alwaysMatch":{OPTIONS:{"debuggerAddress":"a:1"}}}`: `{"alwaysMatch":{OPTIONS:{"debuggerAddress":"a:1"}}}`,
		`"nonsense"`: `"nonsense"`,
	} {
		got := nameStandIn([]byte(`{"capabilities":`+expand(given)+`}`), "/in")
		if string(got) != `{"capabilities":`+expand(want)+`}` {
			t.Errorf("%s became %s", given, got)
		}
	}
}

func TestOnlyAChromiumIsCaught(t *testing.T) {
	for command, want := range map[string]bool{
		"/opt/google/chrome/chrome --remote-debugging-pipe":                 true,
		"./wrapper --remote-debugging-port=0 --no-first-run":                true,
		"./chrome_agent.py --remote-debugging-port=9222":                    false,
		"/usr/bin/firefox --profile p --remote-debugging-port=0":            false,
		"/app/electron --inspect=0 --remote-debugging-port=0":               false,
		"docker run image chrome --remote-debugging-port=0 --no-first-run":  false,
		"/home/chrome/bin/node start.js --remote-debugging-port=0 --chrome": false,
	} {
		if words := strings.Fields(command); isChromium(words[0], words[1:]) != want {
			t.Errorf("%s: want %t", command, want)
		}
	}
}
