package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"onlooker/cmd/onlooker/internal/hook"
	"onlooker/cmd/onlooker/internal/report"
	"onlooker/cmd/onlooker/internal/setup"
	"onlooker/daemon"
)

// agentPrograms are the commands that start each agent.
var agentPrograms = map[string]string{hook.Claude: "claude", hook.Codex: "codex", hook.Cursor: "cursor-agent"}

func setupCommand(out *output) *cobra.Command {
	var write bool
	c := &cobra.Command{
		Use:   "setup " + strings.Join(hook.Agents, "|"),
		Short: "Add the stop hook and the MCP server to an agent's configuration in this folder",
		Long: "Shows the change to the agent's configuration in this folder. " +
			"With --write it merges it in and keeps everything else. It is safe to repeat.",
		Args:      takes(1, 1),
		ValidArgs: hook.Agents,
		RunE: func(_ *cobra.Command, arguments []string) error {
			executable, err := ownName()
			if err != nil {
				return err
			}
			changes, err := setup.Plan(arguments[0], ".", executable)
			if err != nil {
				return err
			}
			text, pending := "", false
			for _, change := range changes {
				if change.Diff == "" {
					text += change.Path + " has onlooker already.\n"
					continue
				}
				text, pending = text+change.Path+"\n"+report.PlainLines(change.Diff)+"\n", true
				if write {
					if err := replaceKeepingMode(change.Path, change.After); err != nil {
						return err
					}
				}
			}
			if pending && write {
				text += "Written. Start the agent with: onlooker run --policy FILE -- " + agentPrograms[arguments[0]] + "\n"
			} else if pending {
				text += "Nothing was changed. Add --write to merge this in.\n"
			}
			return out.say(map[string]any{"changes": changes, "written": write && pending}, "%s", text)
		},
	}
	c.Flags().BoolVar(&write, "write", false, "change the files")
	return c
}

// ownName says how the agent should run this program. That is "onlooker" if PATH finds it, which suits a file
// that a team shares, and otherwise its full path.
func ownName() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	onPath, _ := exec.LookPath("onlooker")
	found, _ := os.Stat(onPath)
	if own, err := os.Stat(self); err == nil && found != nil && os.SameFile(own, found) {
		return "onlooker", nil
	}
	return self, nil
}

func replaceKeepingMode(path, text string) error {
	mode := os.FileMode(0o644)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil { // a project's folder, not a private one
		return err
	}
	if err := daemon.WriteFile(path, []byte(text)); err != nil {
		return err
	}
	return os.Chmod(path, mode)
}
