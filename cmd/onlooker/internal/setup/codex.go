package setup

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/BurntSushi/toml"

	"onlooker/policy"
)

// codexVariables are what our server needs from the environment. Codex passes on only those that are named.
var codexVariables = []string{
	"ONLOOKER_HOME", "ONLOOKER_SESSION", "ONLOOKER_CDP_URL", "XDG_CONFIG_HOME", "XDG_STATE_HOME",
	"DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "XDG_RUNTIME_DIR",
}

// mergeCodex adds the server as a table at the end of the text, so that comments and order survive.
func mergeCodex(text, executable string) (string, error) {
	var config map[string]any
	if _, err := toml.Decode(text, &config); err != nil {
		return "", err
	}
	servers, _ := config["mcp_servers"].(map[string]any)
	if servers["onlooker"] != nil {
		return text, nil
	}
	// Our parser lets a later table add to an inline one, but TOML and Codex do not.
	if config["mcp_servers"] != nil && (servers == nil || inlineServers.MatchString(text)) {
		return "", errors.New("mcp_servers cannot be added to as it is written; write it as [mcp_servers.NAME] tables")
	}
	table := fmt.Sprintf(`[mcp_servers.onlooker]
command = %s
args = ["mcp"]
env_vars = ["%s"]
tool_timeout_sec = %d
`, policy.Quote(executable), strings.Join(codexVariables, `", "`), judgingSeconds)
	if text != "" {
		table = "\n" + table
		if !strings.HasSuffix(text, "\n") {
			table = "\n" + table
		}
	}
	return text + strings.ReplaceAll(table, "\n", lineEnd(text)), nil
}

var inlineServers = regexp.MustCompile(`(?m)^[ \t]*["']?mcp_servers["']?[ \t]*=`)
