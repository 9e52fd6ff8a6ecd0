// Package setup adds onlooker's stop hook and MCP server to a coding agent's configuration, and has the agent pass
// onlooker's variables to its browser tools. It leaves every other byte of those files as it was.
package setup

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"onlooker/cmd/onlooker/internal/hook"
	"onlooker/cmd/onlooker/internal/report"
)

// judgingSeconds allows for writes in flight and for a readback's retries.
const judgingSeconds = 120

// Where Codex and Cursor list their MCP servers.
const codexServers, cursorServers = ".codex/config.toml", ".cursor/mcp.json"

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

// configFile is one of an agent's files, with the function that merges onlooker into its text.
type configFile struct {
	name  string
	merge func(string) (string, error)
}

func filesOf(agent, executable string) ([]configFile, error) {
	command := report.Shell(executable, "hook", "stop", "--agent", agent)
	stop := handler{Type: "command", Command: command, Timeout: judgingSeconds}
	withHookGroup := mergeJSON(addHook("Stop", command, map[string][]handler{"hooks": {stop}}))
	withServer := mergeJSON(setMember(server{executable, []string{"mcp"}}, "mcpServers", "onlooker"))
	switch agent {
	case hook.Claude:
		return []configFile{{".claude/settings.json", withHookGroup}, {".mcp.json", withServer}}, nil
	case hook.Codex:
		withServerTable := func(text string) (string, error) { return addCodexServer(text, executable) }
		return []configFile{{".codex/hooks.json", withHookGroup}, {codexServers, inTurn(withServerTable, wireCodex)}}, nil
	case hook.Cursor:
		stop.Type = ""
		withHook := mergeJSON(setMember(1, "version"), addHook("stop", command, stop))
		return []configFile{{".cursor/hooks.json", withHook}, {cursorServers, inTurn(withServer, wireCursor)}}, nil
	}
	known := strings.Join(hook.Agents, ", ")
	return nil, fmt.Errorf("onlooker can set up %s, and not %q; other tools need only $ONLOOKER_CDP_URL", known, agent)
}

// inTurn makes one merge out of two.
func inTurn(first, second func(string) (string, error)) func(string) (string, error) {
	return func(text string) (string, error) {
		text, err := first(text)
		if err != nil {
			return "", err
		}
		return second(text)
	}
}

// Plan works out the changes for an agent in a project's folder. executable is how onlooker is run.
func Plan(agent, dir, executable string) ([]Change, error) {
	files, err := filesOf(agent, executable)
	if err != nil {
		return nil, err
	}
	var changes []Change
	for _, f := range files {
		change, err := planFile(filepath.Join(dir, f.name), f.merge)
		if err != nil {
			return nil, err
		}
		changes = append(changes, change)
	}
	return changes, nil
}

// PlanGlobal works out the change to the user's own list of MCP servers, which holds for all projects. It only
// wires the servers that are there. It returns nil if the agent needs no such wiring or has no such file.
func PlanGlobal(agent string) (*Change, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return nil, err
	}
	var file configFile
	switch agent {
	case hook.Codex:
		folder := cmp.Or(os.Getenv("CODEX_HOME"), filepath.Join(home, ".codex"))
		file = configFile{filepath.Join(folder, "config.toml"), wireCodex}
	case hook.Cursor:
		file = configFile{filepath.Join(home, cursorServers), wireCursor}
	default:
		return nil, nil
	}
	if _, err := os.Stat(file.name); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	change, err := planFile(file.name, file.merge)
	if err != nil {
		return nil, err
	}
	return &change, nil
}

func planFile(path string, merge func(string) (string, error)) (Change, error) {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Change{}, err
	}
	if target, _ := os.Readlink(path); err != nil && target != "" { // writing would replace the link
		return Change{}, fmt.Errorf("%s is a link to %s, which is missing; "+
			"mend that and try again. Nothing was changed", path, target)
	}
	before := string(data)
	after, err := asSaved(before, merge)
	if err != nil {
		return Change{}, fmt.Errorf("%s cannot be merged into: %w; mend that and try again. Nothing was changed", path, err)
	}
	return Change{path, after, hunks(before, after)}, nil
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

// hunks is the unified diff of two texts, without its heading. It is empty if they are the same.
func hunks(before, after string) string {
	_, body, _ := strings.Cut(string(diff.Diff("", []byte(before), "", []byte(after))), "\n+++ \n")
	return strings.ReplaceAll(body, "\r\n", "\n") // a terminal would be shown each \r as an escape
}
