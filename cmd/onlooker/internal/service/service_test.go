package service

import (
	"encoding/xml"
	"slices"
	"strings"
	"testing"
)

const oddPath = `/opt/100% "<odd>" & \new/onlooker`

func describe(t *testing.T, platform string) *Service {
	t.Setenv("HOME", "/home/ada")
	t.Setenv("XDG_CONFIG_HOME", "")
	s, err := For(platform, oddPath, "/logs/daemon.log", map[string]string{"ONLOOKER_HOME": "/a\nExecStartPre=b"})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestAUnitKeepsOddValuesOnTheirLines(t *testing.T) {
	s := describe(t, "linux")
	lines := strings.Split(s.Definition, "\n")
	for _, want := range []string{`ExecStart="/opt/100%% \"<odd>\" & \\new/onlooker" daemon`, `Environment="ONLOOKER_HOME=/a\nExecStartPre=b"`, "Restart=on-failure"} {
		if !slices.Contains(lines, want) {
			t.Errorf("no line %s in:\n%s", want, s.Definition)
		}
	}
	if strings.Contains(s.Definition, "RestartPreventExitStatus") {
		t.Error("a panic exits 2 as a faulty set-up does, and must lead to a restart")
	}
	if s.Path != "/home/ada/.config/systemd/user/onlooker.service" {
		t.Errorf("the unit is at %s", s.Path)
	}
}

func TestALaunchAgentReadsBackAsItWasGiven(t *testing.T) {
	s := describe(t, "darwin")
	var parsed struct {
		Arguments   []string `xml:"dict>array>string"`
		Environment []string `xml:"dict>dict>string"`
	}
	if err := xml.Unmarshal([]byte(s.Definition), &parsed); err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(parsed.Arguments, []string{oddPath, "daemon"}) || !slices.Equal(parsed.Environment, []string{"/a\nExecStartPre=b"}) {
		t.Errorf("got %q", parsed)
	}
	if s.Path != "/home/ada/Library/LaunchAgents/dev.onlooker.daemon.plist" {
		t.Errorf("the agent is at %s", s.Path)
	}
}
