package main

import (
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"onlooker/internal/desk"
	"onlooker/internal/testkit"
)

func TestMCPOverStandardStreams(t *testing.T) {
	u := parallelUser(t)
	u.configure("launch = false")
	app, err := desk.Serve(false)
	testkit.Must(t, err)
	defer app.Close()
	command := u.command("onlooker", "mcp", "--policy", "desk.toml", "--var", "base="+app.URL, "--receipt", "r.json")
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: command, TerminateDuration: testkit.Patience}, nil)
	testkit.Must(t, err)
	for _, step := range [][2]string{{"session_start", "Task: Create a follow-up"}, {"session_check", "INCONCLUSIVE"}, {"session_finish", "r.json"}} {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: step[0]})
		testkit.Must(t, err)
		if text := result.Content[0].(*mcp.TextContent).Text; result.IsError || !strings.Contains(text, step[1]) {
			t.Fatalf("%s: want %q in %q", step[0], step[1], text)
		}
	}
	// Closing the session unverified has not got the agent past its hook.
	answer, err := u.command("onlooker", "hook", "stop", "--agent", "claude").Output()
	if err != nil || !strings.Contains(string(answer), `"decision":"block"`) {
		t.Errorf("want the agent to be sent back, got %s and %v", answer, err)
	}
	testkit.Must(t, session.Close())
	u.exits(1, "status") // the daemon that it started went with it
	u.exits(1, "receipt", "check", "r.json")
}
