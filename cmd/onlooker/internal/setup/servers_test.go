package setup

import (
	"os"
	"slices"
	"strings"
	"testing"

	"onlooker/internal/testkit"
)

const endpoint = "PLAYWRIGHT_MCP_CDP_ENDPOINT"

// wired merges into a file of servers, and checks that this only adds and is safe to repeat.
func wired(t *testing.T, file, text string) (Change, map[string]listedServer) {
	t.Helper()
	change, err := planned(t, file, text)
	testkit.Must(t, err)
	if !onlyAdds(text, change.After) {
		t.Errorf("bytes were lost: %q", change.After)
	}
	if again, err := planned(t, file, change.After); err != nil || again.Diff != "" {
		t.Errorf("a repeat changes %q, with error %v", again.Diff, err)
	}
	servers := map[string]listedServer{}
	for _, server := range serversIn(change) {
		servers[server.name] = server
	}
	return change, servers
}

func gets(server listedServer, variable string) bool {
	passed, _ := server.fields["env_vars"].([]any)
	env, _ := server.fields["env"].(map[string]any)
	return slices.Contains(passed, any(variable)) || env[variable] == "${env:"+variable+"}"
}

func TestTheBrowserToolAndOurServerGetTheirVariables(t *testing.T) {
	const web, files = "[mcp_servers.web]\ncommand = 'npx' # why\nargs = ['@playwright/mcp']\n", "[mcp_servers.files]\ncommand = 'files'\n"
	for name, test := range map[string]struct{ file, text string }{
		"a table":              {codex, files + web + "[mcp_servers.web.env]\nA = '1'\n"},
		"a list of the user's": {codex, files + "env_vars = ['A']\n" + web + "env_vars = [ # mine\n  { name = 'B' },\n]\n"},
		"an empty list":        {codex, web + "env_vars = []"},
		"dotted keys":          {codex, "[mcp_servers]\nfiles.command = 'files'\nweb.command = 'playwright-mcp'"},
		"inline tables":        {codex, "[mcp_servers]\nfiles = { command = 'files' }\nweb = {env = {A = '1'}, command = 'playwright-mcp'}\n"},
		"a lookalike string":   {codex, "notes = '''\n" + web + "'''\n" + web},
		"CRLF":                 {codex, strings.ReplaceAll("\ufeff"+web, "\n", "\r\n")},
		"Cursor":               {cursorServers, `{"mcpServers": {"files": {"command": "files"}, "web": {"command": "playwright-mcp"}}}`},
		"Cursor, with an env":  {cursorServers, "{\"mcpServers\": {\"web\": {\"command\": \"playwright-mcp\", \"env\": {\n\"A\": \"1\", // mine\n}}}}"},
	} {
		t.Run(name, func(t *testing.T) {
			change, servers := wired(t, test.file, test.text)
			ours := servers["onlooker"]
			if !gets(servers["web"], endpoint) || !gets(ours, "ONLOOKER_SESSION") || !gets(ours, "ONLOOKER_HOME") {
				t.Errorf("a variable is missing from %s", change.After)
			}
			if gets(servers["files"], endpoint) || servers["web"].fields[approvalKey] != nil {
				t.Errorf("too much was added to %s", change.After)
			}
		})
	}
}

// These are the files as the first release wrote them.
const (
	releasedCodex = `[mcp_servers.onlooker]
command = "onlooker"
args = ["mcp"]
env_vars = ["ONLOOKER_HOME", "ONLOOKER_SESSION", "ONLOOKER_CDP_URL", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "XDG_RUNTIME_DIR"]
tool_timeout_sec = 120
`
	releasedCursor = `{
  "mcpServers": {
    "onlooker": {
      "command": "onlooker",
      "args": [
        "mcp"
      ]
    }
  }
}
`
)

func TestReleasedFilesAreUpgradedInPlace(t *testing.T) {
	for file, text := range map[string]string{codex: releasedCodex, cursorServers: releasedCursor} {
		change, servers := wired(t, file, text)
		for _, variable := range ownVariables {
			if !gets(servers["onlooker"], variable) {
				t.Errorf("%s is missing from %s", variable, change.After)
			}
		}
		if file == codex && servers["onlooker"].fields["default_tools_approval_mode"] != "approve" {
			t.Errorf("our tools are not approved in %s", change.After)
		}
	}
}

func TestTheUsersOwnValuesStay(t *testing.T) {
	_, servers := wired(t, codex, "[mcp_servers.onlooker]\ncommand = 'x'\nenv.ONLOOKER_HOME = '/h'\n"+approvalKey+" = 'prompt'")
	if ours := servers["onlooker"]; gets(ours, "ONLOOKER_HOME") || ours.fields[approvalKey] != "prompt" {
		t.Errorf("got %v", ours.fields)
	}
}

func TestTheStepsThatAreLeftAreNamed(t *testing.T) {
	for server, want := range map[string]string{
		"command = 'playwright-mcp'":                                    `give the server "web"`,
		"command = 'npx'\nargs = ['chrome-devtools-mcp']":               "may not find onlooker's browser",
		"command = 'playwright-mcp'\nargs = ['--extension']":            "a browser of its own",
		"command = 'playwright-mcp'\nenv." + endpoint + " = 'ws://own'": "a browser of its own",
		"command = 'files'":                                             "No browser tool was found",
	} {
		change, _ := wired(t, codex, "[mcp_servers.web]\n"+server)
		steps := strings.Join(Steps("codex", []Change{change}), "\n")
		for _, want := range []string{want, "/hooks", "sandbox blocks"} {
			if !strings.Contains(steps, want) {
				t.Errorf("%s: want %q in %s", server, want, steps)
			}
		}
	}
	change, _ := wired(t, cursorServers, `{"mcpServers": {"web": {"command": "playwright-mcp"}}}`)
	if steps := Steps("cursor", []Change{change}); len(steps) > 0 {
		t.Errorf("nothing is left to do, but got %q", steps)
	}
}

func TestAPlaceholderIsNotAValue(t *testing.T) {
	t.Setenv("ONLOOKER_SESSION", "${env:ONLOOKER_SESSION}")
	t.Setenv("ONLOOKER_HOME", "/mine")
	UnsetPlaceholders()
	if session, home := os.Getenv("ONLOOKER_SESSION"), os.Getenv("ONLOOKER_HOME"); session != "" || home != "/mine" {
		t.Errorf("got %q and %q", session, home)
	}
}
