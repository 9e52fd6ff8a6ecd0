package setup

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"onlooker/cmd/onlooker/internal/hook"
)

// Codex keeps what it trusts in the user's own settings. A program that trusted its own hook would defeat that.
const (
	codexTrust = "Start codex here once. Trust this folder, and then onlooker's hook under /hooks. " +
		"Until then Codex skips the hook without a word, in codex exec too."
	codexSandbox = "Codex's shell sandbox blocks the browser's CDP port. Drive the browser through an MCP server, " +
		"or allow the network with -c sandbox_workspace_write.network_access=true."
	noBrowserTool = "No browser tool was found among the MCP servers. If you add one, such as Playwright MCP, run setup again."
)

// ownBrowserFlag matches the arguments that tie a tool to a browser, whatever its variables say.
var ownBrowserFlag = regexp.MustCompile(`--(cdp|cdp-endpoint|extension)[ =\]]`)

// Steps says what the user must still do once the changes are made, a sentence or two for each step.
func Steps(agent string, changes []Change) []string {
	switch agent {
	case hook.Codex:
		return append(append([]string{codexTrust}, browserSteps(agent, changes)...), codexSandbox)
	case hook.Cursor:
		return browserSteps(agent, changes)
	}
	return []string{}
}

func browserSteps(agent string, changes []Change) []string {
	steps, found := []string{}, false
	for _, change := range changes {
		for _, server := range serversIn(change) {
			tool := server.browserTool()
			if tool == nil {
				continue
			}
			found = true
			where := fmt.Sprintf("%q in %s", server.name, change.Path)
			if problem := server.obstacle(tool); problem != "" {
				steps = append(steps, "The browser tool "+where+" "+problem)
			}
			if agent == hook.Codex && server.fields[approvalKey] == nil {
				steps = append(steps, fmt.Sprintf("For codex exec, which cannot ask you, give the server %s the line %s = %q.",
					where, approvalKey, approved))
			}
		}
	}
	if !found {
		return []string{noBrowserTool}
	}
	return steps
}

func serversIn(change Change) []listedServer {
	text := strings.TrimPrefix(change.After, "\ufeff")
	if filepath.Ext(change.Path) != ".toml" {
		return cursorServersIn(text)
	}
	config, _ := decodeCodex(text) // it has been merged into, so it is TOML
	return listedServers(config["mcp_servers"])
}

// obstacle says what still keeps a wired tool from onlooker's browser, or "" if nothing does.
func (s listedServer) obstacle(tool *browserTool) string {
	address := tool.variables[0]
	env, _ := s.fields["env"].(map[string]any)
	hasOwnAddress := s.setsItself(address) && env[address] != placeholder(address)
	switch {
	case !s.isStartedByAgent():
		return "runs by itself. Start it after eval \"$(onlooker env)\", and use the daemon."
	case strings.Contains(s.commandLine(), "ONLOOKER_CDP_"):
		return ""
	case hasOwnAddress || ownBrowserFlag.MatchString(s.commandLine()):
		return "is given a browser of its own, which onlooker does not watch. Take that setting out."
	case !tool.findsBrowser:
		return "may not find onlooker's browser by itself. Have it connect to the address in ONLOOKER_CDP_URL."
	}
	return ""
}
