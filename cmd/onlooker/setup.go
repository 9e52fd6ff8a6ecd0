package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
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
	var write, global bool
	c := &cobra.Command{
		Use:   "setup " + strings.Join(hook.Agents, "|"),
		Short: "Add the stop hook and the MCP server to an agent's configuration in this folder",
		Long: "Shows the change to the agent's configuration in this folder. " +
			"With --write it merges it in and keeps everything else. It is safe to repeat. " +
			"Codex and Cursor are also made to pass onlooker's variables to your browser tools.",
		Args:      takes(1, 1),
		ValidArgs: hook.Agents,
		RunE: func(_ *cobra.Command, arguments []string) error {
			executable, err := ownName()
			if err != nil {
				return err
			}
			changes, steps, err := planSetup(arguments[0], executable, global)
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
			if len(steps) > 0 {
				text += "\nLeft for you:\n- " + report.PlainLines(strings.Join(steps, "\n- ")) + "\n"
			}
			return out.say(map[string]any{"changes": changes, "written": write && pending, "steps": steps}, "%s", text)
		},
	}
	c.Flags().BoolVar(&write, "write", false, "change the files")
	c.Flags().BoolVar(&global, "global", false, "also wire the browser tools in your settings for all projects")
	return c
}

// planSetup returns the changes to make, and the steps that are left to the user. A file outside this
// folder is changed only if global is set.
func planSetup(agent, executable string, global bool) (changes []setup.Change, steps []string, err error) {
	changes, err = setup.Plan(agent, ".", executable)
	if err != nil {
		return nil, nil, err
	}
	outside, err := setup.PlanGlobal(agent)
	if err != nil && global {
		return nil, nil, err
	}
	if outside == nil || isAmong(outside.Path, changes) {
		return changes, setup.Steps(agent, changes), nil
	}
	all := append(slices.Clone(changes), *outside)
	steps = setup.Steps(agent, all)
	if global {
		return all, steps, nil
	}
	if outside.Diff != "" {
		unwired := "A server in " + outside.Path + " does not get onlooker's variables. Add --global to wire it too."
		steps = slices.Insert(steps, 0, unwired)
	}
	return changes, steps, nil
}

// isAmong reports whether a file is being changed already, as it is when this folder is the user's home.
func isAmong(path string, changes []setup.Change) bool {
	file, _ := os.Stat(path)
	return slices.ContainsFunc(changes, func(change setup.Change) bool {
		other, err := os.Stat(change.Path)
		return err == nil && os.SameFile(file, other)
	})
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
