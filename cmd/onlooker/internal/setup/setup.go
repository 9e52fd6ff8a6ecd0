// Package setup adds onlooker's stop hook and MCP server to a coding agent's configuration, and leaves
// every other byte of those files as it was.
package setup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"onlooker/cmd/onlooker/internal/hook"
	"onlooker/cmd/onlooker/internal/report"
	"onlooker/policy"
)

// judgingSeconds allows for writes in flight and for a readback's retries.
const judgingSeconds = 120

// Change is what one file would become.
type Change struct {
	Path  string `json:"path"`
	After string `json:"-"`
	// Diff is empty if the file needs no change.
	Diff string `json:"diff"`
}

type handler struct {
	Type    string `json:"type,omitempty"`
	Command string `json:"command"`
	Timeout int    `json:"timeout"`
}

type server struct {
	Command string   `json:"command"`
	Args    []string `json:"args"`
}

// Plan works out the changes for an agent in a project's folder. executable is how onlooker is run.
func Plan(agent, dir, executable string) ([]Change, error) {
	stop := handler{Type: "command", Command: report.Shell(executable, "hook", "stop", "--agent", agent), Timeout: judgingSeconds}
	grouped := addHook("Stop", stop.Command, map[string][]handler{"hooks": {stop}})
	addServer := setMember(server{executable, []string{"mcp"}}, "mcpServers", "onlooker")
	type file struct {
		name  string
		merge func(string) (string, error)
	}
	var files []file
	switch agent {
	case hook.Claude:
		files = []file{{".claude/settings.json", mergeJSON(grouped)}, {".mcp.json", mergeJSON(addServer)}}
	case hook.Codex:
		files = []file{{".codex/hooks.json", mergeJSON(grouped)}, {".codex/config.toml", func(text string) (string, error) { return mergeCodex(text, executable) }}}
	case hook.Cursor:
		stop.Type = ""
		files = []file{{".cursor/hooks.json", mergeJSON(setMember(1, "version"), addHook("stop", stop.Command, stop))}, {".cursor/mcp.json", mergeJSON(addServer)}}
	default:
		return nil, fmt.Errorf("onlooker can set up %s, and not %q; other tools need only $ONLOOKER_CDP_URL", strings.Join(hook.Agents, ", "), agent)
	}
	var changes []Change
	for _, f := range files {
		path := filepath.Join(dir, f.name)
		data, err := os.ReadFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if target, _ := os.Readlink(path); err != nil && target != "" { // writing would replace the link
			return nil, fmt.Errorf("%s is a link to %s, which is missing; mend that and try again. Nothing was changed", path, target)
		}
		before := string(data)
		after, err := asSaved(before, f.merge)
		if err != nil {
			return nil, fmt.Errorf("%s cannot be merged into: %w; mend that and try again. Nothing was changed", path, err)
		}
		changes = append(changes, Change{path, after, diff(before, after)})
	}
	return changes, nil
}

// asSaved merges into a text while keeping its byte-order mark.
func asSaved(text string, merge func(string) (string, error)) (string, error) {
	if strings.Contains(text, "\x00") {
		return "", errors.New("it is not UTF-8")
	}
	plain := strings.TrimPrefix(text, "\ufeff")
	merged, err := merge(plain)
	return text[:len(text)-len(plain)] + merged, err
}

// lineEnd is how lines that are added to a text should end.
func lineEnd(text string) string {
	if strings.Contains(text, "\r\n") {
		return "\r\n"
	}
	return "\n"
}

// mergeCodex appends a table, so that comments and order survive. Codex gives a server only the variables that env_vars names.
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
env_vars = ["ONLOOKER_HOME", "ONLOOKER_SESSION", "ONLOOKER_CDP_URL", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "XDG_RUNTIME_DIR"]
tool_timeout_sec = %d
`, policy.Quote(executable), judgingSeconds)
	if text != "" {
		table = "\n" + table
		if !strings.HasSuffix(text, "\n") {
			table = "\n" + table
		}
	}
	return text + strings.ReplaceAll(table, "\n", lineEnd(text)), nil
}

var inlineServers = regexp.MustCompile(`(?m)^[ \t]*["']?mcp_servers["']?[ \t]*=`)

// diff lists the lines that go and come.
func diff(before, after string) string {
	old, now := slices.Collect(strings.Lines(before)), slices.Collect(strings.Lines(after))
	var out strings.Builder
	// Merging only adds lines, and a comma to the one before them.
	for len(old) > 0 || len(now) > 0 {
		switch {
		case len(old) > 0 && len(now) > 0 && old[0] == now[0]:
			old, now = old[1:], now[1:]
		case len(old) > 0 && (len(now) < len(old) || !slices.Contains(now, old[0]) || strings.TrimSpace(old[0])+"," == strings.TrimSpace(now[0])):
			out.WriteString("- " + strings.TrimRight(old[0], "\r\n") + "\n")
			old = old[1:]
		default:
			out.WriteString("+ " + strings.TrimRight(now[0], "\r\n") + "\n")
			now = now[1:]
		}
	}
	return out.String()
}
